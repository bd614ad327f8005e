package counter

import (
	"slices"
	"sort"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// A period's end that falls between two values is interpolated. The result still counts as measured if a value is
// within maxMeasuredDistance of that end, and within the period's length divided by maxMeasuredParts.
const (
	maxMeasuredDistance = int64(5 * time.Minute)
	maxMeasuredParts    = 10
)

// Curve is a counter's booked total over time. A total depends only on its
// time, so periods add up however time is cut. The zero Curve is ready for [Curve.Trace].
type Curve struct {
	nodes []node
	steps []Step
	// estimated has the index of each node whose step is estimated.
	estimated []int
	series    series
	history   rateHistory
	// plain says that every step is ordinary, whatever lies outside the samples.
	plain bool
}

// node is a point on the curve. Its flags are about the step that ends in it.
type node struct {
	at    int64
	value float64 // as stored
	leg   *leg
	// gap says that values are missing in the step, or were left out.
	gap bool
	// unknown says that the step's consumption is not known: the counter runs backwards, or jumped in a gap.
	unknown bool
}

// leg is shared by consecutive nodes whose steps are booked as the plain difference of their values. For those nodes,
// the total is base + value × factor. Any other step begins a new leg.
type leg struct {
	base      decimal.Decimal
	baseFloat float64
	factor    fraction
}

func (n *node) total() decimal.Decimal {
	level := n.leg.factor.apply(ratio.ToDecimal(n.value))
	if n.leg.baseFloat == 0 {
		return level
	}
	return n.leg.base.Add(level)
}

// level returns the value with its scale corrections.
func (n *node) level() float64 { return n.value * n.leg.factor.float }

func (n *node) totalFloat() float64 { return n.leg.baseFloat + n.value*n.leg.factor.float }

func haveSameTotal(a, b *node) bool {
	if a.leg == b.leg {
		return a.value == b.value
	}
	return a.total().Equal(b.total())
}

// Span returns the times of the first and the last value that count. ok is false if there is none.
func (c *Curve) Span() (first, last int64, ok bool) {
	if len(c.nodes) == 0 {
		return 0, 0, false
	}
	return c.nodes[0].at, c.nodes[len(c.nodes)-1].at, true
}

// Period is half-open.
type Period struct{ From, To int64 }

// Use returns what the counter counted in [from, to).
func (c *Curve) Use(from, to int64) Use { return c.Sum([]Period{{From: from, To: to}}) }

// Sum returns what the counter counted in some periods, which are in order and do not overlap.
// The opening is that of the first, and the closing that of the last.
func (c *Curve) Sum(periods []Period) Use {
	var use Use
	first, last, ok := c.Span()
	if !ok {
		return use
	}

	var sum decimal.Decimal
	var opening, closing position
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
		use.Estimated = use.Estimated || c.isEstimate(start, end, p.To-p.From)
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

// QuestionAcross returns the unexplained step that spans a gap around a time, if there is one. The step belongs to the
// period in which it ends, but the consumption that it leaves unknown is also missing from a period that ends at that
// time.
func (c *Curve) QuestionAcross(at int64) (step Step, ok bool) {
	i := sort.Search(len(c.steps), func(i int) bool { return c.steps[i].To > at })
	if i == len(c.steps) {
		return Step{}, false
	}
	// The step can be the second one, after the note of a glitch whose values it skips.
	for _, step := range c.steps[i:min(i+2, len(c.steps))] {
		if step.Kind == Unexplained && step.From < at && c.nodes[c.find(at).next].gap {
			return step, true
		}
	}
	return Step{}, false
}

// position is a time on the curve, and the index of the first node at that time or later.
type position struct {
	at   int64
	next int
}

func (c *Curve) find(at int64) position {
	next := sort.Search(len(c.nodes), func(i int) bool { return c.nodes[i].at >= at })
	return position{at: at, next: next}
}

func (c *Curve) isOnNode(p position) bool { return c.nodes[p.next].at == p.at }

// stepAfter returns the index of the node that ends the step which begins at p or holds it.
func (c *Curve) stepAfter(p position) int {
	if c.isOnNode(p) {
		return p.next + 1
	}
	return p.next
}

func (c *Curve) totalAt(p position) decimal.Decimal {
	if c.isOnNode(p) {
		return c.nodes[p.next].total()
	}
	return c.between(p, c.nodes[p.next-1].total(), c.nodes[p.next].total())
}

func (c *Curve) valueAt(p position) decimal.Decimal {
	after := &c.nodes[p.next]
	if c.isOnNode(p) {
		return ratio.ToDecimal(after.value)
	}
	before := &c.nodes[p.next-1]
	if before.leg != after.leg {
		return ratio.ToDecimal(before.value) // The values on the two sides of a jump cannot be interpolated.
	}
	return c.between(p, ratio.ToDecimal(before.value), ratio.ToDecimal(after.value))
}

// between interpolates linearly at p, in a step that goes from one number to another.
func (c *Curve) between(p position, from, to decimal.Decimal) decimal.Decimal {
	start := c.nodes[p.next-1].at
	end := c.nodes[p.next].at
	return from.Add(shareOf(to.Sub(from), p.at-start, end-start))
}

// isSharedOut reports whether the total at p, an end of a period of this length, is interpolated across a gap or so far
// from a value that it is an estimate.
func (c *Curve) isSharedOut(p position, length int64) bool {
	if c.isOnNode(p) {
		return false
	}
	before := &c.nodes[p.next-1]
	after := &c.nodes[p.next]
	if haveSameTotal(before, after) {
		return false // There is nothing to share out.
	}
	return after.gap || min(p.at-before.at, after.at-p.at) > min(maxMeasuredDistance, length/maxMeasuredParts)
}

// isEstimate reports whether the consumption between two positions, in a period of this length, is an estimate.
func (c *Curve) isEstimate(start, end position, length int64) bool {
	return c.isSharedOut(start, length) || c.isSharedOut(end, length) || c.anyEstimated(start, end)
}

func (c *Curve) anyKnown(start, end position) bool {
	return slices.ContainsFunc(c.nodes[c.stepAfter(start):end.next+1], func(n node) bool { return !n.unknown })
}

func (c *Curve) anyEstimated(start, end position) bool {
	i, _ := slices.BinarySearch(c.estimated, c.stepAfter(start))
	return i < len(c.estimated) && c.estimated[i] <= end.next
}

func (c *Curve) stepsIn(from, to int64) []Step {
	first := sort.Search(len(c.steps), func(i int) bool { return c.steps[i].To > from })
	end := sort.Search(len(c.steps), func(i int) bool { return c.steps[i].To > to })
	return c.steps[first:end]
}
