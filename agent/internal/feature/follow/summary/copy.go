package summary

import (
	"context"
	"database/sql"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// ForCopies lets the copy of a store keep summaries of its own.
var ForCopies = copies.Summaries{Schema: Schema, Position: savedPosition, Update: updateCopy}

// ForCopiesWith is ForCopies for copies whose old days may get coarser. newCoarsener is called for each step, with a
// reader of the copy.
func ForCopiesWith(newCoarsener func(*store.Reader) (*Coarsener, error)) copies.Summaries {
	summaries := ForCopies
	summaries.History = func(dir string, do func(func(*sql.DB) error) error) aging.Part {
		return newHistory(do, func() (*Coarsener, error) {
			reader, err := store.OpenReader(dir)
			if err != nil {
				return nil, err
			}
			defer reader.Close()
			return newCoarsener(reader)
		})
	}
	return summaries
}

// updateCopy is [copies.Summaries.Update].
func updateCopy(ctx context.Context, reader *store.Reader, db *sql.DB, beforeSave func(catalog.Span) error) error {
	revised := &revisions{missed: catalog.NoSlots}
	s := saver{do: func(use func(*sql.DB) error) error { return use(db) }, revisions: revised}
	s.beforeSave = func() error {
		if err := reader.Damage(); err != nil {
			return err
		}
		if err := beforeSave(revised.missed); err != nil {
			return err
		}
		revised.missed = catalog.NoSlots
		return nil
	}
	return s.update(ctx, reader)
}

// revisions finds the revised values that a copy cannot sum up. A copy keeps fewer readings than its store, so the
// store may replace a value of a cell whose other values the copy no longer has. The methods do nothing on nil.
type revisions struct {
	// slots has the revised slots of the present round.
	slots map[deviceQuarter]catalog.Span
	// missed covers the cells that may still have a value which has been replaced.
	missed catalog.Span
}

type deviceQuarter struct {
	device  ledger.Key
	quarter int64
}

func (r *revisions) startRound() {
	if r != nil {
		r.slots = map[deviceQuarter]catalog.Span{}
	}
}

func (r *revisions) add(f *frame.Frame) {
	if r == nil {
		return
	}
	for i := range f.Rows {
		row := &f.Rows[i]
		if row.Revision <= 1 {
			continue
		}
		slot := row.Slot
		key := deviceQuarter{device: ledger.KeyOf(row.Source), quarter: Floor(slot, Quarter)}
		span := catalog.Span{First: slot, Last: slot}
		if earlier, ok := r.slots[key]; ok {
			span = span.Join(earlier)
		}
		r.slots[key] = span
	}
}

// noteKept takes the old cells of a series that are kept as they are, and the cells of the readings that are left.
func (r *revisions) noteKept(device ledger.Key, kept, fresh []Cell) {
	if r == nil {
		return
	}
	for _, c := range kept {
		revised, ok := r.slots[deviceQuarter{device: device, quarter: Floor(c.First, Quarter)}]
		if ok && c.Overlaps(revised.First, revised.Last) && anyOverlaps(fresh, c.First, c.Last()) {
			r.missed = r.missed.Join(catalog.Span{First: c.First, Last: c.Last()})
		}
	}
}
