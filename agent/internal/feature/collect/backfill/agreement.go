package backfill

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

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
// A sound log does not repeat the polls exactly. It can round, take its values
// between two polls, or average them, so each test leaves room for that.
type comparison struct {
	point          sdk.Point
	logged, polled []timedValue
	interval       time.Duration
	// slack is how far a record's time may be off.
	slack time.Duration
	// The log has been read without a break in [wholeFrom, wholeTo].
	wholeFrom, wholeTo time.Time
}

// finding is the result of a comparison.
type finding struct {
	// contradiction, unless empty, says how the log disagrees with the polls.
	contradiction string
	// confirms is set if a counter that was moving agrees, which bears out the log's times.
	confirms bool
	// doubts is set if records differ from the polls, though not enough to contradict them, and more records may.
	doubts bool
}

// minCompared is the fewest records that can show a point that is no counter to disagree.
const minCompared = 3

func (c comparison) compare() finding {
	if len(c.logged) == 0 || len(c.polled) == 0 {
		return finding{}
	}
	rounding := max(resolution(c.logged), resolution(c.polled))
	if c.point.Counter {
		return c.compareCounter(rounding)
	}
	f := c.compareLevels(rounding)
	if lag, found := c.findLag(rounding); found {
		direction := "slow"
		if lag < 0 {
			direction = "fast"
		}
		f.contradiction = fmt.Sprintf("its %s repeats the polled values as if its clock were %v %s", c.point.Name, lag.Abs(), direction)
	}
	return f
}

// exceeds reports whether a is above b by a whole step of rounding, which rounding cannot explain.
func exceeds(a, b, rounding float64) bool { return a-b > 0.999*rounding }

func differs(a, b, rounding float64) bool {
	return exceeds(a, b, rounding) || exceeds(b, a, rounding)
}

// around returns the indexes of the last value up to from and the first from to on. Either can be out of range.
func around(values []timedValue, from, to time.Time) (before, after int) {
	before = sort.Search(len(values), func(i int) bool { return values[i].at.After(from) }) - 1
	after = sort.Search(len(values), func(i int) bool { return !values[i].at.Before(to) })
	return before, after
}

// falls reports whether the values from first to last, as far as there are any, ever go down.
func falls(values []timedValue, first, last int) bool {
	for i := max(first, 0) + 1; i <= min(last, len(values)-1); i++ {
		if values[i].value < values[i-1].value {
			return true
		}
	}
	return false
}

// compareCounter requires each record to lie between the polls on its two sides,
// unless the counter can have wrapped or been reset between them.
func (c comparison) compareCounter(rounding float64) (f finding) {
	var lastReset time.Time // the end of the last span in which the log shows one
	// A log that rests at 1,234,000 seems to count in thousands, which would excuse much.
	roundingIsGuessed := !showsStep(c.logged)
	for _, record := range c.logged {
		before, after := around(c.polled, record.at.Add(-c.slack), record.at.Add(c.slack))
		for after < len(c.polled) && c.polled[after].earliest.Before(record.at.Add(c.slack)) {
			after++
		}
		if after == len(c.polled) {
			break
		}
		low := record // before the first poll, only the later side binds
		if before >= 0 {
			low = c.polled[before]
		}
		high := c.polled[after]
		adjacent := before >= 0 && high.at.Sub(low.at) <= 2*(c.slack+c.interval)
		// A reset in a part of the log that was not read would go unseen.
		whole := !low.at.Before(c.wholeFrom) && !high.at.After(c.wholeTo)
		// Some totals read 0 while their device sleeps.
		if !adjacent && !whole || high.value == 0 || high.at.Equal(lastReset) || falls(c.polled, before-1, after+1) {
			continue
		}
		if !exceeds(low.value, record.value, rounding) && !exceeds(record.value, c.ceiling(after), rounding) {
			if adjacent && high.value-low.value > 2*rounding {
				f.confirms = true
			}
			if roundingIsGuessed && (record.value < low.value || record.value > high.value) {
				f.doubts = true
			}
			continue
		}
		first, last := around(c.logged, low.at.Add(-c.slack), high.at.Add(c.slack))
		if falls(c.logged, first, last) {
			lastReset = high.at
			continue
		}
		witness := high
		if record.value < low.value {
			witness = low
		}
		f.contradiction = fmt.Sprintf("its counter %s is %s at %s, but was polled as %s at %s",
			c.point.Name, spell(record.value), spellTime(record.at), spell(witness.value), spellTime(witness.at))
		break
	}
	return f
}

// ceiling returns the most that a counter can have held at a poll. A register that
// repeats its value may be refreshed less often than it is polled, and so be one step behind.
func (c comparison) ceiling(poll int) float64 {
	value := c.polled[poll].value
	repeats := func(other int) bool { return other >= 0 && other < len(c.polled) && c.polled[other].value == value }
	if !repeats(poll-1) && !repeats(poll+1) {
		return value
	}
	// What the counter has gained over a gap is any number of steps.
	successive := func(i int) bool { return c.polled[i].at.Sub(c.polled[i-1].at) < 2*c.interval }
	for i := poll + 1; i < len(c.polled); i++ {
		if c.polled[i].value <= value {
			continue
		}
		if successive(i) {
			return c.polled[i].value
		}
		break
	}
	// The next step has not been seen, so the last one between two successive polls stands for it.
	for i := poll; i > 0; i-- {
		step := c.polled[i].value - c.polled[i-1].value
		if step > 0 && successive(i) {
			return value + step
		}
	}
	return value
}

