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

// aboutADay is the length of the shortest day, on which the clocks go forward.
const aboutADay = float64(23 * hour)

// minDecimals is the least number of decimals to which a share or a product is rounded.
const minDecimals = 3

// maxExactDecimals is the most decimals with which a product is kept unrounded.
const maxExactDecimals = 9

// decimalsOf returns the number of decimals that d needs, and at least minDecimals.
func decimalsOf(d decimal.Decimal) int32 {
	decimals := max(minDecimals, -d.Exponent())
	for decimals > minDecimals && d.Truncate(decimals-1).Equal(d) {
		decimals--
	}
	return decimals
}

// lastDigit returns the place value, such as 0.01, of the finest decimal digit that either value has.
func lastDigit(a, b float64) float64 {
	return math.Pow10(int(min(ratio.ToDecimal(a).Exponent(), ratio.ToDecimal(b).Exponent())))
}

// fraction is an exact factor. Use [unitFraction] and not the zero fraction.
type fraction struct {
	numerator, denominator decimal.Decimal
	float                  float64
}

var unitFraction = newFraction(decimal.New(1, 0), decimal.New(1, 0))

func newFraction(numerator, denominator decimal.Decimal) fraction {
	return fraction{
		numerator:   numerator,
		denominator: denominator,
		float:       numerator.InexactFloat64() / denominator.InexactFloat64(),
	}
}

func fractionOf(f ratio.Fraction) fraction { return newFraction(f.Numerator, f.Denominator) }

func (f fraction) isOne() bool { return f.float == 1 }

func (f fraction) times(other fraction) fraction {
	return newFraction(f.numerator.Mul(other.numerator), f.denominator.Mul(other.denominator))
}

func (f fraction) dividedBy(other fraction) fraction {
	return newFraction(f.numerator.Mul(other.denominator), f.denominator.Mul(other.numerator))
}

// apply multiplies a number by the fraction. The product is exact unless it needs more than maxExactDecimals.
func (f fraction) apply(d decimal.Decimal) decimal.Decimal {
	if f.isOne() {
		return d
	}
	product := d.Mul(f.numerator)
	if quotient, rest := product.QuoRem(f.denominator, maxExactDecimals); rest.IsZero() {
		return quotient
	}
	return product.DivRound(f.denominator, decimalsOf(d))
}

func (f fraction) String() string { return strconv.FormatFloat(f.float, 'g', 6, 64) }

// shareOf returns amount × part / whole, to the amount's own decimals.
func shareOf(amount decimal.Decimal, part, whole int64) decimal.Decimal {
	return amount.Mul(decimal.NewFromInt(part)).DivRound(decimal.NewFromInt(whole), decimalsOf(amount))
}
