package flaws

import "math"

const (
	// The drift is a line fitted to this much rope, of which a break is a small part.
	driftMM = 300
	// The strand wave is compared with itself a lag away: a whole number of
	// periods, and longer than a break.
	minLagMM, maxLagMM = 45, 260
	// The wave at a cell is the median of this many cells, each a lag from the next.
	teeth = 7
	// No wave is higher than this many times its median magnitude. Without that
	// bound, evenly spaced breaks would pass for a wave.
	crest = 4
	// The noise is the usual highest magnitude among this many cells.
	noiseCells = 32
	// On sound rope, the wave and the noise stay within this many times the quantiles that bound them.
	leeway = 1.5
)

// filter takes the drift and the strand wave out of a stretch of cells, where
// NaN stands for an unseen one. Its estimates are medians, so that a flaw
// neither moves them nor leaves an echo.
type filter struct {
	grid
	periodMM float64 // 0 if it is to be measured

	// The results of apply.
	rest  []float64 // what is left
	wave  []float64
	usual float64 // the median magnitude with the wave left in
	noise float64
	drift float64 // from its lowest to its highest
	lag   float64 // in cells

	level, smooth, costs, scratch []float64
	seen                          []int
}

func (f *filter) apply(x []float64) {
	n := len(x)
	f.rest, f.wave, f.level = sized(f.rest, n), sized(f.wave, n), sized(f.level, n)
	f.seen = f.seen[:0]
	for i, v := range x {
		if known(v) {
			f.seen = append(f.seen, i)
		}
	}
	window := float64(f.count(driftMM))
	f.detrend(f.level, x, int(window), int(window/3))
	lag := f.findLag(f.level)
	f.lag = lag
	// Over whole periods, the wave adds nothing to the drift.
	f.drift = f.detrend(f.level, x, int(math.Round(math.Ceil(window/lag)*lag)), int(math.Round(lag)))

	f.usual = f.usualMagnitude(f.level)
	bound := crest * f.usual
	for from, part := 0, int(2*lag); from < n; from += part {
		local := f.lagAround(from+part/2, lag)
		for i := from; i < min(from+part, n); i++ {
			f.wave[i] = min(max(comb(f.level, i, local), -bound), bound)
		}
	}
	for i, wave := range f.wave {
		f.level[i] -= wave
	}
	// With the wave gone, a second fit takes out what a bend in the drift has left.
	f.detrend(f.rest, f.level, int(window*2/3), int(window/6))

	f.scratch = f.scratch[:0]
	for at := 0; at+noiseCells <= len(f.seen) || at == 0; at += noiseCells {
		f.scratch = append(f.scratch, highest(f.rest[f.seen[at]:f.seen[min(at+noiseCells, len(f.seen))-1]+1]))
	}
	// Among close breaks, only the quieter groups of cells show the noise alone.
	f.noise = min(median(f.scratch), leeway*quantile(f.scratch, 0.2))
}

// waveHeight returns how high the wave gets in some cells. Where close breaks
// outvote the wave at a few of them, those do not set the threshold for all.
func (f *filter) waveHeight(from, to int) float64 {
	f.scratch = f.scratch[:0]
	for _, v := range f.wave[from:to] {
		if known(v) {
			f.scratch = append(f.scratch, math.Abs(v))
		}
	}
	return min(highest(f.scratch), leeway*quantile(f.scratch, 0.9))
}

// detrend writes x without its drift to dst, and returns the drift's range.
func (f *filter) detrend(dst, x []float64, window, lag int) float64 {
	last := len(f.seen) - 1
	window = min(window, last+1)
	from, before := f.seen[0], f.driftAt(x, 0, window, lag)
	low := before
	high := before
	for k := 0; k < last; {
		k = min(k+max(1, window/6), last)
		to, after := f.seen[k], f.driftAt(x, k, window, lag)
		slope := (after - before) / float64(to-from)
		for i := from; i <= to; i++ {
			dst[i] = x[i] - before - slope*float64(i-from)
		}
		from = to
		before = after
		low = min(low, after)
		high = max(high, after)
	}
	return high - low
}

// driftAt fits a line around the kth seen cell. Near an end the window keeps
// its length and lies to one side, which is why the slope is needed.
func (f *filter) driftAt(x []float64, k, window, lag int) float64 {
	start := min(max(k-window/2, 0), len(f.seen)-window)
	cells := f.seen[start : start+window]
	stride := 1 + window/128
	v := f.scratch[:0]
	for j := 0; j < window; j += stride {
		if a := cells[j] - lag/2; a >= 0 && a+lag < len(x) && known(x[a+lag]-x[a]) {
			v = append(v, x[a+lag]-x[a])
		}
	}
	slope := median(v) / float64(lag)
	// Among holes the pairs can be too few to trust.
	slope *= min(1, 2*float64(len(v)*stride)/float64(window))
	v = v[:0]
	for j := 0; j < window; j += stride {
		if i := cells[j]; known(x[i]) {
			v = append(v, x[i]-slope*float64(i-f.seen[k]))
		}
	}
	f.scratch = v
	return median(v)
}

func (f *filter) usualMagnitude(x []float64) float64 {
	f.scratch = f.scratch[:0]
	for _, i := range f.seen {
		f.scratch = append(f.scratch, math.Abs(x[i]))
	}
	return median(f.scratch)
}

// comb returns the median of x at i and at the nearest whole lags from it. It
// is NaN if there are too few to outvote a flaw.
func comb(x []float64, i int, lag float64) float64 {
	if !known(x[i]) {
		return x[i]
	}
	var room [teeth + 1]float64
	v := append(room[:0], x[i])
	for away := lag; len(v) < teeth && away < float64(len(x)); away += lag {
		for _, at := range [2]float64{float64(i) - away, float64(i) + away} {
			if j := int(at); at >= 0 && j+1 < len(x) {
				if tooth := x[j] + (x[j+1]-x[j])*(at-float64(j)); known(tooth) {
					v = append(v, tooth)
				}
			}
		}
	}
	if len(v) == teeth {
		return medianOfSeven((*[teeth]float64)(v))
	}
	if len(v) < 3 {
		return math.NaN()
	}
	return median(v)
}
