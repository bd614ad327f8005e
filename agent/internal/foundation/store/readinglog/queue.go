package readinglog

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// queue holds the records that are in the ledger but not yet on disk. They wait here for as long as commits fail.
type queue struct {
	outages []*sdk.Outage
	// filters has an entry for each queued outage that some outputs skip.
	filters map[*sdk.Outage]catalog.OutageFilter

	// rows point into the caller's frame, so that a commit which succeeds at once copies nothing.
	// The first kept of them are copies, which take keptBytes.
	rows            []rowRef
	kept, keptBytes int
	// sorted is the buffer in which a commit puts the rows in order.
	sorted []rowRef
}

func (q *queue) len() int { return len(q.outages) + len(q.rows) }

// addRow enters a reading in the ledger, replacing whatever the ledger had for its slot, and queues it.
func (q *queue) addRow(l *ledger.Ledger, f *frame.Frame, row *frame.Row) error {
	if err := l.AddRow(row); err != nil {
		return err
	}
	q.rows = append(q.rows, rowRef{Row: row, frame: f})
	return nil
}

// keepCopies copies the queued rows out of the callers' frames, which are about to be reused.
func (q *queue) keepCopies() {
	borrowed := q.rows[q.kept:]
	kept := &frame.Frame{}
	for _, row := range borrowed {
		kept.AddClone(row.frame, row.Row)
	}
	for i := range borrowed {
		borrowed[i] = rowRef{Row: &kept.Rows[i], frame: kept}
	}
	q.kept = len(q.rows)
	q.keptBytes += kept.Bytes()
}

// frame returns a copy of the queued records.
func (q *queue) frame() *frame.Frame {
	f := &frame.Frame{Outages: slices.Clone(q.outages)}
	for _, row := range q.rows {
		f.AddFrom(row.frame, row.Row)
	}
	return f
}

// encode makes the batches of a commit: first the outages in their order, and then the readings by slot and source.
func (q *queue) encode(e *batchEncoder, indexOf indexFunc) []batch {
	e.reset()
	e.addOutages(q.outages, indexOf)
	q.sorted = append(q.sorted[:0], q.rows...)
	e.addRowsBySlot(q.sorted, indexOf)
	clear(q.sorted)
	return e.batches
}

// addOutages is addRow for outages, which some outputs may have to skip.
func (q *queue) addOutages(l *ledger.Ledger, outages []*sdk.Outage, filter catalog.OutageFilter) error {
	for _, outage := range outages {
		if err := l.Add(outage); err != nil {
			return err
		}
		q.outages = append(q.outages, outage)
		if !filter.Equal(catalog.OutageFilter{}) {
			q.filters[outage] = filter
		}
	}
	return nil
}

// addForLacking queues outages, split so that each output is sent only the slots whose records it may lack.
func (q *queue) addForLacking(l *ledger.Ledger, outages []*sdk.Outage, taken catalog.TakenBefore) error {
	outputs := slices.Sorted(maps.Keys(taken))
	edges := slices.Compact(slices.Sorted(maps.Values(taken)))
	for _, edge := range edges {
		var skipped []string
		for _, output := range outputs {
			if taken[output] >= edge {
				skipped = append(skipped, output)
			}
		}
		earlier, later := splitOutages(outages, time.Unix(0, edge))
		if err := q.addOutages(l, earlier, catalog.OutageFilter{SkippedBy: skipped}); err != nil {
			return err
		}
		outages = later
	}
	return q.addOutages(l, outages, catalog.OutageFilter{})
}

// splitOutages divides outages into their slots that start before a time, and the rest.
func splitOutages(outages []*sdk.Outage, edge time.Time) (earlier, later []*sdk.Outage) {
	for _, outage := range outages {
		schedule := clock.Of(outage.Source)
		switch {
		case !edge.After(outage.From):
			later = append(later, outage)
		case !edge.Before(outage.To) || !schedule.Ceil(edge).Before(outage.To):
			earlier = append(earlier, outage)
		default:
			before := *outage
			before.To = schedule.Ceil(edge)
			earlier = append(earlier, &before)
			after := *outage
			after.From = before.To
			later = append(later, &after)
		}
	}
	return earlier, later
}

// filteredRanges returns the positions and filters of the queued outages, for a commit that begins at from.
func (q *queue) filteredRanges(from catalog.Position) []catalog.FilteredRange {
	var filteredRanges []catalog.FilteredRange
	for i, outage := range q.outages {
		at := from.Add(i) // A commit puts the outages first, and keeps their order.
		filter, ok := q.filters[outage]
		if !ok {
			continue
		}

		last := len(filteredRanges) - 1
		if last >= 0 && filteredRanges[last].End() == at && filteredRanges[last].Equal(filter) {
			filteredRanges[last].Count++
		} else {
			filteredRanges = append(filteredRanges, catalog.FilteredRange{From: at, Count: 1, OutageFilter: filter})
		}
	}
	return filteredRanges
}

func (q *queue) clear() {
	q.outages = nil
	clear(q.rows)
	q.rows = q.rows[:0]
	q.kept = 0
	q.keptBytes = 0
	clear(q.filters)
}
