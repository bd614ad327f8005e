package flaws

import "math"

func isKnown(v float64) bool { return !math.IsNaN(v) }

// resize returns s with length n and any contents.
func resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n)
	}
	return s[:n]
}

// median returns the median of v, or 0 if v is empty. It reorders v, which must hold no NaN.
func median(v []float64) float64 {
	if len(v) == 0 {
		return 0
	}
	middle := len(v) / 2
	upper := selectNth(v, middle)
	if len(v)%2 == 1 {
		return upper
	}
	lower := v[0]
	for _, x := range v[:middle] {
		if x > lower {
			lower = x
		}
	}
	return (lower + upper) / 2
}

// quantile returns a quantile of v, or 0 if v is empty. It reorders v, which must hold no NaN.
func quantile(v []float64, share float64) float64 {
	if len(v) == 0 {
		return 0
	}
	return selectNth(v, int(share*float64(len(v))))
}

// selectNth returns the value that sorting would put at an index, and moves the lower ones before it.
func selectNth(v []float64, n int) float64 {
	for len(v) > 1 {
		pivot := v[len(v)/2]
		below := partition(v, pivot)
		if below == 0 {
			// The pivot is the lowest value, so partitioning just above it moves all values that equal it to
			// the front.
			below = partition(v, math.Nextafter(pivot, math.Inf(1)))
			if n < below || below == 0 {
				return pivot
			}
		}
		if n < below {
			v = v[:below]
		} else {
			v = v[below:]
			n -= below
		}
	}
	return v[0]
}

// partition moves the values below a pivot to the front, and counts them. It swaps
// every value, since on noise a branch is mispredicted half the time and costs more.
func partition(v []float64, pivot float64) (below int) {
	for i, x := range v {
		v[i] = v[below]
		v[below] = x
		var lower int
		if x < pivot {
			lower = 1
		}
		below += lower
	}
	return below
}

// medianOfSeven is a faster median for the comb filter, which computes one for every cell. It compares the
// values as integers, which needs no branches.
func medianOfSeven(v *[7]float64) float64 {
	// Flipping the magnitude of a negative float makes its bits sort as it does.
	flip := func(bits int64) int64 { return bits ^ (bits>>63)&math.MaxInt64 }
	key := func(i int) int64 { return flip(int64(math.Float64bits(v[i]))) }
	order := func(a, b int64) (int64, int64) { return min(a, b), max(a, b) }

	// The lowest and the highest of any five are not the median, and can be dropped.
	a, b := order(key(0), key(1))
	c, d := order(key(2), key(3))
	low, a := order(a, c)
	b, high := order(b, d)
	c = min(max(key(4), low), high)
	// The same holds for four of the five that are left.
	a, b = order(a, b)
	c, d = order(c, key(5))
	a, b = order(max(a, c), min(b, d))
	return math.Float64frombits(uint64(flip(min(max(key(6), a), b))))
}

// maxMagnitude returns the largest magnitude among the known values, or 0.
func maxMagnitude(v []float64) (top float64) {
	for _, x := range v {
		x = math.Abs(x)
		if x > top {
			top = x
		}
	}
	return top
}

// mean returns the mean of the known values, or NaN.
func mean(v []float64) float64 {
	var sum, count float64
	for _, x := range v {
		if isKnown(x) {
			sum += x
			count++
		}
	}
	return sum / count
}

// meanSquare returns the mean square of the known values, or NaN.
func meanSquare(v []float64) float64 {
	var sum, count float64
	for _, x := range v {
		if isKnown(x) {
			sum += x * x
			count++
		}
	}
	return sum / count
}

// variance returns the variance of the known values, or NaN.
func variance(v []float64) float64 {
	centre := mean(v)
	return max(0, meanSquare(v)-centre*centre)
}

// appendKnown appends the known values to dst.
func appendKnown(dst, v []float64) []float64 {
	for _, x := range v {
		if isKnown(x) {
			dst = append(dst, x)
		}
	}
	return dst
}

// roundToFiveDigits keeps five digits, since more would claim a precision that is not there.
func roundToFiveDigits(v float64) float64 {
	if v == 0 {
		return 0
	}
	const significantDigits = 5
	digits := significantDigits - 1 - int(math.Floor(math.Log10(math.Abs(v))))
	if digits < 0 {
		return math.Round(v/math.Pow10(-digits)) * math.Pow10(-digits)
	}
	return math.Round(v*math.Pow10(digits)) / math.Pow10(digits)
}
