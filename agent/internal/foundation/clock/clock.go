// Package clock is the time base: slots aligned to the Unix epoch, and the
// clock that says which one it is. Start reading at [Schedule].
package clock

import (
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Clock tells the time. Tests bring their own.
type Clock interface {
	Now() time.Time
	// Nap says how long to sleep while waiting for the time t, before reading the clock again.
	Nap(t time.Time) time.Duration
}

// System is the machine's clock.
type System struct{}

// Now returns the time.
func (System) Now() time.Time { return time.Now() }

// Nap is a second at most, because timers do not notice when the wall clock is
// stepped or the machine was suspended.
func (System) Nap(t time.Time) time.Duration { return min(time.Until(t), time.Second) }

// Schedule places slot n at the Unix epoch + Offset + n × Interval.
type Schedule struct {
	Interval, Offset time.Duration
}

// Of returns a device's schedule.
func Of(s *sdk.Source) Schedule { return Schedule{Interval: s.Interval, Offset: s.Offset} }

// Slot returns the start of the slot that holds t. [time.Time.Truncate] will
// not do: it counts from year 1, which an interval such as 7s does not divide.
func (s Schedule) Slot(t time.Time) time.Time {
	nanos := t.UnixNano()
	interval := int64(s.Interval)
	sinceSlot := (nanos - int64(s.Offset)) % interval
	if sinceSlot < 0 {
		sinceSlot += interval
	}
	return time.Unix(0, nanos-sinceSlot).UTC()
}

// Next returns the first slot that starts after t.
func (s Schedule) Next(t time.Time) time.Time { return s.Slot(t).Add(s.Interval) }

// Ceil returns the first slot that starts at t or later.
func (s Schedule) Ceil(t time.Time) time.Time { return s.Next(t.Add(-time.Nanosecond)) }

// Nearest returns the slot whose start is closest to t.
func (s Schedule) Nearest(t time.Time) time.Time { return s.Slot(t.Add(s.Interval / 2)) }

// MaxLateStart is how far into a slot polling may begin or resume for it. A meter that
// is read hours after midnight and filed under midnight would move that use to the day before.
const MaxLateStart = 30 * time.Second

// FirstToPoll returns the first slot that is polled if polling begins at t.
func (s Schedule) FirstToPoll(t time.Time) time.Time {
	if t.Sub(s.Slot(t)) > MaxLateStart {
		return s.Next(t)
	}
	return s.Nearest(t)
}

// Count returns the number of slots that start in [from, to).
func (s Schedule) Count(from, to time.Time) int64 {
	return max(0, int64(s.Ceil(to).Sub(s.Ceil(from))/s.Interval))
}

// FittingOffset returns the offset with which a slot of this interval starts at the given time.
func FittingOffset(interval time.Duration, at time.Time) time.Duration {
	return at.Sub(Schedule{Interval: interval}.Slot(at))
}
