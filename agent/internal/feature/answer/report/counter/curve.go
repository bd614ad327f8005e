package counter

import (
	"slices"
	"sort"
	"time"

	"github.com/shopspring/decimal"
)

// nearEnough is how far a period's end may lie from a value, for the consumption
// that is shared out between them to pass as measured. In a short period it is one part in nearShare.
const (
	nearEnough = int64(5 * time.Minute)
	nearShare  = 10
)

// Curve is a counter's booked total over time. A total depends only on its
// time, so periods add up however time is cut. The zero Curve is ready for [Curve.Trace].
type Curve struct {
	marks []mark
	steps []Step
	// doubtful has the index of each mark whose step is estimated.
	doubtful []int
	series   series
	evidence evidence
	// plain says that every step is ordinary, whatever lies outside the samples.
	plain bool
}

// mark is a point on the curve. Its flags are about the step that ends in it.
type mark struct {
	at    int64
	value float64 // as stored
	leg   *leg
	// gap says that values are missing in the step, or were passed over.
	gap bool
	// unknown says that the step tells nothing: the counter runs backwards, or jumped in a gap.
	unknown bool
}

// leg is the marks between two steps that are not a plain difference of values.
// In it, the total is base + value × factor.
type leg struct {
	base      decimal.Decimal
	baseFloat float64
	factor    fraction
}

func (m *mark) total() decimal.Decimal {
	level := m.leg.factor.of(exact(m.value))
	if m.leg.baseFloat == 0 {
		return level
	}
	return m.leg.base.Add(level)
}

func (m *mark) totalFloat() float64 { return m.leg.baseFloat + m.value*m.leg.factor.float }

// Span returns the times of the first and the last value that count. ok is false if there is none.
func (c *Curve) Span() (first, last int64, ok bool) {
	if len(c.marks) == 0 {
		return 0, 0, false
	}
	return c.marks[0].at, c.marks[len(c.marks)-1].at, true
}

// Period is half-open.
type Period struct{ From, To int64 }

// Use returns what the counter counted in [from, to).
func (c *Curve) Use(from, to int64) Use { return c.Sum([]Period{{from, to}}) }

// Sum returns what the counter counted in some periods, which are in order and do not overlap.
// The opening is that of the first, and the closing that of the last.
func (c *Curve) Sum(periods []Period) Use {
	var use Use
	first, last, ok := c.Span()
	if !ok {
		return use
	}
	var sum decimal.Decimal
	var opening, closing place
	reached := false
	known := false
	for _, p := range periods {
		from := max(p.From, first)
		to := min(p.To, last)
		if from >= to {
			continue
		}
		start := c.find(from)
		end := c.find(to)
		if !reached {
			opening = start
		}
		reached = true
		closing = end
		known = known || c.anyKnown(start, end)
		sum = sum.Add(c.totalAt(end).Sub(c.totalAt(start)))
		length := p.To - p.From
		use.Estimated = use.Estimated || c.isSharedOut(start, length) || c.isSharedOut(end, length) || c.anyDoubtful(start, end)
		use.Steps = append(use.Steps, c.stepsIn(from, to)...)
	}
	if !reached {
		return use
	}
	use.Opening = new(c.valueAt(opening))
	use.Closing = new(c.valueAt(closing))
	if known {
		use.Consumption = &sum
	}
	for _, step := range use.Steps {
		if step.Kind == Unexplained {
			use.Unbooked = use.Unbooked.Add(step.Amount)
		}
	}
	return use
}

// QuestionAcross returns the open question of a gap that holds a time, if there is one. Its step
// belongs to a later period, but the use that it leaves unknown is missing before that time too.
func (c *Curve) QuestionAcross(at int64) (step Step, ok bool) {
	i := sort.Search(len(c.steps), func(i int) bool { return c.steps[i].To > at })
	if i == len(c.steps) {
		return Step{}, false
	}
	// A glitch's note can come first, for values that the step passes over.
	for _, step := range c.steps[i:min(i+2, len(c.steps))] {
		if step.Kind == Unexplained && step.From < at && c.marks[c.find(at).next].gap {
			return step, true
		}
	}
	return Step{}, false
}

// place is a time on the curve, and the index of the first mark at that time or later.
type place struct {
	at   int64
	next int
}

func (c *Curve) find(at int64) place {
	return place{at, sort.Search(len(c.marks), func(i int) bool { return c.marks[i].at >= at })}
}

