package engine

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// lateStart is how far into a slot a link that has just been taken is still polled for it, at least.
	lateStart = 10 * time.Second
	// A link that is polled more often than this is released just after a slot
	// begins, which leaves the handover the most time.
	tightInterval = 2 * time.Second
	// releasePatience is how long a release waits for a link's last readings to be stored.
	releasePatience = 500 * time.Millisecond
	// gatherClosed is how long a closed link waits for others, to be released with them.
	gatherClosed = 20 * time.Millisecond
)

// firstSlot returns where a member begins to poll a device that has had no member since from.
func firstSlot(s clock.Schedule, from, now time.Time) time.Time {
	first := s.FirstToPoll(now)
	if now.Sub(s.Slot(now)) < lateStart {
		first = s.Slot(now)
	}
	// A time far ahead is from a wrong clock, and must not stop the polls.
	if from.After(first) && from.Before(now.Add(s.Interval+lateStart)) {
		return s.Ceil(from)
	}
	return first
}

func (h *share) Take(links []fleet.Handover) {
	h.changing.Lock()
	defer h.changing.Unlock()
	change := poll.Change{JoinCurrentSlot: true, Before: func(time.Time) {}}
	now := h.clock.Now()
	var outages []sdk.Record
	taken := map[*sdk.Source]bool{}
	for _, l := range links {
		for _, d := range h.links[l.Link] {
			absence := h.absence(l, d)
			from := absence.From
			if l.Reason != "" { // which only etcd gives
				delete(h.owed, ledger.KeyOf(d.Source))
			}
			schedule := clock.Of(d.Source)
			if !h.polled[l.Link] {
				d.First = h.unpolled(d, firstSlot(schedule, from, now.Add(d.Described.Lead)))
				taken[d.Source] = true
				change.Added = append(change.Added, d.Device)
			}
			if owed, known := h.owed[ledger.KeyOf(d.Source)]; known && taken[d.Source] && schedule.Ceil(owed).Before(d.First) {
				h.mu.Lock()
				h.downtime[l.Link] = append(h.downtime[l.Link], &sdk.Outage{
					Source:  d.Source,
					From:    schedule.Ceil(owed),
					To:      d.First,
					Quality: sdk.BadOutOfService,
					Reason:  "the member " + h.First.Config.Fleet.Member + " was not running",
				})
				h.mu.Unlock()
			}
			if from.IsZero() {
				continue
			}
			from = schedule.Ceil(from)
			h.answeredUntil(d.Source, from)
			if from.Before(d.First) {
				outages = append(outages, &sdk.Outage{
					Source:  d.Source,
					From:    from,
					To:      d.First,
					Quality: sdk.BadOutOfService,
					Reason:  absence.Reason,
				})
			}
		}
	}
	if len(change.Added) > 0 {
		// What the processors remember is from before another member had the link.
		h.chain.Forget(func(s *sdk.Source) bool { return taken[s] })
		if _, err := h.poller.Change(h.ctx, change); err != nil { // only at a stop
			return
		}
		h.mu.Lock()
		for _, l := range links {
			delete(h.lingering, l.Link)
			if h.links[l.Link] != nil {
				h.polled[l.Link] = true
			}
		}
		h.mu.Unlock()
		h.report(h.enroll())
	}
	h.report(h.store.Append(outages)) // it cuts out the slots that this member has records for
}

func (h *share) absence(l fleet.Handover, d *Device) fleet.Absence {
	mark := fleet.Mark(d.Source.Input, d.Source.Device)
	switch absence, moved := l.Moved[mark]; {
	case moved:
		return absence
	case l.Unclaimed:
		return fleet.Absence{From: h.owed[ledger.KeyOf(d.Source)], Reason: "no member of the fleet had taken the link yet"}
	case slices.Contains(l.Devices, mark):
		return l.Absence
	}
	return fleet.Absence{}
}

