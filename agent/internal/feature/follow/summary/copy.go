package summary

import (
	"context"
	"database/sql"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ForCopies lets the copy of a store keep summaries of its own.
var ForCopies = copies.Summaries{Schema: Schema, Position: savedPosition, Update: updateCopy}

// updateCopy is [copies.Summaries.Update].
func updateCopy(ctx context.Context, reader *store.Reader, db *sql.DB, beforeSave func(catalog.Span) error) error {
	b, err := openBook(reader.Dir(), db)
	if err != nil {
		return err
	}
	defer b.close()

	revised := &revisions{missed: catalog.NoSlots}
	save := func() error {
		if err := reader.Damage(); err != nil {
			return err
		}
		if err := beforeSave(revised.missed); err != nil {
			return err
		}
		revised.missed = catalog.NoSlots
		return b.save()
	}
	s := summarizer{book: b, reader: reader, wanted: func(Series) bool { return true }, save: save, revisions: revised}
	return s.catchUp(ctx)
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

func (r *revisions) add(records []sdk.Record) {
	if r == nil {
		return
	}
	for _, record := range records {
		reading, ok := record.(*sdk.Reading)
		if !ok || reading.Revision <= 1 {
			continue
		}
		slot := reading.Slot.UnixNano()
		key := deviceQuarter{device: ledger.KeyOf(reading.Source), quarter: Floor(slot, Quarter)}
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
