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

// PackRows returns about maxBytes of the events in [from, end) for a copy of the store, and whether those are all.
// knownLost is how many events the catalog knows to be missing. Any more are an error.
func PackRows(db *sql.DB, from, end, knownLost int64, maxBytes int) (packed sqlite.PackedRows, done bool, err error) {
	const query = "SELECT * FROM events WHERE sequence >= ? AND sequence < ? ORDER BY sequence"
	rows, err := db.Query(query, from, end) //nolint:rowserrcheck // PackRows checks it.
	if err != nil {
		return nil, false, err
	}
	defer rows.Close()
	next := from
	hasGap := false
	packed, done, err = sqlite.PackRows(rows, eventsTable, maxBytes, func(row []any) {
		sequence, _ := row[0].(int64)
		hasGap = hasGap || sequence != next
		next = sequence + 1
	})
	if err != nil {
		return nil, false, err
	}
	if !hasGap && (!done || next >= end) {
		return packed, done, nil
	}

	rows.Close() // The database has one connection.
	return packed, done, CheckMissing(db, end, knownLost)
}

// CheckMissing returns an error if more of the events before end are missing than are known to be lost.
func CheckMissing(db *sql.DB, end, knownLost int64) error {
	missing, err := countMissing(db, end)
	if err == nil && missing > knownLost {
		return seglog.ErrMissing
	}
	return err
}

// InsertRows adds the events that PackRows has returned to a copy's file.
func InsertRows(db *sql.DB, packed sqlite.PackedRows) error {
	return sqlite.Transact(db, func(tx *sql.Tx) error { return Schema.InsertRows(tx, eventsTable, packed) })
}
