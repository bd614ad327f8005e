package counter

import (
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// risingStep classifies a step that does not fall.
type risingStep struct {
	*pendingStep
	size float64
}

// bookRise decides the kind of a step that does not fall, and books it. It returns the next sample to classify.
func bookRise(p *pendingStep) (next int) {
	r := risingStep{pendingStep: p, size: p.to - p.from}
	isDismissed := r.series.isDismissed(r.i)
	if !isDismissed && r.isWithinLimits() {
		return r.bookWithinLimits()
	}

	e := followExcursion(p)
	switch {
	case r.isSpike(&e):
		return r.booker.glitch(r.i, e.end)
	case isDismissed:
		return r.booker.unexplained(r.i, RemedyJump, "")
	case r.mayBeBatch(&e):
		return r.booker.unexplained(r.i, RemedyResets,
			"it rose from zero at once; that is a batch if the counter is cleared by design, and otherwise a wrong value")
	case r.limits.areTentative():
		return r.bookWithoutHistory()
	default:
		return r.bookBeyondLimits()
	}
}

// bookWithinLimits books a rise that the counter could have counted. It is ordinary, unless it may hide something.
func (r *risingStep) bookWithinLimits() (next int) {
	if r.mayHideClear() {
		return r.booker.inferred(r.i, r.exactRise(),
			"it may have been cleared between these two values, and then it counted more than they show")
	}
	if next, ok := bookHiddenWraps(r.pendingStep, r.exactRise()); ok {
		return next
	}
	return r.bookAsCounted()
}

// bookWithoutHistory books a lasting rise of a counter whose history is too short to set limits.
func (r *risingStep) bookWithoutHistory() (next int) {
	switch {
	case r.dwarfsOtherSteps() && !r.hasAlikeNeighbour():
		return r.booker.unexplained(r.i, RemedyJump, "it jumped up by far more than in its other steps")
	case r.entersFrame(), r.sample.Facts.Resets && r.limits.batches > 1 && !r.mayHideClear():
		return r.bookAsCounted()
	case areAlike(r.size, r.booker.lastGlitch, closeFactor):
		return r.booker.unexplained(r.i, RemedyJump, "it jumped up by as much as in its last glitch")
	default:
		return r.booker.inferred(r.i, r.exactRise(),
			"there is too little history to tell whether it could count so much; max_per_hour would settle that")
	}
}

// bookBeyondLimits books a lasting rise that is more than the counter's limits allow.
func (r *risingStep) bookBeyondLimits() (next int) {
	if r.limits.declaredRate > 0 {
		return r.booker.unexplained(r.i, RemedyJump, "it rose by more than max_per_hour allows")
	}
	if r.mayBeBurst() || r.hasAlikeNeighbour() {
		return r.booker.inferred(r.i, r.exactRise(), "it rose faster than it usually does")
	}
	if firstRepeat, ok := r.findFreeze(); ok {
		r.builder.dropFrom(firstRepeat)
		return r.booker.inferred(r.i, r.exactRise(),
			"it stood still and then caught up, so the rise is shared out over that time")
	}

	remedy := RemedyJump
	if r.limits.clears > 1 && !r.sample.Facts.Resets {
		remedy = RemedyResets
	}
	text := fmt.Sprintf("it jumped up, where it counts no more than about %.4g in that time", r.limits.usual(r.elapsed))
	return r.booker.unexplained(r.i, remedy, text)
}

// bookAsCounted books a rise that is taken as consumption, by one meter or by the two of an exchange.
func (r *risingStep) bookAsCounted() (next int) {
	if !r.entersFrame() || r.builder.entered.exchange == nil {
		return r.booker.ordinary(r.i)
	}

	last := r.builder.last()
	amount := decimal.Max(r.exactRise(), decimal.Zero)
	byOldMeter := last.leg.factor.apply(r.builder.entered.exchange.Old.Sub(ratio.ToDecimal(last.value)))

	usual := r.meanRateElsewhere() * r.elapsed
	isLongGap := r.lacksValues() && r.elapsed > float64(day)
	oldMeterHadDied := byOldMeter.IsZero() && isLongGap && amount.InexactFloat64() < usual/alikeFactor
	if oldMeterHadDied {
		text := fmt.Sprintf("at its mean rate it would have counted %.0f in this gap, so use may have gone unmeasured",
			usual)
		return r.booker.declaredEstimate(r.i, amount, text)
	}
	return r.booker.declaredExchange(r.i, amount, byOldMeter)
}

// isWithinLimits reports whether the counter is known to be able to count the rise.
func (r *risingStep) isWithinLimits() bool {
	l := &r.limits
	if r.size == 0 {
		return true
	}
	if !l.areKnown() {
		return false
	}

	maxRise := l.maxRise(r.elapsed)
	if r.lacksValues() {
		maxRise = min(maxRise, l.maxRiseInGap(r.elapsed))
	}
	if r.size <= maxRise {
		return true
	}

	// A register that is updated in batches can rise by an hour's consumption in a shorter interval.
	standsAlone := r.series.rise(r.i-1) == 0 || r.series.rise(r.i+1) == 0
	fitsAnHour := l.declaredRate > 0 && r.size <= l.maxRise(float64(hour))
	fitsHistory := l.peak == 0 || r.size <= l.maxRiseByHistory(r.elapsed)
	return standsAlone && fitsAnHour && fitsHistory
}

// isSpike reports whether the values return to the trend, or are far beyond any use and then cleared.
func (r *risingStep) isSpike(e *excursion) bool {
	if e.outcome != endsInClear {
		return e.outcome == endsOnTrend
	}
	isAbsurd := r.limits.areKnown() && r.size > absurdFactor*r.limits.usual(r.elapsed)
	return isAbsurd && (e.isShort() || e.isFlat())
}

// mayBeBatch reports whether the rise looks like a batch of a counter that lacks `resets`.
func (r *risingStep) mayBeBatch(e *excursion) bool {
	if r.sample.Facts.Resets || r.entersFrame() || r.limits.areKnown() {
		return false
	}
	return r.from == 0 && (e.outcome == endsInClear || r.limits.batches > 1)
}

// mayBeBurst reports whether the rise is like the few highest that the counter has had.
func (r *risingStep) mayBeBurst() bool {
	maxRise := r.limits.maxRiseWithBursts(r.elapsed)
	if r.lacksValues() {
		maxRise *= usualMargin / headroom // The same margin as in maxRiseInGap.
	}
	return r.size <= maxRise
}

// mayHideClear reports whether a counter with `resets` may have been cleared in the step, though it did not fall.
func (r *risingStep) mayHideClear() bool {
	l := &r.limits
	if !r.sample.Facts.Resets || r.entersFrame() {
		return false
	}

	// Daily values show nothing of a daily clear. They are trusted only if the clears are seen to be several steps
	// apart.
	hasLongCycle := l.clears > 0 && l.span/float64(l.clears) > (fewSteps+1)*r.elapsed
	if r.elapsed >= aboutADay && r.to > 0 && !hasLongCycle {
		return true
	}
	if !r.series.skipsValues(r.i) {
		return false
	}

	spansCycle := l.clears > 0 && l.span > 0 && r.elapsed > l.span/float64(l.clears)
	isInReachFromZero := r.from > 0 && r.to <= l.usualOnAverage(r.elapsed)-l.usual(l.interval)
	return spansCycle || isInReachFromZero
}

// dwarfsOtherSteps reports whether the rise is far above the highest rate of all the other steps.
func (r *risingStep) dwarfsOtherSteps() bool {
	otherRate := r.limits.highest
	isTheHighest := !r.history.takenBack[r.i] && !r.entersFrame() && r.series.rate(r.i)*slack >= r.limits.highest
	if isTheHighest {
		otherRate = r.limits.second
	}

	factor := float64(outlierFactor)
	if r.i == len(r.series.samples)-1 {
		factor = lastOutlierFactor
	}
	return otherRate > 0 && r.size > factor*max(otherRate*r.elapsed, r.lastDigit())
}

// hasAlikeNeighbour reports whether the step before or after this one has about its rate.
func (r *risingStep) hasAlikeNeighbour() bool {
	s := r.series
	for _, other := range []int{r.i - 1, r.i + 1} {
		if areAlike(s.rate(other), s.rate(r.i), alikeFactor) && !r.history.takenBack[other] && !s.isDismissed(other) {
			return true
		}
	}
	return false
}

// findFreeze reports whether the last nodes repeat one value, and the rise makes up for their
// time at the rate that the counter has on both sides. It returns the index of the first repeat.
func (r *risingStep) findFreeze() (firstRepeat int, ok bool) {
	nodes := r.builder.curve.nodes
	start := len(nodes) - 1
	for start > 0 && nodes[start-1].value == r.builder.last().value {
		start--
	}
	if start == len(nodes)-1 || start == 0 || !r.builder.canDropFrom(start+1) {
		return 0, false
	}

	before := &nodes[start-1]
	frozen := &nodes[start]
	rateBefore := (frozen.totalFloat() - before.totalFloat()) / float64(frozen.at-before.at)
	rate := r.size / float64(r.sample.At-frozen.at)
	fitsBothSides := areAlike(rate, rateBefore, closeFactor) && areAlike(rate, r.series.rate(r.i+1), closeFactor)
	isFreeze := fitsBothSides && areAlike(rate, r.meanRateElsewhere(), alikeFactor)
	return start + 1, isFreeze
}
