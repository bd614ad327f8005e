package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
)

// subject is a series under its present name.
type subject struct {
	Series
	// entries has more than one if the device was renamed.
	entries []*summary.Entry
	// spans says, for each entry, when its name was this device's.
	spans [][]correction.Span
	// first and last are the slots of its readings, of any quality.
	first, last int64
	// corrections are the standing ones that apply to it.
	corrections []correction.Correction
	// present is what the pipeline declares of it now, or nil if it has left the pipeline.
	present *summary.Facts
}

// history is what is known of a subject in and around a period. Loading
// another subject into it reuses its memory.
type history struct {
	// cells are in order, and corrected.
	cells []summary.Cell
	// unusable has the first slot of each cell that was dropped because a correction cuts through it.
	unusable []int64
	// epochs is empty only if there is no cell and the subject has left the pipeline.
	epochs []epoch
	// curve is empty unless the subject is a counter.
	curve   counter.Curve
	samples []counter.Sample
}

// Margins are counted in days with Good values.
const (
	narrowMargin = 16
	// wideMargin settles any counter that rises on most days.
	wideMargin = counter.ContextDays + narrowMargin
	allDays    = math.MaxInt32
)

// load fills h for the period [from, to). Of a counter it reads as many days around the
// period as it takes to be sure that reading more would change nothing.
func (h *history) load(b *summary.Book, s *subject, from, to int64) error {
	margin := 1
	if s.Counter && (len(s.entries) > 1 || len(s.entries[0].Attached) > 0) {
		margin = wideMargin // the days of one part say nothing of how far another's reach
	}
	for ; ; margin = h.widerMargin(margin) {
		more, err := h.read(b, s, from, to, margin)
		if err != nil || !s.Counter {
			return err
		}
		stableBefore := !more.Before || h.curve.IsStableFrom(from)
		stableAfter := !more.After || h.curve.IsStableTo(to)
		if stableBefore && stableAfter || margin == allDays {
			return nil
		}
	}
}

func (h *history) widerMargin(margin int) int {
	switch {
	case margin < narrowMargin && h.curve.IsPlain():
		return narrowMargin
	case margin < wideMargin:
		return wideMargin
	case margin == wideMargin:
		return 4 * wideMargin
	}
	return allDays
}

// read fills h with the period, and so many days with Good values on each side.
func (h *history) read(b *summary.Book, s *subject, from, to int64, margin int) (more summary.Beyond, err error) {
	h.cells = h.cells[:0]
	h.unusable = h.unusable[:0]
	parts := 0
	for i, e := range s.entries {
		start := len(h.cells)
		var own summary.Beyond
		h.cells, own, err = b.CellsAround(h.cells, e, from, to, margin)
		if err != nil {
			return summary.Beyond{}, err
		}
		more = summary.Beyond{Before: more.Before || own.Before, After: more.After || own.After}
		for _, packed := range e.Attached {
			h.cells, err = b.Unpack(h.cells, e.Series, packed)
			if err != nil {
				// The error is not wrapped, since it is no damage to this store.
				return summary.Beyond{}, fmt.Errorf("reading another member's summary of %s of %s: %s", e.Point, e.Device, err.Error())
			}
		}
		h.dropOtherDevices(s, i, start)
		parts += 1 + len(e.Attached)
	}
	if parts > 1 {
		h.cells = unite(h.cells)
	}
	h.correctCells(s)
	if err := h.findEpochs(s); err != nil {
		return summary.Beyond{}, err
	}
	h.samples = h.samples[:0]
	if s.Counter {
		h.listSamples(s)
	}
	h.curve.Trace(h.samples, s.corrections)
	return more, nil
}

func (h *history) findEpochs(s *subject) error {
	h.epochs = nil
	for i := range h.cells {
		c := &h.cells[i]
		if i > 0 && c.Facts == h.cells[i-1].Facts {
			continue
		}
		// Summaries from before facts were kept have none. There were no ratios then.
		f := &summary.Facts{Ratio: 1}
		if s.present != nil {
			f.Tags = s.present.Tags
		}
		if c.Facts != "" {
			var err error
			f, err = summary.DecodeFacts(c.Facts)
			if err != nil {
				return err
			}
		}
		// A parent that was declared only later applies too, since the wiring is older than its description.
		if f.Parent == "" && s.present != nil {
			f.Parent = s.present.Parent
			f.ParentInput = s.present.ParentInput
		}
		h.epochs = append(h.epochs, epoch{c.First, f})
	}
	if len(h.epochs) == 0 && s.present != nil {
		h.epochs = []epoch{{math.MinInt64, s.present}}
	}
	return nil
}

func (h *history) listSamples(s *subject) {
	var declared *counter.Facts
	epochs := h.epochs
	for i := range h.cells {
		c := &h.cells[i]
		if len(epochs) > 0 && epochs[0].from <= c.First {
			declared = counterFacts(epochs[0].Facts, s.present)
			epochs = epochs[1:]
		}
		afterGap := i > 0 && c.First-h.cells[i-1].Last() > max(c.Interval, h.cells[i-1].Interval)
		for j, kept := range c.Samples {
			h.samples = append(h.samples, counter.Sample{
				At: kept.At, Value: kept.Value, Facts: declared, Interval: c.Interval,
				Gap: j == 0 && afterGap,
				// Cells without facts were thinned by a rule that can hide a jump.
				Even: kept.Climbed && c.Facts != "",
			})
		}
	}
}

// subjects returns those that a request selects, in order.
func subjects(b *summary.Book, q Request) []*subject {
	present := map[Series]*summary.Facts{}
	for _, source := range q.Present {
		for i, p := range source.Points {
			if k := summary.SeriesOf(source, p); p.Type.Numeric() && q.Select(k) {
				present[k] = summary.FactsOf(source, i)
			}
		}
	}
	list := joinRenamed(b.Entries(func(e *summary.Entry) bool { return e.First <= e.Last }), q.Corrections)
	list = slices.DeleteFunc(list, func(s *subject) bool { return !q.Select(s.Series) })
	for _, s := range list {
		s.present = present[s.Series]
	}
	slices.SortStableFunc(list, func(a, b *subject) int {
		return cmp.Or(summary.CompareNames(a.Series, b.Series), cmp.Compare(a.first, b.first))
	})
	return list
}
