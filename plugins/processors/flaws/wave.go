package flaws

import (
	"math"
	"slices"
)

// A wave is too weak to count as a signal if the background without the wave is more than this many times the
// wave's root mean square. A break of three times the wave's height would then go undetected.
const (
	// A wave is no signal if the background without it is more than this many times
	// its root mean square. A break of three times its height would be missed.
	backgroundPerWave = 6
	// A wave dips where it is below this share of the liveliest wave in view.
	waveDipShare = 0.47
	// A window must be below its limit by this many standard errors.
	standardErrors = 3
	// The wave is measured over this many periods, and over at least this length.
	wavePeriods = 2.5
	minWaveMM   = 20
	// The wave is also measured over at least this many cells. The resulting length is called a block.
	minWaveCells = 16
	// A window counts only if it has seen cells for this share of a block.
	minSeenShare = 0.9
	// A window that looks for an edge advances by the length of a block divided by this.
	stepsPerBlock = 8
	// The noise that the filter measures is this many standard deviations of a cell's noise.
	noisePerDeviation = 2.28
	// The filter's wave keeps this share of the noise's variance.
	noiseInWave = 0.2
	// Where the drift curves, this share of the drift can remain in the filter's wave.
	driftInWave = 0.016
)

// waveMeter measures the strand wave of a filtered piece. It is the only evidence
// that rope is passing the sensor.
type waveMeter struct {
	profile          // the variance of the filter's wave
	variance float64 // of a cell's noise
	minLevel float64 // the lowest level that is a signal
	bound    float64 // the filter lets no wave be higher
	sums     []moments
}

// moments are the sums over some cells from which a line is fitted to them:
// their count n, and the sums of their indexes i, their values x, and the products of those.
type moments struct{ n, i, ii, x, ix, xx float64 }

// line is a straight line through some cells, and their variance around it.
type line struct {
	cells, mean, variance float64
}

// load measures the piece s, which the filter was last applied to. The floor is
// the background that the piece would have with no wave.
func (m *waveMeter) load(v *view, s span, f *filter, floor float64) {
	window := max(int(wavePeriods*f.period()), v.cellsIn(minWaveMM), minWaveCells)
	m.measure(f.wave, s.from, window, variance)
	deviation := f.noise / noisePerDeviation
	m.variance = deviation * deviation
	m.minLevel = max(floor/backgroundPerWave, driftInWave*f.drift)
	m.bound = maxCrestFactor * f.usual

	m.sums = resize(m.sums, len(v.cells)+1)
	var sum moments
	for i := s.from; i < s.to; i++ {
		m.sums[i] = sum
		if x := v.values[i]; isKnown(x) {
			at := float64(i)
			sum = moments{
				n:  sum.n + 1,
				i:  sum.i + at,
				ii: sum.ii + at*at,
				x:  sum.x + x,
				ix: sum.ix + at*x,
				xx: sum.xx + x*x,
			}
		}
	}
	m.sums[s.to] = sum
}

// level returns the root mean square of the wave in some cells.
func (m *waveMeter) level(s span) float64 { return m.withoutNoise(m.medianOver(s)) }

func (m *waveMeter) withoutNoise(power float64) float64 {
	return math.Sqrt(max(0, power-noiseInWave*m.variance))
}

// fit fits a line to some cells, by least squares.
func (m *waveMeter) fit(s span) line {
	a := &m.sums[s.from]
	b := &m.sums[s.to]
	n := b.n - a.n
	centre := (b.i - a.i) / n
	mean := (b.x - a.x) / n
	together := b.ix - a.ix - n*centre*mean
	slope := together / (b.ii - a.ii - n*centre*centre)
	variance := (b.xx - a.xx - n*mean*mean - slope*together) / (n - 2)
	return line{cells: n, mean: mean, variance: max(variance, 0)}
}

