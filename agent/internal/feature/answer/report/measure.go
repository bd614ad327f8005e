package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
)

// worker loads one meter at a time, and measures it in the rows of a grid. It belongs to one goroutine, and
// reuses its memory.
type worker struct {
	scope   *scope
	meter   *realMeter
	history history
	// unmeasured is the time before a counter's first value, and that after its last if a later one is overdue.
	unmeasured [2]span
	// measured caches each grid's measures for terms that apply at all times, since several sums often need them.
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
	// disputed says that the figure depends on values about which two stores disagree.
	disputed bool
	// inexact says that the summaries lack some of the values, or mix corrected values with others.
	inexact bool
	// tooCoarse says that it is missing because the row is finer than the summaries.
	tooCoarse bool
}

// stats sums up the Good values of a point that is no counter.
type stats struct {
	count         int64
	min, max, sum float64
	estimated     bool
	// hasHoles says that some cell does not know the places of its values.
	hasHoles bool
}

func statsOfCell(c *summary.Cell) stats {
	return stats{count: c.Good(), min: c.Min, max: c.Max, sum: c.Sum, estimated: c.Apportioned, hasHoles: c.Holes > 0}
}

func (s *stats) add(other stats) {
	if other.count == 0 {
		return
	}
	if s.count == 0 {
		*s = other
		return
	}
	s.count += other.count
	s.min = min(s.min, other.min)
	s.max = max(s.max, other.max)
	s.sum += other.sum
	s.estimated = s.estimated || other.estimated
	s.hasHoles = s.hasHoles || other.hasHoles
}

func (m *measure) hasFigure() bool { return m.use.Consumption != nil || m.stats.count > 0 }

// load unpacks a meter's history in place of the last one's.
func (w *worker) load(m *realMeter) error {
	w.meter = m
	w.measured = map[*grid][]measure{}
	w.quarters.filled = false
	w.unmeasured = [2]span{}

	period := w.scope.frame.whole
	if !m.hasReadings() || isEmpty(period) {
		w.history = history{}
		m.loaded = true
		return nil
	}

	// The history must begin at midnight UTC, from which multiplier.applyToUse counts a share such as a third.
	if err := w.history.load(w.scope.book, m.subject, summary.Floor(period.From, day), period.To); err != nil {
		return err
	}
	w.findUnmeasured()
	if !m.loaded {
		w.describeMeter()
	}
	return nil
}

// describeMeter keeps what the report needs to know of the loaded meter after its history is gone.
func (w *worker) describeMeter() {
	m := w.meter
	period := w.scope.frame.whole
	m.loaded = true
	m.epochs = w.history.epochs
	m.disputed = w.history.disputed.within(period)
	use := w.history.curve.Use(period.From, period.To)
	m.hasFigure = use.Consumption != nil

	w.keepQuestions(use.Steps)
	if step, ok := w.history.curve.QuestionAcross(period.To); ok {
		w.keepQuestions([]counter.Step{step})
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
}

func (w *worker) findUnmeasured() {
	first, last, ok := w.history.curve.Span()
	if !ok {
		return
	}
	w.unmeasured[0] = span{From: allTime.From, To: first}
	// Slots before the horizon are overdue. The current slot may still be answered.
	interval := w.history.cells[len(w.history.cells)-1].Interval
	horizon := max(w.meter.last+1, w.scope.Now.UnixNano()-interval)
	if last+interval < horizon {
		w.unmeasured[1] = span{From: last, To: horizon}
	}
}

// due returns the time up to now for which the meter should have a figure.
func (w *worker) due() span {
	return overlap(w.meter.lifetime, span{From: allTime.From, To: max(w.scope.Now.UnixNano(), w.meter.last)})
}

// measure returns the meter's share of each row of a grid that has some of these times.
func (w *worker) measure(rowGrid *grid, times spans) []measure {
	if list, known := w.measured[rowGrid]; known && times.isAllTime() {
		return list
	}

	m := w.meter
	var list []measure
	for i, row := range rowGrid.rows {
		period := span{From: row.From, To: row.To}
		isNear := overlaps(period, m.lifetime) || m.hasReadingsAround(period)
		if !overlaps(period, w.scope.frame.active) || !isNear && !lacksSlots(m.count(spans{period})) {
			continue
		}
		if shared := rowGrid.times[i].intersect(times); len(shared) > 0 {
			list = append(list, w.measureRow(i, shared, rowGrid.dueTime))
		}
	}
	if times.isAllTime() {
		w.measured[rowGrid] = list
	}
	return list
}

func (w *worker) measureRow(row int, times spans, dueTime span) measure {
	result := measure{row: row, times: times, count: w.meter.count(times)}
	if w.meter.Counter {
		result.use = w.history.curve.Sum(times)
	} else {
		result.stats = w.statsOf(times)
	}

	if cut := w.history.coarse.cutBy(times...); cut.exists() {
		w.meter.coarseCut.add(cut)
		result.use = counter.Use{Unbooked: result.use.Unbooked, Steps: result.use.Steps}
		result.stats = stats{}
		result.missing = true
		result.tooCoarse = true
		return result
	}
	if !result.hasFigure() {
		result.missing = times.overlaps(overlap(w.due(), dueTime)) || lacksSlots(result.count)
		return result
	}

	result.disputed = slices.ContainsFunc(times, w.history.disputed.overlaps)
	// Values that another store or an import has in the holes of a coarse cell are in the ledger, and not in the cell.
	lacksValues := result.stats.hasHoles && result.count.Good > result.stats.count
	result.inexact = lacksValues || slices.ContainsFunc(times, w.history.isInexact)
	if !w.meter.Counter {
		result.partial = slices.ContainsFunc(times.within(dueTime), func(s span) bool {
			return w.meter.slots.Uncounted(time.Unix(0, s.From), time.Unix(0, s.To)) > 0
		})
	}
	for _, unmeasured := range w.unmeasured {
		result.partial = result.partial || times.overlaps(overlap(unmeasured, dueTime))
	}
	return result
}

func (w *worker) statsOf(times spans) (result stats) {
	cells := w.history.cells
	for _, s := range times {
		i, _ := slices.BinarySearchFunc(cells, s.From, func(c summary.Cell, at int64) int {
			return cmp.Compare(c.First, at)
		})
		for ; i < len(cells) && cells[i].First < s.To; i++ {
			result.add(statsOfCell(&cells[i]))
		}
	}
	return result
}
