package flaws

import (
	"math"
	"slices"
)

// findLag returns a distance, in cells, at which x repeats itself. Any whole
// number of strand periods serves. With no wave, any lag is harmless.
func (f *filter) findLag(x []float64) float64 {
	f.prepare(x)
	low := f.count(minLagMM)
	high := max(low, min(f.count(maxLagMM), len(x)/3))
	if f.periodMM > 0 {
		// A rope stretches, so the period that is given is only nearly right.
		lag := math.Ceil(minLagMM/f.periodMM) * f.periodMM / f.mm
		low = int(lag * 0.97)
		high = int(lag*1.03) + 1
	}
	f.costs = f.costs[:0]
	var mean float64
	for lag := low; lag <= high; lag++ {
		cost := mismatch(f.smooth, lag)
		f.costs = append(f.costs, cost)
		mean += cost / float64(high-low+1)
	}
	// The shortest good lag follows a changing wave best.
	best := slices.Min(f.costs)
	good := best + max(mean-best, 0)/10
	return sharpen(f.smooth, float64(low+slices.IndexFunc(f.costs, func(c float64) bool { return c <= good })))
}

// lagAround measures the lag again near a cell, because the period that the
// sensor sees changes with the rope's load and speed.
func (f *filter) lagAround(cell int, lag float64) float64 {
	length := min(int((teeth+1)*lag), len(f.smooth))
	from := min(max(cell-length/2, 0), len(f.smooth)-length)
	return sharpen(f.smooth[from:from+length], lag)
}

// sharpen measures a lag over several of itself, since an error in it adds up
// from tooth to tooth.
func sharpen(x []float64, lag float64) float64 {
	for times := 1.0; times <= 4 && times*lag < float64(len(x))*0.6; times *= 2 {
		lag = refine(x, times*lag) / times
	}
	return lag
}

// period returns about how many cells one period of the wave has. A wave stops
// resembling itself when it is shifted by a quarter of that.
func (f *filter) period() float64 {
	if f.periodMM > 0 {
		return f.periodMM / f.mm
	}
	unrelated := 2 * meanSquare(f.smooth)
	for shift := 1; float64(4*shift) < f.lag; shift += 1 + shift/8 {
		if mismatch(f.smooth, shift) >= unrelated {
			return float64(4 * shift)
		}
	}
	return f.lag
}

// prepare fills smooth with x, less the flaws and noise that would mislead the search.
func (f *filter) prepare(x []float64) {
	bound, reach := 2*f.usualMagnitude(x), f.count(1)
	f.smooth = sized(f.smooth, len(x))
	for i := range x {
		var sum, count float64
		for _, v := range x[max(i-reach, 0):min(i+reach+1, len(x))] {
			if known(v) {
				sum = sum + v
				count = count + 1
			}
		}
		f.smooth[i] = min(max(sum/count, -bound), bound)
	}
}

// mismatch returns the mean squared difference between cells a lag apart.
func mismatch(x []float64, lag int) float64 {
	// Most rope has no holes. Two sums, with no test of each cell, are then much faster.
	stride := 1 + len(x)/700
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
	if pairs > 0 && known(even+odd) {
		return (even + odd) / float64(pairs)
	}
	return mismatchAmongHoles(x, lag, stride)
}

func mismatchAmongHoles(x []float64, lag, stride int) float64 {
	var sum float64
	count := 0
	for i := 0; i+lag < len(x); i += stride {
		if d := x[i+lag] - x[i]; known(d) {
			sum += d * d
			count++
		}
	}
	if count == 0 {
		return math.MaxFloat32
	}
	return sum / float64(count)
}

// refine walks downhill from a lag to the nearest best one, to a fraction of a cell.
func refine(x []float64, from float64) float64 {
	lag := int(math.Round(from))
	for range 1 + lag/10 {
		before := mismatch(x, lag-1)
		here := mismatch(x, lag)
		after := mismatch(x, lag+1)
		switch {
		case before < here && before < after:
			lag--
		case after < here:
			lag++
		case before+after > 2*here:
			return float64(lag) + (before-after)/(before+after-2*here)/2
		default:
			return from
		}
	}
	return from
}
