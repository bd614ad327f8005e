package flaws

import (
	"math"
	"slices"
)

const (
	// A wave is no signal if the background without it is more than this many times
	// its root mean square. A break of three times its height would be missed.
	backgroundPerWave = 6
	// A wave dips where it is below this share of the liveliest wave in view.
	waveDipShare = 0.47
	// A window must be below its limit by this many standard errors.
	certainty = 3
	// The wave is measured over this many periods, and over at least this length.
	wavePeriods, shortestWaveMM = 2.5, 20
	// The filter's noise is this many standard deviations of a cell's.
	noisePerDeviation = 2.28
	// The filter's wave keeps this share of the noise's variance.
	noiseInWave = 0.2
	// A bend in the drift can leave this share of the drift in it.
	driftInWave = 0.016
)

// waveMeter measures the strand wave of a filtered piece. It is the only evidence
// that rope is passing the sensor.
type waveMeter struct {
	profile          // the variance of the filter's wave
	variance float64 // of a cell's noise
	needed   float64 // the lowest level that is a signal
	bound    float64 // the filter lets no wave be higher
	sums     []moments
}

// moments are the sums over some cells from which a line is fitted to them.
type moments struct{ n, i, ii, x, ix, xx float64 }

// line is a straight line through some cells, and their variance around it.
type line struct {
	cells, mean, variance float64
}

// load measures the piece s, which the filter was last applied to. The floor is
// the background that the piece would have with no wave.
func (m *waveMeter) load(v *view, s span, f *filter, floor float64) {
	window := max(int(wavePeriods*f.period()), v.count(shortestWaveMM), 16)
	m.measure(f.wave, s.from, window, variance)
	deviation := f.noise / noisePerDeviation
	m.variance = deviation * deviation
	m.needed = max(floor/backgroundPerWave, driftInWave*f.drift)
	m.bound = crest * f.usual

	m.sums = sized(m.sums, len(v.cells)+1)
	var sum moments
	for i := s.from; i < s.to; i++ {
		m.sums[i] = sum
		if x := v.x[i]; known(x) {
			at := float64(i)
			sum = moments{sum.n + 1, sum.i + at, sum.ii + at*at, sum.x + x, sum.ix + at*x, sum.xx + x*x}
		}
	}
	m.sums[s.to] = sum
}

// level returns the root mean square of the wave in some cells.
func (m *waveMeter) level(s span) float64 { return m.withoutNoise(m.over(s)) }

func (m *waveMeter) withoutNoise(power float64) float64 {
	return math.Sqrt(max(0, power-noiseInWave*m.variance))
}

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
	usual := m.withoutNoise(m.liveliest(s, v.count(referenceMM)))
	// Where most of the piece is silent, the bound is low, and the wave of the rest is cut off at it.
	if usual < min(m.needed, m.bound/2) {
		return nil
	}
	dips := lowWindows(s, m.block, max(m.block, v.count(marginMM)), func(w span) bool {
		limit := waveDipShare * usual
		// On a noisy rope, a sound wave that beats is lost in the noise too, but not for long.
		if w.length() >= v.count(shortestPieceMM) {
			limit = max(limit, min(m.needed, usual))
		}
		power := limit * limit
		// Noise makes the variance of one cell uncertain by this much.
		uncertainty := math.Sqrt(4*power*m.variance + 2*m.variance*m.variance)
		fit := m.fit(w)
		return fit.cells >= 0.9*float64(m.block) && fit.variance < m.variance+power-certainty*uncertainty/math.Sqrt(fit.cells)
	})
	// Breaks add to a window's variance, and can hide a dip from that test. They do not
	// add to the filter's wave, but that shows a dip's ends less well.
	long := max(2*m.block, v.count(referenceMM))
	for _, dip := range lowWindows(s, long, long, func(w span) bool { return m.level(w) < waveDipShare*usual }) {
		if !slices.ContainsFunc(dips, dip.overlaps) {
			dips = append(dips, dip)
		}
	}
	for i, dip := range dips {
		dips[i] = m.sharpen(v, dip, s, usual*usual+m.variance)
	}
	return dips
}

// sharpen moves a dip's ends to where the signal stops fitting it. Outside the dip, the signal has this variance.
func (m *waveMeter) sharpen(v *view, dip, piece span, outside float64) span {
	// A long window can be low though its ends are not, so each end begins at a window that is low itself.
	quietest := func(s span) span {
		best := span{s.from, s.from + m.block}
		for from := s.from; from+m.block <= s.to; from += max(1, m.block/8) {
			window := span{from, from + m.block}
			if fit := m.fit(window); fit.variance < m.fit(best).variance || !known(m.fit(best).variance) {
				best = window
			}
		}
		return best
	}
	edge := func(near span, limit int) int {
		window := quietest(near.within(dip))
		fit := m.fit(window)
		inside := max(1.3*fit.variance, min(m.variance, outside/16), outside/1e6)
		gain := (math.Log(outside/inside) + 1) / 2
		return likeliestEdge((window.from+window.to)/2, limit, func(i int) float64 {
			off := v.x[i] - fit.mean
			return gain - min(off*off/inside/2, 4*gain)
		})
	}
	reach := max(2*m.block, min(dip.length()/2, v.count(marginMM/3)))
	outer := dip.widened(m.block).within(piece)
	from := edge(span{dip.from, dip.from + reach}, outer.from)
	to := edge(span{dip.to - reach, dip.to}, outer.to-1) + 1
	if to <= from {
		return dip
	}
	return span{from, to}
}
