package counter

import (
	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// builder appends nodes to a curve, and tracks the level at the curve's end.
type builder struct {
	curve  *Curve
	series *series
	// level is that of the last node, from which the next step is measured.
	level float64
	// entered is the frame that has just begun, until a step into it is booked. In that time, carried is level as an
	// exact decimal.
	entered *frame
	carried decimal.Decimal
	// skipped says that values were left out since the last node.
	skipped bool
}

// newBuilder begins a curve with its first sample.
func newBuilder(c *Curve) *builder {
	s := &c.series
	first := node{at: s.samples[0].At, value: s.samples[0].Value, leg: &leg{factor: s.frames[0].factor}}
	c.nodes = append(c.nodes, first)
	return &builder{curve: c, series: s, level: s.levels[0]}
}

func (b *builder) last() *node { return &b.curve.nodes[len(b.curve.nodes)-1] }

// elapsed returns the time from the last node to sample i.
func (b *builder) elapsed(i int) float64 { return float64(b.series.samples[i].At - b.last().at) }

// exactRise returns the change in level from the last node to sample i.
func (b *builder) exactRise(i int) decimal.Decimal {
	if b.entered != nil {
		return b.series.exactLevel(i).Sub(b.carried)
	}
	last := b.last()
	return b.series.exactLevel(i).Sub(last.leg.factor.apply(ratio.ToDecimal(last.value)))
}

// enterFrame converts the last node's level into the frame of sample i, so that the two can be compared.
func (b *builder) enterFrame(i int) {
	value := ratio.ToDecimal(b.last().value)
	if b.entered != nil {
		// No sample of the previous frame became a node, so its value is recovered from the level that was carried into
		// it, by dividing by its factor.
		inverse := unitFraction.dividedBy(b.entered.factor)
		value = inverse.apply(b.carried)
	}

	b.entered = b.series.frames[i]
	b.carried = b.entered.carry(value)
	b.level = b.carried.InexactFloat64()
	if b.series.exactLevel(i).Equal(b.carried) {
		b.level = b.series.levels[i]
	}
}

// addNode adds sample i to the curve, on a leg.
func (b *builder) addNode(i int, l *leg) {
	s := &b.series.samples[i]
	b.curve.nodes = append(b.curve.nodes, node{at: s.At, value: s.Value, leg: l, gap: s.Gap || b.skipped})
	b.level = b.series.levels[i]
	b.skipped = false
}

// addAmount adds sample i to the curve, with a total that is an amount above the last node's.
func (b *builder) addAmount(i int, amount decimal.Decimal) {
	l := b.last().leg
	if b.entered != nil || !amount.Equal(b.exactRise(i)) {
		base := b.last().total().Add(amount).Sub(b.series.exactLevel(i))
		l = &leg{base: base, baseFloat: base.InexactFloat64(), factor: b.series.frames[i].factor}
	}
	b.entered = nil
	b.addNode(i, l)
}

// addFlat adds a node at the time of sample i, and leaves the total and the level as they were.
func (b *builder) addFlat(i int) {
	s := &b.series.samples[i]
	last := b.last()
	b.curve.nodes = append(b.curve.nodes, node{at: s.At, value: last.value, leg: last.leg, gap: s.Gap || b.skipped})
	b.skipped = false
}

// addReadingBefore adds a node for a reading that was typed and not sampled, at a time between the last node and sample
// i.
func (b *builder) addReadingBefore(i int, at int64, value float64) {
	reading := node{at: at, value: value, leg: b.last().leg, gap: b.series.samples[i].Gap || b.skipped}
	b.curve.nodes = append(b.curve.nodes, reading)
}

// setEstimated flags the step to the last node as an estimate.
func (b *builder) setEstimated() {
	b.curve.estimated = append(b.curve.estimated, len(b.curve.nodes)-1)
}

// canDropFrom reports whether the nodes from an index on can be dropped. They must end ordinary steps, so that no note
// refers to them.
func (b *builder) canDropFrom(index int) bool {
	c := b.curve
	if index < 1 || b.entered != nil || c.nodes[index-1].leg != b.last().leg {
		return false
	}
	return len(c.steps) == 0 || c.steps[len(c.steps)-1].To <= c.nodes[index-1].at
}

// dropFrom takes the nodes from an index on off the curve. Check canDropFrom first.
func (b *builder) dropFrom(index int) {
	b.curve.nodes = b.curve.nodes[:index]
	b.level = b.last().level()
	b.skipped = true
}