// unpolled returns the slot, or the next if this member has just polled it.
func (h *share) unpolled(d *Device, slot time.Time) time.Time {
	h.report(h.store.Ledger(func(l *ledger.Ledger) error {
		taken, err := l.Taken(d.Source, slot)
		if taken {
			slot = slot.Add(d.Source.Interval)
		}
		return err
	}))
	return slot
}

func (h *share) Release(links []string, closed func(from map[string]time.Time)) {
	h.changing.Lock()
	defer h.changing.Unlock()
	links = slices.DeleteFunc(slices.Clone(links), func(link string) bool { return !h.polled[link] })
	if len(links) == 0 {
		return
	}
	devices := h.devicesOf(links)
	quickest := slices.MinFunc(devices, func(a, b *Device) int { return cmp.Compare(a.Source.Interval, b.Source.Interval) })
	if quickest.Source.Interval <= tightInterval {
		h.wait(h.ctx, clock.Of(quickest.Source).Next(h.clock.Now()))
	}
	h.mu.Lock()
	for _, link := range links {
		delete(h.polled, link)
		h.lingering[link] = true
	}
	h.mu.Unlock()
	var instant time.Time
	change := poll.Change{Before: func(at time.Time) { instant = at }}
	for _, d := range devices {
		change.Removed = append(change.Removed, d.ID)
	}
	changed, err := h.poller.Change(h.ctx, change)
	if err != nil { // only at a stop
		return
	}
	idle := make(chan string, len(devices)) // a device's link
	var farewells sync.WaitGroup
	defer farewells.Wait()
	for i, d := range devices {
		farewells.Go(func() {
			_ = changed.Drains[i](h.ctx, func(time.Duration) error { return nil }) // fails only at a stop
			idle <- linkOf(d)
		})
	}
	for done, left := map[string]int{}, len(links); left > 0; {
		var batch []string
		var enough <-chan time.Time
		for gathering := true; gathering && len(batch) < left; {
			select {
			case link := <-idle:
				done[link]++
				if done[link] == len(h.links[link]) {
					batch = append(batch, link)
					enough = cmp.Or(enough, time.After(gatherClosed))
				}
			case <-enough:
				gathering = false
			}
		}
		left -= len(batch)
		closed(h.close(batch, instant))
	}
}

func (h *share) devicesOf(links []string) (devices []*Device) {
	for _, link := range links {
		devices = append(devices, h.links[link]...)
	}
	return devices
}

// connected is an input that keeps connections to its devices.
type connected interface{ Disconnect(devices ...int) }

// close hangs up on links whose last slots began by an instant, and returns
// from when each has no record: just after that, unless the store is behind,
// and no time if it cannot be written.
func (h *share) close(links []string, instant time.Time) map[string]time.Time {
	h.pipe.Hurry()
	devices := h.devicesOf(links)
	ids := map[connected][]int{}
	for _, d := range devices {
		input := d.Input.(connected)
		ids[input] = append(ids[input], d.ID)
	}
	for input, own := range ids {
		input.Disconnect(own...)
	}
	for patience, late := time.After(releasePatience), false; ; {
		_, stored := h.store.Ends()
		due := h.due(devices, linkOf)
		from := map[string]time.Time{}
		whole := true
		for _, link := range links {
			from[link] = instant.Add(1).UTC()
			if due == nil {
				from[link] = time.Time{}
				whole = false
			} else if !due[link].After(instant) {
				from[link] = cmp.Or(due[link], from[link])
				whole = false
			}
		}
		if whole || late {
			return from
		}
		select {
		case <-stored:
		case <-patience:
			late = true
		}
	}
}

// errNotHeld is why a member that has given a link up keeps away from it.
var errNotHeld = errors.New("this member does not hold its link")

// ownLink guards the use of a borrowed link, which can be granted just after a release.
func (s *service) ownLink(d *Device) error {
	if s.share != nil && !s.share.polls(linkOf(d)) {
		return errNotHeld
	}
	return nil
}
