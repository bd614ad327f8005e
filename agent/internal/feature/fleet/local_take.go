package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// lateStart is how long after a slot has begun a member that takes a link still polls for that slot.
// A long interval allows more; see [clock.Schedule.FirstToPoll].
const lateStart = 10 * time.Second

// take starts to poll those of the links that are not polled yet, and stores an outage for each device's slots that no
// member has polled.
func (l *localLinks) take(ctx context.Context, handovers []handover) {
	l.changing.Lock()
	defer l.changing.Unlock()
	now := l.clock.Now()

	var added []poll.Device
	var outages []sdk.Record
	for _, h := range handovers {
		for _, d := range l.devices[h.link] {
			missed := l.absenceOf(d, h)
			// A handover has a reason only if it was made through etcd. The link's claim
			// then says when the device was last polled, so the store's own guess can go.
			if h.absence.reason != "" {
				delete(l.unrecordedSince, ledger.KeyOf(d.Source))
			}
			if !l.polled[h.link] {
				added = append(added, l.schedule(d, missed.from, now))
			}
			if outage := l.outageBeforeFirstSlot(d, missed); outage != nil {
				outages = append(outages, outage)
			}
		}
	}

	if len(added) > 0 {
		if err := l.startPolling(ctx, handovers, added); err != nil {
			// The poller refuses a change only when the agent is stopping.
			return
		}
	}
	// The store removes from an outage the slots that already have records.
	l.logStoreError(l.store.Readings.Append(outages))
}

// absenceOf says since when no member has polled one device of a link.
func (l *localLinks) absenceOf(d *ownership.Device, h handover) absence {
	device := deviceHash(d.Source.Input, d.Source.Device)
	if missed, ok := h.moved[device]; ok {
		return missed
	}
	if h.unclaimed {
		return absence{from: l.unrecordedSince[ledger.KeyOf(d.Source)], reason: "no member of the fleet had taken the link yet"}
	}
	if slices.Contains(h.devices, device) {
		return h.absence
	}
	return absence{}
}

// schedule picks the first slot of a device that no member has polled since absentSince.
func (l *localLinks) schedule(d *ownership.Device, absentSince, now time.Time) poll.Device {
	schedule := clock.Of(d.Source)
	first := firstSlot(schedule, absentSince, now.Add(d.Lead))
	err := l.store.Readings.LockLedger(func(led *ledger.Ledger) error {
		// This member may have polled the slot just before it released the link.
		taken, err := led.Taken(d.Source, first)
		if taken {
			first = first.Add(d.Source.Interval)
		}
		return err
	})
	l.logStoreError(err)
	l.firstSlots[d.ID] = first

	// Without etcd, the time since the last record can be shown as downtime, but not yet stored.
	since, ok := l.unrecordedSince[ledger.KeyOf(d.Source)]
	if ok && schedule.Ceil(since).Before(first) {
		l.pending.addDowntime(ownership.LinkOf(d.Device), &sdk.Outage{
			Source:  d.Source,
			From:    schedule.Ceil(since),
			To:      first,
			Quality: sdk.BadOutOfService,
			Reason:  "the member " + l.memberName + " was not running",
		})
	}

	polled := d.Device
	polled.First = first
	return polled
}

// firstSlot returns the slot in which a member begins to poll a device that no member has polled since absentSince.
func firstSlot(schedule clock.Schedule, absentSince, now time.Time) time.Time {
	first := schedule.FirstToPoll(now)
	if now.Sub(schedule.Slot(now)) < lateStart {
		first = schedule.Slot(now)
	}
	// The previous member may have polled that slot already. But an absentSince far in the future comes from a wrong
	// clock, and must not delay the polls.
	if absentSince.After(first) && absentSince.Before(now.Add(schedule.Interval+lateStart)) {
		return schedule.Ceil(absentSince)
	}
	return first
}

// outageBeforeFirstSlot returns the slots of an absence that lie before this member's first, or nil.
func (l *localLinks) outageBeforeFirstSlot(d *ownership.Device, missed absence) *sdk.Outage {
	if missed.from.IsZero() {
		return nil
	}
	from := clock.Of(d.Source).Ceil(missed.from)
	l.pending.dropBefore(d.Source, from)
	first := l.firstSlots[d.ID]
	if !from.Before(first) {
		return nil
	}
	return &sdk.Outage{Source: d.Source, From: from, To: first, Quality: sdk.BadOutOfService, Reason: missed.reason}
}

// startPolling gives the added devices to the poller, and puts the links on the roll.
func (l *localLinks) startPolling(ctx context.Context, handovers []handover, added []poll.Device) error {
	// What the processors remember of these devices is from before another member had them.
	isAdded := make(map[*sdk.Source]bool, len(added))
	for _, d := range added {
		isAdded[d.Source] = true
	}
	l.poller.Forget(func(source *sdk.Source) bool { return isAdded[source] })

	change := poll.Change{Added: added, JoinCurrentSlot: true}
	if _, err := l.poller.Change(ctx, change); err != nil {
		return err
	}
	for _, h := range handovers {
		delete(l.released, h.link)
		if l.current.has(h.link) {
			l.setPolled(h.link, true)
		}
	}
	l.enroll()
	return nil
}
