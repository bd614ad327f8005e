package poll

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Change is what a reload does to the roll. It takes effect at one instant: the slots
// that have begun by then belong to the removed devices, and later ones to the added.
type Change struct {
	// Added devices need a First only if it must be later than their next slot. An added device with the input and name
	// of a removed one continues where that one ends.
	Added   []Device
	Removed []int
	// JoinCurrentSlot lets an added device begin with the slot that is under way, if that is its First.
	JoinCurrentSlot bool
	// Concurrency, if not nil, replaces the limit.
	Concurrency *int
	// Before, if set, is called with the instant of the change, before any later slot is scheduled. It runs on the
	// poller's goroutine, so it must be brief.
	Before func(at time.Time)
}

// Changed is the outcome of a [Change].
type Changed struct {
	First []time.Time // of each added device
	// Drains has a function for each removed device. It waits for the device's
	// last poll, and then calls use while it holds the link, ahead of other polls.
	// Each must be called, since the link is blocked until then.
	Drains []func(ctx context.Context, use func(timeout time.Duration) error) error
}

// Change changes the roll, and leaves the other devices alone.
func (p *Poller) Change(ctx context.Context, change Change) (Changed, error) {
	var changed Changed
	var drains []*job
	err := p.call(ctx, func() { changed.First, drains = p.scheduler.apply(p.options.Clock.Now(), change) })
	if err != nil {
		return Changed{}, err
	}

	for _, j := range drains {
		drain := func(ctx context.Context, use func(time.Duration) error) error { return p.useLoan(ctx, j, use) }
		changed.Drains = append(changed.Drains, drain)
	}
	return changed, nil
}

// apply makes a change. It returns the first slot of each added device, and the drain of each removed one.
func (s *scheduler) apply(now time.Time, change Change) (firstSlots []time.Time, drains []*job) {
	s.tick(now)
	if change.Before != nil {
		change.Before(now)
	}

	removed := map[deviceName]*device{}
	for _, id := range change.Removed {
		d := s.devices[id]
		s.retire(d)
		removed[nameOf(d.Source)] = d
		drains = append(drains, d.drain)
	}

	for _, added := range change.Added {
		predecessor := removed[nameOf(added.Source)]
		schedule := clock.Of(added.Source)
		next := schedule.Next(now)
		if predecessor != nil || added.First.Before(next) && !change.JoinCurrentSlot {
			added.First = next
		}

		d := s.add(now, added)
		d.predecessor = predecessor
		if predecessor != nil && predecessor.link == d.link {
			d.health = predecessor.health
		}
		if !d.First.After(now) {
			s.scheduleSlot(now, d, schedule.Slot(now))
		}
		firstSlots = append(firstSlots, d.First)
	}

	if change.Concurrency != nil {
		s.links.concurrency = link.NewConcurrency(*change.Concurrency)
	}
	s.reindex()
	return firstSlots, drains
}

// deviceName is what the versions of a device have in common.
type deviceName struct {
	input, device string
}

func nameOf(source *sdk.Source) deviceName {
	return deviceName{input: source.Input, device: source.Device}
}

// add puts a device on the roll. Call reindex afterwards.
func (s *scheduler) add(now time.Time, added Device) *device {
	s.lastSequence++
	schedule := clock.Of(added.Source)
	number := s.links.addUser(added.Link)
	d := &device{Device: added, link: number, addedSlot: schedule.Slot(now), nextSlot: added.First, sequence: s.lastSequence}
	s.devices[d.ID] = d
	if d.First.IsZero() {
		return d
	}

	i := slices.IndexFunc(s.groups, func(g *group) bool { return g.Schedule == schedule })
	if i < 0 {
		i = len(s.groups)
		s.groups = append(s.groups, &group{Schedule: schedule})
	}
	s.groups[i].devices = append(s.groups[i].devices, d)
	return d
}

// retire schedules no more slots for a device. Call reindex afterwards.
func (s *scheduler) retire(d *device) {
	d.drain = s.links.newLoan(d.link, link.Healthy, d.Timeout)
	s.retired = append(s.retired, d)
	s.removeIfDrained(d)
}

// removeIfDrained takes a retired device off the roll if it has no poll left, and queues its drain.
func (s *scheduler) removeIfDrained(d *device) {
	if !d.isRetired() || d.due != nil || d.running != nil || d.reads > 0 {
		return
	}
	if s.devices[d.ID] != d {
		return // it has been removed already
	}

	delete(s.devices, d.ID)
	if !d.drain.loan.ended {
		s.links.enqueue(d.drain)
	}
	s.links.removeUser(d.link)
}

// activeDevice returns nil for a device that is retired or gone.
func (s *scheduler) activeDevice(id int) *device {
	d := s.devices[id]
	if d == nil || d.isRetired() {
		return nil
	}
	return d
}

// reindex brings the groups and the links in line with the devices, and asks for a tick.
func (s *scheduler) reindex() {
	for _, g := range s.groups {
		g.devices = slices.DeleteFunc(g.devices, (*device).isRetired)
	}
	s.groups = slices.DeleteFunc(s.groups, func(g *group) bool { return len(g.devices) == 0 })
	clear(s.polls) // An input may have lost its last device.
	s.links.recount(s.devices, s.groups)
	s.nextTick = time.Time{}
}

// recount works out anew how many devices each link has, and on which schedules.
func (t *linkTable) recount(devices map[int]*device, groups []*group) {
	for i := range t.states {
		t.states[i].devices = 0
		t.states[i].schedules = nil
	}
	for _, d := range devices {
		if !d.isRetired() {
			t.states[d.link].devices++
		}
	}
	for _, g := range groups {
		for _, d := range g.devices {
			state := &t.states[d.link]
			if !slices.Contains(state.schedules, g.Schedule) {
				state.schedules = append(state.schedules, g.Schedule)
			}
		}
	}
}
