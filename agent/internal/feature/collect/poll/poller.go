// Package poll polls each device on the roll in each of its slots. It yields exactly one reading for a slot, or an
// outage for slots that passed without a poll.
//
// [Poller.Run] is the one goroutine. The decisions are the scheduler's, which is given
// the time and does no I/O. Start reading at scheduleSlot in schedule.go, and follow a
// poll from there through polls.go.
package poll

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// stopTimeout bounds how long a stop waits for the polls in flight.
const stopTimeout = 5 * time.Second

// ErrStopped is returned for a call to a poller that has stopped.
var ErrStopped = errors.New("the agent is stopping")

// Device is one device on the roll. When its settings change, it becomes another Device.
type Device struct {
	ID      int
	Source  *sdk.Source
	Link    string // empty for a link of its own
	Timeout time.Duration
	// DemoteAfter is how many polls in a row may go unanswered before the device is demoted.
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
	// each gets exactly one answer on the poller's channel. It must not keep the slice.
	Poll(requests []host.PollRequest) error
	// Disconnect closes the connections to devices that are no longer polled.
	Disconnect(devices ...int)
}

// Options is what a poller works with.
type Options struct {
	Clock       clock.Clock
	Concurrency int // 0 is automatic
	Answers     <-chan *host.Answers
	// Emit takes each device's records in the order of their slots. It may change the frame, and must not keep it.
	// While it blocks nothing is polled, and the slots that pass become an outage.
	Emit func(*frame.Frame)
	// Gate is nil if every poll may be sent.
	Gate Gate
	Log  *slog.Logger
}

// Poller runs the scheduler on one goroutine. Its methods are safe for concurrent use.
type Poller struct {
	options   Options
	scheduler *scheduler
	calls     chan func()
	stopped   chan struct{}
}

// New returns a poller, which does nothing until Run.
func New(devices []Device, options Options) *Poller {
	s := newScheduler(options.Concurrency, options.Log)
	s.gate = options.Gate
	for _, d := range devices {
		s.add(options.Clock.Now(), d)
	}
	s.reindex()
	return &Poller{options: options, scheduler: s, calls: make(chan func()), stopped: make(chan struct{})}
}

// Run polls until ctx ends, and then waits for the polls in flight.
func (p *Poller) Run(ctx context.Context) {
	defer close(p.stopped)
	timer := time.NewTimer(0)
	defer timer.Stop()

	for {
		select {
		case <-ctx.Done():
			p.waitForPolls()
			return
		case answers := <-p.options.Answers:
			p.scheduler.finishPolls(p.options.Clock.Now(), answers)
		case call := <-p.calls:
			call()
		case <-timer.C:
		}

		wake := p.sendPolls()
		p.emit()
		timer.Reset(p.options.Clock.Nap(wake))
	}
}

// sendPolls sends every poll that can start to its plugin, and returns when it should be called again.
func (p *Poller) sendPolls() time.Time {
	for {
		now := p.options.Clock.Now()
		polls, wake := p.scheduler.step(now)

		// A poll that is refused frees its link, so others may be able to start.
		anyRefused := false
		for input, requests := range polls {
			if len(requests) == 0 {
				continue
			}
			if err := input.Poll(requests); err != nil {
				p.scheduler.takeBackPolls(now, requests, err)
				anyRefused = true
			}
		}
		if !anyRefused {
			return wake
		}
	}
}

func (p *Poller) emit() {
	start := time.Now()
	p.scheduler.outbox.flush(p.options.Emit)
	if time.Since(start) > minHoldUp {
		p.scheduler.pace.heldUpUntil = p.options.Clock.Now()
	}
}

// waitForPolls waits for the polls in flight at a stop. Polls that never started get no record, so that the next start
// finds their slots open, and either polls them or records an outage.
func (p *Poller) waitForPolls() {
	timeout := time.NewTimer(stopTimeout)
	defer timeout.Stop()

	for p.scheduler.links.queue.Busy() > 0 {
		select {
		case answers := <-p.options.Answers:
			p.scheduler.finishPolls(p.options.Clock.Now(), answers)
			p.emit()
		case call := <-p.calls:
			call()
		case <-timeout.C:
			return
		}
	}
}

// call runs f on the poller's goroutine, and waits for it. With an error, f has not run.
func (p *Poller) call(ctx context.Context, f func()) error {
	done := make(chan struct{})
	call := func() {
		defer close(done)
		f()
	}

	select {
	case p.calls <- call:
		<-done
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
	replies := make(chan host.PollAnswer, len(devices))
	var queued bool
	err := p.call(ctx, func() { queued = p.scheduler.queueReads(p.options.Clock.Now(), devices, trace, replies) })
	if err != nil {
		return nil, err
	}
	if !queued {
		return nil, host.ErrDeviceRemoved
	}

	byDevice := make(map[int]host.PollAnswer, len(devices))
	for range devices {
		select {
		case answer := <-replies:
			byDevice[answer.Device] = answer
		case <-p.stopped:
			return nil, ErrStopped
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}

	answers := make([]host.PollAnswer, len(devices))
	for i, id := range devices {
		answers[i] = byDevice[id]
	}
	return answers, nil
}

// Status is the state of the roll.
type Status struct {
	Concurrency int
	Demoted     []*sdk.Source
	// SlowInputs has the inputs that cannot keep up, by name.
	SlowInputs map[string]Slowness
}

// Status returns the state of the roll.
func (p *Poller) Status(ctx context.Context) (Status, error) {
	var status Status
	err := p.call(ctx, func() { status = p.scheduler.status(p.options.Clock.Now()) })
	return status, err
}
