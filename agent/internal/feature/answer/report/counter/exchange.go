package counter

import (
	"fmt"

	"github.com/shopspring/decimal"
)

// bookExchange books the step to sample i, in which the meter was exchanged.
func (t *tracer) bookExchange(i int, l limits) (next int) {
	exchange, last := t.entered.exchange, *t.last()
	amount := decimal.Max(t.exactRise(i), decimal.Zero)
	byOldMeter := last.leg.factor.of(exchange.Old.Sub(exact(last.value)))

	usual := t.meanBeside(i, l) * t.elapsed(i)
	hadDied := byOldMeter.IsZero() && t.isUnseen(i) && t.elapsed(i) > float64(day) && amount.InexactFloat64() < usual/alike
	text := ""
	if hadDied {
		text = fmt.Sprintf("at its mean rate it would have counted %.0f in this gap, so use may have gone unmeasured", usual)
	}
	t.steps = append(t.steps, t.step(i, Declared, amount, text))

	// The old meter's last reading is a value too, so each meter's use falls on its own side of the exchange.
	at := exchange.At.UnixNano()
	if !hadDied && last.at < at && at < t.samples[i].At && !byOldMeter.IsNegative() && byOldMeter.LessThanOrEqual(amount) {
		t.marks = append(t.marks, mark{
			at:    at,
			value: exchange.Old.InexactFloat64(),
			leg:   last.leg,
			gap:   t.samples[i].Gap || t.passedOver,
		})
		amount = amount.Sub(t.last().total().Sub(last.total()))
	}
	t.book(i, amount)
	if hadDied {
		t.doubt()
	}
	return i + 1
}
