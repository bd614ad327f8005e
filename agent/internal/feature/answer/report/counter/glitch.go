package counter

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/shopspring/decimal"
)

// excursion is the values from one that has left the trend.
type excursion struct {
	// end is the index of the sample after its last.
	end int
	// returns says that the sample at end is back on the trend.
	returns bool
	// endsInClear says that it lay above the trend, and that the sample at end has fallen to about zero.
	endsInClear bool
	// lasts says that it has not counted on, and goes on to the end of the samples or of the frame.
	lasts bool
	// lowest is its lowest level, and leap the step of its largest rise, the return included.
	lowest float64
	leap   int
}

// followExcursion follows the values from sample i, until they return to the
// trend or show by counting on that they have a level of their own.
func (t *tracer) followExcursion(i int, l limits) excursion {
	found := excursion{lowest: t.levels[i]}
	jitter := t.jitter(i, l)
	rises := 0
	hasFallen := false
	for found.end = i + 1; found.end < len(t.samples) && !t.isJoin(found.end); found.end++ {
		j := found.end
		level, rise := t.levels[j], t.rise(j)
		// An even climb is counting, though it can hide the end of a very small dip.
		isCounting := t.samples[j].Even && t.top-found.lowest > hiddenRises*l.peak*l.interval
		if rise > t.rise(found.leap) && !isCounting {
			found.leap = j
		}
		if t.isClearAfterRise(j, l) {
			found.endsInClear = true
			return found
		}
		if t.isBack(i, j, jitter, l) {
			found.returns = true
			return found
		}
		found.lowest = min(found.lowest, level)
		switch {
		case rise > few*jitter && t.samples[j].Even:
			rises += few
		case rise > 0:
			rises++
		case rise < -jitter, rise < 0 && level < t.levels[i]-few*jitter:
			hasFallen = true
		case rise < 0:
			rises = max(0, rises-1) // wavering is no counting
		}
		if rises > few || hasFallen && j-i > few+1 {
			return found
		}
	}
	found.lasts = true
	return found
}

// isClearAfterRise reports whether sample j falls from above the trend to where a cleared counter would be.
func (t *tracer) isClearAfterRise(j int, l limits) bool {
	level := t.levels[j]
	if t.levels[j-1] <= t.top || t.rise(j) >= 0 || level > l.most(t.duration(j)) {
		return false
	}
	if level < t.top {
		// A dip that follows a spike also falls to zero.
		return level < t.top/2 && !t.comesBack(j, l)
	}
	// The trend itself is near zero, so it matters whether this counter is one that is cleared.
	return level == 0 && (!l.areKnown() || t.isOftenCleared(j, l))
}

func (t *tracer) isOftenCleared(i int, l limits) bool {
	return t.samples[i].Facts.Resets || l.clears > few
}

// jitter returns how far the counter may fall from the last mark, and be too near the trend to matter.
func (t *tracer) jitter(i int, l limits) float64 {
	facts := t.samples[i].Facts
	unit := math.Abs(facts.Scale) * cmp.Or(facts.Ratio, 1)
	if unit == 0 || unit > l.smallest {
		unit = lastDigit(t.last().value, t.samples[i].Value)
	}
	return max(noise(t.top), 1.5*unit*math.Abs(t.frames[i].factor.float), l.peak*l.interval/2)
}

// comesBack reports whether the values that are 0 from sample j on leap back to the last mark's level.
func (t *tracer) comesBack(j int, l limits) bool {
	for j < len(t.samples) && t.levels[j] == 0 {
		j++
	}
	return j < len(t.samples) && t.levels[j] >= t.top && t.rise(j) > l.most(t.duration(j))
}

