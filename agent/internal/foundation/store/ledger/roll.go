package ledger

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// last returns the device's latest run that has begun by now, or nil. Later ones
// date from a clock that was wrong, then or now.
func (l *Ledger) last(d *device, now time.Time) (*Run, error) {
	if err := l.recall(d, now); err != nil {
		return nil, err
	}
	if _, end := overlapping(d.recent, now, now.Add(1)); end > 0 {
		return new(d.recent[end-1]), nil
	}
	return nil, nil
}

// longestLead is far above the time that any device needs before its first slot.
const longestLead = 10 * time.Minute

// State is where a device on the roll stands.
type State struct {
	Key
	Schedule clock.Schedule
	// Due is the first slot that it has yet to answer for.
	Due  time.Time
	Last *Run // nil before its first record
}

// State returns nil for a device that is not on the roll.
func (l *Ledger) State(key Key, now time.Time) (*State, error) {
	d := l.devices[key]
	if d == nil || !d.onRoll {
		return nil, nil
	}
	last, err := l.last(d, now)
	state := &State{Key: key, Schedule: d.schedule, Due: d.since, Last: last}
	// The last slot of a longer interval can reach past the first ones of a shorter, which are owed all the same.
	if last != nil && (!last.Last().Before(d.since) || d.since.After(now.Add(d.schedule.Interval+longestLead))) {
		state.Due = d.schedule.Ceil(last.To)
	}
	return state, err
}

// NotRunning is the reason of the outage for a stop.
const NotRunning = "the agent was not running"

// Downtime returns the outage between the device's last record and m.First,
// or nil. It counts slots as they were configured, and of a schedule that
// has changed only those that have begun. A device that was not
// on the last roll has missed nothing.
func (l *Ledger) Downtime(m Enrollment, now time.Time) (*sdk.Outage, error) {
	state, err := l.State(KeyOf(m.Source), now)
	if state == nil || err != nil {
		return nil, err
	}
	from := state.Due
	schedule := state.Schedule
	source := *m.Source
	to := m.First
	if next := schedule.Next(now); next.Before(to) && (source.Interval != schedule.Interval || source.Offset != schedule.Offset) {
		to = next
	}
	if !from.Before(to) {
		return nil, nil
	}
	if state.Last != nil { // a point that was added meanwhile has missed nothing
		known := slices.DeleteFunc(slices.Clone(source.Points), func(p sdk.Point) bool { return !slices.Contains(state.Last.Layout.Names, p.Name) })
		if len(known) > 0 && len(known) < len(source.Points) {
			source = *source.WithPoints(known)
		}
	}
	source.Interval = schedule.Interval
	source.Offset = schedule.Offset
	return &sdk.Outage{Source: &source, From: from, To: to, Quality: sdk.BadOutOfService, Reason: NotRunning}, nil
}

// SetRoll says which devices are configured from now on.
func (l *Ledger) SetRoll(members []Enrollment) {
	stays := make(map[*device]bool, len(members))
	for _, m := range members {
		if m.First.IsZero() {
			continue
		}
		d := l.device(KeyOf(m.Source))
		stays[d] = true
		s := clock.Of(m.Source)
		if !d.onRoll || s != d.schedule || m.First.Before(d.since) {
			d.onRoll = true
			d.since = m.First
			d.schedule = s
			d.changed = true
		}
	}
	for _, d := range l.devices {
		if d.onRoll && !stays[d] {
			d.onRoll = false
			d.changed = true
		}
	}
}

// Roll returns the devices that were last configured, in order.
func (l *Ledger) Roll(now time.Time) (states []State, err error) {
	for _, key := range l.Keys() {
		if state, err := l.State(key, now); err != nil {
			return nil, err
		} else if state != nil {
			states = append(states, *state)
		}
	}
	return states, nil
}

// disprove takes back the rest of an outage in which a slot has now been polled:
// the clock had jumped ahead, and has come back.
func (d *device) disprove(polled Run) {
	first, end := overlapping(d.recent, polled.From, polled.To)
	if first < end && d.recent[end-1].Outage && d.recent[end-1].Quality == sdk.BadOutOfService && d.recent[end-1].To.After(polled.To) {
		d.recent[end-1].To = polled.To
	}
}
