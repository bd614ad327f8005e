package outputdb

import (
	"database/sql"
	"math"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

const cursorsTable = "cursors"

// PackCursors returns the saved cursors, for a copy of the store.
func PackCursors(db *sql.DB) (sqlite.PackedRows, error) {
	if err := sqlite.CheckPages(db, cursorsTable); err != nil {
		return nil, err
	}
	rows, err := db.Query("SELECT * FROM cursors ORDER BY output, series") //nolint:rowserrcheck // PackRows checks it.
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	packed, _, err := sqlite.PackRows(rows, cursorsTable, math.MaxInt, nil)
	return packed, err
}

// ReplaceCursors gives a copy's file the cursors that PackCursors has returned. A copy's counters stay at 0.
func ReplaceCursors(db *sql.DB, packed sqlite.PackedRows) error {
	return sqlite.Transact(db, func(tx *sql.Tx) error {
		if _, err := tx.Exec("DELETE FROM cursors"); err != nil {
			return err
		}
		if err := Schema.InsertRows(tx, cursorsTable, packed); err != nil {
			return err
		}
		_, err := tx.Exec("DELETE FROM outputs WHERE name NOT IN (SELECT output FROM cursors);" + Schema.Tidy)
		return err
	})
}

// BacklogsOfCopy returns what the outputs lacked by the cursors in a copy's file.
func BacklogsOfCopy(db *sql.DB) ([]seglog.Backlog, error) { return loadBacklogs(db) }
