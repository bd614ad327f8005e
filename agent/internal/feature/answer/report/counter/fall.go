package counter

import (
	"fmt"
	"math"

	"github.com/shopspring/decimal"
)

// judgeFall judges a step to sample i that ends below the last mark.
func (t *tracer) judgeFall(i int, l limits) (next int) {
	if t.countsDown(i) {
		return t.followDown(i)
	}
	level := t.levels[i]
	mayBeNew := t.mayHaveBegunAgain(i, l)
	found := t.followExcursion(i, l)
	isJitter := !mayBeNew && t.top-found.lowest <= t.jitter(i, l)
	returnsAtOnce := found.returns && found.end-i <= few
	wrap, size, wraps := t.declaredWrap(i, mayBeNew, l)
	mayBeSpike := !returnsAtOnce && !wraps && (!mayBeNew || !t.isOftenCleared(i, l) && l.areKnown())
	switch {
	case mayBeSpike && t.takeBackSpike(i, 0.5, l):
		return i
	case isJitter && (found.returns || found.lasts) && t.staysBelow(i, found.end):
		return t.holdThrough(i, found.end)
	case isJitter && t.entered != nil:
		return t.ordinary(i)
	case found.returns && t.leapsBack(i, found, mayBeNew, l):
		return t.passOver(i, found.end)
	case wraps:
		return t.bookCounted(i, wrap, l, fmt.Sprintf("it ran over at %s", size))
	case mayBeNew && t.samples[i].Facts.Resets:
		return t.declaredClear(i)
	case level == 0 && found.lasts && t.isFlat(i, found.end):
		return t.awaitValues(i, found.end)
	}
	if wrap, size, wraps := t.inferredWrap(i, l); wraps {
		return t.inferred(i, wrap, fmt.Sprintf("it seems to have run over at %s; rollover = %[1]s would make that exact", size))
	}
	followsGap := t.samples[i].Gap && (!t.keepsSpacing(i) || t.duration(i) > float64(day))
	switch {
	case mayBeNew && (!followsGap || l.clears > 1):
		return t.inferred(i, t.exactLevel(i), "it began again from zero; if it is cleared by design, set resets = true")
	case mayBeNew:
		return t.unexplained(i, RemedyJump, "it came back from a gap with a low value, so it was cleared or exchanged")
	case t.takeBackSpike(i, 0, l):
		return i
	}
	return t.unexplained(i, RemedyJump, "it jumped down")
}

// mayHaveBegunAgain reports whether the counter could have counted to sample i from zero, since the last mark.
func (t *tracer) mayHaveBegunAgain(i int, l limits) bool {
	level := t.levels[i]
	isFarBelow := level < t.top/2
	isInReach := level <= l.most(t.elapsed(i))
	switch {
	case level < 0:
		return false
	case !t.samples[i].Facts.Resets:
		// At a declared change, the declaration says where it began.
		return isFarBelow && isInReach && t.entered == nil
	case isFarBelow:
		return isInReach || !l.areKnown()
	}
	// A small step back is likelier than a clear followed by more than the counter usually counts.
	return level <= l.usual(t.elapsed(i)) && t.top-level > noise(t.top)
}

func (t *tracer) staysBelow(i, end int) bool {
	for _, level := range t.levels[i:end] {
		if level > t.top {
			return false
		}
	}
	return true
}

func (t *tracer) isFlat(i, end int) bool {
	for _, level := range t.levels[i:end] {
		if level != t.levels[i] {
			return false
		}
	}
	return true
}

// leapsBack reports whether a dip from sample i has ended with a leap. After a
// true reset or step back, a counter also passes its old value, but by counting.
func (t *tracer) leapsBack(i int, found excursion, mayBeNew bool, l limits) bool {
	leap := t.rise(found.leap)
	if leap < (t.top-found.lowest)/2 {
		return false
	}
	resets := t.samples[i].Facts.Resets
	if !l.areKnown() {
		return !mayBeNew || !resets && l.batches <= 1
	}
	duration := t.duration(found.leap)
	switch {
	case mayBeNew && resets:
		// A value that comes long after a clear, and falls again at once, is the wrong one itself.
		isSpike := found.end-i > few && t.rise(found.end+1) < -leap/2
		return !isSpike && leap > l.mostAtAStretch(duration)
	case mayBeNew && found.leap == found.end && !t.isOftenCleared(i, l) && (t.levels[found.end] == t.top || t.skipsValues(found.end)):
		return true // a meter that loses its power often reads 0 before it falls silent
	case mayBeNew:
		return leap > l.usualOnAverage(duration) && !(t.samples[found.leap].Even && leap <= l.most(duration))
	}
	// A short dip may be smaller than an interval's use. Then one step still makes it good.
	_, _, wraps := t.declaredWrap(i, false, l)
	isMadeGood := leap >= t.top-found.lowest-noise(t.top) && (found.end-i <= few || t.isFlat(i, found.end))
	return !wraps && (isMadeGood || leap > l.usualOnAverage(duration)) || leap > l.most(duration)
}

