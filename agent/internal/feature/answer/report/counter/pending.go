package counter

import (
	"math"

	"github.com/shopspring/decimal"
)

// pendingStep is the step from the curve's last node to a sample, with what is needed to classify it.
type pendingStep struct {
	series  *series
	history *rateHistory
	builder *builder
	booker  *booker

	// i is the index of the sample.
	i      int
	sample *Sample
	// from is the level of the last node, to that of the sample, and elapsed the time between them.
	from, to, elapsed float64
	limits            limits
}

func newPendingStep(b *booker, i int) pendingStep {
	step := pendingStep{
		series:  b.series,
		history: &b.curve.history,
		builder: b.builder,
		booker:  b,
		i:       i,
		sample:  &b.series.samples[i],
		from:    b.builder.level,
		to:      b.series.levels[i],
		elapsed: b.builder.elapsed(i),
	}
	step.findLimits()
	return step
}

// findLimits converts the counter's history to the levels of the step.
func (p *pendingStep) findLimits() {
	unit := p.series.frames[p.i].unit
	factor := p.series.frames[p.i].factor
	// A step across the edge of a scale correction can be multiplied by either side's factor.
	before := p.builder.last().leg.factor
	if p.entersFrame() && math.Abs(before.float) > math.Abs(factor.float) {
		unit *= math.Abs(before.float / factor.float)
		factor = before
	}

	p.limits = limits{
		profile:      p.history.profileAt(p.sample.At),
		declaredRate: declaredRate(p.sample.Facts, factor),
		interval:     p.series.spacing(p.i),
	}
	p.limits.multiply(unit)
}

// entersFrame reports whether the step crosses a declared change.
func (p *pendingStep) entersFrame() bool { return p.builder.entered != nil }

// lacksValues reports whether values are missing in the step, or were left out.
func (p *pendingStep) lacksValues() bool { return p.builder.skipped || p.series.skipsValues(p.i) }

func (p *pendingStep) exactRise() decimal.Decimal { return p.builder.exactRise(p.i) }

// lastDigit returns the place value of the finest decimal digit of the step's two values.
func (p *pendingStep) lastDigit() float64 { return lastDigit(p.builder.last().value, p.sample.Value) }

// isOftenCleared reports whether, at sample j, the counter is declared or seen to be one that is cleared.
func (p *pendingStep) isOftenCleared(j int) bool {
	return p.series.samples[j].Facts.Resets || p.limits.clears > fewSteps
}

// meanRateElsewhere returns the counter's mean rate outside the step.
func (p *pendingStep) meanRateElsewhere() float64 {
	sum := p.limits.sum
	span := p.limits.span
	if rise := p.series.rise(p.i); rise > 0 && !p.history.takenBack[p.i] {
		sum -= rise
		span -= p.series.duration(p.i)
	}
	if span < p.limits.interval {
		return 0
	}
	return sum / span
}
