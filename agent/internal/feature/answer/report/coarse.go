package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
)

// Old summaries get coarser when history outgrows its share of the disk. A row that begins or ends inside of what is
// left has no figure, and a notice says what can still be asked.

// coarseSpan is a time in which no row can begin or end.
type coarseSpan struct {
	span
	grain summary.Grain
}

// coarseSpans are in order, and do not overlap.
type coarseSpans []coarseSpan

// appendCoarseSpans appends the times at which the figures of some cells cannot be divided.
func appendCoarseSpans(list coarseSpans, cells []summary.Cell) coarseSpans {
	for i := range cells {
		c := &cells[i]
		if c.Grain < summary.Hours {
			continue
		}
		if c.Samples == nil {
			list = append(list, coarseSpan{span: span{From: c.First + 1, To: c.Last() + 1}, grain: c.Grain})
		}
		for j := 1; j < len(c.Samples); j++ {
			before := c.Samples[j-1]
			after := c.Samples[j]
			if after.Climbed && after.Value != before.Value {
				list = append(list, coarseSpan{span: span{From: before.At + 1, To: after.At}, grain: c.Grain})
			}
		}
	}
	return list
}

// at returns the span that holds a time, if one does.
func (list coarseSpans) at(t int64) (coarseSpan, bool) {
	i, found := slices.BinarySearchFunc(list, t, func(s coarseSpan, t int64) int {
		switch {
		case s.To <= t:
			return -1
		case s.From > t:
			return 1
		}
		return 0
	})
	if !found {
		return coarseSpan{}, false
	}
	return list[i], true
}

// cutBy returns the coarsest grain that an end of some times falls into, and the end of the last such span. The grain
// is Fine if there is none.
func (list coarseSpans) cutBy(times ...span) (cut coarseCut) {
	if len(list) == 0 {
		return cut
	}
	for _, period := range times {
		for _, t := range [...]int64{period.From, period.To} {
			if s, ok := list.at(t); ok {
				cut.add(coarseCut{grain: s.grain, until: s.To})
			}
		}
	}
	return cut
}

// coarseCut says what rows have asked of summaries that are too coarse for them.
type coarseCut struct {
	grain summary.Grain
	until int64
}

func (c coarseCut) exists() bool { return c.grain != summary.Fine }

func (c *coarseCut) add(other coarseCut) {
	if !c.exists() {
		*c = other
	} else if other.exists() {
		c.grain = max(c.grain, other.grain)
		c.until = max(c.until, other.until)
	}
}

// findCoarse notes where the cells are coarse. A counter's consumption is estimated where a scale correction begins or
// ends in such a time, since it is then shared out between the two factors.
func (h *history) findCoarse(s *subject) {
	h.coarse = appendCoarseSpans(h.coarse[:0], h.cells)
	for _, c := range s.corrections {
		if c.Kind != correction.Scale || !s.Counter {
			continue
		}
		for _, edge := range []time.Time{c.From, c.To} {
			if around, ok := h.coarse.at(edge.UnixNano()); ok {
				h.inexact = append(h.inexact, around.span)
			}
		}
	}
}

// undividedAt returns the coarse periods into which some times fall.
func (h *history) undividedAt(times ...time.Time) (periods []correction.Period) {
	for _, t := range times {
		if around, ok := h.coarse.at(t.UnixNano()); ok && !t.IsZero() {
			periods = append(periods, h.periodAround(around))
		}
	}
	return periods
}

// periodAround returns the nearest times on both sides of a coarse span at which the summaries can be divided.
func (h *history) periodAround(s coarseSpan) correction.Period {
	around := span{From: s.From - 1, To: s.To}
	// The quarter hours are easier to read, and to type.
	if from := summary.Floor(around.From, quarter); !h.coarse.cutBy(span{From: from, To: from}).exists() {
		around.From = from
	}
	if to := ceil(around.To, quarter); !h.coarse.cutBy(span{From: to, To: to}).exists() {
		around.To = to
	}
	return correction.Period{From: time.Unix(0, around.From), To: time.Unix(0, around.To)}
}

// dropOutdone removes each coarse cell of which another store has the same values in finer cells. The cells are in
// the order of [compareCells].
func dropOutdone(cells []summary.Cell) []summary.Cell {
	kept := cells[:0]
	for i := range cells {
		if cells[i].Grain == summary.Fine || !isSumOf(&cells[i], cells[i+1:]) {
			kept = append(kept, cells[i])
		}
	}
	return kept
}

// isSumOf reports whether coarse could have been made from the finer cells that lie within it.
func isSumOf(coarse *summary.Cell, later []summary.Cell) bool {
	var total stats
	var samples []summary.Sample
	last := int64(math.MinInt64)
	for i := 0; i < len(later) && later[i].First <= coarse.Last(); i++ {
		c := &later[i]
		if c.Grain < coarse.Grain && c.First > last && c.Last() <= coarse.Last() && c.Adopted == coarse.Adopted {
			total.add(statsOfCell(c))
			samples = append(samples, c.Samples...)
			last = c.Last()
		}
	}
	if total.count != coarse.Good() {
		return false
	}
	if coarse.Samples == nil {
		sameSum := math.Abs(total.sum-coarse.Sum) <= roundingShare*math.Abs(coarse.Sum)
		return sameSum && total.min == coarse.Min && total.max == coarse.Max
	}
	return !slices.ContainsFunc(coarse.Samples, func(s summary.Sample) bool {
		_, found := slices.BinarySearchFunc(samples, s, compareSamples)
		return !found
	})
}

// narrowCell gives a cell a part of its slots, with that part's share of the holes.
func narrowCell(c *summary.Cell, first, count int64) {
	c.Holes = c.Holes * count / c.Count
	c.First = first
	c.Count = count
}

// addCoarse says which rows have no figure because they are finer than the summaries, and what to ask instead.
func (n *noticeList) addCoarse() {
	advice := map[summary.Grain]string{
		summary.Hours: "hour. For that time, ask for whole hours, shifts or longer periods",
		summary.Days:  "day. For that time, ask for whole days or longer periods, not split by shift or tariff",
	}
	for _, grain := range []summary.Grain{summary.Hours, summary.Days} {
		var names []string
		var all coarseCut
		for _, m := range n.scope.meters {
			if m.coarseCut.grain == grain && len(n.plan.used[m]) > 0 {
				names = append(names, fmt.Sprintf("%s of %s", m.Point, m.Device))
				all.add(m.coarseCut)
			}
		}
		until := n.scope.timeOf(ceil(all.until, quarter)).Format(time.RFC3339)
		n.add(names, "Some rows have no figure, since they are finer than the old summaries of these points: %s. "+
			"To stay within max_disk, those up to "+until+" were reduced to one figure for each "+advice[grain]+".")
	}
	if slices.ContainsFunc(n.plan.sums, func(s *sum) bool { return s.lostPeak }) {
		n.notices = append(n.notices, "Peak demand is not known where old counters were reduced to one figure for each day.")
	}
}
