package backfill

import (
	"time"
)

const (
	// firstRetryDelay doubles with each attempt, since a log can be written well after its slot.
	firstRetryDelay = time.Minute
	maxDoublings    = 6
)

// attempt is one walk through a device's log for the slots in [from, to).
type attempt struct {
	from, to time.Time
	at       time.Time
	// refused says that the log proved to be wrong. That does not count towards max_attempts.
	refused bool
}

// triedPeriod is a period whose slots have all been tried equally often.
type triedPeriod struct {
	from, to time.Time
	last     attempt
	attempts int
	refusals int
}

// with returns the period after one more attempt.
func (p triedPeriod) with(a attempt) triedPeriod {
	p.last = a
	if a.refused {
		p.refusals++
	} else {
		p.attempts++
	}
	return p
}

// nextTry returns when the period's slots may be tried again.
func (p triedPeriod) nextTry() time.Time {
	doublings := min(p.attempts+p.refusals-1, maxDoublings)
	return p.last.at.Add(firstRetryDelay << doublings)
}

// addAttempt enters an attempt among periods that are in order and do not overlap.
// It splits the periods that the attempt covers in part.
func addAttempt(periods []triedPeriod, a attempt) []triedPeriod {
	var result []triedPeriod
	add := func(from, to time.Time, p triedPeriod) {
		p.from = from
		p.to = to
		if from.Before(to) {
			result = append(result, p)
		}
	}

	// triedOnce is for the parts of the attempt that no earlier period covers.
	triedOnce := triedPeriod{}.with(a)
	rest := a.from // the start of the part of the attempt that is not in result yet
	for _, p := range periods {
		overlapFrom := clamp(a.from, p.from, p.to)
		overlapTo := clamp(a.to, p.from, p.to)
		add(rest, clamp(p.from, rest, a.to), triedOnce)
		add(p.from, overlapFrom, p)
		add(overlapFrom, overlapTo, p.with(a))
		add(overlapTo, p.to, p)
		rest = clamp(p.to, rest, a.to)
	}
	add(rest, a.to, triedOnce)
	return result
}

func clamp(t, low, high time.Time) time.Time {
	switch {
	case t.Before(low):
		return low
	case t.After(high):
		return high
	}
	return t
}