// isBack reports whether sample j ends an excursion that began with sample i.
func (t *tracer) isBack(i, j int, jitter float64, l limits) bool {
	level := t.levels[j]
	before := t.levels[j-1]
	wasAbove := before > t.top
	switch {
	case level == before:
		return false
	case level < t.top:
		// Coming back to just below the trend leaves only jitter.
		return level >= t.top-jitter && math.Abs(level-before) > 2*jitter
	case wasAbove && level > before, t.levels[i] > t.top && level >= t.levels[i]:
		return false
	case wasAbove && j-i > few && before-level <= jitter:
		return false // jitter at a level of its own
	case j-i > few && before != 0 && level-t.top > max(math.Abs(before-t.top)/2, l.usual(t.duration(j))):
		return false // in a long time the counter could have come to almost any level, so this says little
	case j-i > few && before != t.levels[i] && level-t.top > l.usualOnAverage(t.elapsed(j)):
		return false
	case l.areKnown():
		return level-t.top <= l.mostAtAStretch(t.elapsed(j))
	}
	return level-t.top <= max(math.Abs(before-t.top)/2, l.usual(t.elapsed(j)), 2*lastDigit(level, t.top))
}

// passOver leaves out the samples from i up to end, as a glitch.
func (t *tracer) passOver(i, end int) (next int) {
	t.noteGlitch(i, end, "")
	t.passedOver = true
	return end
}

// noteGlitch notes the samples from i up to end. With no text, they have returned to the trend.
func (t *tracer) noteGlitch(i, end int, text string) {
	farthest := i
	for j := i; j < end; j++ {
		if math.Abs(t.levels[j]-t.top) > math.Abs(t.levels[farthest]-t.top) {
			farthest = j
		}
	}
	amount := t.exactRise(farthest)
	if text == "" {
		amount = amount.Sub(t.trendAt(farthest, end))
		text = fmt.Sprintf("it read %s and returned to its trend, so that value is ignored", exact(t.samples[farthest].Value))
	}
	step := t.step(i, Glitch, amount, text)
	t.lastGlitch = t.levels[farthest] - t.top
	step.After = t.samples[farthest].Value
	t.steps = append(t.steps, step)
}

// trendAt returns what the counter had counted since the last mark at the time of
// sample i, by the straight line to the sample at end. It is 0 if that is not known.
func (t *tracer) trendAt(i, end int) decimal.Decimal {
	if end == len(t.samples) || t.isJoin(end) || t.levels[end] <= t.top {
		return decimal.Zero
	}
	rise := t.exactRise(end)
	since := t.last().at
	return rise.Mul(decimal.NewFromInt(t.samples[i].At-since)).DivRound(decimal.NewFromInt(t.samples[end].At-since), decimalsOf(rise))
}

// holdThrough keeps the last mark's level for the samples from i up to end, which lie just below it.
func (t *tracer) holdThrough(i, end int) (next int) {
	if t.entered != nil {
		// A declared change that leaves the counter a little short, as rounding does.
		return t.ordinary(i)
	}
	t.noteGlitch(i, end, "it stepped back a little, and nothing is booked until it passes its old value")
	for j := i; j < end; j++ {
		t.hold(j)
		// Until it has passed its old value, the value that stepped back may as well be a typing error.
		if j == i && end == len(t.samples) && t.top-t.levels[i] > noise(t.top) {
			t.doubt()
		}
	}
	return end
}

// takeBackSpike handles a fall to sample i that shows the last few marks to have been
// too high, although the counter could have counted their rise. It reports whether it was one.
// leastShare is how much of that rise the fall must take back.
func (t *tracer) takeBackSpike(i int, leastShare float64, l limits) bool {
	if i == len(t.samples)-1 {
		return false // only a further value can show which of the two was wrong
	}
	level := t.levels[i]
	start := len(t.marks)
	for start > 0 && len(t.marks)-start <= few && t.marks[start-1].value*t.marks[start-1].leg.factor.float > level {
		start--
	}
	if len(t.marks)-start > few || !t.canDropFrom(start) {
		return false
	}
	depth := t.top - level
	firstRise := t.marks[start].totalFloat() - t.marks[start-1].totalFloat()
	if depth > firstRise+noise(t.top) || depth < leastShare*firstRise {
		return false
	}
	first := slices.IndexFunc(t.samples[max(0, i-few):i], func(s Sample) bool { return s.At == t.marks[start].at })
	if first < 0 {
		return false
	}
	first += max(0, i-few)
	if t.samples[first].Even && depth > hiddenRises*l.peak*l.interval {
		return false
	}
	t.dropMarks(start)
	t.noteGlitch(first, i, "")
	return true
}
