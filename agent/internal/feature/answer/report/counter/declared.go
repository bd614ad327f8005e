package counter

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
)

// exchangeReach is how far from its recorded time an exchange is looked for, since people note times roughly.
const exchangeReach = day

// declare fills the series, and divides it into frames at each declared change.
func (s *series) declare(samples []Sample, corrections []correction.Correction) {
	s.samples = samples
	s.levels = s.levels[:0]
	s.frames = s.frames[:0]
	s.decisions = nil
	var scales []scaling
	exchanges := map[int]*correction.Correction{}
	for i := range corrections {
		c := &corrections[i]
		switch c.Kind {
		case correction.Scale:
			scales = append(scales, scaling{c.ID, c.From.UnixNano(), c.To.UnixNano(), fractionOf(c.Factor)})
		case correction.Exchange:
			if step := FindExchange(samples, c); step > 0 {
				exchanges[step] = c
			}
		case correction.Accept, correction.Dismiss:
			if s.decisions == nil {
				s.decisions = map[int64]*correction.Correction{}
			}
			s.decisions[c.At.UnixNano()] = c
		}
	}

	current := &frame{factor: factorAt(scales, samples[0].At), unit: 1}
	for i := range samples {
		mayChange := i > 0 && (samples[i].Facts != samples[i-1].Facts || len(scales) > 0 || len(exchanges) > 0)
		if mayChange {
			current = frameAfter(current, samples, i, scales, exchanges[i])
		}
		s.frames = append(s.frames, current)
		s.levels = append(s.levels, samples[i].Value*current.factor.float)
	}
}

// scaling is a scale correction.
type scaling struct {
	id       string
	from, to int64
	factor   fraction
}

func factorAt(scales []scaling, at int64) fraction {
	factor := one
	for _, s := range scales {
		if s.from <= at && at < s.to {
			factor = factor.times(s.factor)
		}
	}
	return factor
}

// FindExchange returns the step that fits an exchange's readings best, or 0.
func FindExchange(samples []Sample, c *correction.Correction) int {
	at := c.At.UnixNano()
	oldReading := c.Old.InexactFloat64()
	newReading := c.New.InexactFloat64()
	best := 0
	leastMisfit := math.Inf(1)
	first := sort.Search(len(samples), func(i int) bool { return samples[i].At >= at-exchangeReach })
	for i := max(first, 1); i < len(samples) && samples[i-1].At <= at+exchangeReach; i++ {
		before := samples[i-1]
		after := samples[i]
		misfit := math.Abs(oldReading-before.Value) + math.Abs(after.Value-newReading)
		// The time can be that of the new meter's first value. A last value may just as well be the old meter's.
		mayBeNew := i+1 < len(samples) || math.Abs(after.Value-newReading) < math.Abs(after.Value-oldReading)
		holdsTheTime := before.At <= at && at < after.At || at == after.At && mayBeNew
		explainsAJump := misfit < math.Abs(after.Value-before.Value)
		if holdsTheTime && explainsAJump {
			return i
		}
		if (holdsTheTime || explainsAJump) && misfit < leastMisfit {
			best = i
			leastMisfit = misfit
		}
	}
	return best
}

// frameAfter returns the frame of sample i, which is the last one unless something was declared of step i.
func frameAfter(last *frame, samples []Sample, i int, scales []scaling, exchange *correction.Correction) *frame {
	before := samples[i-1]
	after := samples[i]
	var touching []scaling
	for _, s := range scales {
		if before.At <= s.from && s.from <= after.At || before.At <= s.to && s.to <= after.At {
			touching = append(touching, s)
		}
	}
	if exchange == nil && len(touching) == 0 && sameConversion(before.Facts, after.Facts) {
		return last
	}
	next := &frame{factor: factorAt(scales, after.At), unit: last.unit}
	var change conversion
	switch {
	case exchange != nil:
		next.declareExchange(exchange, last.factor)
		change = conversion{ratio: ratioBetween(before.Facts, after.Facts)}
	default:
		change = likeliest(conversions(before, after, scales, touching), samples, i)
		if change.text == "" && next.factor.float == last.factor.float {
			return last
		}
		next.declareConversion(change, before, after, last.factor, touching)
	}
	next.unit *= math.Abs(change.ratio.float * next.factor.float / last.factor.float)
	return next
}

func (f *frame) declareExchange(c *correction.Correction, oldFactor fraction) {
	f.text = fmt.Sprintf("the meter was exchanged: the old one ended at %s, and the new one began at %s", c.Old, c.New)
	f.correction = c.ID
	f.exchange = c
	f.carry = func(value decimal.Decimal) decimal.Decimal {
		unread := oldFactor.of(c.Old.Sub(value))
		return f.factor.of(*c.New).Sub(unread)
	}
}

