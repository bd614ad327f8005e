package counter

import (
	"math"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

const (
	hour    = int64(time.Hour)
	quarter = hour / 4
	day     = 24 * hour
)

// aboutADay takes in a day that a change of the clocks has shortened.
const aboutADay = float64(23 * hour)

var notANumber = math.NaN()

// minDecimals is the least number of decimals to which a share or a product is rounded.
const minDecimals = 3

// exact returns the shortest decimal that is read as f.
func exact(f float64) decimal.Decimal {
	// Most values have a few decimals, and this way takes a tenth of the time.
	for decimals, power := int32(0), 1.0; decimals <= 6; decimals, power = decimals+1, power*10 {
		whole := math.Round(f * power)
		if math.Abs(whole) < 1e15 && whole/power == f {
			return decimal.New(int64(whole), -decimals)
		}
	}
	return decimal.RequireFromString(strconv.FormatFloat(f, 'f', -1, 64))
}

// decimalsOf returns the number of decimals that d needs, and at least minDecimals.
func decimalsOf(d decimal.Decimal) int32 {
	decimals := max(minDecimals, -d.Exponent())
	for decimals > minDecimals && d.Truncate(decimals-1).Equal(d) {
		decimals--
	}
	return decimals
}

// lastDigit returns the worth of the last decimal place that either value has.
func lastDigit(a, b float64) float64 {
	return math.Pow10(int(min(exact(a).Exponent(), exact(b).Exponent())))
}

// fraction is an exact factor. Use [one] and not the zero fraction.
type fraction struct {
	numerator, denominator decimal.Decimal
	float                  float64
}

var one = newFraction(decimal.New(1, 0), decimal.New(1, 0))

func newFraction(numerator, denominator decimal.Decimal) fraction {
	return fraction{numerator, denominator, numerator.InexactFloat64() / denominator.InexactFloat64()}
}

func fractionOf(f ratio.Fraction) fraction { return newFraction(f.Numerator, f.Denominator) }

func (f fraction) isOne() bool { return f.float == 1 }

func (f fraction) times(other fraction) fraction {
	return newFraction(f.numerator.Mul(other.numerator), f.denominator.Mul(other.denominator))
}

func (f fraction) over(other fraction) fraction {
	return newFraction(f.numerator.Mul(other.denominator), f.denominator.Mul(other.numerator))
}

// of multiplies a number. The product is exact unless it has no end.
func (f fraction) of(d decimal.Decimal) decimal.Decimal {
	if f.isOne() {
		return d
	}
	product := d.Mul(f.numerator)
	if quotient, rest := product.QuoRem(f.denominator, 9); rest.IsZero() {
		return quotient
	}
	return product.DivRound(f.denominator, decimalsOf(d))
}

func (f fraction) String() string { return strconv.FormatFloat(f.float, 'g', 6, 64) }
