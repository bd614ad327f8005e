package ratecheck

import (
	"fmt"
	"math"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// step is a change between two finite numbers, and the limits on it.
type step struct {
	from, to            sdk.Value
	elapsed, per        time.Duration
	maxChange, deadband float64
	backwards           bool // to is the earlier value
}

// roundingMargin is a relative error that is far larger than a few float64 operations can cause.
const roundingMargin = 1e-12

// extraLimitPlaces is how many more decimal places a reason prints for the limit than for the change.
const extraLimitPlaces = 3

// allowed reports whether the change is within the limits. It decides in decimal arithmetic, where 0.4 - 0.1
// is exactly 0.3. Floats are only a fast path for changes that are clearly within the limit, which nearly all
// are.
func (s *step) allowed() bool {
	from := s.from.Float()
	to := s.to.Float()
	limit := max(s.maxChange*(float64(s.elapsed)/float64(s.per)), s.deadband)
	margin := roundingMargin * (math.Abs(from) + math.Abs(to) + limit)
	if s.from == s.to || math.Abs(to-from)+margin < limit {
		return true
	}

	size := s.change().Abs()
	return size.LessThanOrEqual(decimal.NewFromFloat(s.deadband)) ||
		size.Mul(decimal.NewFromInt(int64(s.per))).LessThanOrEqual(s.budget())
}

func (s *step) change() decimal.Decimal { return toDecimal(s.to).Sub(toDecimal(s.from)) }

// budget returns the allowed change multiplied by per. Comparing products avoids an inexact division.
func (s *step) budget() decimal.Decimal {
	return decimal.NewFromFloat(s.maxChange).Mul(decimal.NewFromInt(int64(s.elapsed)))
}

func toDecimal(v sdk.Value) decimal.Decimal {
	switch v.Type() {
	case sdk.Int:
		return decimal.NewFromInt(v.Int())
	case sdk.Uint:
		return decimal.NewFromUint64(v.Uint())
	}
	return decimal.NewFromFloat(v.Float())
}

// String is the reason for a step that is not allowed.
func (s *step) String() string {
	change := s.change()

	// The limit is cut off a little past the change's digits, never rounded up,
	// so that the change always reads as the larger of the two.
	places := max(-change.Exponent(), 0) + extraLimitPlaces
	limit, _ := s.budget().QuoRem(decimal.NewFromInt(int64(s.per)), places)
	limit = decimal.Max(limit, decimal.NewFromFloat(s.deadband))

	if s.backwards {
		return fmt.Sprintf("differs by %s from %s, which came %s later; at most %s is allowed",
			change.Abs(), toDecimal(s.from), s.elapsed, limit)
	}
	verb := "rose"
	if change.IsNegative() {
		verb = "fell"
	}
	return fmt.Sprintf("%s by %s in %s from %s; at most %s is allowed",
		verb, change.Abs(), s.elapsed, toDecimal(s.from), limit)
}
