package report

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// This file applies the corrections that work on cells: exclude, and scale of a point that is no counter.
// Renames make the subjects, and package counter applies the others.

// dropOtherDevices removes the cells, from the index start on, that were stored under the name of the subject's entry
// at a time when that name belonged to another device.
func (h *history) dropOtherDevices(s *subject, entry, start int) {
	for _, span := range s.spans[entry] {
		if span.Present != s.Key() {
			h.cells = append(h.cells[:start], h.rewrite(h.cells[start:], span.From, span.To, nil)...)
		}
	}
}

// correctCells applies the corrections that are not about a counter's steps.
func (h *history) correctCells(s *subject) {
	for _, c := range s.corrections {
		if c.Kind == correction.Exclude {
			h.cells = h.rewrite(h.cells, c.From.UnixNano(), c.To.UnixNano(), nil)
		}
	}
	for _, c := range s.corrections {
		if c.Kind == correction.Scale && !s.Counter {
			multiply := func(part *summary.Cell) { multiplyCell(part, c.Factor) }
			h.cells = h.rewrite(h.cells, c.From.UnixNano(), c.To.UnixNano(), multiply)
		}
	}
}

// rewrite returns the cells with those of [from, to) changed or, if change is nil, removed.
func (h *history) rewrite(cells []summary.Cell, from, to int64, change func(*summary.Cell)) []summary.Cell {
	if !slices.ContainsFunc(cells, func(c summary.Cell) bool { return c.Overlaps(from, to-1) }) {
		return cells
	}

	result := make([]summary.Cell, 0, len(cells)+2)
	for _, c := range cells {
		if !c.Overlaps(from, to-1) {
			result = append(result, c)
			continue
		}

		isCut := c.First < from || c.Last() >= to
		if isCut && c.Samples == nil && c.Min != c.Max {
			// The cell's readings have left the store, or the summaries would have divided the cell at the cut. Its
			// extremes and its sum mix right values with wrong ones, so none of them can be used.
			h.inexact = append(h.inexact, span{From: c.First, To: c.Last() + 1})
			continue
		}

		if before, ok := partWithin(c, math.MinInt64, from); ok {
			result = append(result, before)
		}
		if inside, ok := partWithin(c, from, to); ok && change != nil {
			change(&inside)
			result = append(result, inside)
		}
		if after, ok := partWithin(c, to, math.MaxInt64); ok {
			result = append(result, after)
		}
	}
	return result
}

// isInexact reports whether a correction cuts through a summary in a period. Right values were then dropped or
// multiplied with the wrong ones, so the figures are estimates.
func (h *history) isInexact(period span) bool {
	return slices.ContainsFunc(h.inexact, func(s span) bool { return overlaps(s, period) })
}

// partWithin returns the part of a cell in [from, to). Unless that is all of it, the cell must be a counter's,
// or hold one value throughout.
func partWithin(c summary.Cell, from, to int64) (part summary.Cell, ok bool) {
	if from <= c.First && c.Last() < to {
		return c, true
	}
	if to <= c.First || c.Last() < from {
		return summary.Cell{}, false
	}

	first := c.First + ceil(max(from, c.First)-c.First, c.Interval)
	last := c.First + summary.Floor(min(to-1, c.Last())-c.First, c.Interval)
	if c.Samples != nil {
		// The part reaches as far as its samples do, since the values of the other slots are not known.
		c.Samples = slices.DeleteFunc(slices.Clone(c.Samples), func(s summary.Sample) bool {
			return s.At < first || s.At > last
		})
		if len(c.Samples) == 0 {
			return summary.Cell{}, false
		}
		c.Samples[0].Climbed = false
		first = c.Samples[0].At
		last = c.Samples[len(c.Samples)-1].At
	}
	c.Apportioned = c.Apportioned || c.Samples == nil && c.Holes > 0
	narrowCell(&c, first, (last-first)/c.Interval+1)
	c.Sum = c.Min * float64(c.Good())
	return c, first <= last
}

func multiplyCell(c *summary.Cell, factor ratio.Fraction) {
	multiply := func(value float64) float64 {
		product := value * factor.Numerator.InexactFloat64() / factor.Denominator.InexactFloat64()
		// The last digits of a product of floats are noise.
		return ratio.Round(product, ratio.ReliableDigits)
	}
	a := multiply(c.Min)
	b := multiply(c.Max)
	c.Min = min(a, b)
	c.Max = max(a, b)
	c.Sum = multiply(c.Sum)
}
