package eventlog

import (
	"database/sql"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// eventsPerRead keeps a read short and its memory small.
const eventsPerRead = 256

// Reader reads events and runs. It is not safe for concurrent use.
type Reader struct{ files *seglog.Reader }

// NewReader returns a reader that shares its connections and its list of damage with files.
func NewReader(files *seglog.Reader) *Reader { return &Reader{files: files} }

// Next returns a few consecutive events at or after from, and the position of the first.
// It stops before a gap in the sequence, which events leave that were lost or given up.
func (r *Reader) Next(from catalog.Position) (at catalog.Position, records []sdk.Record, err error) {
	var ends catalog.Positions
	if folder := r.files.Folder(); folder != nil {
		ends, _ = folder.Catalog.Ends()
	}
	err = r.files.ReadFile(Schema, func(db *sql.DB) error {
		at = catalog.Later(from, ends[catalog.Events])
		records = nil
		rows, err := loadEventRows(db, "sequence >= ? ORDER BY sequence LIMIT ?", from.Sequence, eventsPerRead)
		if err != nil {
			return err
		}
		if len(rows) > 0 {
			at.Sequence = rows[0].sequence
		}
		for i, row := range rows {
			if row.sequence != at.Sequence+int64(i) {
				break
			}
			records = append(records, decodeEvent(row.data, row.time))
		}
		if at == from {
			return nil
		}
		// Some sequence numbers were skipped. Unless their events were given up, new damage could be hiding them.
		givenUp, err := LoadGivenUp(db)
		if err != nil || at.Sequence <= givenUp.End {
			return err
		}
		return Schema.Check(db)
	})
	return at, records, err
}

// Between yields the events of [from, to) in the order of their times. With no types, it yields every type.
func (r *Reader) Between(from, to time.Time, types []string, yield func(*sdk.Event) error) error {
	const where = "time >= ? AND time < ? AND (? OR type IN (SELECT value FROM json_each(?))) ORDER BY time LIMIT ?"
	next := from.UnixNano()
	for {
		events, err := r.loadEvents(where, next, to.UnixNano(), len(types) == 0, sqlite.JSONList(types), eventsPerRead)
		if err != nil {
			return err
		}
		for _, event := range events {
			next = event.Time.UnixNano() + 1
			if err := yield(event); err != nil {
				return err
			}
		}
		if len(events) < eventsPerRead {
			return nil
		}
	}
}

// OfRun returns a run's events of one type, in order.
func (r *Reader) OfRun(run *Run, eventType string) ([]*sdk.Event, error) {
	return r.loadEvents("run = ? AND type = ? ORDER BY sequence", RunKey(run.Input, run.ID), eventType)
}

// Last returns the event that was stored last, or nil.
func (r *Reader) Last() (*sdk.Event, error) {
	events, err := r.loadEvents("TRUE ORDER BY sequence DESC LIMIT 1")
	if err != nil || len(events) == 0 {
		return nil, err
	}
	return events[0], nil
}

// Latest returns up to limit events of one type, the latest first.
func (r *Reader) Latest(eventType string, limit int) ([]*sdk.Event, error) {
	// The subquery is needed: with a plain "type = ?", SQLite substitutes that constant for the column when it computes
	// the checksum of each row that it scans, so rows of other types would look damaged.
	const where = `sequence IN (SELECT sequence FROM events WHERE type = ? ORDER BY sequence DESC LIMIT ?)
		ORDER BY sequence DESC`
	return r.loadEvents(where, eventType, limit)
}

// Count returns the number of events in [from, end).
func (r *Reader) Count(from, end catalog.Position) (int64, error) {
	var count int64
	err := r.files.ReadFile(Schema, func(db *sql.DB) error {
		const query = "SELECT count(*) FROM events WHERE sequence >= ? AND sequence < ?"
		return db.QueryRow(query, from.Sequence, end.Sequence).Scan(&count)
	})
	return count, err
}

// CheckCount notes damage if more of the events before end are missing than the catalog knows of.
func (r *Reader) CheckCount(end int64) error {
	return r.files.ReadFile(Schema, func(db *sql.DB) error {
		var known int64
		r.files.WithCatalog(func(c *catalog.Contents) { known = c.LostEvents })
		missing, err := countMissing(db, end)
		if err != nil {
			return err
		}
		if missing > known {
			r.files.Damage.Add(Schema.File, seglog.ErrMissing)
		}
		return nil
	})
}

// Runs returns every run, oldest first.
func (r *Reader) Runs() ([]*Run, error) { return r.loadRuns("TRUE") }

// The keys of an input's runs begin with its name and '/', and '0' is the character after that.
// So the next two queries read a range of the index.

// RunAfter returns the input's run that began next after this one, or nil.
func (r *Reader) RunAfter(run *Run) (*Run, error) {
	const where = "run > ?1 AND run < ?2 || '0' AND input = ?2 ORDER BY run LIMIT 1"
	runs, err := r.loadRuns(where, RunKey(run.Input, run.ID), run.Input)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	return runs[0], nil
}

// UnanalyzedRuns returns an input's runs that the analyzers have not finished, oldest first.
func (r *Reader) UnanalyzedRuns(input string) ([]*Run, error) {
	return r.loadRuns("run > ?1 || '/' AND run < ?1 || '0' AND input = ?1 AND NOT analyzed", input)
}

func (r *Reader) loadRuns(where string, args ...any) ([]*Run, error) {
	var runs []*Run
	err := r.files.ReadFile(Schema, func(db *sql.DB) (err error) {
		runs, err = loadRuns(db, where, args...)
		return err
	})
	return runs, err
}

func (r *Reader) loadEvents(where string, args ...any) ([]*sdk.Event, error) {
	var events []*sdk.Event
	err := r.files.ReadFile(Schema, func(db *sql.DB) (err error) {
		events, err = loadEvents(db, where, args...)
		return err
	})
	return events, err
}
