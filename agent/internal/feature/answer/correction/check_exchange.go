package correction

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"
)

// maxRateRatio is how many times its usual high rate a counter may seem to have run during its exchange.
const maxRateRatio = 10

const unitsAdvice = "Check --at, and give the readings in stored units, which include the transformers' ratios"

// checkExchange compares the two readings with the stored values around them. The
// report books whatever lies between those, so a slip here would be billed.
func (k *checker) checkExchange() error {
	counters, err := k.counters()
	if err != nil {
		return err
	}
	if len(counters) > 1 {
		return fmt.Errorf("--old and --new are the readings of one counter, so say with --point which of %s; record each in turn", listed(counters))
	}
	k.c.Point = counters[0].Name
	x := exchange{
		old:    k.c.Old.InexactFloat64(),
		new:    k.c.New.InexactFloat64(),
		values: counters[0].Values,
		sign:   k.direction(),
	}
	next := stepOf(k.c, counters[0])
	if next == 0 {
		return k.doubt("%s has no value before %s, so this would change nothing; check --at", k.c.Device, k.when(k.c.At))
	}
	for _, other := range k.standing(Exchange) {
		if stepOf(other, counters[0]) == next {
			return fmt.Errorf("the correction %s already records an exchange between the same two values; undo it first", other.ID)
		}
	}
	before := x.values[next-1]
	if x.isOutOfOrder(decimal.NewFromFloat(before.Value), *k.c.Old, *k.c.Old) {
		return k.doubt("--old %s is short of %s, which was stored at %s. %s", k.c.Old, formatValue(before.Value), k.when(before.At), unitsAdvice)
	}
	if next == len(x.values) {
		k.notice("The new meter has no value yet, so --new could not be checked.")
		return k.checkExchangeRate(x, x.rise(before.Value, x.old), before.At, k.c.At)
	}
	after := x.values[next]
	if x.isOutOfOrder(*k.c.New, decimal.NewFromFloat(after.Value), *k.c.New) {
		return k.doubt("--new %s is beyond %s, which was stored at %s. %s", k.c.New, formatValue(after.Value), k.when(after.At), unitsAdvice)
	}
	if better := x.betterFit(next); better > 0 {
		return k.doubt("the counter goes on counting at %s. These readings fit its fall between %s and %s; check --at",
			k.when(k.c.At), k.when(x.values[better-1].At), k.when(x.values[better].At))
	}
	used := k.c.Old.Sub(decimal.NewFromFloat(before.Value)).Add(decimal.NewFromFloat(after.Value)).Sub(*k.c.New)
	k.notice("The two meters counted %s between the values at %s and %s.", used, k.when(before.At), k.when(after.At))
	return k.checkExchangeRate(x, x.use(next), before.At, after.At)
}

// stepOf returns the index of the new meter's first value, which is the number of values if it has none yet.
func stepOf(c Correction, p Point) int {
	if len(p.Values) == 0 {
		return 0
	}
	step := p.ExchangeStep(c)
	if step == 0 && !c.At.Before(p.Values[len(p.Values)-1].At) {
		return len(p.Values)
	}
	return step
}

func (k *checker) checkExchangeRate(x exchange, used float64, from, to time.Time) error {
	rate, known := x.highRate()
	// A short step can hold a burst, so it is allowed an hour's use.
	if !known || used <= maxRateRatio*rate*max(1, to.Sub(from).Hours()) {
		return nil
	}
	return k.doubt("this would book %.6g between %s and %s, although the counter seldom counts over %.3g in an hour. %s",
		used, k.when(from), k.when(to), rate, unitsAdvice)
}

// direction returns -1 for a counter that a scale correction says runs backwards.
func (k *checker) direction() float64 {
	sign := 1.0
	for _, c := range k.standing(Scale) {
		if !k.c.At.Before(c.From) && k.c.At.Before(c.To) && c.Factor.Numerator.IsNegative() {
			sign = -sign
		}
	}
	return sign
}

func formatValue(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// exchange sets the two readings beside a counter's values. A step has the index of the value that ends it.
type exchange struct {
	old, new float64
	sign     float64
	values   []Value
}

func (x exchange) rise(from, to float64) float64 { return x.sign * (to - from) }

// isOutOfOrder reports whether the counter would have run backwards from one number to the next. One of them was
// typed, and may be off by less than its last digit, since a display or a table shows fewer decimals than are stored.
func (x exchange) isOutOfOrder(from, to, typed decimal.Decimal) bool {
	fall := from.Sub(to).Mul(decimal.NewFromFloat(x.sign))
	return fall.GreaterThanOrEqual(decimal.New(1, typed.Exponent()))
}

func (x exchange) storedRise(step int) float64 {
	return x.rise(x.values[step-1].Value, x.values[step].Value)
}

// use returns what would be booked if the exchange lay in a step.
func (x exchange) use(step int) float64 {
	return x.rise(x.values[step-1].Value, x.old) + x.rise(x.new, x.values[step].Value)
}

// betterFit returns, for a step that does not fall, a fall that the readings fit. It returns 0 if there is none.
func (x exchange) betterFit(step int) int {
	if x.storedRise(step) < 0 {
		return 0
	}
	for i := 1; i < len(x.values); i++ {
		fits := x.rise(x.values[i-1].Value, x.old) >= 0 && x.rise(x.new, x.values[i].Value) >= 0
		if fits && x.storedRise(i) < 0 && x.use(i) < x.use(step) {
			return i
		}
	}
	return 0
}

// highRate returns the rate for each hour that nine in ten of the rising steps stay within.
func (x exchange) highRate() (rate float64, known bool) {
	var rates []float64
	for i := 1; i < len(x.values); i++ {
		if rise := x.storedRise(i); rise > 0 {
			rates = append(rates, rise/x.values[i].At.Sub(x.values[i-1].At).Hours())
		}
	}
	if len(rates) == 0 {
		return 0, false
	}
	slices.Sort(rates)
	return rates[(len(rates)-1)*9/10], true
}
