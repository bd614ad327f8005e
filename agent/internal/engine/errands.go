package engine

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
)

// Errands use links between two polls: backfill, and preparing for a slot.

// idlePatience is how long a step of backfill waits for its link, while the
// other devices' steps wait for it.
const idlePatience = 30 * time.Second

// startErrands follows the last generation's stopErrands.
func (s *service) startErrands(g *generation) {
	ctx, stop := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	g.backfill, g.stopErrands = s.newBackfill(g.Pipeline), func() {
		stop()
		running.Wait()
	}
	if err := g.backfill.Open(); err != nil {
		s.log.Error("gaps cannot be filled from devices' logs until the next start or reload", "error", err)
	} else if s.offline {
		g.backfill.Close()
	} else {
		running.Go(func() {
			defer g.backfill.Close()
			g.backfill.Run(ctx)
		})
	}
	for _, d := range g.Devices {
		if d.Described.Lead > 0 && !s.offline {
			first := d.First
			running.Go(func() { s.prepareAhead(ctx, d, first) })
		}
	}
	s.writers.Go(running.Wait)
}

func (s *service) newBackfill(p *Pipeline) *backfill.Backfill {
	c := p.Config.Agent.Backfill
	b := &backfill.Backfill{
		Reviser:  s.reviser,
		Recent:   &s.recentFills,
		Progress: backfill.Progress{Window: c.Window, MaxAttempts: c.MaxAttempts},
		Rate:     c.Rate,
		Policy:   revise.Policy(c.OnConflict),
		Zone:     p.Config.Agent.Timezone,
		Log:      s.log,
		Offline:  s.offline,
	}
	for _, d := range p.Devices {
		if len(d.Described.Logged) == 0 {
			continue
		}
		step := func(ctx context.Context, step host.LogRequest) (host.LogPage, error) {
			if member, err := s.via(linkOf(d)); err != nil {
				return host.LogPage{}, backfill.NotTried(err)
			} else if member != "" {
				return s.borrowLog(ctx, member, d, step)
			}
			return s.stepHere(ctx, d, step)
		}
		b.Devices = append(b.Devices, backfill.Device{
			Source:    d.Source,
			Logged:    d.Described.Logged,
			Tolerance: d.Described.LogTolerance,
			ReadPage:  step,
		})
	}
	return b
}

// stepHere takes a step through a log when the device's link is idle.
func (s *service) stepHere(ctx context.Context, d *Device, step host.LogRequest) (found host.LogPage, err error) {
	waiting, cancel := context.WithTimeoutCause(ctx, idlePatience, backfill.ErrNotTried)
	defer cancel()
	lent := false
	err = s.poller.BorrowFor(waiting, d.ID, func(timeout time.Duration) (err error) {
		lent = s.ownLink(d) == nil
		if lent {
			// The step runs to its end, since until then the link is in use.
			found, err = d.plugin.History(context.WithoutCancel(ctx), d.ID, timeout, step)
		}
		return err
	})
	if !lent {
		err = cmp.Or(context.Cause(waiting), backfill.NotTried(cmp.Or(s.ownLink(d), err, errNotHeld)))
	}
	return found, err
}

// prepareAhead prepares a device before each of its slots.
func (s *service) prepareAhead(ctx context.Context, d *Device, first time.Time) {
	schedule := clock.Of(d.Source)
	lead := d.Described.Lead
	for slot := first; s.wait(ctx, slot.Add(-lead)); slot = schedule.Next(s.clock.Now().Add(lead)) {
		s.prepare(ctx, d)
	}
}

// prepare leaves a failure to the poll that follows, which records it.
func (s *service) prepare(ctx context.Context, d *Device) {
	_ = s.poller.BorrowFor(ctx, d.ID, func(timeout time.Duration) error {
		if err := s.ownLink(d); err != nil {
			return err
		}
		return d.plugin.Prepare(context.WithoutCancel(ctx), d.ID, timeout)
	})
}

// wait returns at a time, or false when ctx ends. A clock that is stepped back
// does not make it longer.
func (s *service) wait(ctx context.Context, until time.Time) bool {
	select {
	case <-time.After(until.Sub(s.clock.Now())):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
