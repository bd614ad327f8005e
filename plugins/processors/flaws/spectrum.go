package flaws

import (
	"math"
	"math/bits"
	"math/cmplx"
)

// spectrum finds the strongest periods of a signal.
type spectrum struct {
	bins     []complex128
	twiddles []complex128 // the FFT's twiddle factors: len(bins) points around the unit circle
	powers   []float64
}

// measure takes the spectrum of x, in which NaN counts as 0.
func (s *spectrum) measure(x []float64) {
	order := bits.Len(uint(len(x) - 1))
	n := 1 << order
	if len(s.twiddles) != n {
		s.twiddles = resize(s.twiddles, n)
		for i := range s.twiddles {
			s.twiddles[i] = cmplx.Rect(1, -2*math.Pi*float64(i)/float64(n))
		}
	}

	s.bins = resize(s.bins, n)
	clear(s.bins)
	for i, v := range x {
		if isKnown(v) {
			// Tapering the ends keeps a peak from spreading to distant bins.
			along := 2*float64(i)/float64(len(x)) - 1
			s.bins[bits.Reverse(uint(i))>>(bits.UintSize-order)] = complex(v*(1-along*along), 0)
		}
	}

	s.transform()
	s.powers = resize(s.powers, n/2+2)
	for i := range s.powers {
		s.powers[i] = real(s.bins[i])*real(s.bins[i]) + imag(s.bins[i])*imag(s.bins[i])
	}
}

// transform is a fast Fourier transform of bins that are in bit-reversed order.
func (s *spectrum) transform() {
	n := len(s.bins)
	for half := 1; half < n; half *= 2 {
		stride := n / (2 * half)
		for k := range half {
			twiddle := s.twiddles[k*stride]
			for i := k; i < n; i += 2 * half {
				even := s.bins[i]
				odd := s.bins[i+half] * twiddle
				s.bins[i] = even + odd
				s.bins[i+half] = even - odd
			}
		}
	}
}

// peak returns the period, in cells, and the height of the highest peak that is
// not at a period to be skipped. Both are 0 if there is none.
func (s *spectrum) peak(skip func(period float64) bool) (period, height float64) {
	for i := 1; i < len(s.powers)-1; i++ {
		if s.powers[i] <= height*height || s.powers[i] <= s.powers[i-1] || s.powers[i] < s.powers[i+1] {
			continue
		}
		before := math.Sqrt(s.powers[i-1])
		here := math.Sqrt(s.powers[i])
		after := math.Sqrt(s.powers[i+1])
		// The true peak lies between bins, toward the higher neighbour.
		const interpolationFactor = 1.25
		bin := float64(i) + interpolationFactor*(after-before)/(before+here+after)
		if found := float64(len(s.bins)) / bin; !skip(found) {
			period = found
			height = here
		}
	}
	return period, height
}
