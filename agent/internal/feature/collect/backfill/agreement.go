package backfill

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// timedValue is a number, and when it is said to have been measured.
type timedValue struct {
	at    time.Time
	value float64
	// earliest is a poll's slot. The device may have measured it then, however late the answer was complete.
	earliest time.Time
}

// comparison holds what a log and the polls say of one point, each in the order of time.
//
// A correct log does not repeat the polls exactly. It can round, take its values between two polls, or average them, so
// each test leaves room for that.
type comparison struct {
	point          sdk.Point
	logged, polled []timedValue
	interval       time.Duration
	// slack is how far a record's time may be off.
	slack time.Duration
	// fullyRead is a period, with both its ends, in which the log has been read without a break.
	fullyRead ledger.Period
}

// agreement is the result of a comparison.
type agreement struct {
	// contradiction, unless empty, says how the log disagrees with the polls.
	contradiction string
	// confirmed is set if the log agrees with a counter that was moving, which shows that the log's times are right.
	confirmed bool
	// needsMore is set if records differ from the polls, though not enough to contradict them, and more records may.
	needsMore bool
}

func (c comparison) compare() agreement {
	if len(c.logged) == 0 || len(c.polled) == 0 {
		return agreement{}
	}
	rounding := max(resolution(c.logged), resolution(c.polled))
	if c.point.Counter {
		return c.compareCounter(rounding)
	}

	result := c.compareLevels(rounding)
	lag, ok := c.findLag(rounding)
	if !ok {
		return result
	}
	direction := "slow"
	if lag < 0 {
		direction = "fast"
	}
	result.contradiction = fmt.Sprintf("its %s repeats the polled values as if its clock were %v %s",
		c.point.Name, lag.Abs(), direction)
	return result
}

// exceeds reports whether a is above b by a whole step of rounding, which rounding cannot explain.
func exceeds(a, b, rounding float64) bool {
	const almostOne = 0.999 // allows for the error of the subtraction
	return a-b > almostOne*rounding
}

func differs(a, b, rounding float64) bool {
	return exceeds(a, b, rounding) || exceeds(b, a, rounding)
}

// indexesAround returns the index of the last value at or before from, and that of the
// first value at or after to. Either can be out of range.
func indexesAround(values []timedValue, from, to time.Time) (before, after int) {
	before = sort.Search(len(values), func(i int) bool { return values[i].at.After(from) }) - 1
	after = sort.Search(len(values), func(i int) bool { return !values[i].at.Before(to) })
	return before, after
}

// median returns 0 for no numbers.
func median[T time.Duration | float64](numbers []T) T {
	if len(numbers) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(numbers))[len(numbers)/2]
}

func formatNumber(value float64) string { return fmt.Sprintf("%.12g", value) }

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
