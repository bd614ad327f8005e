package counter

import (
	"fmt"
	"math"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
)

// Trace makes the curve of some samples, which are in order, and of the standing
// corrections of their series. It reuses the curve's memory, and keeps the samples.
func (c *Curve) Trace(samples []Sample, corrections []correction.Correction) {
	c.marks = c.marks[:0]
	c.steps = nil
	c.doubtful = c.doubtful[:0]
	c.plain = true
	if len(samples) == 0 {
		c.series.samples = nil
		c.evidence.days = nil
		return
	}
	c.series.declare(samples, corrections)
	c.evidence.gather(&c.series)
	t := tracer{Curve: c, series: &c.series, sureUntil: math.MinInt64}
	c.marks = append(c.marks, mark{at: samples[0].At, value: samples[0].Value, leg: &leg{factor: t.frames[0].factor}})
	t.top = t.levels[0]
	for i := 1; i < len(samples); {
		i = t.judge(i)
	}
}

// tracer judges a series' steps in order. Its methods that take the index of a
// sample and return one give the next sample to judge.
type tracer struct {
	*Curve
	*series
	// top is the level from which the next step is measured: that of the last mark.
	top float64
	// entered is set from the start of a frame until a step into it is booked. carried is then top, exactly.
	entered *frame
	carried decimal.Decimal
	// passedOver says that values were left out since the last mark.
	passedOver bool
	// lastGlitch is how far the latest glitch left the trend.
	lastGlitch float64
	// Until sureUntil, a step is ordinary up to sureRate, whatever the rest of the history holds.
	sureRate  float64
	sureUntil int64
}

func (t *tracer) judge(i int) (next int) {
	if t.isJoin(i) && t.entered != t.frames[i] {
		t.enter(i)
	}
	rise := t.levels[i] - t.top
	if rise >= 0 && t.entered == nil && t.isSurelyOrdinary(i, rise) {
		t.addMark(i, t.last().leg)
		return i + 1
	}
	t.plain = false
	if rise < 0 {
		return t.judgeFall(i, t.limitsAt(i))
	}
	return t.judgeRise(i, t.limitsAt(i))
}

// enter carries the last mark's level into the frame of sample i.
func (t *tracer) enter(i int) {
	value := exact(t.last().value)
	if t.entered != nil {
		// No value of the frame before has been booked, so the level is already that frame's.
		value = one.over(t.entered.factor).of(t.carried)
	}
	t.entered = t.frames[i]
	t.carried = t.entered.carry(value)
	t.top = t.carried.InexactFloat64()
	if t.exactLevel(i).Equal(t.carried) {
		t.top = t.levels[i]
	}
}

func (t *tracer) last() *mark { return &t.marks[len(t.marks)-1] }

// elapsed returns the time from the last mark to sample i.
func (t *tracer) elapsed(i int) float64 { return float64(t.samples[i].At - t.last().at) }

// isUnseen reports whether values are missing, or were passed over, between the last mark and sample i.
func (t *tracer) isUnseen(i int) bool { return t.passedOver || t.skipsValues(i) }

// exactRise returns the step from the last mark to sample i.
func (t *tracer) exactRise(i int) decimal.Decimal {
	if t.entered != nil {
		return t.exactLevel(i).Sub(t.carried)
	}
	return t.exactLevel(i).Sub(t.last().leg.factor.of(exact(t.last().value)))
}

func (t *tracer) addMark(i int, l *leg) {
	s := &t.samples[i]
	t.marks = append(t.marks, mark{at: s.At, value: s.Value, leg: l, gap: s.Gap || t.passedOver})
	t.top = t.levels[i]
	t.passedOver = false
}

// book adds sample i to the curve, so much above the last mark.
func (t *tracer) book(i int, amount decimal.Decimal) {
	l := t.last().leg
	if t.entered != nil || !amount.Equal(t.exactRise(i)) {
		base := t.last().total().Add(amount).Sub(t.exactLevel(i))
		l = &leg{base: base, baseFloat: base.InexactFloat64(), factor: t.frames[i].factor}
	}
	t.entered = nil
	t.addMark(i, l)
}

