package flaws

import (
	"math"
	"slices"
)

const (
	// A rope stretches, so the true period can lie anywhere between these shares of the configured period.
	minPeriodShare = 0.97
	maxPeriodShare = 1.03
	// A lag is good if its cost is within 1/goodCostParts of the way from the best cost to the mean cost.
	goodCostParts = 10
	// A lag is measured over a multiple of itself, up to maxLagMultiple, that covers at most maxLagShare of
	// the cells.
	maxLagMultiple = 4
	maxLagShare    = 0.6
	// Refining a lag moves it by at most about 1/refineParts of its length.
	refineParts = 10
	// The search for the period increases the shift by 1/shiftParts at a time.
	shiftParts = 8
	// The cells are smoothed over this distance on each side.
	smoothingMM = 1
	// A mismatch is measured on about this many pairs of cells.
	mismatchPairs = 700
)

// findLag returns a distance, in cells, at which x repeats itself. Any whole
// number of strand periods serves. With no wave, any lag is harmless.
func (f *filter) findLag(x []float64) float64 {
	f.smoothForSearch(x)
	low := f.cellsIn(minLagMM)
	high := max(low, min(f.cellsIn(maxLagMM), len(x)/minLagsInPiece))
	if f.periodMM > 0 {
		lag := math.Ceil(minLagMM/f.periodMM) * f.periodMM / f.cellMM
		low = int(lag * minPeriodShare)
		high = int(lag*maxPeriodShare) + 1
	}

	f.costs = f.costs[:0]
	var mean float64
	for lag := low; lag <= high; lag++ {
		cost := mismatch(f.smooth, lag)
		f.costs = append(f.costs, cost)
		mean += cost / float64(high-low+1)
	}

	// The shortest good lag follows a changing wave best. There is always one, since the best cost is good.
	best := slices.Min(f.costs)
	good := best + max(mean-best, 0)/goodCostParts
	shortest := low + slices.IndexFunc(f.costs, func(cost float64) bool { return cost <= good })
	return sharpenLag(f.smooth, float64(shortest))
}

// lagAround measures the lag again near a cell, because the period that the
// sensor sees changes with the rope's load and speed.
func (f *filter) lagAround(cell int, lag float64) float64 {
	length := min(int((combTeeth+1)*lag), len(f.smooth))
	from := min(max(cell-length/2, 0), len(f.smooth)-length)
	return sharpenLag(f.smooth[from:from+length], lag)
}

// sharpenLag makes a lag more precise by measuring multiples of it, since an error in the lag adds up from one
// tooth of the comb to the next.
func sharpenLag(x []float64, lag float64) float64 {
	for times := 1.0; times <= maxLagMultiple && times*lag < float64(len(x))*maxLagShare; times *= 2 {
		lag = refineLag(x, times*lag) / times
	}
	return lag
}

// period returns about how many cells one period of the wave has. A wave stops
// resembling itself when it is shifted by a quarter of that.
func (f *filter) period() float64 {
	if f.periodMM > 0 {
		return f.periodMM / f.cellMM
	}
	unrelated := 2 * meanSquare(f.smooth)
	for shift := 1; float64(4*shift) < f.lag; shift += 1 + shift/shiftParts {
		if mismatch(f.smooth, shift) >= unrelated {
			return float64(4 * shift)
		}
	}
	return f.lag
}

// smoothForSearch fills smooth with x, less the flaws and noise that would mislead the search.
func (f *filter) smoothForSearch(x []float64) {
	bound := clipFactor * f.usualMagnitude(x)
	reach := f.cellsIn(smoothingMM)
	f.smooth = resize(f.smooth, len(x))
	for i := range x {
		var sum, count float64
		for _, v := range x[max(i-reach, 0):min(i+reach+1, len(x))] {
			if isKnown(v) {
				sum += v
				count++
			}
		}
		f.smooth[i] = min(max(sum/count, -bound), bound)
	}
}

// mismatch returns the mean squared difference between cells a lag apart.
func mismatch(x []float64, lag int) float64 {
	// Most rope has no holes. Two sums, with no test of each cell, are then much faster.
	stride := 1 + len(x)/mismatchPairs
	var even, odd float64
	pairs := 0
	i := 0
	for ; i+stride+lag < len(x); i += 2 * stride {
		a := x[i+lag] - x[i]
		b := x[i+stride+lag] - x[i+stride]
		even += a * a
		odd += b * b
		pairs += 2
	}
	if pairs > 0 && isKnown(even+odd) {
		return (even + odd) / float64(pairs)
	}
	return mismatchAmongHoles(x, lag, stride)
}

func mismatchAmongHoles(x []float64, lag, stride int) float64 {
	var sum float64
	count := 0
	for i := 0; i+lag < len(x); i += stride {
		if d := x[i+lag] - x[i]; isKnown(d) {
			sum += d * d
			count++
		}
	}
	if count == 0 {
		return math.MaxFloat32
	}
	return sum / float64(count)
}

// refineLag walks downhill from a lag to the nearest best one, to a fraction of a cell.
func refineLag(x []float64, from float64) float64 {
	lag := int(math.Round(from))
	for range 1 + lag/refineParts {
		before := mismatch(x, lag-1)
		here := mismatch(x, lag)
		after := mismatch(x, lag+1)
		switch {
		case before < here && before < after:
			lag--
		case after < here:
			lag++
		case before+after > 2*here:
			// This is the lowest point of the parabola through the three.
			return float64(lag) + (before-after)/(before+after-2*here)/2
		default:
			return from
		}
	}
	return from
}
