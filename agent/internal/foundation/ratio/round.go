package ratio

import (
	"math"
	"strconv"

	"github.com/shopspring/decimal"
)

// ReliableDigits is how many decimal digits a float64 is sure to hold.
const ReliableDigits = 15

// Round rounds f to a number of significant decimal digits.
func Round(f float64, digits int) float64 {
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], f, 'e', digits-1, 64)
	rounded, _ := strconv.ParseFloat(string(text), 64) // It was just written as a number.
	return rounded
}

// ToDecimal returns the shortest decimal that is read as f, which must be finite. Its exponent is never positive.
func ToDecimal(f float64) decimal.Decimal {
	// Most values have a few decimals, and trying those takes a tenth of the time of going through text.
	const maxQuickDecimals = 6
	power := 1.0
	for decimals := int32(0); decimals <= maxQuickDecimals; decimals++ {
		whole := math.Round(f * power)
		if math.Abs(whole) < maxRounded && whole/power == f {
			return decimal.New(int64(whole), -decimals)
		}
		power *= 10
	}
	return decimal.RequireFromString(Format(f))
}
