package ledger

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// NotRunning is the reason of the outage for a stop.
const NotRunning = "the agent was not running"

// maxLead is far above the time that any device needs before its first slot.
const maxLead = 10 * time.Minute

// Enrollment puts a device on the roll, which lists the devices that must have a record for each of their slots.
type Enrollment struct {
	Source *sdk.Source
	// First is the first slot that the device must have a record for. If it is zero, the device is not on the roll, and
	// is listed only because it has records.
	First time.Time
	// Since is the slot from which a fleet has had the device without a break, if that is known. The time from there
	// to First becomes one of the periods of [Ledger.Inherited].
	Since time.Time
	// Pending is set for a device that a reload has taken off the roll. It covers the device's last slots, which had
	// begun but had no record yet.
	Pending Period
}

// SetRoll says which devices are configured from now on.
func (l *Ledger) SetRoll(roll []Enrollment) {
	enrolled := make(map[*device]bool, len(roll))
	for _, e := range roll {
		if e.First.IsZero() {
			continue
		}
		d := l.devices.ofKey(KeyOf(e.Source))
		enrolled[d] = true
		d.inherit(Period{From: e.Since, To: e.First})
		schedule := clock.Of(e.Source)
		if !d.onRoll || schedule != d.schedule || nanosOf(e.First) < d.since {
			d.onRoll = true
			d.since = nanosOf(e.First)
			d.schedule = schedule
			d.changed = true
		}
	}
	for _, d := range l.devices.all {
		if d.onRoll && !enrolled[d] {
			d.onRoll = false
			d.changed = true
		}
	}
}

// State is where a device on the roll stands.
type State struct {
	Key
	Schedule clock.Schedule
	// Due is the first slot for which the device still needs a record.
	Due time.Time
	// Last is the device's latest run that has begun, or nil before its first record.
	Last *Run
}

// State returns nil for a device that is not on the roll.
func (l *Ledger) State(key Key, now time.Time) (*State, error) {
	d := l.devices.byKey[key]
	if d == nil || !d.onRoll {
		return nil, nil
	}
	since := fromNanos(d.since)
	state := &State{Key: key, Schedule: d.schedule, Due: since}
	// A run that begins after now means that the clock was wrong when it was recorded, or is wrong now.
	err := d.walkBack(nanosOf(now.Add(time.Nanosecond)), func(e entry) bool {
		state.Last = new(e.run())
		return false
	})
	if err != nil {
		return nil, err
	}
	if state.Last == nil {
		return state, nil
	}

	// The last run decides what is due only if it has a slot since the device got its present schedule. Suppose that
	// the interval changed from an hour to a minute at 10:05. The run with the 10:00 slot ends at 11:00, yet the slots
	// from 10:05 on are due.
	hasRecordOnRoll := !state.Last.Last().Before(since)
	// A first slot this far in the future was chosen while the clock was wrong, so it is ignored.
	joinsTooLate := since.After(now.Add(d.schedule.Interval + maxLead))
	if hasRecordOnRoll || joinsTooLate {
		state.Due = d.schedule.Ceil(state.Last.To)
	}
	return state, nil
}

// Roll returns the devices that were last configured, in order.
func (l *Ledger) Roll(now time.Time) ([]State, error) {
	var states []State
	for _, key := range l.Keys() {
		state, err := l.State(key, now)
		if err != nil {
			return nil, err
		}
		if state != nil {
			states = append(states, *state)
		}
	}
	return states, nil
}

// EarliestDue returns a time before which every device on the roll has a record for each of its slots.
func (l *Ledger) EarliestDue(now time.Time) (time.Time, error) {
	earliest := int64(endOfTime)
	nowNanos := nanosOf(now)
	for _, d := range l.devices.all {
		if !d.onRoll {
			continue
		}
		due, ok := d.dueAfterLastRun(nowNanos)
		if !ok {
			state, err := l.State(d.key, now)
			if err != nil {
				return time.Time{}, err
			}
			due = nanosOf(state.Due)
		}
		earliest = min(earliest, due)
	}
	return fromNanos(earliest), nil
}

// dueAfterLastRun is a fast path for [State.Due], for a device that is being polled as usual. It reports false in any
// other case. It avoids the allocations of [Ledger.State], since each commit asks about every device.
func (d *device) dueAfterLastRun(now int64) (due int64, ok bool) {
	last := d.last()
	if last == nil || last.every > 0 {
		return 0, false
	}
	hasBegun := last.from <= now
	// The run's last slot is at or after the device's first slot on its present schedule.
	hasRecordOnRoll := last.to-last.interval >= d.since
	return last.to, hasBegun && hasRecordOnRoll
}

// Downtime returns the outage between the device's last record and e.First, or nil. The outage has the schedule that
// the device had at the time. If the schedule has changed since, it covers only the old slots that have begun by now. A
// device that was not on the last roll has missed nothing.
func (l *Ledger) Downtime(e Enrollment, now time.Time) (*sdk.Outage, error) {
	state, err := l.State(KeyOf(e.Source), now)
	if err != nil {
		return nil, err
	}
	if state == nil {
		return nil, nil
	}

	from := state.Due
	to := e.First
	nextOldSlot := state.Schedule.Next(now)
	if clock.Of(e.Source) != state.Schedule && nextOldSlot.Before(to) {
		to = nextOldSlot
	}
	if !from.Before(to) {
		return nil, nil
	}
	layout := &Layout{}
	if state.Last != nil {
		layout = state.Last.Layout
	}
	source := SourceAt(e.Source, state.Schedule, layout)
	return &sdk.Outage{Source: source, From: from, To: to, Quality: sdk.BadOutOfService, Reason: NotRunning}, nil
}

// SourceAt returns a copy of a source with the schedule that it once had, and without the points that were added to
// layout meanwhile, since those have missed nothing.
func SourceAt(present *sdk.Source, schedule clock.Schedule, layout *Layout) *sdk.Source {
	source := *present
	isNew := func(p sdk.Point) bool { return !slices.Contains(layout.Names, p.Name) }
	known := slices.DeleteFunc(slices.Clone(source.Points), isNew)
	if len(known) > 0 && len(known) < len(source.Points) {
		source = *source.WithPoints(known)
	}
	source.Interval = schedule.Interval
	source.Offset = schedule.Offset
	return &source
}

// LastSlot returns the latest slot by now for which any device has a record, or the zero time.
func (l *Ledger) LastSlot(now time.Time) time.Time {
	var latest time.Time
	for _, d := range l.devices.all {
		last := d.last()
		if last == nil {
			continue
		}
		if slot := last.run().Last(); slot.After(latest) && !slot.After(now) {
			latest = slot
		}
	}
	return latest
}
