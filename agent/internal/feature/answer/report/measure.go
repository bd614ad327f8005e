package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
)

// gauge measures one meter at a time. It belongs to one goroutine, and reuses its memory.
type gauge struct {
	*reporter
	meter   *realMeter
	history history
	// unmeasured is the time before a counter's first value, and that after its last if a later one is overdue.
	unmeasured [2]span
	// measured keeps the measures of all time, which several sums often need.
	measured map[*grid][]measure
	quarters meterQuarters
}

// measure is what one meter has of one row.
type measure struct {
	row   int // in the grid
	times spans
	use   counter.Use
	stats stats
	count completeness.Count
	// missing says that the meter has no figure, though it should have had one.
	missing bool
	// partial says that some of the time lies outside a counter's values. For another
	// point, it says that nothing was expected in some of the time, as before it was added.
	partial bool
}

// stats sums up the Good values of a point that is no counter.
type stats struct {
	count         int64
	min, max, sum float64
	estimated     bool
}

func (s *stats) add(other stats) {
	switch {
	case other.count == 0:
	case s.count == 0:
		*s = other
	default:
		s.count += other.count
		s.min = min(s.min, other.min)
		s.max = max(s.max, other.max)
		s.sum += other.sum
		s.estimated = s.estimated || other.estimated
	}
}

func (m *measure) hasFigure() bool { return m.use.Consumption != nil || m.stats.count > 0 }

func (g *gauge) load(m *realMeter) error {
	g.meter = m
	g.measured = map[*grid][]measure{}
	g.quarters.filled = false
	g.unmeasured = [2]span{}
	period := g.frame.whole
	if !m.hasReadings() || isEmpty(period) {
		g.history = history{}
		m.loaded = true
		return nil
	}
	// A share such as a third is counted from midnight.
	if err := g.history.load(g.book, m.subject, summary.Floor(period.From, day), period.To); err != nil {
		return err
	}
	g.findUnmeasured()
	if m.loaded {
		return nil
	}
	m.loaded = true
	m.epochs = g.history.epochs
	use := g.history.curve.Use(period.From, period.To)
	m.hasFigure = use.Consumption != nil
	g.keepQuestions(use.Steps)
	if step, ok := g.history.curve.QuestionAcross(period.To); ok {
		g.keepQuestions([]counter.Step{step})
	}
	for _, step := range use.Steps {
		if step.Correction == "" {
			continue
		}
		if m.explainedBy == nil {
			m.explainedBy = map[string]bool{}
		}
		m.explainedBy[step.Correction] = true
	}
	return nil
}

func (g *gauge) findUnmeasured() {
	first, last, ok := g.history.curve.Span()
	if !ok {
		return
	}
	g.unmeasured[0] = span{From: allTime.From, To: first}
	// Slots before the horizon are due. The present one may still be answered.
	interval := g.history.cells[len(g.history.cells)-1].Interval
	horizon := max(g.meter.last+1, g.Now.UnixNano()-interval)
	if last+interval < horizon {
		g.unmeasured[1] = span{From: last, To: horizon}
	}
}

// due returns the time up to now for which the meter should have a figure.
func (g *gauge) due() span {
	return overlap(g.meter.life, span{From: allTime.From, To: max(g.Now.UnixNano(), g.meter.last)})
}

// measure returns the meter's share of each row of a grid that has some of these times.
func (g *gauge) measure(c *grid, times spans) []measure {
	if list, known := g.measured[c]; known && times.isAllTime() {
		return list
	}
	m := g.meter
	var list []measure
	for i, row := range c.rows {
		period := span{From: row.From, To: row.To}
		isNear := overlaps(period, m.life) || m.first < period.To && m.last >= period.From
		if !overlaps(period, g.frame.active) || !isNear && !lacksSlots(m.count(spans{period})) {
			continue
		}
		if own := c.times[i].intersect(times); len(own) > 0 {
			list = append(list, g.measureRow(i, own, c.judged))
		}
	}
	if times.isAllTime() {
		g.measured[c] = list
	}
	return list
}

func (g *gauge) measureRow(row int, times spans, judged span) measure {
	result := measure{row: row, times: times, count: g.meter.count(times)}
	if g.meter.Counter {
		result.use = g.history.curve.Sum(times)
	} else {
		result.stats = g.statsOf(times)
	}
	if !result.hasFigure() {
		result.missing = times.reach(overlap(g.due(), judged)) || lacksSlots(result.count)
		return result
	}
	if !g.meter.Counter {
		result.partial = slices.ContainsFunc(times.within(judged), func(s span) bool {
			return g.meter.slots.Uncounted(time.Unix(0, s.From), time.Unix(0, s.To)) > 0
		})
	}
	for _, unmeasured := range g.unmeasured {
		result.partial = result.partial || times.reach(overlap(unmeasured, judged))
	}
	return result
}

func (g *gauge) statsOf(times spans) (result stats) {
	cells := g.history.cells
	lacksValues := false
	for _, s := range times {
		i, _ := slices.BinarySearchFunc(cells, s.From, func(c summary.Cell, at int64) int { return cmp.Compare(c.First, at) })
		for ; i < len(cells) && cells[i].First < s.To; i++ {
			c := &cells[i]
			result.add(stats{c.Count, c.Min, c.Max, c.Sum, c.Apportioned})
		}
		lacksValues = lacksValues || g.history.lacksValues(s.From, s.To)
	}
	result.estimated = result.estimated || lacksValues
	return result
}
