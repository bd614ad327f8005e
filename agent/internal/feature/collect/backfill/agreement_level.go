package backfill

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// These comparisons are for a level, which is any number that is not a counter.

const (
	// minCompared is the fewest records that can show a level to disagree.
	minCompared = 3
	// minOutsideShare is the share of the compared records that must be far off for a level to disagree.
	minOutsideShare = 0.75
	// noiseFactor turns the median change between two polls into the noise that is allowed for.
	noiseFactor = 3
	// float16Steps allows for a log of float16, which has three digits.
	float16Steps = 1000

	// maxLagRecords bounds the search for a lag in a very fine log.
	maxLagRecords = 2000
	// A log's clock counts as right if more than inTimeShare of its changes match within the allowed shift.
	inTimeShare = 0.75
	// Otherwise, a shift counts as a lag if at least minLagShare of the changes match at it, and the chance of that by
	// luck is below maxLagChance. The bound is so low because hundreds of shifts are tried.
	minLagShare  = 0.9
	maxLagChance = 1e-8
	// minMatchChance is the least that is assumed for the chance that one pair matches by luck.
	minMatchChance = 0.05
	// maxLagSpread is how many slots apart the matching shifts may be, and still be one lag.
	maxLagSpread = 4
)

// recordReach returns how far from its time a record's value can come, if it is an average since the last record.
func (c comparison) recordReach() time.Duration {
	var spacings []time.Duration
	for i := 1; i < len(c.logged); i++ {
		spacings = append(spacings, c.logged[i].at.Sub(c.logged[i-1].at))
	}
	return max(c.slack, median(spacings))
}

// noise returns how much the level can change by itself between two polls.
func (c comparison) noise() float64 {
	var changes []float64
	for i := 1; i < len(c.polled); i++ {
		changes = append(changes, math.Abs(c.polled[i].value-c.polled[i-1].value))
	}
	return noiseFactor * median(changes)
}

// compareLevels finds a log of which nearly every record lies well outside the values that were polled around it.
func (c comparison) compareLevels(rounding float64) agreement {
	noise := c.noise()
	reach := c.recordReach()
	var compared, outside int
	var example string
	for _, record := range c.logged {
		nearest, ok := c.polledAt(record.at)
		if !ok {
			continue
		}
		low, high, ok := c.polledRange(record.at, reach)
		if !ok {
			continue
		}

		compared++
		low = min(low, nearest)
		high = max(high, nearest)
		margin := rounding + noise + (high - low) + math.Abs(nearest)/float16Steps
		if record.value < low-margin || record.value > high+margin {
			outside++
			example = fmt.Sprintf("its %s is %s at %s, when %s was polled",
				c.point.Name, formatNumber(record.value), formatTime(record.at), formatNumber(nearest))
		}
	}

	unshifted := c.matchAt(c.logged, 0, rounding)
	result := agreement{needsMore: 2*unshifted.same < unshifted.pairs}
	if outside >= minCompared && float64(outside) >= minOutsideShare*float64(compared) {
		result.contradiction = fmt.Sprintf("%s, and %d of %d records are as far off", example, outside, compared)
	}
	return result
}

// polledAt returns the value of the poll that is within half an interval of a time.
func (c comparison) polledAt(t time.Time) (value float64, ok bool) {
	_, i := indexesAround(c.polled, t, t.Add(-c.interval/2))
	if i == len(c.polled) || c.polled[i].at.Sub(t) > c.interval/2 {
		return 0, false
	}
	return c.polled[i].value, true
}

// polledRange returns the lowest and highest value that was polled within reach of a
// time. It reports false unless there is a poll close to each end of that span.
func (c comparison) polledRange(t time.Time, reach time.Duration) (low, high float64, ok bool) {
	first, last := indexesAround(c.polled, t.Add(-reach), t.Add(reach))
	if first < 0 || last == len(c.polled) || c.polled[last].at.Sub(c.polled[first].at) > 2*(reach+c.interval) {
		return 0, 0, false
	}

	low = math.Inf(1)
	high = math.Inf(-1)
	for _, poll := range c.polled[first : last+1] {
		low = min(low, poll.value)
		high = max(high, poll.value)
	}
	return low, high, true
}

// matches counts the pairs of a record and a poll, and those in which both have the same value.
type matches struct {
	pairs, same int
}

func (m matches) share() float64 { return float64(m.same) / float64(max(m.pairs, 1)) }

// chance returns an upper bound on the chance of so many matches, given the chance of one.
func (m matches) chance(ofOne float64) float64 {
	return math.Pow(ofOne, float64(m.same)) * math.Pow(float64(m.pairs), float64(m.pairs-m.same))
}

// matchAt pairs each record with the poll that is lag later.
func (c comparison) matchAt(records []timedValue, lag time.Duration, rounding float64) matches {
	var m matches
	for _, record := range records {
		polled, ok := c.polledAt(record.at.Add(lag))
		if !ok {
			continue
		}
		m.pairs++
		if !differs(record.value, polled, rounding) {
			m.same++
		}
	}
	return m
}

// loggedChanges returns records that differ from the one before, since a value that stands still matches at any shift.
func (c comparison) loggedChanges() []timedValue {
	var changes []timedValue
	stride := 1 + len(c.logged)/maxLagRecords
	for i := 1; i < len(c.logged); i += stride {
		if c.logged[i].value != c.logged[i-1].value {
			changes = append(changes, c.logged[i])
		}
	}
	return changes
}

// findLag looks for a single shift in time at which the records match the polls, if they do not match at their own
// times. That reveals a clock error too small to take the values out of their usual range.
func (c comparison) findLag(rounding float64) (time.Duration, bool) {
	changes := c.loggedChanges()
	allowed := c.recordReach() + c.interval/2
	for lag := -allowed.Truncate(c.interval); lag <= allowed; lag += c.interval {
		if c.matchAt(changes, lag, rounding).share() > inTimeShare {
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

	chanceOfOne := max(overall.share(), minMatchChance)
	var lags []time.Duration
	for lag, m := range byLag {
		if lag.Abs() > allowed && m.share() >= minLagShare && m.chance(chanceOfOne) < maxLagChance {
			lags = append(lags, lag)
		}
	}

	// A signal that repeats itself matches at several shifts, and so tells nothing.
	if len(lags) == 0 || slices.Max(lags)-slices.Min(lags) > maxLagSpread*c.interval {
		return 0, false
	}
	return median(lags), true
}
