package summary

import (
	"math"
	"math/bits"
)

const (
	maxPlaces = 9
	// A float counts as a decimal if it is within maxDecimalSteps floats of one with less than maxDecimal as its
	// digits. A register that was multiplied by 0.1 is often one step off. With more digits, chance would do.
	maxDecimalSteps = 2
	maxDecimal      = 1 << 46
	// Values are stored as decimals unless more than one in this many is none.
	valuesPerMisfit = 4
	// maxBinaryPlaces keeps a scale's factor within the range of a float.
	maxBinaryPlaces = 1000
	// maxDigits leaves room to add and subtract digits.
	maxDigits    = 1 << 61
	mantissaBits = 53
)

// scale turns floats into whole numbers, whose differences are small. A float is its digits divided by the scale's
// factor, and then moved by some steps to a neighboring float. So every float comes back bit for bit.
type scale struct {
	// places is the number of digits after the point: decimal ones, or binary ones if binary is set.
	places int
	binary bool
	// exact says that no value needs steps, so that none are written. Sums always have them.
	exact  bool
	factor float64
}

func newScale(places int, binary bool) scale {
	if binary {
		return scale{places: places, binary: true, factor: math.Ldexp(1, places)}
	}
	return scale{places: places, factor: math.Pow10(places)}
}

func (s scale) split(f float64) (digits, steps int64) {
	if scaled := math.RoundToEven(f * s.factor); math.Abs(scaled) < maxDigits {
		digits = int64(scaled)
	}
	return digits, int64(math.Float64bits(f) - math.Float64bits(float64(digits)/s.factor))
}

func (s scale) join(digits, steps int64) float64 {
	return math.Float64frombits(math.Float64bits(float64(digits)/s.factor) + uint64(steps))
}

// scaleFor returns the scale in which some values take least room.
func scaleFor(values []float64) scale {
	s := newScale(0, false)
	misfits := 0
	for _, f := range values {
		finer, ok := s.widenedFor(f)
		if ok {
			s = finer
			continue
		}
		misfits++
		if misfits*valuesPerMisfit > len(values) {
			s = binaryScaleFor(values)
			break
		}
	}

	for _, f := range values {
		if _, steps := s.split(f); steps != 0 {
			return s
		}
	}
	s.exact = true
	return s
}

// widenedFor returns the first decimal scale from s on in which a value is a decimal.
func (s scale) widenedFor(f float64) (scale, bool) {
	for {
		digits, steps := s.split(f)
		if -maxDecimalSteps <= steps && steps <= maxDecimalSteps {
			return s, s.places == 0 || max(digits, -digits) < maxDecimal
		}
		if s.places == maxPlaces {
			return s, false
		}
		s = newScale(s.places+1, false)
	}
}

// binaryScaleFor suits values that a device sent as 32-bit floats, and is the last resort for any others.
func binaryScaleFor(values []float64) scale {
	needed := -maxBinaryPlaces
	allowed := maxBinaryPlaces
	for _, f := range values {
		if f == 0 {
			continue
		}
		fraction, exponent := math.Frexp(math.Abs(f))
		unusedBits := bits.TrailingZeros64(uint64(fraction * (1 << mantissaBits)))
		needed = max(needed, mantissaBits-unusedBits-exponent)
		allowed = min(allowed, mantissaBits-exponent)
	}
	return newScale(min(needed, allowed), true)
}

func (s scale) write(w *bitWriter) {
	w.flag(s.binary)
	w.flag(s.exact)
	w.single(zigzag(int64(s.places)))
}

func readScale(r *bitReader) scale {
	binary := r.flag()
	exact := r.flag()
	s := newScale(int(unzigzag(r.single())), binary)
	s.exact = exact
	return s
}