func (f *frame) declareConversion(change conversion, before, after Sample, oldFactor fraction, touching []scaling) {
	var texts []string
	if change.text != "" {
		texts = append(texts, change.text)
	}
	if len(touching) > 0 {
		f.correction = touching[0].id
	}
	if f.factor.float != oldFactor.float {
		texts = append(texts, fmt.Sprintf("consumption is multiplied by %s from here on, and by %s before", f.factor, oldFactor))
	}
	f.text = strings.Join(texts, "; ")
	f.carry = func(value decimal.Decimal) decimal.Decimal {
		return change.ratio.times(f.factor).of(value).Add(f.factor.of(change.shift))
	}
	if change.text != "" {
		return
	}
	// The values do not jump, so each factor applies to its share of the step's time.
	edge := after.At
	for _, s := range touching {
		for _, t := range []int64{s.from, s.to} {
			if t > before.At {
				edge = min(edge, t)
			}
		}
	}
	earlyShare := newFraction(decimal.NewFromInt(edge-before.At), decimal.NewFromInt(after.At-before.At))
	f.carry = func(value decimal.Decimal) decimal.Decimal {
		rise := exact(after.Value).Sub(value)
		if rise.Sign() != oldFactor.numerator.Sign()*oldFactor.denominator.Sign() {
			return f.factor.of(value) // a fall, which is judged like any other
		}
		// Levels are multiplied, and not the rise, so that their rounding cancels out over the period.
		atEdge := value.Add(earlyShare.of(rise))
		return f.factor.of(atEdge).Sub(oldFactor.of(atEdge).Sub(oldFactor.of(value)))
	}
}

// conversion is a way in which the values may have changed at a step: value × ratio + shift.
// The one that changes nothing has no text.
type conversion struct {
	ratio fraction
	shift decimal.Decimal
	text  string
}

func sameConversion(a, b *Facts) bool {
	return a.Scale == b.Scale && a.Offset == b.Offset && a.Ratio == b.Ratio
}

func ratioBetween(a, b *Facts) fraction {
	return newFraction(exact(cmp.Or(b.Ratio, 1)), exact(cmp.Or(a.Ratio, 1)))
}

// conversions lists what the declarations allow. A change in the pipeline need not show in the
// values: they may have been imported in stored units.
func conversions(before, after Sample, scales, touching []scaling) []conversion {
	var list []conversion
	a := before.Facts
	b := after.Facts
	ratio := ratioBetween(a, b)
	if a.Scale != 0 && b.Scale != 0 && (a.Scale != b.Scale || a.Offset != b.Offset) {
		both := ratio.times(newFraction(exact(b.Scale), exact(a.Scale)))
		oldZero := exact(a.Offset).Mul(exact(cmp.Or(a.Ratio, 1)))
		newZero := exact(b.Offset).Mul(exact(cmp.Or(b.Ratio, 1)))
		if shift := newZero.Sub(both.of(oldZero)); !both.isOne() || !shift.IsZero() {
			list = append(list, conversion{both, shift, fmt.Sprintf("the pipeline's scale changed by a factor of %s", both)})
		}
	}
	if !ratio.isOne() {
		list = append(list, conversion{
			ratio: ratio,
			text:  fmt.Sprintf("the ratio changed from %v to %v (if the old one was wrong, `rollcall correct scale` mends the time before)", cmp.Or(a.Ratio, 1), cmp.Or(b.Ratio, 1)),
		})
	}
	list = append(list, conversion{ratio: one})
	if len(touching) > 0 {
		jump := factorAt(scales, before.At-1).over(factorAt(scales, after.At))
		if !jump.isOne() {
			list = append(list, conversion{
				ratio: jump,
				text:  fmt.Sprintf("a correction explains the jump by a factor of %s", jump),
			})
		}
	}
	return list
}

// likeliest returns the conversion that makes step i most like the steps beside it.
func likeliest(list []conversion, samples []Sample, i int) conversion {
	before := samples[i-1]
	after := samples[i]
	rate := func(step int) float64 {
		if step < 1 || step >= len(samples) {
			return math.Inf(1)
		}
		return math.Abs(samples[step].Value-samples[step-1].Value) / float64(samples[step].At-samples[step-1].At)
	}
	// The lower rate is taken, since the other may be a glitch's.
	expected := min(rate(i-1), rate(i+1)) * float64(after.At-before.At)
	if math.IsInf(expected, 0) {
		expected = 0
	}
	misfit := func(c conversion) float64 {
		rise := after.Value - before.Value*c.ratio.float - c.shift.InexactFloat64()
		if rise < 0 {
			return expected - rise
		}
		return math.Abs(rise - expected)
	}
	return slices.MinFunc(list, func(a, b conversion) int { return cmp.Compare(misfit(a), misfit(b)) })
}
