package copies

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
)

const (
	// cellLength is the longest time that the summaries sum up as one.
	cellLength = 15 * time.Minute
	// updateInterval is how often a copy's ledger and summaries are brought up to date, as the store's summaries are.
	updateInterval = 15 * time.Minute
	// In between, the ledger is saved as the store's is: after recordsPerLedgerSave records, or slotsPerLedgerSave for
	// each device if that is more. Each reader has to apply the records since.
	recordsPerLedgerSave = 50_000
	slotsPerLedgerSave   = 30
)

// Summaries is what a copy needs of the summaries, which a higher layer owns. Pass summary.ForCopies.
type Summaries struct {
	Schema *sqlite.Schema
	// Position returns the position of the first reading that a file lacks.
	Position func(sqlite.RowQuerier) (catalog.Position, error)
	// Update brings a copy's file up to its last reading. It calls beforeSave before each commit, with the slots of
	// any revisions that it could not sum up.
	Update func(ctx context.Context, reader *store.Reader, db *sql.DB, beforeSave func(missed catalog.Span) error) error
	// History returns the summaries of the copy in a folder as a part of history. do calls a function with their file.
	// If History is nil, they never get coarser.
	History func(dir string, do func(func(*sql.DB) error) error) aging.Part
}

// revisions is the revised readings that a copy has yet to sum up. To do so, it needs the readings around them.
type revisions struct {
	// slots covers the quarter hours of the revisions that come before end.
	slots catalog.Span
	end   catalog.Position
}

// add notes revisions of some slots, the last of which comes before end.
func (v *revisions) add(slots catalog.Span, end, summarized catalog.Position) {
	if slots.Empty() {
		return
	}
	slots = catalog.Span{First: slots.First - int64(cellLength), Last: slots.Last + int64(cellLength)}
	v.slots = v.pending(summarized).Join(slots)
	v.end = end
}

// pending returns the slots whose readings the next update may need.
func (v *revisions) pending(summarized catalog.Position) catalog.Span {
	if summarized.Before(v.end) {
		return v.slots
	}
	return catalog.NoSlots
}

// hasRevisedRemoved reports whether the next update may need readings that a replica has removed.
func hasRevisedRemoved(r *replica) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.contents.Expired, r.revised.pending(r.summarized).Overlaps)
}

// updateIfDue updates a replica's ledger and summaries, if it is time to.
func updateIfDue(ctx context.Context, r *replica, now time.Time) error {
	r.updateMu.Lock()
	defer r.updateMu.Unlock()
	if now.Sub(r.updated).Abs() >= updateInterval {
		return updateLocked(ctx, r, now)
	}
	if recordsAfterLedger(r) >= int64(max(recordsPerLedgerSave, slotsPerLedgerSave*r.devices)) {
		return saveLedger(r)
	}
	return nil
}

// update brings a replica's ledger and summaries up to its last record. Records can be appended meanwhile.
func update(ctx context.Context, r *replica, now time.Time) error {
	r.updateMu.Lock()
	defer r.updateMu.Unlock()
	r.updated = time.Time{} // If this update fails, the next is due at once.
	return updateLocked(ctx, r, now)
}

func updateLocked(ctx context.Context, r *replica, now time.Time) error {
	var ledgerIsBehind, summariesAreBehind bool
	err := r.with(func() error {
		ledgerIsBehind = r.inLedger.Before(endOf(&r.contents))
		summariesAreBehind = r.summarized.Before(endOf(&r.contents))
		return nil
	})
	if err == nil && ledgerIsBehind {
		err = saveLedger(r)
	}
	if err == nil && summariesAreBehind {
		err = saveSummaries(ctx, r)
	}
	if err == nil {
		r.updated = now
	}
	return err
}

func recordsAfterLedger(r *replica) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	var records int64
	for _, e := range r.contents.Segments {
		switch {
		case e.ID == r.inLedger.Segment:
			records += e.Count - r.inLedger.Sequence
		case e.ID > r.inLedger.Segment:
			records += e.Count
		}
	}
	return records
}

// withFile calls use with a reader of a replica, and with one of its databases open for writing.
func withFile(r *replica, file string, use func(*store.Reader, *sql.DB) error) error {
	reader, err := store.OpenReader(r.dir.Path())
	if err != nil {
		return err
	}
	defer reader.Close()
	db, err := sqlite.OpenForWriting(r.dir.Path(file), walBytes)
	if err != nil {
		return r.explainWrite(file, err)
	}
	defer db.Close()
	return r.explainWrite(file, use(reader, db))
}

func saveLedger(r *replica) error {
	return withFile(r, ledger.Schema.File, func(reader *store.Reader, db *sql.DB) error {
		// With the catalog, a later loss of the records shows as damage.
		at, devices, err := readinglog.SaveLedgerOfCopy(reader.Readings, db, func() error { return r.with(r.saveCatalog) })
		if err != nil {
			return err
		}
		r.devices = devices
		return r.with(func() error {
			r.inLedger = at
			return nil
		})
	})
}

func saveSummaries(ctx context.Context, r *replica) error {
	beforeSave := func(missed catalog.Span) error {
		return r.with(func() error {
			if missed.Empty() {
				return r.syncSegment()
			}
			r.contents.AddUnsummarized(missed)
			r.contents.Copy.RevisedAt = endOf(&r.contents)
			return r.saveCatalog()
		})
	}
	return withFile(r, r.summaries.Schema.File, func(reader *store.Reader, db *sql.DB) error {
		if err := r.summaries.Update(ctx, reader, db, beforeSave); err != nil {
			return err
		}
		at, err := r.summaries.Position(db)
		if err != nil {
			return err
		}
		return r.with(func() error {
			r.summarized = at
			return nil
		})
	})
}
