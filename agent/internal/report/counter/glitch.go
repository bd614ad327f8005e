package counter

import (
	"fmt"
	"math"
	"slices"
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
	jitter := l.jitter(t.top)
	risesInARow, falls := 0, 0
	for found.end = i + 1; found.end < len(t.samples) && !t.isJoin(found.end); found.end++ {
		j := found.end
		level, rise := t.levels[j], t.rise(j)
		if rise > t.rise(found.leap) {
			found.leap = j
		}
		wasAbove := t.levels[j-1] > t.top
		if wasAbove && rise < 0 && level <= l.most(t.duration(j)) && (level == 0 || level < t.top/2) {
			found.endsInClear = true
			// A daily counter's spike ends with the clear, but so does a dip that follows a spike.
			if level == 0 && t.top > 0 && t.comesBack(j, l) {
				found.endsInClear = false
			} else {
				return found
			}
		}
		if t.isBack(i, j, jitter, l) {
			found.returns = true
			return found
		}
		found.lowest = min(found.lowest, level)
		switch {
		case rise > 0:
			risesInARow++
		case rise < -jitter:
			falls++
			risesInARow = 0
		case rise < 0:
			risesInARow = 0
		}
		if risesInARow > few || falls > few {
			return found
		}
	}
	found.lasts = true
	return found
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
	level, before := t.levels[j], t.levels[j-1]
	wasAbove := before > t.top
	switch {
	case level == before:
		return false
	case level < t.top:
		// Coming back to just below the trend leaves only jitter.
		return level >= t.top-jitter && math.Abs(level-before) > 2*jitter
	case wasAbove && level > before:
		return false
	case wasAbove && j-i > few && before-level <= jitter:
		return false // jitter at a level of its own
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

// noteGlitch notes the samples from i up to end.
func (t *tracer) noteGlitch(i, end int, text string) {
	farthest := i
	for j := i; j < end; j++ {
		if math.Abs(t.levels[j]-t.top) > math.Abs(t.levels[farthest]-t.top) {
			farthest = j
		}
	}
	if text == "" {
		text = fmt.Sprintf("it read %s and returned to its trend, so that value is ignored", exact(t.samples[farthest].Value))
	}
	step := t.step(i, Glitch, t.exactRise(farthest), text)
	step.After = t.samples[farthest].Value
	t.steps = append(t.steps, step)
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
	}
	return end
}

// takeBackSpike handles a fall to sample i that shows the last few marks to have been
// too high, although the counter could have counted their rise. It reports whether it was one.
func (t *tracer) takeBackSpike(i int, l limits) bool {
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
	isOneValue := !t.samples[i-1].Even && t.marks[start].value == t.last().value
	if depth > firstRise || !isOneValue && depth > l.most(l.interval) {
		return false
	}
	first := slices.IndexFunc(t.samples[max(0, i-few):i], func(s Sample) bool { return s.At == t.marks[start].at })
	if first < 0 {
		return false
	}
	t.dropMarks(start)
	t.noteGlitch(max(0, i-few)+first, i, "")
	return true
}