// reach returns how far from its time a record's value can come, if it is an average since the last record.
func (c comparison) reach() time.Duration {
	var steps []time.Duration
	for i := 1; i < len(c.logged); i++ {
		steps = append(steps, c.logged[i].at.Sub(c.logged[i-1].at))
	}
	return max(c.slack, median(steps))
}

// compareLevels finds a log of which nearly every record lies well outside the values that were polled around it.
func (c comparison) compareLevels(rounding float64) (f finding) {
	var steps []float64
	for i := 1; i < len(c.polled); i++ {
		steps = append(steps, math.Abs(c.polled[i].value-c.polled[i-1].value))
	}
	noise := 3 * median(steps)
	reach := c.reach()
	compared := 0
	outside := 0
	example := ""
	for _, record := range c.logged {
		nearest, ok := c.polledAt(record.at)
		first, last := around(c.polled, record.at.Add(-reach), record.at.Add(reach))
		if !ok || first < 0 || last == len(c.polled) || c.polled[last].at.Sub(c.polled[first].at) > 2*(reach+c.interval) {
			continue
		}
		compared++
		low := nearest
		high := nearest
		for _, p := range c.polled[first : last+1] {
			low = min(low, p.value)
			high = max(high, p.value)
		}
		// A float16 has three digits.
		margin := rounding + noise + (high - low) + math.Abs(nearest)/1000
		if record.value < low-margin || record.value > high+margin {
			outside++
			example = fmt.Sprintf("its %s is %s at %s, when %s was polled", c.point.Name, spell(record.value), spellTime(record.at), spell(nearest))
		}
	}
	direct := c.matchAt(c.logged, 0, rounding)
	f.doubts = 2*direct.same < direct.pairs
	if outside >= minCompared && 4*outside >= 3*compared {
		f.contradiction = fmt.Sprintf("%s, and %d of %d records are as far off", example, outside, compared)
	}
	return f
}

// polledAt returns the value of the poll that is within half an interval of a time.
func (c comparison) polledAt(t time.Time) (value float64, ok bool) {
	_, i := around(c.polled, t, t.Add(-c.interval/2))
	if i == len(c.polled) || c.polled[i].at.Sub(t) > c.interval/2 {
		return 0, false
	}
	return c.polled[i].value, true
}

// matches counts the pairs of a record and a poll, and those in which both have the same value.
type matches struct{ pairs, same int }

func (m matches) share() float64 { return float64(m.same) / float64(max(m.pairs, 1)) }

func (c comparison) matchAt(records []timedValue, lag time.Duration, rounding float64) (m matches) {
	for _, record := range records {
		if polled, ok := c.polledAt(record.at.Add(lag)); ok {
			m.pairs++
			if !differs(record.value, polled, rounding) {
				m.same++
			}
		}
	}
	return m
}

// findLag looks for the one shift in time at which the records repeat the polls,
// though they do not where they claim to be. That reveals a clock error too
// small to take the values out of their usual range.
func (c comparison) findLag(rounding float64) (time.Duration, bool) {
	// A value that stands still matches at any shift.
	var changes []timedValue
	const maxRecords = 2000 // which bounds the work for a very fine log
	for i := 1; i < len(c.logged); i += 1 + len(c.logged)/maxRecords {
		if c.logged[i].value != c.logged[i-1].value {
			changes = append(changes, c.logged[i])
		}
	}
	allowed := c.reach() + c.interval/2
	for lag := -allowed.Truncate(c.interval); lag <= allowed; lag += c.interval {
		if c.matchAt(changes, lag, rounding).share() > 0.75 {
			return 0, false
		}
	}

	var overall matches
	byLag := map[time.Duration]matches{}
	for slots := -wideSlots; slots <= wideSlots; slots++ {
		lag := time.Duration(slots) * c.interval
		m := c.matchAt(changes, lag, rounding)
		overall.pairs += m.pairs
		overall.same += m.same
		byLag[lag] = m
	}
	// Of so many shifts, some would match by chance unless each must be very unlikely to.
	const maxChance = 1e-8
	luck := max(overall.share(), 0.05)
	var lags []time.Duration
	for lag, m := range byLag {
		chance := math.Pow(luck, float64(m.same)) * math.Pow(float64(m.pairs), float64(m.pairs-m.same))
		if lag.Abs() > allowed && m.share() >= 0.9 && chance < maxChance {
			lags = append(lags, lag)
		}
	}
	// A signal that repeats itself matches at several shifts, and so tells nothing.
	if len(lags) == 0 || slices.Max(lags)-slices.Min(lags) > 4*c.interval {
		return 0, false
	}
	return median(lags), true
}

// median returns 0 for no numbers.
func median[T time.Duration | float64](numbers []T) T {
	if len(numbers) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(numbers))[len(numbers)/2]
}

func spell(value float64) string { return fmt.Sprintf("%.12g", value) }

func spellTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
