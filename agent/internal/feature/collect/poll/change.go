package poll

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/link"
)

// Change is what a reload does to the roll. It takes effect at one instant: the
// slots that have begun by then are the removed devices', and later ones the added's.
type Change struct {
	// Added have a First only if it must be later than their next slot. One with
	// the input and name of a removed device goes on where that one ends.
	Added   []Device
	Removed []int
	// JoinCurrentSlot lets an added device begin with the slot that is under way, if that is its First.
	JoinCurrentSlot bool
	// Concurrency, if not nil, replaces the limit.
	Concurrency *int
	// Before is told the instant, before any later slot opens. It must be brief.
	Before func(at time.Time)
}

// Changed is the outcome of a [Change].
type Changed struct {
	First []time.Time // of each added device
	// Drains has a function for each removed device. It waits for the device's
	// last poll, and then calls use while it holds the link, ahead of other polls.
	// Each must be called, since until then the link waits.
	Drains []func(ctx context.Context, use func(timeout time.Duration) error) error
}

// Change changes the roll, and leaves the other devices alone.
func (p *Poller) Change(ctx context.Context, c Change) (changed Changed, err error) {
	done := make(chan struct{})
	err = p.call(ctx, func() {
		defer close(done)
		r, now := p.roll, p.Clock.Now()
		r.tick(now)
		c.Before(now)
		formers := map[[2]string]*device{}
		for _, id := range c.Removed {
			d := r.devices[id]
			j := r.retire(d)
			formers[[2]string{d.Source.Input, d.Source.Device}] = d
			changed.Drains = append(changed.Drains, func(ctx context.Context, use func(time.Duration) error) error { return p.await(ctx, j, use) })
		}
		for _, given := range c.Added {
			former := formers[[2]string{given.Source.Input, given.Source.Device}]
			if next := clock.Of(given.Source).Next(now); former != nil || given.First.Before(next) && !c.JoinCurrentSlot {
				given.First = next
			}
			d := r.add(now, given)
			d.former = former
			if former != nil && former.link == d.link {
				d.health = former.health
			}
			if !d.First.After(now) {
				r.open(now, d, clock.Of(d.Source).Slot(now))
			}
			changed.First = append(changed.First, d.First)
		}
		if c.Concurrency != nil {
			r.concurrency = link.NewConcurrency(*c.Concurrency)
		}
		r.survey()
	})
	if err == nil {
		<-done
	}
	return changed, err
}

// add is followed by survey.
func (r *roll) add(now time.Time, given Device) *device {
	r.turn++
	schedule := clock.Of(given.Source)
	d := &device{Device: given, link: r.useLink(given.Link), added: schedule.Slot(now), next: given.First, turn: r.turn}
	r.devices[d.ID] = d
	if !d.First.IsZero() {
		at := slices.IndexFunc(r.groups, func(g *group) bool { return g.Schedule == schedule })
		if at < 0 {
			at = len(r.groups)
			r.groups = append(r.groups, &group{Schedule: schedule})
		}
		r.groups[at].devices = append(r.groups[at].devices, d)
	}
	return d
}

// retire opens no more slots for a device, and returns the loan that follows its
// last poll. It is followed by survey.
func (r *roll) retire(d *device) *job {
	d.farewell = r.newLoan(d.link, link.Healthy, d.Timeout)
	r.retired = append(r.retired, d)
	r.dismiss(d)
	return d.farewell
}

// dismiss takes a retired device off the roll, if it has no poll left.
func (r *roll) dismiss(d *device) {
	if j := d.farewell; j != nil && d.due == nil && d.running == nil && d.asked == 0 && r.devices[d.ID] == d {
		delete(r.devices, d.ID)
		if !j.loan.over {
			j.queued = true
			r.queue.Add(&j.Request)
		}
		r.releaseLink(d.link)
	}
}

// active returns nil for a device that is retired or gone.
func (r *roll) active(id int) *device {
	if d := r.devices[id]; d != nil && d.farewell == nil {
		return d
	}
	return nil
}

// survey brings the groups and the links in line with the devices, and asks for a tick.
func (r *roll) survey() {
	for i := range r.links {
		r.links[i].devices = 0
		r.links[i].schedules = nil
	}
	for _, d := range r.devices {
		if d.farewell == nil {
			r.links[d.link].devices++
		}
	}
	for _, g := range r.groups {
		g.devices = slices.DeleteFunc(g.devices, func(d *device) bool { return d.farewell != nil })
		for _, d := range g.devices {
			if l := &r.links[d.link]; !slices.Contains(l.schedules, g.Schedule) {
				l.schedules = append(l.schedules, g.Schedule)
			}
		}
	}
	r.groups = slices.DeleteFunc(r.groups, func(g *group) bool { return len(g.devices) == 0 })
	r.quietTo = time.Time{}
}
