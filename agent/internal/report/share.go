package report

import (
	"math/big"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/report/counter"
)

const (
	// factorDecimals is how far a factor such as 1/3 is written out.
	factorDecimals = 20
	// shareDecimals is to how many places such a share of a reading is rounded.
	shareDecimals = 6
)

// share multiplies consumption by a term's factor.
type share struct {
	factor decimal.Decimal
	// isWhole says that the factor is 1, and isExact that decimals can write it.
	isWhole, isExact bool
}

func newShare(factor *big.Rat) share {
	if factor == one || factor.Cmp(one) == 0 {
		return share{isWhole: true, isExact: true}
	}
	places, isExact := factor.FloatPrec()
	if !isExact {
		places = factorDecimals
	}
	return share{factor: decimal.NewFromBigRat(factor, int32(places)), isExact: isExact}
}

func (s share) of(amount decimal.Decimal) decimal.Decimal {
	if s.isWhole {
		return amount
	}
	return amount.Mul(s.factor)
}

// ofUse returns the share of what a counter counted in some times.
//
// Rounding each row's third would keep the days from adding up to the month. So the share of the
// reading at each end is rounded, as if a meter counted the share. What is rounded off depends
// only on the time, and so cancels out between one row and the next, in whichever report they are.
func (s share) ofUse(use decimal.Decimal, curve *counter.Curve, times spans) decimal.Decimal {
	result := s.of(use)
	if s.isExact {
		return result
	}
	for _, period := range times {
		if part := curve.Use(period.From, period.To); part.Opening != nil {
			result = result.Add(s.roundedOff(*part.Opening)).Sub(s.roundedOff(*part.Closing))
		}
	}
	return result
}

func (s share) roundedOff(reading decimal.Decimal) decimal.Decimal {
	unrounded := reading.Mul(s.factor)
	return unrounded.Sub(unrounded.Round(shareDecimals))
}