// hold adds a mark at the time of sample i, and leaves the total and the level as they were.
func (t *tracer) hold(i int) {
	held := mark{at: t.samples[i].At, value: t.last().value, leg: t.last().leg, gap: t.samples[i].Gap || t.passedOver}
	t.marks = append(t.marks, held)
	t.passedOver = false
}

// doubt marks the step to the last mark as an estimate.
func (t *tracer) doubt() { t.doubtful = append(t.doubtful, len(t.marks)-1) }

// dropMarks takes the marks from an index on off the curve. No note may refer to them.
func (t *tracer) dropMarks(from int) {
	t.marks = t.marks[:from]
	t.top = t.last().value * t.last().leg.factor.float
	t.passedOver = true
}

// canDropFrom reports whether the marks from an index on are ordinary steps.
func (t *tracer) canDropFrom(index int) bool {
	if index < 1 || t.entered != nil || t.marks[index-1].leg != t.last().leg {
		return false
	}
	return len(t.steps) == 0 || t.steps[len(t.steps)-1].To <= t.marks[index-1].at
}

// step describes the one from the last mark to sample i. Call it before the sample is booked.
func (t *tracer) step(i int, kind Kind, amount decimal.Decimal, text string) Step {
	step := Step{
		From:   t.last().at,
		To:     t.samples[i].At,
		Before: t.last().value,
		After:  t.samples[i].Value,
		Kind:   kind,
		Amount: amount,
		Text:   text,
	}
	if t.entered != nil && kind != Glitch {
		step.Correction = t.entered.correction
		step.Text = t.entered.text
		if text != "" {
			step.Text += "; " + text
		}
	}
	return step
}

// ordinary books the rise to sample i.
func (t *tracer) ordinary(i int) (next int) {
	if t.entered != nil {
		return t.declared(i, decimal.Max(t.exactRise(i), decimal.Zero), "")
	}
	t.addMark(i, t.last().leg)
	return i + 1
}

func (t *tracer) declared(i int, amount decimal.Decimal, text string) (next int) {
	t.steps = append(t.steps, t.step(i, Declared, amount, text))
	t.book(i, amount)
	return i + 1
}

// inferred books an estimate for the step to sample i, unless the user has dismissed it.
func (t *tracer) inferred(i int, amount decimal.Decimal, text string) (next int) {
	if t.isDismissed(i) {
		return t.unexplained(i, RemedyJump, "")
	}
	t.steps = append(t.steps, t.step(i, Inferred, amount, text))
	t.book(i, amount)
	t.doubt()
	return i + 1
}

// unexplained books nothing for the step to sample i, and goes on from the new level.
func (t *tracer) unexplained(i int, remedy Remedy, text string) (next int) {
	return t.ask(i, decimal.Zero, t.exactRise(i), remedy, text)
}

// ask books what is certain of a step, and makes an open question of the rest, unless the user has settled it.
func (t *tracer) ask(i int, certain, open decimal.Decimal, remedy Remedy, text string) (next int) {
	decision := t.decisions[t.samples[i].At]
	if decision == nil {
		step := t.step(i, Unexplained, open, text)
		step.Remedy = remedy
		t.steps = append(t.steps, step)
		t.book(i, certain)
		t.doubt()
		// A period inside the gap must not show 0, as if nothing had been used in it.
		t.last().unknown = certain.IsZero() && t.skipsValues(i)
		return i + 1
	}
	if decision.Kind == correction.Accept {
		t.declared(i, certain.Add(open), fmt.Sprintf("a step of %s was accepted as consumption", open))
	} else {
		t.declared(i, certain, fmt.Sprintf("a step of %s was dismissed, so the use in its interval is not known", open))
		t.doubt()
	}
	t.steps[len(t.steps)-1].Correction = decision.ID
	return i + 1
}
