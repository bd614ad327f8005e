package counter

import (
	"fmt"
	"math"
	"sort"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// maxExchangeOffset is how far from its recorded time an exchange is looked for, since people note times roughly.
const maxExchangeOffset = day

// load fills the series, and divides it into frames at each declared change.
func (s *series) load(samples []Sample, corrections []correction.Correction) {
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
			scales = append(scales, newScaling(c))
		case correction.Exchange:
			if step := FindExchange(samples, c); step > 0 && !s.isAmount(step) {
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
			current = s.frameAfter(current, i, scales, exchanges[i])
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

func newScaling(c *correction.Correction) scaling {
	return scaling{id: c.ID, from: c.From.UnixNano(), to: c.To.UnixNano(), factor: fractionOf(c.Factor)}
}

// factorAt returns the product of the scale corrections that apply at a time.
func factorAt(scales []scaling, at int64) fraction {
	factor := unitFraction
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
	minMisfit := math.Inf(1)
	first := sort.Search(len(samples), func(i int) bool { return samples[i].At >= at-maxExchangeOffset })
	for i := max(first, 1); i < len(samples) && samples[i-1].At <= at+maxExchangeOffset; i++ {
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
		if (holdsTheTime || explainsAJump) && misfit < minMisfit {
			best = i
			minMisfit = misfit
		}
	}
	return best
}

// frameAfter returns the frame of sample i. That is last, the frame of the sample before, unless a change was declared
// in step i.
func (s *series) frameAfter(last *frame, i int, scales []scaling, exchange *correction.Correction) *frame {
	before := s.samples[i-1]
	after := s.samples[i]
	var touching []scaling
	for _, c := range scales {
		if before.At <= c.from && c.from <= after.At || before.At <= c.to && c.to <= after.At {
			touching = append(touching, c)
		}
	}
	if exchange == nil && len(touching) == 0 && sameConversion(before.Facts, after.Facts) {
		return last
	}

	next := &frame{factor: factorAt(scales, after.At), unit: last.unit}
	var change conversion
	if exchange != nil {
		next.declareExchange(exchange, last.factor)
		change = conversion{ratio: ratioBetween(before.Facts, after.Facts)}
	} else {
		mayJump := len(touching) > 0 && !s.isAmount(i) && !after.Even
		candidates := conversions(before, after, scales, mayJump)
		change = likeliest(candidates, s.samples, i)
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
		unread := oldFactor.apply(c.Old.Sub(value))
		return f.factor.apply(*c.New).Sub(unread)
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
		text := fmt.Sprintf("consumption is multiplied by %s from here on, and by %s before", f.factor, oldFactor)
		texts = append(texts, text)
	}
	f.text = strings.Join(texts, "; ")

	if change.text == "" {
		f.carry = f.carryByTime(before, after, oldFactor, touching)
		return
	}
	f.carry = func(value decimal.Decimal) decimal.Decimal {
		return change.ratio.times(f.factor).apply(value).Add(f.factor.apply(change.shift))
	}
}

// carryByTime returns the carry function for values that do not jump at the
// edge of a scale correction. Each factor applies to its share of the step's time.
func (f *frame) carryByTime(before, after Sample, oldFactor fraction, touching []scaling) carryFunc {
	edge := after.At
	for _, s := range touching {
		for _, t := range []int64{s.from, s.to} {
			if t > before.At {
				edge = min(edge, t)
			}
		}
	}
	earlyShare := newFraction(decimal.NewFromInt(edge-before.At), decimal.NewFromInt(after.At-before.At))

	return func(value decimal.Decimal) decimal.Decimal {
		rise := ratio.ToDecimal(after.Value).Sub(value)
		if rise.Sign() != oldFactor.numerator.Sign()*oldFactor.denominator.Sign() {
			return f.factor.apply(value) // It is a fall, which is classified like any other.
		}
		// The factors apply to the levels and not to the rise, so that rounding errors cancel out over the period.
		atEdge := value.Add(earlyShare.apply(rise))
		return f.factor.apply(atEdge).Sub(oldFactor.apply(atEdge).Sub(oldFactor.apply(value)))
	}
}
