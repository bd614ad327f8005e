package report

import (
	"math/big"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
)

const (
	// factorDecimals is how far a factor such as 1/3 is written out.
	factorDecimals = 30
	// shareDecimals is to how many places such a share of an amount is rounded.
	shareDecimals = 6
)

// multiplier multiplies consumption by a term's factor.
type multiplier struct {
	factor decimal.Decimal
	// isWhole says that the factor is 1, and isExact that it has a finite decimal form.
	isWhole, isExact bool
}

func newMultiplier(factor *big.Rat) multiplier {
	if factor == one || factor.Cmp(one) == 0 {
		return multiplier{isWhole: true, isExact: true}
	}
	places, isExact := factor.FloatPrec()
	if !isExact {
		places = factorDecimals
	}
	return multiplier{factor: decimal.NewFromBigRat(factor, int32(places)), isExact: isExact}
}

func (m multiplier) apply(amount decimal.Decimal) decimal.Decimal {
	switch {
	case m.isWhole:
		return amount
	case m.isExact:
		return amount.Mul(m.factor)
	}
	return amount.Mul(m.factor).Round(shareDecimals)
}

// applyToUnbooked returns the share of the unexplained steps. It rounds each step, so that the sum is the same however
// the steps are divided among rows.
func (m multiplier) applyToUnbooked(use counter.Use) (unbooked decimal.Decimal) {
	for _, step := range use.Steps {
		if step.Kind == counter.Unexplained {
			unbooked = unbooked.Add(m.apply(step.Amount))
		}
	}
	return unbooked
}

// applyToUse returns the share of what a counter counted in the given times.
//
// Rounding each row's third would keep the days from adding up to the month. So it is a running total that is rounded,
// as if a meter counted the share. The total starts from the counter's reading at each midnight UTC. It therefore
// depends only on the time, and what is rounded off cancels out between one row and the next, in whichever
// report they are.
func (m multiplier) applyToUse(use decimal.Decimal, curve *counter.Curve, times spans) (result decimal.Decimal) {
	if m.isExact {
		return m.apply(use)
	}
	first, last, _ := curve.Span()
	for _, period := range times.within(span{From: first, To: last}) {
		for midnight := summary.Floor(period.From, day); midnight < period.To; midnight += day {
			toEnd := curve.Use(midnight, min(midnight+day, period.To))
			if toEnd.Consumption == nil {
				continue
			}
			start := *toEnd.Opening
			end := start.Add(*toEnd.Consumption)
			if toStart := curve.Use(midnight, period.From); toStart.Consumption != nil {
				start = start.Add(*toStart.Consumption)
			}
			result = result.Add(m.apply(end)).Sub(m.apply(start))
		}
	}
	return result
}
