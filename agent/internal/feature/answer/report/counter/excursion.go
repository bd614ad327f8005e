package counter

import (
	"cmp"
	"math"
)

// jitterDigits is how far a value can waver, in units of its last digit.
const jitterDigits = 1.5

// excursionEnd says how an excursion ends.
type excursionEnd int

const (
	// endsAtNewLevel: the values have counted on, or fallen further, so they have a level of their own.
	endsAtNewLevel excursionEnd = iota
	// endsOnTrend: the sample after it is back on the trend.
	endsOnTrend
	// endsInClear: it lay above the trend, and the sample after it has fallen to about zero.
	endsInClear
	// endsWithFrame: it has not counted on, and lasts to the end of the samples or of the frame.
	endsWithFrame
)

// excursion is a run of samples that may have left the curve's trend, as in a dip or a spike. It begins with the sample
// of a pending step.
type excursion struct {
	step *pendingStep
	// jitter is the largest fall from the last node that counts as noise.
	jitter float64

	// end is the index of the first sample after the excursion.
	end     int
	outcome excursionEnd
	// lowest is the excursion's lowest level. leap is the index of its largest rise, which can be the return to the
	// trend.
	lowest float64
	leap   int
}

// followExcursion follows the values from a step's sample, until they return to the
// trend or show by counting on that they have a level of their own.
func followExcursion(p *pendingStep) excursion {
	e := excursion{step: p, jitter: jitterOf(p), lowest: p.to}
	e.outcome = e.advance()
	return e
}

func jitterOf(p *pendingStep) float64 {
	facts := p.sample.Facts
	unit := math.Abs(facts.Scale) * cmp.Or(facts.Ratio, 1)
	if unit == 0 || unit > p.limits.smallest {
		unit = p.lastDigit()
	}
	byDigits := jitterDigits * unit * math.Abs(p.series.frames[p.i].factor.float)
	byRate := p.limits.peak * p.limits.interval / 2
	return max(noise(p.from), byDigits, byRate)
}

// advance moves end forward until the outcome is clear.
func (e *excursion) advance() excursionEnd {
	p := e.step
	s := p.series
	rises := 0
	hasFallen := false
	for e.end = p.i + 1; e.end < len(s.samples) && !s.beginsFrame(e.end); e.end++ {
		j := e.end
		level := s.levels[j]
		rise := s.rise(j)

		// An even climb (see Sample.Even) is real counting and no leap, unless the dip is small enough to end unseen in
		// it.
		isCounting := s.samples[j].Even && e.depth() > p.limits.maxHiddenInClimb()
		if rise > s.rise(e.leap) && !isCounting {
			e.leap = j
		}
		if e.isClearAfterRise(j) {
			return endsInClear
		}
		if e.isBackOnTrend(j) {
			return endsOnTrend
		}

		e.lowest = min(e.lowest, level)
		switch {
		case rise > fewSteps*e.jitter && s.samples[j].Even:
			rises += fewSteps
		case rise > 0:
			rises++
		case rise < -e.jitter, rise < 0 && level < p.to-fewSteps*e.jitter:
			hasFallen = true
		case rise < 0:
			rises = max(0, rises-1) // Wavering is not counting.
		}
		if rises > fewSteps || hasFallen && j-p.i > fewSteps+1 {
			return endsAtNewLevel
		}
	}
	return endsWithFrame
}

// depth returns how far the excursion reaches below the trend.
func (e *excursion) depth() float64 { return e.step.from - e.lowest }

func (e *excursion) isShort() bool { return e.end-e.step.i <= fewSteps }

// isFlat reports whether all its values are the same.
func (e *excursion) isFlat() bool {
	for _, level := range e.step.series.levels[e.step.i:e.end] {
		if level != e.step.to {
			return false
		}
	}
	return true
}

// staysBelow reports whether none of its values is above the trend.
func (e *excursion) staysBelow() bool {
	for _, level := range e.step.series.levels[e.step.i:e.end] {
		if level > e.step.from {
			return false
		}
	}
	return true
}

// isClearAfterRise reports whether sample j falls from above the trend to where a cleared counter would be.
func (e *excursion) isClearAfterRise(j int) bool {
	p := e.step
	s := p.series
	level := s.levels[j]
	if s.levels[j-1] <= p.from || s.rise(j) >= 0 || level > p.limits.maxRise(s.duration(j)) {
		return false
	}
	if level < p.from {
		// A dip that follows a spike also falls to zero.
		return level < p.from/2 && !e.leapsBackFromZero(j)
	}
	// The trend itself is near zero, so it matters whether this counter is one that is cleared.
	return level == 0 && (!p.limits.areKnown() || p.isOftenCleared(j))
}

// leapsBackFromZero reports whether the values that are 0 from sample j on leap back to the trend.
func (e *excursion) leapsBackFromZero(j int) bool {
	s := e.step.series
	for j < len(s.samples) && s.levels[j] == 0 {
		j++
	}
	return j < len(s.samples) && s.levels[j] >= e.step.from && s.rise(j) > e.step.limits.maxRise(s.duration(j))
}

// isBackOnTrend reports whether sample j ends the excursion.
func (e *excursion) isBackOnTrend(j int) bool {
	p := e.step
	trend := p.from
	level := p.series.levels[j]
	before := p.series.levels[j-1]
	if level == before {
		return false
	}
	if level < trend {
		// Coming back to just below the trend leaves only jitter.
		return level >= trend-e.jitter && math.Abs(level-before) > 2*e.jitter
	}

	goesOnRising := before > trend && level > before
	staysAsHigh := p.to > trend && level >= p.to
	if goesOnRising || staysAsHigh {
		return false
	}
	if j-p.i > fewSteps && !e.isConvincingReturn(j) {
		return false
	}

	elapsed := p.builder.elapsed(j)
	if p.limits.areKnown() {
		return level-trend <= p.limits.maxRiseWithBursts(elapsed)
	}
	return level-trend <= max(math.Abs(before-trend)/2, p.limits.usual(elapsed), 2*lastDigit(level, trend))
}

// isConvincingReturn is the stricter test of sample j for a long excursion. In a long
// time the counter could have come to almost any level, so being within its limits says little.
func (e *excursion) isConvincingReturn(j int) bool {
	p := e.step
	level := p.series.levels[j]
	before := p.series.levels[j-1]
	aboveTrend := level - p.from

	jittersAtNewLevel := before > p.from && before-level <= e.jitter
	landsFarOff := before != 0 && aboveTrend > max(math.Abs(before-p.from)/2, p.limits.usual(p.series.duration(j)))
	countedTooMuch := before != p.to && aboveTrend > p.limits.usualOnAverage(p.builder.elapsed(j))
	return !jittersAtNewLevel && !landsFarOff && !countedTooMuch
}
