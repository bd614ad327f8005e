package eventlog

import (
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// selectEnd gives the sequence number after the last event.
const selectEnd = "SELECT coalesce(max(sequence) + 1, 0) FROM events"

// Writer stores events and the state of runs. It is safe for concurrent use.
type Writer struct {
	folder *seglog.Folder
	file   *seglog.File

	resumed atomic.Bool
	// unchecked is set while the file has not been read in full since the start.
	unchecked atomic.Bool

	mu       sync.Mutex // held for the whole of a commit
	next     int64      // the next event's sequence number
	lastTime int64      // the last event's time

	// savesMu is a lock of its own, so that asking for a count never waits for a commit.
	savesMu sync.Mutex
	saves   map[string]int64 // by input
}

// NewWriter returns the writer of a folder's events. [Writer.Resume] must come before any commit.
func NewWriter(folder *seglog.Folder) *Writer {
	w := &Writer{folder: folder, saves: map[string]int64{}}
	w.file = folder.NewFile(writerSchema(), w.checkOnConnect)
	return w
}

// Resume sets the next sequence number to end, or to the one after the last stored event if that is later. Events that
// are missing before that number are recorded as lost.
func (w *Writer) Resume(end catalog.Position) error {
	var stored int64
	err := w.file.Do(func(db *sql.DB) error { return db.QueryRow(selectEnd).Scan(&stored) })
	if err != nil {
		return err
	}
	w.next = max(stored, end.Sequence)
	w.folder.Catalog.Advance(catalog.Events, catalog.Position{Sequence: w.next})
	w.resumed.Store(true)
	if w.unchecked.Load() {
		return nil
	}
	return w.file.Do(w.recordMissing)
}

// LastBlockSegment returns the last segment of blocks in which a run has ended, or 0.
func (w *Writer) LastBlockSegment() (int64, error) {
	var segment int64
	err := w.file.Do(func(db *sql.DB) error {
		return db.QueryRow("SELECT coalesce(max(state ->> '$.end.segment'), 0) FROM runs").Scan(&segment)
	})
	return segment, err
}

// recordMissing records the loss of events that were not known to be missing.
func (w *Writer) recordMissing(db *sql.DB) error {
	if err := w.relistCorrections(db); err != nil {
		return err
	}
	ends, _ := w.folder.Catalog.Ends()
	missing, err := countMissing(db, ends[catalog.Events].Sequence)
	if err != nil {
		return err
	}

	var newlyMissing int64
	w.folder.Catalog.With(func(c *catalog.Contents) {
		newlyMissing = max(0, missing-c.LostEvents)
		c.LostEvents += newlyMissing
	})
	if newlyMissing == 0 {
		return nil
	}
	loss := catalog.Loss{File: Schema.File, Records: newlyMissing, Reason: "events are missing"}
	return w.folder.Losses.Save(catalog.NewLossEntry(loss))
}

// Record saves the state of runs and adds events, in one commit. It skips an event whose id is already stored, and
// increases an event's time until no other event has the same time.
func (w *Writer) Record(runs []*Run, events []*sdk.Event) error {
	return w.commit(change{events: events, saved: runs})
}

// FinishAnalysis adds a run's last findings, and notes in the same commit that it needs no more analysis.
func (w *Writer) FinishAnalysis(run *Run, events []*sdk.Event) error {
	return w.commit(change{events: events, analyzed: run})
}

// change is what one commit writes.
type change struct {
	events   []*sdk.Event
	saved    []*Run
	analyzed *Run
}

func (w *Writer) commit(c change) error {
	w.mu.Lock()
	defer w.mu.Unlock()

	var next int64
	err := w.file.Transact(func(tx *sql.Tx) (err error) {
		next, err = w.insertEvents(tx, c.events)
		if err != nil {
			return err
		}
		return c.updateRuns(tx)
	})
	w.folder.Catalog.NoteWrite(catalog.Events, err)
	if err != nil {
		return fmt.Errorf("writing to %s: %w", w.file.Path(), err)
	}

	w.next = next
	w.countSaves(c.saved)
	w.folder.Catalog.Advance(catalog.Events, catalog.Position{Sequence: next})
	return nil
}

func (c change) updateRuns(tx *sql.Tx) error {
	for _, run := range c.saved {
		if err := saveRun(tx, run); err != nil {
			return err
		}
	}
	if c.analyzed == nil {
		return nil
	}
	_, err := tx.Exec("UPDATE runs SET analyzed = 1 WHERE run = ?", RunKey(c.analyzed.Input, c.analyzed.ID))
	return err
}

// insertEvents returns the sequence number after the events.
func (w *Writer) insertEvents(tx *sql.Tx, events []*sdk.Event) (int64, error) {
	// The end is read from the file, since a commit that reported failure may have succeeded.
	var next int64
	if err := tx.QueryRow(selectEnd).Scan(&next); err != nil {
		return 0, err
	}
	next = max(next, w.next)

	for _, event := range events {
		at, err := w.uniqueTime(tx, event.Time.UnixNano())
		if err != nil {
			return 0, err
		}
		result, err := tx.Exec("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO NOTHING",
			next, event.ID, RunKey(event.Input, event.Run), event.Type, at, encodeEvent(event))
		if err != nil {
			return 0, err
		}
		added, _ := result.RowsAffected() // SQLite always knows.
		next += added
	}
	return next, nil
}

// uniqueTime returns a time that no event has, at or just after at. An event is moved to after the previous event only
// if the two are less than a second apart, so that one event with a wrong time does not shift all later ones.
func (w *Writer) uniqueTime(tx *sql.Tx, at int64) (int64, error) {
	if at <= w.lastTime && w.lastTime < at+int64(time.Second) {
		at = w.lastTime + 1
	}
	for {
		var taken bool
		if err := tx.QueryRow("SELECT count(*) FROM events WHERE time = ?", at).Scan(&taken); err != nil {
			return 0, err
		}
		if !taken {
			w.lastTime = at
			return at, nil
		}
		at++
	}
}

// Saves counts the times that a run of an input was saved since the store was opened. The count rises before the
// catalog wakes its readers, so a reader that is woken sees the new count.
func (w *Writer) Saves(input string) int64 {
	w.savesMu.Lock()
	defer w.savesMu.Unlock()
	return w.saves[input]
}

func (w *Writer) countSaves(runs []*Run) {
	w.savesMu.Lock()
	defer w.savesMu.Unlock()
	for _, run := range runs {
		w.saves[run.Input]++
	}
}

// Runs returns every run, oldest first. Like the queries that follow, it uses the writer's own
// connection. So it repairs the file if need be, even for a caller that holds the store's other locks.
func (w *Writer) Runs() ([]*Run, error) { return w.loadRuns("TRUE") }

// UnendedRuns returns the runs that have no end.
func (w *Writer) UnendedRuns() ([]*Run, error) { return w.loadRuns("NOT ended") }

// UnanalyzedRuns returns the runs that the analyzers have not finished.
func (w *Writer) UnanalyzedRuns() ([]*Run, error) { return w.loadRuns("NOT analyzed") }

// HasRun reports whether an input has a run with this id.
func (w *Writer) HasRun(input, id string) (bool, error) {
	runs, err := w.loadRuns("run = ?", RunKey(input, id))
	return len(runs) > 0, err
}

func (w *Writer) loadRuns(where string, args ...any) ([]*Run, error) {
	var runs []*Run
	err := w.file.Do(func(db *sql.DB) (err error) {
		runs, err = loadRuns(db, where, args...)
		return err
	})
	return runs, err
}

// HolesAndLosses returns the events that explain why a run lacks samples.
func (w *Writer) HolesAndLosses(run *Run) ([]*sdk.Event, error) {
	var events []*sdk.Event
	err := w.file.Do(func(db *sql.DB) (err error) {
		events, err = loadEvents(db, "run = ? AND type IN (?, ?)", RunKey(run.Input, run.ID), TypeHole, TypeLost)
		return err
	})
	return events, err
}