func (c *Curve) isOnMark(p place) bool { return c.marks[p.next].at == p.at }

// stepAfter returns the index of the mark that ends the step which begins at p or holds it.
func (c *Curve) stepAfter(p place) int {
	if c.isOnMark(p) {
		return p.next + 1
	}
	return p.next
}

func (c *Curve) totalAt(p place) decimal.Decimal {
	if c.isOnMark(p) {
		return c.marks[p.next].total()
	}
	return c.between(p, c.marks[p.next-1].total(), c.marks[p.next].total())
}

func (c *Curve) valueAt(p place) decimal.Decimal {
	after := &c.marks[p.next]
	if c.isOnMark(p) {
		return exact(after.value)
	}
	before := &c.marks[p.next-1]
	if before.leg != after.leg {
		return exact(before.value) // nothing lies between the two sides of a jump
	}
	return c.between(p, exact(before.value), exact(after.value))
}

// between shares out by time a step from one number to another.
func (c *Curve) between(p place, from, to decimal.Decimal) decimal.Decimal {
	start := c.marks[p.next-1].at
	end := c.marks[p.next].at
	rise := to.Sub(from)
	share := rise.Mul(decimal.NewFromInt(p.at-start)).DivRound(decimal.NewFromInt(end-start), decimalsOf(rise))
	return from.Add(share)
}

// isSharedOut reports whether the total at one end of a period of this length is an estimate.
func (c *Curve) isSharedOut(p place, length int64) bool {
	if c.isOnMark(p) {
		return false
	}
	before := &c.marks[p.next-1]
	after := &c.marks[p.next]
	if before.leg == after.leg && before.value == after.value || before.leg != after.leg && before.total().Equal(after.total()) {
		return false // there is nothing to share out
	}
	return after.gap || min(p.at-before.at, after.at-p.at) > min(nearEnough, length/nearShare)
}

func (c *Curve) anyKnown(start, end place) bool {
	return slices.ContainsFunc(c.marks[c.stepAfter(start):end.next+1], func(m mark) bool { return !m.unknown })
}

func (c *Curve) anyDoubtful(start, end place) bool {
	i, _ := slices.BinarySearch(c.doubtful, c.stepAfter(start))
	return i < len(c.doubtful) && c.doubtful[i] <= end.next
}

func (c *Curve) stepsIn(from, to int64) []Step {
	first := sort.Search(len(c.steps), func(i int) bool { return c.steps[i].To > from })
	end := sort.Search(len(c.steps), func(i int) bool { return c.steps[i].To > to })
	return c.steps[first:end]
}

// Quarters fills uses with the consumption of consecutive quarter hours, of which the first
// begins at from. It is NaN where the values do not cover the whole quarter hour. sharedOut has
// the same length, and says where an end of the quarter hour is too far from a value to show a peak,
// or where it holds a step whose use is not known.
func (c *Curve) Quarters(from int64, uses []float64, sharedOut []bool) {
	next := 0
	at := func(t int64) (total float64, far bool) {
		for next < len(c.marks) && c.marks[next].at < t {
			next++
		}
		switch {
		case next == len(c.marks):
			return notANumber, false
		case c.marks[next].at == t:
			return c.marks[next].totalFloat(), false
		case next == 0:
			return notANumber, false
		}
		before := &c.marks[next-1]
		after := &c.marks[next]
		start := before.totalFloat()
		rise := after.totalFloat() - start
		length := after.at - before.at
		return start + rise*float64(t-before.at)/float64(length), rise != 0 && length > quarter
	}
	// A doubtful step within one leg is booked as it was measured, and may well be the peak.
	doubtful := slices.DeleteFunc(slices.Clone(c.doubtful), func(i int) bool { return c.marks[i].leg == c.marks[i-1].leg })
	start, startIsFar := at(from)
	for i := range uses {
		quarterStart := from + int64(i)*quarter
		end, endIsFar := at(quarterStart + quarter)
		uses[i] = end - start
		if next < len(c.marks) && c.marks[next].unknown {
			uses[i] = notANumber
		}
		for len(doubtful) > 0 && c.marks[doubtful[0]].at <= quarterStart {
			doubtful = doubtful[1:]
		}
		isDoubtful := len(doubtful) > 0 && c.marks[doubtful[0]-1].at < quarterStart+quarter
		sharedOut[i] = startIsFar || endIsFar || isDoubtful
		start = end
		startIsFar = endIsFar
	}
}
