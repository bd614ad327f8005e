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

// takeOverTime is well over the time in which the members notice that one has died, or that etcd has.
const takeOverTime = 4 * leaseTTL

const notTakenYet = "no member of the fleet had taken the link yet"

// take starts to poll those of the links that are not polled yet, and has the [recorder] store an outage for each
// device's slots that no member has polled.
func (l *localLinks) take(ctx context.Context, handovers []handover) {
	l.changing.Lock()
	defer l.changing.Unlock()
	l.visits.waitForTaken(handovers)
	now := l.clock.Now()

	var added []poll.Device
	var outages, sinceStoreLost []*uncheckedOutage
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
			// Without etcd, nothing says that a device of which this member remembers nothing is new.
			if h.absence.reason != "" {
				l.beginTenure(d, missed)
			}
			if h.storeLost {
				sinceStoreLost = append(sinceStoreLost, l.outageSinceStoreLost(d, h)...)
			} else if outage := l.outageBeforeFirstSlot(d, missed); outage != nil {
				outages = append(outages, &uncheckedOutage{Outage: outage, canBeFilled: d.KeepsLog})
			}
		}
	}

	// The outages show as lapses before the roll says that their slots are due, so that they never look lost.
	l.unchecked.add(outages)
	l.sinceStoreLost.add(sinceStoreLost)
	switch {
	case len(added) > 0:
		// The poller refuses a change only when the agent is stopping.
		_ = l.startPolling(ctx, handovers, added)
	case l.rollLacksTenures:
		l.enroll()
	}
	l.takes.Add(1)
}

// beginTenure gives a device a tenure unless it has one. That begins with the first slot that will have a record.
func (l *localLinks) beginTenure(d *ownership.Device, missed absence) {
	first := l.firstSlots[d.ID]
	if !missed.from.IsZero() && !missed.from.Before(l.earliest) && missed.from.Before(first) {
		first = clock.Of(d.Source).Ceil(missed.from)
	}
	if l.tenures.of(d.Source).IsZero() && !first.Before(l.earliest) {
		l.tenures.begin(d.Source, first)
	}
}

func (l *localLinks) recordDowntime(downtimes []forgottenDowntime) {
	var outages []*uncheckedOutage
	for _, d := range downtimes {
		outage := &sdk.Outage{Source: d.source, From: d.from, To: d.to, Quality: sdk.BadOutOfService, Reason: notTakenYet}
		outages = append(outages, &uncheckedOutage{Outage: outage, onlyIfNotTakenOver: true})
	}
	l.unchecked.add(outages)
}

// absenceOf says since when no member has polled one device of a link.
func (l *localLinks) absenceOf(d *ownership.Device, h handover) absence {
	device := deviceHash(d.Source.Input, d.Source.Device)
	if missed, ok := h.moved[device]; ok {
		return missed
	}
	from, wasOnRoll := l.unrecordedSince[ledger.KeyOf(d.Source)]
	wasHere := wasOnRoll || l.polled[h.link]
	if h.unclaimed {
		if !wasHere {
			from = unwatchedFrom(clock.Of(d.Source), l.tenures.of(d.Source), h.unwatchedSince)
		}
		return absence{from: from, reason: notTakenYet}
	}
	if !slices.Contains(h.devices, device) {
		return absence{}
	}
	// Without a tenure, the device has been out of this member's pipeline too, and has now been put back.
	if h.wasRemoved && l.tenures.of(d.Source).IsZero() {
		return absence{}
	}
	// An old snapshot of etcd can give back a claim that this member has given up. Its progress is not about that link.
	if !h.ownClaimFrom.IsZero() && !wasHere {
		return absence{from: h.ownClaimFrom, reason: notTakenYet}
	}
	if l.current.pins[h.link] != "" {
		from := earlierByRoll(d.Source, h.absence.from, l.unrecordedSince, l.tenures.of(d.Source))
		return absence{from: from, reason: h.absence.reason}
	}
	return h.absence
}

// unwatchedFrom returns the earliest slot that a device can have missed when etcd has lost its link's claim. Until
// unwatchedSince, this member would have seen the link's holder fail. The result is zero for a device without a tenure.
func unwatchedFrom(schedule clock.Schedule, tenure, unwatchedSince time.Time) time.Time {
	if tenure.IsZero() || unwatchedSince.Add(-takeOverTime).Before(tenure) {
		return tenure
	}
	return schedule.Slot(unwatchedSince.Add(-takeOverTime))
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

// outageSinceStoreLost returns the slots since this member's last known progress with the store that it has lost, if any.
// A member that no other heard may have polled for long after that, so those slots are left to count as lost.
func (l *localLinks) outageSinceStoreLost(d *ownership.Device, h handover) []*uncheckedOutage {
	if !h.wasHeard || !slices.Contains(h.devices, deviceHash(d.Source.Input, d.Source.Device)) {
		return nil
	}
	reason := "the member " + l.memberName + " has lost its store, and is not known to have been running"
	outage := l.outageBeforeFirstSlot(d, absence{from: h.absence.from, reason: reason})
	if outage == nil {
		return nil
	}
	return []*uncheckedOutage{{Outage: outage}}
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
