// Package poll calls the roll: at every slot it has each device asked, and
// yields exactly one reading for it, or an outage for slots that went by unseen.
//
// The decisions are in roll, which is given the time and does no I/O.
package poll

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Device is one device on the roll. When its settings change, it is another.
type Device struct {
	ID          int
	Source      *sdk.Source
	Link        string // empty for a link of its own
	Timeout     time.Duration
	DemoteAfter int
	// Refresh is how often the device itself measures, if known.
	Refresh time.Duration
	Input   Input
	// Multiplies is set if the ratios of its Source change any value.
	Multiplies bool
	// First is the first slot to account for. With the zero time, the device
	// is only read when asked for.
	First time.Time
}

// Input is the plugin that reads a device.
type Input interface {
	// Poll starts the requests and does not wait. Unless it returns an error,
	// each gets exactly one answer on the poller's channel.
	Poll(requests []host.PollRequest) error
}

// Options is what a poller works with.
type Options struct {
	Clock       clock.Clock
	Concurrency int // 0 is automatic
	Answers     <-chan []host.PollAnswer
	// Emit takes each device's records in the order of their slots. It must not
	// keep the slice. While it blocks nothing is polled, which ends as an outage.
	Emit func([]sdk.Record)
	Log  *slog.Logger
}

// stopPatience bounds how long a stop waits for the polls in flight.
const stopPatience = 5 * time.Second

// ErrStopped is returned for a call to a poller that has stopped.
var ErrStopped = errors.New("the agent is stopping")

// Poller runs the roll on one goroutine.
type Poller struct {
	Options
	roll    *roll
	calls   chan func()
	stopped chan struct{}
}

// New returns a poller, which does nothing until Run.
func New(devices []Device, o Options) *Poller {
	p := &Poller{Options: o, roll: newRoll(o.Concurrency, o.Log), calls: make(chan func()), stopped: make(chan struct{})}
	for _, d := range devices {
		p.roll.add(o.Clock.Now(), d)
	}
	p.roll.survey()
	return p
}

// Run polls until ctx ends, and then waits for the polls in flight.
func (p *Poller) Run(ctx context.Context) {
	defer close(p.stopped)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			p.finish()
			return
		case answers := <-p.Answers:
			p.roll.answered(p.Clock.Now(), answers)
		case call := <-p.calls:
			call()
		case <-timer.C:
		}
		wake := p.step()
		p.emit()
		timer.Reset(p.Clock.Nap(wake))
	}
}

// step starts every poll that can start, and returns when to look again.
func (p *Poller) step() time.Time {
	for {
		now := p.Clock.Now()
		starts, wake := p.roll.step(now)
		taken := true
		for input, requests := range starts {
			if err := input.Poll(requests); err != nil {
				p.roll.refused(now, requests, err)
				taken = false
			}
		}
		if taken {
			return wake
		}
	}
}

func (p *Poller) emit() {
	if len(p.roll.out) > 0 {
		p.Emit(p.roll.out)
		clear(p.roll.out)
		p.roll.out = p.roll.out[:0]
	}
}

// finish leaves the polls that never started without a record, so that the
// next start finds their slots open and polls them or calls them an outage.
func (p *Poller) finish() {
	patience := time.NewTimer(stopPatience)
	defer patience.Stop()
	for p.roll.queue.Busy() > 0 {
		select {
		case answers := <-p.Answers:
			p.roll.answered(p.Clock.Now(), answers)
			p.emit()
		case call := <-p.calls:
			call()
		case <-patience.C:
			return
		}
	}
}

func (p *Poller) call(ctx context.Context, f func()) error {
	select {
	case p.calls <- f:
		return nil
	case <-p.stopped:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Read polls these devices once, between their scheduled polls, and returns
// their answers in the same order. Nothing is emitted for them.
func (p *Poller) Read(ctx context.Context, devices []int, trace bool) ([]host.PollAnswer, error) {
	answers := make(chan host.PollAnswer, len(devices))
	known := make(chan bool, 1)
	if err := p.call(ctx, func() { known <- p.roll.ask(p.Clock.Now(), devices, trace, answers) }); err != nil {
		return nil, err
	} else if !<-known {
		return nil, host.ErrDeviceRemoved
	}
	byDevice := make(map[int]host.PollAnswer, len(devices))
	for range devices {
		select {
		case a := <-answers:
			byDevice[a.Device] = a
		case <-p.stopped:
			return nil, ErrStopped
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	readings := make([]host.PollAnswer, len(devices))
	for i, d := range devices {
		readings[i] = byDevice[d]
	}
	return readings, nil
}

// Status is the state of the roll.
type Status struct {
	Concurrency int
	Demoted     []*sdk.Source
}

// Status returns the state of the roll.
func (p *Poller) Status(ctx context.Context) (Status, error) {
	result := make(chan Status, 1)
	if err := p.call(ctx, func() { result <- p.roll.status() }); err != nil {
		return Status{}, err
	}
	return <-result, nil
}
