package backfill

import (
	"math"
	"math/big"
	"slices"

	"github.com/shopspring/decimal"
)

// The precision of a number, as a share of its size.
const (
	float64Precision = 1.0 / (1 << 40) // well above the errors of arithmetic in float64
	float32Precision = 1.0 / (1 << 23)
)

// resolution estimates the step to which values have been rounded. It has only
// the values to go by, since the core does not know their registers.
func resolution(values []timedValue) float64 {
	largest := 0.0
	for _, v := range values {
		largest = max(largest, math.Abs(v.value))
	}

	precision := float64Precision
	// A meter's float32 is often scaled by a thousand.
	for _, exponent := range []int32{0, 3, -3} {
		if !slices.ContainsFunc(values, func(v timedValue) bool { return !isFloat32(v.value, exponent) }) {
			precision = float32Precision
		}
	}
	return max(commonStep(values), largest*precision)
}

// isFloat32 reports whether value × 10^exponent is a float32, or the shortest decimal for one.
func isFloat32(value float64, exponent int32) bool {
	scaled := decimal.NewFromFloat(value).Shift(exponent).InexactFloat64()
	if math.Abs(scaled) > math.MaxFloat32 {
		return false
	}
	narrow := float32(scaled)
	return float64(narrow) == scaled || decimal.NewFromFloat32(narrow).InexactFloat64() == scaled
}

// commonStep returns the largest step that divides all the values.
func commonStep(values []timedValue) float64 {
	distinct := map[float64]decimal.Decimal{}
	exponent := int32(math.MaxInt32) // of the last digit that any of them has
	for _, v := range values {
		if _, ok := distinct[v.value]; ok || v.value == 0 {
			continue
		}
		d := decimal.NewFromFloat(v.value)
		distinct[v.value] = d
		exponent = min(exponent, d.Exponent())
	}
	if len(distinct) == 0 {
		return 1
	}

	divisor := new(big.Int)
	for _, d := range distinct {
		divisor.GCD(nil, nil, divisor, d.Shift(-exponent).BigInt())
	}
	step := decimal.NewFromBigInt(divisor, exponent).InexactFloat64()
	if showsStep(values) {
		return step
	}

	// A lone value is its own greatest divisor, so its last digit is the better guess. That digit may count in fives.
	lastDigitStep := 5 * math.Pow10(int(exponent))
	onePercent := step / 100
	return min(step, lastDigitStep, max(1, onePercent))
}

// showsStep reports whether there are enough different values to tell how they were rounded.
func showsStep(values []timedValue) bool {
	const minDistinct = 3
	distinct := map[float64]bool{}
	for _, v := range values {
		if v.value != 0 {
			distinct[v.value] = true
		}
		if len(distinct) == minDistinct {
			return true
		}
	}
	return false
}