// declaredWrap returns what was counted if the counter ran over at a known size.
func (t *tracer) declaredWrap(i int, mayBeNew bool, l limits) (amount, size decimal.Decimal, ok bool) {
	elapsed := t.elapsed(i)
	for _, size := range t.rollovers(i) {
		amount := t.exactRise(i).Add(size)
		var most float64
		switch {
		case !l.areKnown():
			most = max(l.usual(elapsed), size.InexactFloat64()/20)
		case mayBeNew && t.levels[i] == 0:
			most = l.usual(elapsed)
		default:
			most = l.most(elapsed)
		}
		if amount.IsPositive() && amount.InexactFloat64() <= most && t.top <= size.InexactFloat64() {
			return amount, size, true
		}
	}
	return decimal.Zero, decimal.Zero, false
}

// inferredWrap tries the usual sizes of registers and displays.
func (t *tracer) inferredWrap(i int, l limits) (amount, size decimal.Decimal, ok bool) {
	if t.top <= 0 || t.last().value <= 0 || t.entered != nil {
		return decimal.Zero, decimal.Zero, false
	}
	type candidate struct {
		size decimal.Decimal
		// share is the most of the size that the step may take. A count is often near a round number by chance.
		share float64
	}
	candidates := []candidate{{decimal.New(1, int32(math.Floor(math.Log10(t.last().value)))+1), 0.01}}
	if len(t.samples[i].Facts.Rollovers) == 0 {
		digit := lastDigit(t.last().value, t.samples[i].Value)
		for _, bits := range []int{16, 24, 31, 32, 48} {
			for _, unit := range []float64{digit, digit / 10} {
				candidates = append(candidates, candidate{decimal.New(1<<bits, int32(math.Round(math.Log10(unit)))), 0.25})
			}
		}
	}
	for _, c := range candidates {
		span := t.frames[i].factor.of(c.size)
		amount := t.exactRise(i).Add(span)
		most := min(c.share*span.InexactFloat64(), l.usualOnAverage(t.elapsed(i)))
		if !l.areKnown() && t.levels[i] != 0 {
			most = max(most, span.InexactFloat64()/1000)
		}
		if amount.IsPositive() && amount.InexactFloat64() <= most && t.last().value < c.size.InexactFloat64() {
			return amount, c.size, true
		}
	}
	return decimal.Zero, decimal.Zero, false
}

// declaredClear books a counter with `resets` from zero. What it counted between
// its last value and the clear is lost, which matters unless it stood still.
func (t *tracer) declaredClear(i int) (next int) {
	n := len(t.marks)
	stoodStill := n > 1 && t.marks[n-2].value == t.marks[n-1].value
	// A counter that counts whole batches has none under way.
	countsBatches := t.rise(i-1) == t.top && t.levels[i] == 0
	isLongUnseen := t.skipsValues(i) || t.passedOver && t.elapsed(i) > (few+1)*t.spacing(i)
	if (stoodStill || countsBatches) && !isLongUnseen {
		return t.declared(i, t.exactLevel(i), "it was cleared")
	}
	t.declared(i, t.exactLevel(i), "it was cleared, and what it counted between its last value and the clear is not known")
	t.doubt()
	return i + 1
}

// awaitValues passes over zeros that nothing has followed. They may be a reset, or a
// dead register, so the curve says nothing about their time.
func (t *tracer) awaitValues(i, end int) (next int) {
	if end < len(t.samples) {
		t.noteGlitch(i, end, "it read 0 just before a declared change, so that value is ignored")
		t.passedOver = true
		return end
	}
	t.steps = append(t.steps, t.step(i, Inferred, decimal.Zero, "it fell to zero and has not counted since, so what was used from then on is not known"))
	t.hold(i)
	t.doubt()
	return end
}

// countsDown reports whether the values from sample i on fall again and again, and do not rise in between.
func (t *tracer) countsDown(i int) bool {
	falls := 0
	for j := i + 1; j < len(t.samples) && t.rise(j) <= 0 && !t.isJoin(j); j++ {
		if t.rise(j) < 0 {
			falls++
		}
		if falls > few && t.top-t.levels[j] > noise(t.top) {
			return true
		}
	}
	return false
}

// followDown books nothing until the values rise again.
func (t *tracer) followDown(i int) (next int) {
	for first := true; i < len(t.samples) && t.levels[i] <= t.top && (first || !t.isJoin(i)); i++ {
		first = false
		settled := t.decisions[t.samples[i].At] != nil
		if t.levels[i] < t.top {
			t.unexplained(i, RemedyFalling, "it only falls; for a register that counts down, set scale = -1")
		} else {
			t.addMark(i, t.last().leg)
			t.doubt()
		}
		t.last().unknown = !settled
	}
	return i
}
