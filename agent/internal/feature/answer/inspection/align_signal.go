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
)

func (m *matcher) haveSignal() bool { return m.fixed.levels != nil && m.moving.levels != nil }

// memory is the length of rope that holds one independent value in both signatures.
func (m *matcher) memory() float64 { return max(m.fixed.levels.memory, m.moving.levels.memory) }

// trySignal slides pieces of the shorter signature along the longer, both ways round, and tries the best places.
func (m *matcher) trySignal() {
	if !m.haveSignal() {
		return
	}
	long := m.fixed.levels
	short := m.moving.levels
	swap := m.moving.sight.run.Inspected() > m.fixed.sight.run.Inspected()
	if swap {
		long, short = short, long
	}
	// A finer step would cost time, and show nothing more.
	step := max(long.step, min(m.memory()/5, float64(len(short.values))*short.step/probeValues))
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
	for i, start := range spread(starts, signalProbes) {
		// If the signal repeats, two pieces have shown its rivals.
		if i >= 2 && m.beyondDoubt() {
			return
		}
		var seeds []seed
		probe := slices.Clone(source[start : start+size])
		pivot := short.start + (float64(start)+half)*step
		for _, direction := range []float64{1, -1} {
			for _, at := range bestMatches(probe, along) {
				f := guess(pivot, long.start+(float64(at)+half)*step, direction, step)
				if swap {
					f = f.swapped()
				}
				seeds = append(seeds, seed{f, (half + 1) * step})
			}
			slices.Reverse(probe)
		}
		m.try(seeds)
	}
}

// resampled returns the mean of the known values around each step, from the start.
func (l *levels) resampled(step float64) []float64 {
	values := make([]float64, int(float64(len(l.values))*l.step/step))
	for i := range values {
		centre := l.start + float64(i)*step
		from, to := l.indexes(span{centre - step/2, centre + step/2})
		var sum, known float64
		for _, v := range l.values[from:to] {
			if !math.IsNaN(v) {
				sum += v
				known++
			}
		}
		values[i] = sum / known
	}
	return values
}

func countKnown(values []float64) int {
	known := 0
	for _, v := range values {
		if !math.IsNaN(v) {
			known++
		}
	}
	return known
}

// bestMatches returns the indexes in values at which a probe matches best. It can hang over an end.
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

// correlationSupport is the log of the odds against so many independent values being this alike by chance.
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
	return correlationSupport(c.coefficient(), c.n*m.moving.levels.step/m.memory())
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
	side := int(min(max(m.memory()/moving.step/6, 1), 4))
	run := 2 * float64(side) * moving.step * f.scale

	var e equations
	var count, squares, lagged, slopes, last float64
	from, to := moving.indexes(stretch)
	for i := max(from, side); i < min(to, len(moving.values)-side); i++ {
		position := moving.position(i)
		image := f.apply(position)
		miss := moving.values[i] - gain - fixed.at(image)
		fixedSlope := (fixed.at(image+run/2) - fixed.at(image-run/2)) / run
		movingSlope := (moving.values[i+side] - moving.values[i-side]) / run
		slope := (fixedSlope + movingSlope) / 2
		if math.IsNaN(miss + slope) {
			continue
		}
		// The two runs have different noise, so the product of their slopes counts only the rope's.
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
	// Neighbouring misses are alike, so there are fewer independent ones than it seems.
	const roundingError = 0.001
	squares += count * roundingError * roundingError
	likeness := min(max(lagged/squares, 0.6), 0.98)
	variance := squares / count * (1 + likeness) / (1 - likeness)
	return e.scaled(e.w / slopes / variance)
}
