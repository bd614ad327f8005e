// Package ratio reads transformer ratios as people write them, and multiplies values by them.
//
// [Parse] reads a ratio, and [Apply] multiplies a reading. A [Fraction] is an exact factor, as a correction or a share has.
package ratio

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxRounded is where whole numbers get more than ReliableDigits digits, so that rounding would lose some.
	maxRounded = 1e15
	// maxNoise is the relative error of one operation on two rounded numbers.
	maxNoise = 3.0 / (1 << 53)
)

// Product returns a × b without the noise of binary fractions, so that 12.34 × 120 is 1480.8.
func Product(a, b float64) float64 {
	if a == 1 || b == 1 {
		return a * b
	}
	return withoutNoise(a * b)
}

// Quotient returns a / b without the noise of binary fractions. One that never
// ends, such as 10000 / 110, keeps all its digits, so that times 110 it is 10000 again.
func Quotient(a, b float64) float64 {
	quotient := a / b
	rounded := withoutNoise(quotient)
	if b != 1 && math.Abs(rounded-quotient) <= math.Abs(quotient)*maxNoise {
		return rounded
	}
	return quotient
}

// withoutNoise rounds to ReliableDigits digits.
func withoutNoise(f float64) float64 {
	if f == math.Trunc(f) || math.Abs(f) >= maxRounded {
		return f
	}
	return Round(f, ReliableDigits)
}

// StoredType returns the type in which a point is stored once it is multiplied.
// Whole numbers stay whole only if the factor is.
func StoredType(t sdk.Type, factor float64) sdk.Type {
	if t.Numeric() && factor != math.Trunc(factor) {
		return sdk.Float
	}
	return t
}

// Multiply returns a value times a positive factor, for a point that is stored in the given type. A value that is not a
// number is returned unchanged. Multiply fails if the product does not fit the type.
func Multiply(v sdk.Value, factor float64, stored sdk.Type) (sdk.Value, error) {
	if !v.Type().Numeric() {
		return v, nil
	}
	product, fits := multiply(v, factor, stored)
	if !fits {
		return sdk.Value{}, fmt.Errorf("%v times the ratio %s is too large for a point of type %v", v, Format(factor), stored)
	}
	return product, nil
}

func multiply(v sdk.Value, factor float64, stored sdk.Type) (product sdk.Value, fits bool) {
	if stored == sdk.Float || StoredType(v.Type(), factor) == sdk.Float {
		f := Product(v.Float(), factor)
		return sdk.FloatValue(f), !math.IsInf(f, 0)
	}
	if factor >= math.MaxInt64 {
		return sdk.Value{}, false
	}
	if v.Type() == sdk.Uint {
		high, low := bits.Mul64(v.Uint(), uint64(factor)) //nolint:forbidigo // its type is checked above
		return sdk.UintValue(low), high == 0
	}

	shown := v.Int() //nolint:forbidigo // the other numeric types are dealt with above
	whole := shown * int64(factor)
	return sdk.IntValue(whole), whole/int64(factor) == shown
}

// Apply multiplies the values and suspect values of a reading, which are as the
// meter shows them, by the ratios of its Source. A product that does not fit becomes a problem.
func Apply(r *sdk.Reading) {
	if r.Source.Meter != nil {
		ApplyFactors(r, r.Source.Meter.Factor)
	}
}

// ApplyFactors is [Apply] with another factor for each point.
func ApplyFactors(r *sdk.Reading, factorOf func(point int) float64) {
	multiplySuspects(r.Source, r.Problems, factorOf)
	for point, v := range r.Values {
		factor := factorOf(point)
		stored := r.Source.Points[point].Type
		if factor == 1 && v.Type() == stored {
			continue
		}
		var err error
		r.Values[point], err = Multiply(v, factor, stored)
		if err != nil {
			r.SetProblem(point, sdk.BadSensorFailure, err.Error())
		}
	}
}

// ApplyRow is [Apply] for a row of a frame.
func ApplyRow(f *frame.Frame, row *frame.Row) {
	meter := row.Source.Meter
	if meter == nil {
		return
	}
	multiplySuspects(row.Source, row.Problems, meter.Factor)
	for point, given := range f.Values.Types[row.Start:row.End] {
		factor := meter.Factor(point)
		stored := row.Source.Points[point].Type
		if !given.Numeric() || factor == 1 && given == stored {
			continue
		}
		product, err := Multiply(f.Value(row, point), factor, stored)
		f.Values.Set(row.Start+point, product)
		if err != nil {
			f.SetProblem(row, point, sdk.BadSensorFailure, err.Error())
		}
	}
}

func multiplySuspects(source *sdk.Source, problems []sdk.Problem, factorOf func(point int) float64) {
	for i := range problems {
		p := &problems[i]
		if !p.Suspect.IsZero() {
			// A suspect that does not fit is dropped, and the problem stays.
			p.Suspect, _ = Multiply(p.Suspect, factorOf(p.Point), source.Points[p.Point].Type)
		}
	}
}

// Format writes a ratio or a scale with all its digits and no exponent.
func Format(factor float64) string { return strconv.FormatFloat(factor, 'f', -1, 64) }
