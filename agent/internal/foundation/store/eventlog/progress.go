package eventlog

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// progressTable has one row of JSON for each task that works its way through the events. A row changes in the same
// transaction as the events that it is about.
var progressTable = sqlite.Table{Name: "progress", Key: "task", Columns: "task TEXT, state TEXT", Optional: true}

// querier is a database or a transaction.
type querier interface {
	sqlite.Querier
	sqlite.RowQuerier
}

// loadProgress returns the zero value for a task that has not begun.
func loadProgress[T any](db querier, task string) (T, error) {
	var state T
	exists, err := progressTable.Exists(db)
	if err != nil || !exists {
		return state, err
	}
	var text []byte
	err = db.QueryRow("SELECT state FROM checked_progress WHERE task = ?", task).Scan(&text)
	if errors.Is(err, sql.ErrNoRows) {
		return state, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &state)
	}
	if err != nil {
		return state, fmt.Errorf("reading the events: %w", err)
	}
	return state, nil
}

func saveProgress(tx *sql.Tx, task string, state any) error {
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if err := progressTable.Ensure(tx); err != nil {
		return err
	}
	_, err = tx.Exec("INSERT OR REPLACE INTO progress VALUES (?, ?)", task, string(text))
	return err
}
