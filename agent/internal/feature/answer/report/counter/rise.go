package counter

import (
	"fmt"
	"math"
	"slices"

	"github.com/shopspring/decimal"
)

// judgeRise judges a step to sample i that does not fall.
func (t *tracer) judgeRise(i int, l limits) (next int) {
	rise, elapsed := t.levels[i]-t.top, t.elapsed(i)
	facts := t.samples[i].Facts
	dismissed := t.isDismissed(i)
	if !dismissed && (rise == 0 || l.areKnown() && t.couldCount(i, rise, l)) {
		if t.mayHideClear(i, l) {
			return t.inferred(i, t.exactRise(i), "it may have been cleared between these two values, and then it counted more than they show")
		}
		return t.bookCounted(i, t.exactRise(i), l, "")
	}

	mostAtAStretch := l.mostAtAStretch(elapsed)
	if t.isUnseen(i) {
		mostAtAStretch *= usualMargin / headroom // as in mostUnseen
	}
	found := t.followExcursion(i, l)
	switch {
	case found.endsInClear && l.areKnown() && rise > absurd*l.usual(elapsed) && (found.end-i <= few || t.isFlat(i, found.end)):
		return t.passOver(i, found.end)
	case found.returns && !found.endsInClear:
		return t.passOver(i, found.end)
	case dismissed:
		return t.unexplained(i, RemedyJump, "")
	case !facts.Resets && t.entered == nil && !l.areKnown() && t.top == 0 && (found.endsInClear || l.batches > 1):
		return t.unexplained(i, RemedyResets, "it rose from zero at once; that is a batch if the counter is cleared by design, and otherwise a wrong value")
	case l.areTentative():
		return t.judgeRiseWithoutHistory(i, l)
	case l.declaredRate > 0:
		return t.unexplained(i, RemedyJump, "it rose by more than max_per_hour allows")
	case rise <= mostAtAStretch || t.hasAlikeNeighbour(i):
		return t.inferred(i, t.exactRise(i), "it rose faster than it usually does")
	}
	if start := t.findFreeze(i, l); start > 0 {
		t.dropMarks(start)
		return t.inferred(i, t.exactRise(i), "it stood still and then caught up, so the rise is shared out over that time")
	}
	remedy := RemedyJump
	if l.clears > 1 && !facts.Resets {
		remedy = RemedyResets
	}
	return t.unexplained(i, remedy, fmt.Sprintf("it jumped up, where it counts no more than about %.4g in that time", l.usual(elapsed)))
}

// mayHideClear reports whether a counter with `resets` may have been cleared in step i, though it did not fall.
func (t *tracer) mayHideClear(i int, l limits) bool {
	if !t.samples[i].Facts.Resets || t.entered != nil {
		return false
	}
	elapsed := t.elapsed(i)
	// Daily values show nothing of a daily clear. They suffice only for a cycle that is seen to be much longer.
	hasLongCycle := l.clears > 0 && l.span/float64(l.clears) > (few+1)*elapsed
	if elapsed >= aboutADay && t.levels[i] > 0 && !hasLongCycle {
		return true
	}
	if !t.skipsValues(i) {
		return false
	}
	spansCycle := l.clears > 0 && l.span > 0 && elapsed > l.span/float64(l.clears)
	return spansCycle || t.top > 0 && t.levels[i] <= l.usualOnAverage(elapsed)-l.usual(l.interval)
}

// couldCount reports whether known limits allow a rise from the last mark to sample i.
func (t *tracer) couldCount(i int, rise float64, l limits) bool {
	elapsed := t.elapsed(i)
	most := l.most(elapsed)
	if t.isUnseen(i) {
		most = min(most, l.mostUnseen(elapsed))
	}
	if rise <= most {
		return true
	}
	// A register that moves in batches can count an hour's worth in a shorter interval.
	standsAlone := t.rise(i-1) == 0 || t.rise(i+1) == 0
	return l.declaredRate > 0 && standsAlone && rise <= l.most(float64(hour)) && (l.peak == 0 || rise <= l.mostByHistory(elapsed))
}

