package correction

import (
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// maxRateRatio is how many times its usual high rate a counter may seem to have run during its exchange.
const maxRateRatio = 10

const unitsAdvice = "Check --at, and give the readings in stored units, which include the transformers' ratios"

// checkExchange compares the two readings with the stored values around them. The
// report books whatever lies between those, so a mistake here would be billed.
func (c *checker) checkExchange() error {
	counters, err := c.counters()
	if err != nil {
		return err
	}
	if len(counters) > 1 {
		return fmt.Errorf("--old and --new are the readings of one counter, so say with --point which of %s; record each in turn",
			joinNames(counters))
	}
	c.correction.Point = counters[0].Name

	x := exchange{
		oldReading: c.correction.Old.InexactFloat64(),
		newReading: c.correction.New.InexactFloat64(),
		values:     counters[0].Values,
		sign:       c.direction(),
	}
	next := stepOf(c.correction, counters[0])
	if next == 0 {
		return c.feedback.refuseUnlessForced("%s has no value before %s, so this would change nothing; check --at",
			c.correction.Device, c.formatTime(c.correction.At))
	}
	for _, other := range c.standing(Exchange) {
		if stepOf(other, counters[0]) == next {
			return fmt.Errorf("the correction %s already records an exchange between the same two values; undo it first",
				other.ID)
		}
	}
	return c.checkReadings(x, next)
}

// checkReadings compares --old with the value before the exchange, and --new with the value at the index next.
func (c *checker) checkReadings(x exchange, next int) error {
	oldReading := *c.correction.Old
	newReading := *c.correction.New

	before := x.values[next-1]
	if x.isOutOfOrder(decimal.NewFromFloat(before.Value), oldReading, oldReading) {
		return c.feedback.refuseUnlessForced("--old %s is short of %s, which was stored at %s. %s",
			c.correction.Old, ratio.Format(before.Value), c.formatTime(before.At), unitsAdvice)
	}
	if next == len(x.values) {
		c.feedback.addNotice("The new meter has no value yet, so --new could not be checked.")
		return c.checkExchangeRate(x, x.rise(before.Value, x.oldReading), before.At, c.correction.At)
	}

	after := x.values[next]
	if x.isOutOfOrder(newReading, decimal.NewFromFloat(after.Value), newReading) {
		return c.feedback.refuseUnlessForced("--new %s is beyond %s, which was stored at %s. %s",
			c.correction.New, ratio.Format(after.Value), c.formatTime(after.At), unitsAdvice)
	}
	if better := x.betterFit(next); better > 0 {
		return c.feedback.refuseUnlessForced("the counter goes on counting at %s. These readings fit its fall between %s and %s; check --at",
			c.formatTime(c.correction.At), c.formatTime(x.values[better-1].At), c.formatTime(x.values[better].At))
	}

	byOldMeter := oldReading.Sub(decimal.NewFromFloat(before.Value))
	byNewMeter := decimal.NewFromFloat(after.Value).Sub(newReading)
	used := byOldMeter.Add(byNewMeter)
	c.feedback.addNotice("The two meters counted %s between the values at %s and %s.",
		used, c.formatTime(before.At), c.formatTime(after.At))
	return c.checkExchangeRate(x, x.use(next), before.At, after.At)
}

// stepOf returns the index of the new meter's first value. That is the number of values if the new meter has none yet,
// and 0 if no value precedes the exchange.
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

func (c *checker) checkExchangeRate(x exchange, used float64, from, to time.Time) error {
	rate, known := x.highRate()
	// A short step can hold a burst, so it is allowed an hour's use.
	if !known || used <= maxRateRatio*rate*max(1, to.Sub(from).Hours()) {
		return nil
	}
	return c.feedback.refuseUnlessForced("this would book %.6g between %s and %s, although the counter seldom counts over %.3g in an hour. %s",
		used, c.formatTime(from), c.formatTime(to), rate, unitsAdvice)
}

// direction returns -1 for a counter that a scale correction says runs backwards.
func (c *checker) direction() float64 {
	sign := 1.0
	for _, scale := range c.standing(Scale) {
		if !c.correction.At.Before(scale.From) && c.correction.At.Before(scale.To) &&
			scale.Factor.Numerator.IsNegative() {
			sign = -sign
		}
	}
	return sign
}

// exchange holds an exchange's two readings and the counter's stored values. A step is identified by the index of the
// value that ends it.
type exchange struct {
	oldReading, newReading float64
	// sign is -1 for a counter that runs backwards, and otherwise 1.
	sign   float64
	values []Value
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
	return x.rise(x.values[step-1].Value, x.oldReading) + x.rise(x.newReading, x.values[step].Value)
}

// betterFit detects a wrong --at. If the counter does not fall in the given step, it returns a step in which the
// counter does fall and which fits the readings better. Otherwise it returns 0.
func (x exchange) betterFit(step int) int {
	if x.storedRise(step) < 0 {
		return 0
	}
	for i := 1; i < len(x.values); i++ {
		fits := x.rise(x.values[i-1].Value, x.oldReading) >= 0 && x.rise(x.newReading, x.values[i].Value) >= 0
		if fits && x.storedRise(i) < 0 && x.use(i) < x.use(step) {
			return i
		}
	}
	return 0
}

// highRate returns the 90th percentile of the hourly rates of the rising steps.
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
