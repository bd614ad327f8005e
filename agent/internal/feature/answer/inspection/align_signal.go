package inspection

import (
	"math"
	"slices"
)

const (
	// Up to this many pieces of one signature are looked for in the other, each of up to probeValues values.
	signalProbes = 6
	probeValues  = 48
	// The offset, the gain and the search for the best place use up this many independent values.
	fittedValues = 3
	// No two passes agree better than this, and a closer match is no more evidence.
	maxCorrelation = 0.999
	// The search takes this many steps in a correlation length. A finer step would cost time, and show nothing more.
	searchStepsPerLength = 5
	// A slope is measured over this part of a correlation length on each side, and over at most maxSlopeSteps.
	slopeLengthParts = 6
	maxSlopeSteps    = 4
	// The correlation of neighbouring residuals is clamped to this range.
	minMissLikeness = 0.6
	maxMissLikeness = 0.98
)

func (m *matcher) haveSignal() bool { return m.fixed.levels != nil && m.moving.levels != nil }

// correlationLength is the length of rope that holds one independent value in both signatures.
func (m *matcher) correlationLength() float64 {
	return max(m.fixed.levels.correlationLength, m.moving.levels.correlationLength)
}

// trySignal slides pieces of the shorter signature along the longer, both ways round, and tries the best places.
func (m *matcher) trySignal() {
	if !m.haveSignal() {
		return
	}
	long := m.fixed.levels
	short := m.moving.levels
	swap := m.moving.run.Inspected() > m.fixed.run.Inspected()
	if swap {
		long, short = short, long
	}
	shortLength := float64(len(short.values)) * short.step
	step := max(long.step, min(m.correlationLength()/searchStepsPerLength, shortLength/probeValues))
	along := long.resampled(step)
	source := short.resampled(step)
	size := min(probeValues, len(source)/2)

	var starts []int
	for start := 0; start+size <= len(source); start += max(1, size/3) {
		if 2*countKnown(source[start:start+size]) > size {
			starts = append(starts, start)
		}
	}
	half := float64(size-1) / 2
	for i, start := range pickEvenly(starts, signalProbes) {
		// If the signal repeats, two probes are enough to find the rival fits.
		if i >= 2 && m.bestIsCertain() {
			return
		}
		var seeds []seed
		probe := slices.Clone(source[start : start+size])
		pivot := short.start + (float64(start)+half)*step
		for _, direction := range []float64{1, -1} {
			for _, at := range bestMatches(probe, along) {
				f := newGuess(pivot, long.start+(float64(at)+half)*step, direction, step)
				if swap {
					f = f.swapped()
				}
				seeds = append(seeds, seed{fit: f, reach: (half + 1) * step})
			}
			slices.Reverse(probe)
		}
		m.trySeeds(seeds)
	}
}

// bestMatches returns the indexes in values at which a probe matches best. Up to half of the probe can lie beyond
// either end, so an index can be negative.
func bestMatches(probe, values []float64) []int {
	var best ranking[int]
	var before, last float64
	for at := -len(probe) / 2; at <= len(values)-len(probe)/2; at++ {
		var c correlation
		for i := max(0, -at); i < min(len(probe), len(values)-at); i++ {
			c.add(probe[i], values[at+i])
		}
		score := correlationSupport(c.coefficient(), c.n)
		if last > before && last >= score {
			best.offer(at-1, last)
		}
		before = last
		last = score
	}
	return best.items
}

// correlationSupport is the log of the odds against a number of independent values
// having the correlation coefficient r by chance.
func correlationSupport(r, independent float64) float64 {
	if r <= 0 || independent <= fittedValues {
		return 0
	}
	r = min(r, maxCorrelation)
	return -(independent - fittedValues) / 2 * math.Log(1-r*r)
}

func (m *matcher) correlate(f fit, stretch span) correlation {
	moving := m.moving.levels
	var c correlation
	from, to := moving.indexes(stretch)
	for i := from; i < to; i++ {
		c.add(m.fixed.levels.at(f.apply(moving.position(i))), moving.values[i])
	}
	return c
}

func (m *matcher) signalSupport(f fit, stretch span) float64 {
	if !m.haveSignal() {
		return 0
	}
	c := m.correlate(f, stretch)
	return correlationSupport(c.coefficient(), c.n*m.moving.levels.step/m.correlationLength())
}

// signalEquations returns one step of a Gauss-Newton search for the fit under which the signatures differ least.
func (m *matcher) signalEquations(f fit, stretch span) equations {
	if !m.haveSignal() {
		return equations{}
	}
	c := m.correlate(f, stretch)
	if c.n < minLevels/2 || c.coefficient() <= 0 {
		return equations{}
	}
	fixed := m.fixed.levels
	moving := m.moving.levels
	gain := (c.b - c.a) / c.n
	// Slopes are measured over this many steps on each side.
	side := int(min(max(m.correlationLength()/moving.step/slopeLengthParts, 1), maxSlopeSteps))
	slopeSpan := 2 * float64(side) * moving.step * f.scale

	var e equations
	var count, squares, lagged, slopes, last float64
	from, to := moving.indexes(stretch)
	for i := max(from, side); i < min(to, len(moving.values)-side); i++ {
		position := moving.position(i)
		image := f.apply(position)
		miss := moving.values[i] - gain - fixed.at(image)
		fixedSlope := (fixed.at(image+slopeSpan/2) - fixed.at(image-slopeSpan/2)) / slopeSpan
		movingSlope := (moving.values[i+side] - moving.values[i-side]) / slopeSpan
		slope := (fixedSlope + movingSlope) / 2
		if math.IsNaN(miss + slope) {
			continue
		}
		// The two runs have independent noise, which averages out of the product of their slopes.
		e.addWeighted(position-f.pivot, slope*miss, fixedSlope*movingSlope)
		count++
		squares += miss * miss
		lagged += miss * last
		slopes += slope * slope
		last = miss
	}
	if count < minLevels/2 || e.w <= 0 || e.determinant() <= 0 {
		return equations{}
	}
	// Neighbouring residuals are correlated, so fewer of them are independent than count says.
	const roundingError = 0.001
	squares += count * roundingError * roundingError
	likeness := min(max(lagged/squares, minMissLikeness), maxMissLikeness)
	variance := squares / count * (1 + likeness) / (1 - likeness)
	return e.scaled(e.w / slopes / variance)
}