// dips returns the stretches of s in which the wave is much lower than around them, or is lost in the noise.
func (m *waveMeter) dips(v *view, s span) []span {
	usual := m.withoutNoise(m.maxLevel(s, v.cellsIn(referenceMM)))
	// If most of the piece is silent, the filter's bound is low and clips the wave in the rest of the piece. A
	// wave near that bound may really be much higher, so it is still searched for dips.
	if usual < min(m.minLevel, m.bound/2) {
		return nil
	}

	dips := lowWindows(s, m.block, max(m.block, v.cellsIn(marginMM)), func(w span) bool {
		limit := waveDipShare * usual
		// On a noisy rope, a healthy wave whose height beats also sinks into the noise, but only briefly. So
		// only long windows are compared with minLevel.
		if w.length() >= v.cellsIn(minPieceMM) {
			limit = max(limit, min(m.minLevel, usual))
		}
		power := limit * limit
		// Noise makes the variance of one cell uncertain by this much.
		uncertainty := math.Sqrt(4*power*m.variance + 2*m.variance*m.variance)
		fit := m.fit(w)
		return fit.cells >= minSeenShare*float64(m.block) &&
			fit.variance < m.variance+power-standardErrors*uncertainty/math.Sqrt(fit.cells)
	})
	// Breaks add to a window's variance, and can hide a dip from the test above. They do not add to the
	// filter's wave, so that is tested too, although it locates a dip's ends less precisely.
	long := max(2*m.block, v.cellsIn(referenceMM))
	for _, dip := range lowWindows(s, long, long, func(w span) bool { return m.level(w) < waveDipShare*usual }) {
		if !slices.ContainsFunc(dips, dip.overlaps) {
			dips = append(dips, dip)
		}
	}

	for i, dip := range dips {
		dips[i] = m.sharpenDip(v, dip, s, usual*usual+m.variance)
	}
	return dips
}

// sharpenDip moves a dip's ends to where the signal stops resembling the dip. outside is the signal's variance
// outside the dip.
func (m *waveMeter) sharpenDip(v *view, dip, piece span, outside float64) span {
	reach := max(2*m.block, min(dip.length()/2, v.cellsIn(maxEdgeReachMM)))
	outer := dip.widened(m.block).within(piece)

	// A long window can be low although its ends are not, so the search for each edge starts at the quietest
	// block near that end.
	first := m.quietestBlock(span{from: dip.from, to: dip.from + reach}.within(dip))
	last := m.quietestBlock(span{from: dip.to - reach, to: dip.to}.within(dip))
	from := m.findEdge(v, first, outer.from, outside)
	to := m.findEdge(v, last, outer.to-1, outside) + 1
	if to <= from {
		return dip
	}
	return span{from: from, to: to}
}

// quietestBlock returns the block within s that has the least variance.
func (m *waveMeter) quietestBlock(s span) span {
	best := span{from: s.from, to: s.from + m.block}
	for from := s.from; from+m.block <= s.to; from += max(1, m.block/stepsPerBlock) {
		block := span{from: from, to: from + m.block}
		bestVariance := m.fit(best).variance
		if m.fit(block).variance < bestVariance || !isKnown(bestVariance) {
			best = block
		}
	}
	return best
}

const (
	// The search for an edge begins up to this far inside a dip.
	maxEdgeReachMM = marginMM / 3
	// The variance inside a dip is taken to be this many times that of its quietest block.
	insideVarianceRatio = 1.3
	// The variance inside is at least the noise's variance, or the variance outside divided by this if that is
	// lower.
	minNoiseContrast = 16
	// The variance inside is never less than the variance outside divided by this.
	maxContrast = 1e6
	// One cell counts against a dip by at most this many times what a cell can count for it.
	maxEvidenceRatio = 4
)

// findEdge walks from a quiet block of a dip toward a limit, and returns the dip's last cell.
func (m *waveMeter) findEdge(v *view, quiet span, limit int, outside float64) int {
	fit := m.fit(quiet)
	inside := max(insideVarianceRatio*fit.variance, min(m.variance, outside/minNoiseContrast), outside/maxContrast)
	gain := (math.Log(outside/inside) + 1) / 2
	return likeliestEdge((quiet.from+quiet.to)/2, limit, func(i int) float64 {
		off := v.values[i] - fit.mean
		return gain - min(off*off/inside/2, maxEvidenceRatio*gain)
	})
}
