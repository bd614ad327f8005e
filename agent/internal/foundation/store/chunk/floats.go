package chunk

import "math"

// form is a way to store floats as whole numbers. It is stored as a byte: a family, plus a number of decimal places.
//
// A form need not fit every float of a column. A second column then has the difference in bits between each float and
// what its whole number gives, so a NaN, a -0 or a rounding error comes back as it was.
type form byte

// The families.
const (
	quotient form = iota << 4 // n ÷ 10ᵖ, which a decimal text or a scaled register gives
	product                   // n × 10⁻ᵖ, which binary arithmetic with a scale such as 0.1 gives
	narrowed                  // n ÷ 10ᵖ, rounded to a float32
	bits32                    // the bits of a float32
	bits64                    // the bits themselves

	placesMask form = 0b1111
)

const (
	// A form with more than usualPlaces may fit only because of a few odd values, so a long column looks for a better.
	usualPlaces = 4
	longColumn  = 64
	sampleCount = 32
	// maxDigits keeps the conversion to an integer defined.
	maxDigits = 1 << 53
)

var (
	powers = [placesMask + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}
	scales = [placesMask + 1]float64{
		1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-11, 1e-12, 1e-13, 1e-14, 1e-15,
	}
)

// candidates lists the forms that are worth trying, the likeliest first.
var candidates = listCandidates()

func listCandidates() []form {
	var forms []form
	for _, family := range []form{quotient, product, narrowed} {
		for places := range form(usualPlaces + 1) {
			forms = append(forms, family+places)
		}
	}
	forms = append(forms, bits32)
	for places := form(usualPlaces + 1); places <= placesMask; places++ {
		forms = append(forms, quotient+places, product+places)
	}
	return forms
}

// whole returns the whole number that comes closest to the float with these bits.
func (f form) whole(bits int64) int64 {
	value := math.Float64frombits(uint64(bits))
	switch f {
	case bits64:
		return bits
	case bits32:
		if math.IsNaN(value) { // Processors differ in how they convert it.
			return 0
		}
		return int64(math.Float32bits(float32(value)))
	}
	digits := math.RoundToEven(value * powers[f&placesMask])
	if math.Abs(digits) < maxDigits {
		return int64(digits)
	}
	return 0
}

// bits returns the bits of the float that a whole number stands for.
func (f form) bits(whole int64) int64 {
	var value float64
	switch f &^ placesMask {
	case quotient:
		value = float64(whole) / powers[f&placesMask]
	case product:
		value = float64(whole) * scales[f&placesMask]
	case narrowed:
		value = float64(float32(float64(whole) / powers[f&placesMask]))
	case bits32:
		value = float64(math.Float32frombits(uint32(whole)))
	default:
		return whole
	}
	return int64(math.Float64bits(value))
}

// convert fills wholes, and reports whether they give back all the floats. It stops at the first that they do not.
func (f form) convert(floats, wholes []int64) bool {
	for i, bits := range floats {
		wholes[i] = f.whole(bits)
		if f.bits(wholes[i]) != bits {
			return false
		}
	}
	return true
}

// cost estimates the bits that some of a long column's floats take.
func (f form) cost(floats []int64) int {
	total := 0
	for i := 1; i < len(floats); i += len(floats) / sampleCount {
		whole := f.whole(floats[i])
		total += bitLength(whole-f.whole(floats[i-1])) + bitLength(floats[i]-f.bits(whole))
	}
	return total
}

// chooseForm returns a good form for the bits of some floats, and fills wholes with their whole numbers. It reports
// whether those need no corrections.
func chooseForm(floats, wholes []int64) (best form, exact bool) {
	best = bits64
	for _, f := range candidates {
		if f.convert(floats, wholes) {
			best = f
			break
		}
	}
	isUsual := best < bits32 && best&placesMask <= usualPlaces
	if isUsual || best != bits64 && len(floats) < longColumn {
		return best, true
	}

	if len(floats) >= longColumn {
		best = cheapestForm(floats, best)
	}
	exact = true
	for i, bits := range floats {
		wholes[i] = best.whole(bits)
		exact = exact && best.bits(wholes[i]) == bits
	}
	return best, exact
}

func cheapestForm(floats []int64, best form) form {
	lowest := best.cost(floats)
	for _, f := range candidates {
		if cost := f.cost(floats); cost < lowest {
			best = f
			lowest = cost
		}
	}
	return best
}
