package flaws

import "math"

const (
	// The drift is a line fitted to this much rope, of which a break is a small part.
	driftMM = 300
	// The strand wave is compared with itself at a distance called the lag, which is a whole number of periods
	// and is longer than a break.
	minLagMM = 45
	maxLagMM = 260
	// A piece must be this many lags long for the lag to be found.
	minLagsInPiece = 3
	// The comb filter takes the median of cells that are a lag apart, called its teeth. It needs this many
	// teeth for a flaw in one of them not to affect the median.
	minCombTeeth = 3
	// The lag is measured anew after this many lags.
	lagsPerPart = 2
	// The drift is fitted at driftFitsPerWindow points in each window. Each fit uses about driftFitCells
	// cells.
	driftFitsPerWindow = 6
	driftFitCells      = 128
	// Values are cut off at this many times their median magnitude where breaks must not outweigh the wave.
	clipFactor = 2
	// The wave at a cell is the median of this many cells, each a lag from the next.
	combTeeth = 7
	// No wave is higher than this many times its median magnitude. Without that
	// bound, evenly spaced breaks would pass for a wave.
	maxCrestFactor = 4
	// The noise is the typical highest magnitude in a group of this many cells.
	noiseCells = 32
	// On undamaged rope, the wave and the noise stay within quantileAllowance times their quantiles below.
	quantileAllowance = 1.5
	noiseQuantile     = 0.2
	waveQuantile      = 0.9
)

// filter removes the drift and the strand wave from a stretch of cells, in which NaN stands for an unseen
// cell. Its estimates are medians, so that a flaw neither shifts them nor leaves a false copy of itself a lag
// away.
type filter struct {
	grid
	periodMM float64 // 0 if it is to be measured

	// The results of apply.
	rest  []float64 // the cells without drift and wave
	wave  []float64
	usual float64 // the median magnitude with the wave left in
	noise float64
	drift float64 // the drift's range, from its lowest to its highest value
	lag   float64 // in cells

	level          []float64 // the cells without their drift
	smooth         []float64 // level, smoothed for the search for the lag
	costs, scratch []float64
	seen           []int // the indexes of the seen cells
}

// apply filters some cells, of which the first and the last must be seen.
func (f *filter) apply(x []float64) {
	f.rest = resize(f.rest, len(x))
	f.wave = resize(f.wave, len(x))
	f.level = resize(f.level, len(x))
	f.seen = f.seen[:0]
	for i, v := range x {
		if isKnown(v) {
			f.seen = append(f.seen, i)
		}
	}

	// A first, rough fit of the drift is enough to find the lag.
	window := float64(f.cellsIn(driftMM))
	f.detrend(f.level, x, int(window), int(window/3))
	f.lag = f.findLag(f.level)
	// Over whole periods, the wave adds nothing to the drift.
	wholePeriods := math.Round(math.Ceil(window/f.lag) * f.lag)
	f.drift = f.detrend(f.level, x, int(wholePeriods), int(math.Round(f.lag)))

	f.usual = f.usualMagnitude(f.level)
	f.subtractWave()
	// With the wave gone, a second fit over a shorter window removes what the first fit left where the drift
	// curves.
	f.detrend(f.rest, f.level, int(window*2/3), int(window/6))
	f.noise = f.measureNoise()
}

// subtractWave fills wave, and takes it out of level.
func (f *filter) subtractWave() {
	n := len(f.level)
	bound := maxCrestFactor * f.usual
	part := int(lagsPerPart * f.lag)
	for from := 0; from < n; from += part {
		localLag := f.lagAround(from+part/2, f.lag)
		for i := from; i < min(from+part, n); i++ {
			f.wave[i] = min(max(comb(f.level, i, localLag), -bound), bound)
		}
	}
	for i, wave := range f.wave {
		f.level[i] -= wave
	}
}

// measureNoise returns the typical highest magnitude in a group of cells, once drift and wave are removed.
func (f *filter) measureNoise() float64 {
	f.scratch = f.scratch[:0]
	// A piece with fewer than noiseCells cells counts as one group.
	for at := 0; at+noiseCells <= len(f.seen) || at == 0; at += noiseCells {
		group := f.seen[at:min(at+noiseCells, len(f.seen))]
		first := group[0]
		last := group[len(group)-1]
		f.scratch = append(f.scratch, maxMagnitude(f.rest[first:last+1]))
	}
	// Among close breaks, only the quieter groups of cells show the noise alone.
	usual := median(f.scratch)
	quiet := quantile(f.scratch, noiseQuantile)
	return min(usual, quantileAllowance*quiet)
}

// waveHeight returns how high the wave gets in the cells [from, to). Breaks that lie close together can be
// taken for the wave at a few cells, so a quantile limits the result. Otherwise those cells would raise the
// threshold for all.
func (f *filter) waveHeight(from, to int) float64 {
	f.scratch = f.scratch[:0]
	for _, v := range f.wave[from:to] {
		if isKnown(v) {
			f.scratch = append(f.scratch, math.Abs(v))
		}
	}
	return min(maxMagnitude(f.scratch), quantileAllowance*quantile(f.scratch, waveQuantile))
}

// detrend writes x without its drift to dst, and returns the drift's range.
func (f *filter) detrend(dst, x []float64, window, lag int) float64 {
	last := len(f.seen) - 1
	window = min(window, last+1)
	from := f.seen[0]
	before := f.driftAt(x, 0, window, lag)
	low := before
	high := before
	for k := 0; k < last; {
		k = min(k+max(1, window/driftFitsPerWindow), last)
		to := f.seen[k]
		after := f.driftAt(x, k, window, lag)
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
	stride := 1 + window/driftFitCells
	v := f.scratch[:0]
	for j := 0; j < window; j += stride {
		if a := cells[j] - lag/2; a >= 0 && a+lag < len(x) && isKnown(x[a+lag]-x[a]) {
			v = append(v, x[a+lag]-x[a])
		}
	}

	slope := median(v) / float64(lag)
	// Among holes, there can be too few pairs of cells to trust the slope, so it is scaled down.
	slope *= min(1, 2*float64(len(v)*stride)/float64(window))
	v = v[:0]
	for j := 0; j < window; j += stride {
		if i := cells[j]; isKnown(x[i]) {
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

// comb returns the median of x at i and at the nearest whole lags from i. The result is NaN if fewer than
// minCombTeeth of those cells are seen.
func comb(x []float64, i int, lag float64) float64 {
	if !isKnown(x[i]) {
		return x[i]
	}
	var teeth [combTeeth + 1]float64
	v := append(teeth[:0], x[i])
	for away := lag; len(v) < combTeeth && away < float64(len(x)); away += lag {
		for _, at := range [2]float64{float64(i) - away, float64(i) + away} {
			if j := int(at); at >= 0 && j+1 < len(x) {
				if tooth := x[j] + (x[j+1]-x[j])*(at-float64(j)); isKnown(tooth) {
					v = append(v, tooth)
				}
			}
		}
	}

	if len(v) == combTeeth {
		return medianOfSeven((*[combTeeth]float64)(v))
	}
	if len(v) < minCombTeeth {
		return math.NaN()
	}
	return median(v)
}
