package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/remote"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// idleLinkTimeout is how long backfill waits for a link to be idle, to read one page of a log. The pages of all other
// devices wait meanwhile.
const idleLinkTimeout = 30 * time.Second

// errLinkNotHeld is the error for a request on a link that this agent has given up.
var errLinkNotHeld = errors.New("this member does not hold its link")

// Devices gives access to the pipeline's devices. Every request goes through the poller, so that a link has one request
// at a time and no poll is delayed.
type Devices struct {
	// Links says which links this agent may use.
	Links ownership.Links

	poller *poll.Poller
	// gate is nil unless another agent can take a link.
	gate poll.Gate
	// chain is the processors, and intake takes the poller's records through them to the store.
	chain  *check.Chain
	intake *intake

	concurrency int
	answers     chan *host.Answers
	clock       clock.Clock
	log         *slog.Logger
}

func (e *Engine) newDevices() *Devices {
	d := &Devices{
		Links:       offlineLinks(e.Pipeline.Config.Agent, e.Pipeline.Config.Fleet, e.Pipeline.Pins),
		chain:       &check.Chain{},
		concurrency: e.Pipeline.Config.Agent.Concurrency,
		answers:     e.Loader.Answers,
		clock:       e.Clock,
		log:         e.Log,
	}
	d.chain.Change(e.Pipeline.Steps, time.Time{})
	return d
}

// newPoller makes the poller. It is called once, before any other method.
func (d *Devices) newPoller(polled []poll.Device, emit func(*frame.Frame)) *poll.Poller {
	d.poller = poll.New(polled, poll.Options{
		Clock:       d.clock,
		Concurrency: d.concurrency,
		Answers:     d.answers,
		Emit:        emit,
		Gate:        d.gate,
		Log:         d.log,
	})
	return d.poller
}

// Status returns the poller's state. It blocks while the poller is blocked.
func (d *Devices) Status(ctx context.Context) (poll.Status, error) {
	return d.poller.Status(ctx)
}

// IsHeldUp reports whether polling must wait for the processors or the store.
func (d *Devices) IsHeldUp() bool { return d.intake != nil && d.intake.queue.IsFull() }

// Read polls devices once, and has the processors check the values. It stores nothing.
func (d *Devices) Read(ctx context.Context, devices []*pipeline.Device, trace bool) ([]host.PollAnswer, error) {
	var ids []int
	var lead time.Duration
	for _, device := range devices {
		ids = append(ids, device.ID)
		if device.Described.Lead > 0 {
			d.prepare(ctx, device)
			lead = max(lead, device.Described.Lead)
		}
	}
	sleep(ctx, lead)

	answers, err := d.poller.Read(ctx, ids, trace)
	records := make([]sdk.Record, len(answers))
	for i, answer := range answers {
		records[i] = answer.Reading
	}
	d.chain.Check(records, false)
	return answers, err
}

// Borrow calls use while a link is idle between two polls. It is a [host.Borrow].
func (d *Devices) Borrow(ctx context.Context, link string, want time.Duration, use func(timeout time.Duration) error) error {
	return d.poller.Borrow(ctx, link, want, use)
}

// ReadLog reads one page of a device's log, once the device's link is idle. This agent must hold the link.
func (d *Devices) ReadLog(ctx context.Context, device *pipeline.Device, request host.LogRequest) (host.LogPage, error) {
	waiting, cancel := context.WithTimeoutCause(ctx, idleLinkTimeout, backfill.ErrNotTried)
	defer cancel()

	var page host.LogPage
	tried := false
	err := d.poller.BorrowFor(waiting, device.ID, func(timeout time.Duration) error {
		if !d.holds(device) {
			return errLinkNotHeld
		}
		tried = true
		// The read is not cancelled with ctx, since the link must not be given back while the plugin still uses it.
		var err error
		page, err = device.Plugin.History(context.WithoutCancel(ctx), device.ID, timeout, request)
		return err
	})
	switch {
	case tried:
		return page, err
	case waiting.Err() != nil:
		return page, context.Cause(waiting)
	case !d.holds(device):
		return page, backfill.NotTried(errLinkNotHeld)
	}
	return page, backfill.NotTried(cmp.Or(err, errLinkNotHeld))
}

// readLogAnywhere reads one page of a device's log, here or through the agent that holds the device's link.
func (d *Devices) readLogAnywhere(ctx context.Context, device *pipeline.Device, request host.LogRequest) (host.LogPage, error) {
	holder, err := d.Links.Holder(ownership.LinkOf(device.Device))
	if err != nil {
		return host.LogPage{}, backfill.NotTried(err)
	}
	if holder != "" {
		return remote.ReadLog(ctx, d.Links.Peers(), holder, device.Source, request)
	}
	return d.ReadLog(ctx, device, request)
}

// prepareAhead prepares a device before each of its slots, from the first on, until ctx ends.
func (d *Devices) prepareAhead(ctx context.Context, device *pipeline.Device, first time.Time) {
	schedule := clock.Of(device.Source)
	lead := device.Described.Lead
	slot := first
	for sleep(ctx, slot.Add(-lead).Sub(d.clock.Now())) {
		d.prepare(ctx, device)
		slot = schedule.Next(d.clock.Now().Add(lead))
	}
}

// prepare tells a device's plugin that a poll is coming. It ignores a failure, since the poll that follows records it.
func (d *Devices) prepare(ctx context.Context, device *pipeline.Device) {
	_ = d.poller.BorrowFor(ctx, device.ID, func(timeout time.Duration) error {
		if !d.holds(device) {
			return errLinkNotHeld
		}
		return device.Plugin.Prepare(context.WithoutCancel(ctx), device.ID, timeout)
	})
}

func (d *Devices) holds(device *pipeline.Device) bool {
	return d.Links.Holds(ownership.LinkOf(device.Device))
}