// bookCounted books an amount that the counter could have counted. A text makes it a declared step.
func (t *tracer) bookCounted(i int, amount decimal.Decimal, l limits, text string) (next int) {
	// In a long gap, a narrow register can run over without a trace.
	if sizes := t.rollovers(i); len(sizes) > 0 && t.samples[i].Gap && !t.samples[i].Facts.Resets && t.entered == nil {
		size := slices.MinFunc(sizes, decimal.Decimal.Cmp)
		lacking := t.meanBeside(i, l)*t.elapsed(i) - amount.InexactFloat64()
		if wraps := math.Round(lacking / size.InexactFloat64()); wraps >= 1 {
			return t.ask(i, amount, size.Mul(exact(wraps)), RemedyJump,
				fmt.Sprintf("at its mean rate it would have run over at %s in this gap, %v more times than its values show", size, wraps))
		}
	}
	if text != "" {
		return t.declared(i, amount, text)
	}
	if t.entered != nil && t.entered.exchange != nil {
		return t.bookExchange(i, l)
	}
	return t.ordinary(i)
}

// meanBeside returns the counter's mean rate outside step i.
func (t *tracer) meanBeside(i int, l limits) float64 {
	sum := l.sum
	span := l.span
	if t.rise(i) > 0 && !t.evidence.takenBack[i] {
		sum -= t.rise(i)
		span -= t.duration(i)
	}
	if span < l.interval {
		return 0
	}
	return sum / span
}

func (t *tracer) judgeRiseWithoutHistory(i int, l limits) (next int) {
	rise, elapsed := t.levels[i]-t.top, t.elapsed(i)
	other := l.highest
	if !t.evidence.takenBack[i] && t.entered == nil && t.rate(i)*slack >= l.highest {
		other = l.second
	}
	room := float64(dwarfing)
	if i == len(t.samples)-1 {
		room = dwarfingAtTheEnd
	}
	dwarfs := other > 0 && rise > room*max(other*elapsed, lastDigit(t.last().value, t.samples[i].Value))
	switch {
	case dwarfs && !t.hasAlikeNeighbour(i):
		return t.unexplained(i, RemedyJump, "it jumped up by far more than in its other steps")
	case t.entered != nil && t.entered.exchange != nil:
		return t.bookExchange(i, l)
	case t.entered != nil || t.samples[i].Facts.Resets && l.batches > 1 && !t.mayHideClear(i, l):
		return t.ordinary(i)
	case areAlike(rise, t.lastGlitch, muchAlike):
		return t.unexplained(i, RemedyJump, "it jumped up by as much as in its last glitch")
	}
	return t.inferred(i, t.exactRise(i), "there is too little history to tell whether it could count so much; max_per_hour would settle that")
}

// hasAlikeNeighbour reports whether the step before or after step i has about its rate.
func (t *tracer) hasAlikeNeighbour(i int) bool {
	for _, other := range []int{i - 1, i + 1} {
		if areAlike(t.rate(other), t.rate(i), alike) && !t.evidence.takenBack[other] && !t.isDismissed(other) {
			return true
		}
	}
	return false
}

// findFreeze returns the first of the last marks, if they repeat one value and step i
// makes up for their time at the rate that the counter has on both sides. Otherwise it returns 0.
func (t *tracer) findFreeze(i int, l limits) int {
	start := len(t.marks) - 1
	for start > 0 && t.marks[start-1].value == t.last().value {
		start--
	}
	if start == len(t.marks)-1 || start == 0 || !t.canDropFrom(start+1) {
		return 0
	}
	before := &t.marks[start-1]
	frozen := &t.marks[start]
	rateBefore := (frozen.totalFloat() - before.totalFloat()) / float64(frozen.at-before.at)
	rate := (t.levels[i] - t.top) / float64(t.samples[i].At-frozen.at)
	if areAlike(rate, rateBefore, muchAlike) && areAlike(rate, t.rate(i+1), muchAlike) && areAlike(rate, t.meanBeside(i, l), alike) {
		return start + 1
	}
	return 0
}
