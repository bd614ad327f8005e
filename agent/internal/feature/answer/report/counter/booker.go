package counter

import (
	"fmt"
	"math"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// booker books a step once its kind is decided: it extends the curve and writes the step's note.
// It has a method for each of the five kinds (ordinary, declared, glitch, inferred and unexplained),
// and some variants of them. Each is about the step to sample i, and returns the next sample to classify.
type booker struct {
	curve   *Curve
	series  *series
	builder *builder
	// lastGlitch is how far the latest glitch's farthest value was from the level before it.
	lastGlitch float64
}

// ordinary books the measured rise. If the step crosses a declared change, it is booked as a declared step.
func (b *booker) ordinary(i int) (next int) {
	if b.builder.entered != nil {
		return b.declared(i, decimal.Max(b.builder.exactRise(i), decimal.Zero), "")
	}
	b.builder.addNode(i, b.builder.last().leg)
	return i + 1
}

// declared books the amount that a declared fact or a correction implies.
func (b *booker) declared(i int, amount decimal.Decimal, text string) (next int) {
	b.addNote(i, Declared, amount, text)
	b.builder.addAmount(i, amount)
	return i + 1
}

// declaredEstimate is like declared, but flags the step as an estimate because some of its consumption is not known.
func (b *booker) declaredEstimate(i int, amount decimal.Decimal, text string) (next int) {
	next = b.declared(i, amount, text)
	b.builder.setEstimated()
	return next
}

// declaredExchange books a step in which the meter was exchanged.
func (b *booker) declaredExchange(i int, amount, byOldMeter decimal.Decimal) (next int) {
	b.addNote(i, Declared, amount, "")

	// The old meter's last reading is a value too, so each meter's use falls on its own side of the exchange.
	exchange := b.builder.entered.exchange
	before := *b.builder.last()
	at := exchange.At.UnixNano()
	isInStep := before.at < at && at < b.series.samples[i].At
	if isInStep && !byOldMeter.IsNegative() && byOldMeter.LessThanOrEqual(amount) {
		b.builder.addReadingBefore(i, at, exchange.Old.InexactFloat64())
		amount = amount.Sub(b.builder.last().total().Sub(before.total()))
	}

	b.builder.addAmount(i, amount)
	return i + 1
}

// glitch leaves out the samples from i up to end, after which the values are back on their trend.
func (b *booker) glitch(i, end int) (next int) {
	farthest := b.farthestSample(i, end)
	amount := b.builder.exactRise(farthest).Sub(b.trendAt(farthest, end))
	value := ratio.ToDecimal(b.series.samples[farthest].Value)
	text := fmt.Sprintf("it read %s and returned to its trend, so that value is ignored", value)

	b.addGlitchNote(i, farthest, amount, text)
	b.builder.skipped = true
	return end
}

// glitchBeforeChange leaves out the zeros from sample i up to end, where a new frame begins.
func (b *booker) glitchBeforeChange(i, end int) (next int) {
	const text = "it read 0 just before a declared change, so that value is ignored"
	farthest := b.farthestSample(i, end)
	b.addGlitchNote(i, farthest, b.builder.exactRise(farthest), text)
	b.builder.skipped = true
	return end
}

// glitchJustBelow keeps the last node's level for the samples from i up to end, which jitter below it.
func (b *booker) glitchJustBelow(i, end int) (next int) {
	const text = "it stepped back a little, and nothing is booked until it passes its old value"
	farthest := b.farthestSample(i, end)
	b.addGlitchNote(i, farthest, b.builder.exactRise(farthest), text)

	b.builder.addFlat(i)
	// If the samples end before the counter passes its old value, the lower value may be a typing error.
	level := b.builder.level
	if end == len(b.series.samples) && level-b.series.levels[i] > noise(level) {
		b.builder.setEstimated()
	}
	for j := i + 1; j < end; j++ {
		b.builder.addFlat(j)
	}
	return end
}

// inferred books an estimate, unless the user has dismissed the step.
func (b *booker) inferred(i int, amount decimal.Decimal, text string) (next int) {
	if b.series.isDismissed(i) {
		return b.unexplained(i, RemedyJump, "")
	}
	b.addNote(i, Inferred, amount, text)
	b.builder.addAmount(i, amount)
	b.builder.setEstimated()
	return i + 1
}

// inferredFinalZeros ends the curve at sample i, from which all values are 0. They may be
// a reset, or a dead register, so the curve says nothing about their time.
func (b *booker) inferredFinalZeros(i int) (next int) {
	const text = "it fell to zero and has not counted since, so what was used from then on is not known"
	b.addNote(i, Inferred, decimal.Zero, text)
	b.builder.addFlat(i)
	b.builder.setEstimated()
	return len(b.series.samples)
}

// unexplained books nothing, and goes on from the new level.
func (b *booker) unexplained(i int, remedy Remedy, text string) (next int) {
	return b.unexplainedPart(i, decimal.Zero, b.builder.exactRise(i), remedy, text)
}

// unexplainedPart books the certain amount of a step. The open amount becomes an open question, unless the user has
// accepted or dismissed the step.
func (b *booker) unexplainedPart(i int, certain, open decimal.Decimal, remedy Remedy, text string) (next int) {
	if decision := b.series.decisions[b.series.samples[i].At]; decision != nil {
		return b.decided(i, certain, open, decision)
	}

	note := b.addNote(i, Unexplained, open, text)
	note.Remedy = remedy
	b.builder.addAmount(i, certain)
	b.builder.setEstimated()
	// A period inside the gap must not show 0, as if nothing had been used in it.
	b.builder.last().unknown = certain.IsZero() && b.series.skipsValues(i)
	return i + 1
}

// unexplainedCountdown books nothing from sample i on, until the values rise again or the frame ends.
func (b *booker) unexplainedCountdown(i int) (next int) {
	s := b.series
	for next = i; next < len(s.samples) && s.levels[next] <= b.builder.level; next++ {
		if next > i && s.beginsFrame(next) {
			break
		}

		if s.levels[next] < b.builder.level {
			b.unexplained(next, RemedyFalling, "it only falls; for a register that counts down, set scale = -1")
		} else {
			b.builder.addNode(next, b.builder.last().leg)
			b.builder.setEstimated()
		}
		b.builder.last().unknown = s.decisions[s.samples[next].At] == nil
	}
	return next
}

// decided books a step that would be unexplained, as the user's accept or dismiss says.
func (b *booker) decided(i int, certain, open decimal.Decimal, decision *correction.Correction) (next int) {
	if decision.Kind == correction.Accept {
		text := fmt.Sprintf("a step of %s was accepted as consumption", open)
		next = b.declared(i, certain.Add(open), text)
	} else {
		text := fmt.Sprintf("a step of %s was dismissed, so the use in its interval is not known", open)
		next = b.declaredEstimate(i, certain, text)
	}
	b.curve.steps[len(b.curve.steps)-1].Correction = decision.ID
	return next
}

// addNote records the step from the last node to sample i, so it must be called before
// the sample is added to the curve. The result is valid until the next call.
func (b *booker) addNote(i int, kind Kind, amount decimal.Decimal, text string) *Step {
	last := b.builder.last()
	step := Step{
		From:   last.at,
		To:     b.series.samples[i].At,
		Before: last.value,
		After:  b.series.samples[i].Value,
		Kind:   kind,
		Amount: amount,
		Text:   text,
	}
	if entered := b.builder.entered; entered != nil && kind != Glitch {
		step.Correction = entered.correction
		step.Text = entered.text
		if text != "" {
			step.Text += "; " + text
		}
	}

	b.curve.steps = append(b.curve.steps, step)
	return &b.curve.steps[len(b.curve.steps)-1]
}

// addGlitchNote records a glitch that begins with sample i, by its value that is farthest from the trend.
func (b *booker) addGlitchNote(i, farthest int, amount decimal.Decimal, text string) {
	note := b.addNote(i, Glitch, amount, text)
	note.After = b.series.samples[farthest].Value
	b.lastGlitch = b.series.levels[farthest] - b.builder.level
}

// farthestSample returns the one of the samples from i up to end that is farthest from the last node's level.
func (b *booker) farthestSample(i, end int) int {
	distance := func(j int) float64 { return math.Abs(b.series.levels[j] - b.builder.level) }
	farthest := i
	for j := i; j < end; j++ {
		if distance(j) > distance(farthest) {
			farthest = j
		}
	}
	return farthest
}

// trendAt returns what the counter had counted since the last node at the time of
// sample i, by the straight line to the sample at end. It is 0 if that is not known.
func (b *booker) trendAt(i, end int) decimal.Decimal {
	s := b.series
	if end == len(s.samples) || s.beginsFrame(end) || s.levels[end] <= b.builder.level {
		return decimal.Zero
	}
	since := b.builder.last().at
	return shareOf(b.builder.exactRise(end), s.samples[i].At-since, s.samples[end].At-since)
}
