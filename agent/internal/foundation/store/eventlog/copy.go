package eventlog

import (
	"database/sql"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

const eventsTable = "events"

// End returns the sequence number after the last event in a file.
func End(db *sql.DB) (int64, error) {
	var end int64
	err := db.QueryRow(selectEnd).Scan(&end)
	return end, err
}

// Checksum returns the checksum of the event with a sequence number, or 0 if a file has no such event.
func Checksum(db *sql.DB, sequence int64) (int64, error) {
	rows, err := db.Query("SELECT * FROM events WHERE sequence = ?", sequence) //nolint:rowserrcheck // PackRows checks it.
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var checksum int64
	_, _, err = sqlite.PackRows(rows, eventsTable, 1, func(row []any) { checksum, _ = row[len(row)-1].(int64) })
	return checksum, err
}

// Excerpt is some of a store's events, on their way to a copy.
type Excerpt struct {
	Rows sqlite.PackedRows `json:"rows,omitempty"`
	// GivenUp counts the events that were given up between the rows, and before the first.
	GivenUp GivenUp `json:"given_up,omitzero"`
}

// ReadExcerpt returns about maxBytes of the events in [from, end) for a copy of the store, and whether those are all.
// knownLost is how many events the catalog knows to be missing. Any more are an error.
func ReadExcerpt(db *sql.DB, from, end, knownLost int64, maxBytes int) (x Excerpt, done bool, err error) {
	next := from
	hasGap := false
	err = sqlite.Transact(db, func(tx *sql.Tx) error {
		givenUp, err := loadProgress[GivenUp](tx, givenUpTask)
		if err != nil {
			return err
		}
		const query = "SELECT * FROM events WHERE sequence >= ? AND sequence < ? ORDER BY sequence"
		rows, err := tx.Query(query, from, end) //nolint:rowserrcheck // PackRows checks it.
		if err != nil {
			return err
		}
		defer rows.Close()
		x.Rows, done, err = sqlite.PackRows(rows, eventsTable, maxBytes, func(row []any) {
			sequence, _ := row[0].(int64)
			hasGap = hasGap || sequence != next
			if skipped := min(sequence, givenUp.End) - next; skipped > 0 {
				x.GivenUp = GivenUp{End: givenUp.End, Until: givenUp.Until, Count: x.GivenUp.Count + skipped}
			}
			next = sequence + 1
		})
		return err
	})
	if err != nil {
		return Excerpt{}, false, err
	}
	if !hasGap && (!done || next >= end) {
		return x, done, nil
	}
	return x, done, CheckMissing(db, end, knownLost)
}

// CheckMissing returns an error if more of the events before end are missing than are known to be lost.
func CheckMissing(db *sql.DB, end, knownLost int64) error {
	missing, err := countMissing(db, end)
	if err == nil && missing > knownLost {
		return seglog.ErrMissing
	}
	return err
}

// AppendTo adds the events to a copy's file.
func (x Excerpt) AppendTo(db *sql.DB) error {
	return sqlite.Transact(db, func(tx *sql.Tx) error {
		if err := Schema.InsertRows(tx, eventsTable, x.Rows); err != nil || x.GivenUp.Count == 0 {
			return err
		}
		givenUp, err := loadProgress[GivenUp](tx, givenUpTask)
		if err != nil {
			return err
		}
		givenUp.End = max(givenUp.End, x.GivenUp.End)
		givenUp.Until = max(givenUp.Until, x.GivenUp.Until)
		givenUp.Count += x.GivenUp.Count
		return saveProgress(tx, givenUpTask, givenUp)
	})
}
