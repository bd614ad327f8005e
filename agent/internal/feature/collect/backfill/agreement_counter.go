package backfill

import (
	"fmt"
	"time"
)

// compareCounter requires each record to lie between the polls on its two sides,
// unless the counter can have wrapped or been reset between them.
func (c comparison) compareCounter(rounding float64) agreement {
	var result agreement
	var lastReset time.Time // the end of the last span in which the log shows a reset
	// If the log rests at 1,234,000, its rounding is guessed to be coarse, and could hide a real mismatch.
	roundingIsGuessed := !showsStep(c.logged)

	for _, record := range c.logged {
		span, ok := c.pollsAround(record)
		if !ok {
			break
		}
		low := span.low
		high := span.high
		if !c.canBound(span) || high.at.Equal(lastReset) {
			continue
		}

		tooLow := exceeds(low.value, record.value, rounding)
		tooHigh := exceeds(record.value, c.ceiling(span.after), rounding)
		if !tooLow && !tooHigh {
			if span.adjacent && high.value-low.value > 2*rounding {
				result.confirmed = true
			}
			if roundingIsGuessed && (record.value < low.value || record.value > high.value) {
				result.needsMore = true
			}
			continue
		}

		first, last := indexesAround(c.logged, low.at.Add(-c.slack), high.at.Add(c.slack))
		if everFalls(c.logged, first, last) {
			lastReset = high.at
			continue
		}
		result.contradiction = c.describeMismatch(record, span)
		break
	}
	return result
}

// pollSpan is the polls on the two sides of a record.
type pollSpan struct {
	before, after int // their indexes; before is -1 for a record that precedes every poll
	low, high     timedValue
	adjacent      bool // no gap lies between them
}

// pollsAround returns the polls that are certainly before and after a record. It reports false if none is after it.
func (c comparison) pollsAround(record timedValue) (pollSpan, bool) {
	latest := record.at.Add(c.slack)
	before, after := indexesAround(c.polled, record.at.Add(-c.slack), latest)
	for after < len(c.polled) && c.polled[after].earliest.Before(latest) {
		after++
	}
	if after == len(c.polled) {
		return pollSpan{}, false
	}

	// Before the first poll, only the later side bounds the record.
	span := pollSpan{before: before, after: after, low: record, high: c.polled[after]}
	if before >= 0 {
		span.low = c.polled[before]
		span.adjacent = span.high.at.Sub(span.low.at) <= 2*(c.slack+c.interval)
	}
	return span, true
}

// canBound reports whether the counter must have stayed between the two polls of a span.
func (c comparison) canBound(span pollSpan) bool {
	// A reset in a part of the log that was not read would go unseen.
	fullyRead := !span.low.at.Before(c.fullyRead.From) && !span.high.at.After(c.fullyRead.To)
	if !span.adjacent && !fullyRead {
		return false
	}
	// Some totals read 0 while their device sleeps.
	if span.high.value == 0 {
		return false
	}
	return !everFalls(c.polled, span.before-1, span.after+1)
}

func (c comparison) describeMismatch(record timedValue, span pollSpan) string {
	poll := span.high
	if record.value < span.low.value {
		poll = span.low
	}
	return fmt.Sprintf("its counter %s is %s at %s, but was polled as %s at %s",
		c.point.Name, formatNumber(record.value), formatTime(record.at), formatNumber(poll.value), formatTime(poll.at))
}

// everFalls reports whether the values from first to last, as far as there are any, ever go down.
func everFalls(values []timedValue, first, last int) bool {
	first = max(first, 0)
	last = min(last, len(values)-1)
	for i := first; i < last; i++ {
		if values[i+1].value < values[i].value {
			return true
		}
	}
	return false
}

// ceiling returns the most that a counter can have held at a poll. If the polled value repeats, the register may be
// refreshed less often than it is polled, and so be one step behind the real count.
func (c comparison) ceiling(poll int) float64 {
	value := c.polled[poll].value
	repeats := func(other int) bool { return other >= 0 && other < len(c.polled) && c.polled[other].value == value }
	if !repeats(poll-1) && !repeats(poll+1) {
		return value
	}

	for i := poll + 1; i < len(c.polled); i++ {
		if c.polled[i].value <= value {
			continue
		}
		// A rise across a gap can be any number of steps, so it does not give the size of one.
		if c.followsDirectly(i) {
			return c.polled[i].value
		}
		break
	}

	// No next step was polled, so the latest step between two successive polls is used as its size.
	for i := poll; i > 0; i-- {
		step := c.polled[i].value - c.polled[i-1].value
		if step > 0 && c.followsDirectly(i) {
			return value + step
		}
	}
	return value
}

// followsDirectly reports whether no slot lies between a poll and the one before it.
func (c comparison) followsDirectly(poll int) bool {
	return c.polled[poll].at.Sub(c.polled[poll-1].at) < 2*c.interval
}
