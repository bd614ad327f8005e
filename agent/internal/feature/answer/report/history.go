package report

import (
	"fmt"
	"math"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
)

// history is what is known of a subject in and around a period. Loading
// another subject into it reuses its memory.
type history struct {
	// cells are in order, and corrected.
	cells []summary.Cell
	// inexact has the times of coarse steps that a correction cuts through, and of cells that were dropped for that.
	inexact []span
	coarse  coarseSpans
	// disputed has the times whose figures depend on values about which two stores disagree.
	disputed spans
	// epochs is empty only if there is no cell and the subject has left the pipeline.
	epochs []epoch
	// curve is empty unless the subject is a counter.
	curve   counter.Curve
	samples []counter.Sample
}

// Margins are counted in days with Good values.
const (
	narrowMargin = 16
	// wideMargin is enough for any counter that rises on most days.
	wideMargin = counter.ContextDays + narrowMargin
	// widestMargin is the last that is tried before all days.
	widestMargin = 4 * wideMargin
	allDays      = math.MaxInt32
)

// load fills h for the period [from, to). Of a counter it reads as many days around the
// period as it takes to be sure that reading more would change nothing.
func (h *history) load(b *summary.Book, s *subject, from, to int64) error {
	margin := 1
	if s.Counter && (len(s.entries) > 1 || len(s.others[s.entries[0].Series]) > 0) {
		// The margin is counted for each name and store separately, so a narrow one could leave holes in the merged
		// cells.
		margin = wideMargin
	}
	for {
		more, err := h.read(b, s, from, to, margin)
		if err != nil {
			return err
		}
		if !s.Counter || margin == allDays {
			return nil
		}

		stableBefore := !more.Before || h.curve.IsStableFrom(from)
		stableAfter := !more.After || h.curve.IsStableTo(to)
		if stableBefore && stableAfter {
			return nil
		}
		margin = h.widerMargin(margin)
	}
}

func (h *history) widerMargin(margin int) int {
	switch {
	case margin < narrowMargin && h.curve.IsPlain():
		return narrowMargin
	case margin < wideMargin:
		return wideMargin
	case margin == wideMargin:
		return widestMargin
	}
	return allDays
}

// read fills h with the period, and so many days with Good values on each side.
// It returns on which sides there are more.
func (h *history) read(b *summary.Book, s *subject, from, to int64, margin int) (summary.Beyond, error) {
	more, err := h.readCells(b, s, from, to, margin)
	if err != nil {
		return summary.Beyond{}, err
	}
	h.correctCells(s)
	h.findCoarse(s)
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

// readCells reads and merges the subject's cells from under each of its names, and from each store.
func (h *history) readCells(b *summary.Book, s *subject, from, to int64, margin int) (summary.Beyond, error) {
	h.cells = h.cells[:0]
	h.inexact = h.inexact[:0]
	h.disputed = nil
	var more summary.Beyond
	parts := 0
	for i, e := range s.entries {
		start := len(h.cells)
		cells, beyond, err := b.CellsAround(h.cells, e, from, to, margin)
		if err != nil {
			return summary.Beyond{}, err
		}
		h.cells = cells
		more.Before = more.Before || beyond.Before
		more.After = more.After || beyond.After

		if err := h.addExcerpts(b, s.others[e.Series], start, s.adoptions[e.Series]); err != nil {
			return summary.Beyond{}, err
		}
		h.dropOtherDevices(s, i, start)
		parts += 1 + len(s.others[e.Series])
	}

	if parts > 1 {
		h.cells, h.disputed = settleConflicts(h.cells)
		h.cells = mergeCells(h.cells)
	}
	return more, nil
}

// addExcerpts appends the other stores' cells of an entry, whose own cells begin at start.
func (h *history) addExcerpts(b *summary.Book, excerpts []Excerpt, start int, adoptions []revise.Adoptions) error {
	if adoptions != nil {
		markAdopted(h.cells[start:], adoptions[0])
	}
	for i, x := range excerpts {
		first := len(h.cells)
		packed, err := x.packedCells()
		if err == nil {
			h.cells, err = b.Unpack(h.cells, x.Series, packed)
		}
		if err != nil {
			// The error is not wrapped, since it is no damage to this store.
			return fmt.Errorf("reading another member's summary of %s of %s: %s", x.Point, x.Device, err.Error())
		}
		if adoptions != nil {
			markAdopted(h.cells[first:], adoptions[i+1])
		}
	}
	return nil
}

// findEpochs begins an epoch wherever the cells' facts change.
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

		// A parent that was declared later applies to the past too, since the meter was wired before its parent was
		// declared.
		if f.Parent == "" && s.present != nil {
			f.Parent = s.present.Parent
			f.ParentInput = s.present.ParentInput
		}
		h.epochs = append(h.epochs, epoch{from: c.First, Facts: f})
	}
	if len(h.epochs) == 0 && s.present != nil {
		h.epochs = []epoch{{from: math.MinInt64, Facts: s.present}}
	}
	return nil
}

// listSamples lists a counter's samples for its curve.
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
				At:       kept.At,
				Value:    kept.Value,
				Facts:    declared,
				Interval: c.Interval,
				Gap:      j == 0 && afterGap,
				// Cells without facts come from an older version, whose rule for leaving out samples can hide a jump.
				Even: kept.Climbed && c.Facts != "",
			})
		}
	}
}
