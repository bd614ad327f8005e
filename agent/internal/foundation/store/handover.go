package store

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
)

// TakeOver gives an output the backlog and the dead letters of one that has left
// the pipeline. Once that is done there is no such output, and it does nothing.
// It comes before Cursor.
func (s *Store) TakeOver(output, old string) (found bool, err error) {
	if err := s.handOverNotices(old, output); err != nil {
		return false, fmt.Errorf("taking over the backlog of output %q: %w", old, err)
	}
	err = s.changeOutputs(func(tx *sql.Tx) error {
		// Of two cursors in one series the earlier stands, since writing twice is harmless.
		if _, err := tx.Exec(`INSERT INTO cursors SELECT ?1, series, segment, sequence, NULL, NULL FROM checked_cursors WHERE output = ?2
			ON CONFLICT DO UPDATE SET segment = excluded.segment, sequence = excluded.sequence WHERE (excluded.segment, excluded.sequence) < (segment, sequence)`,
			output, old); err != nil {
			return err
		}
		if _, err := tx.Exec("UPDATE OR IGNORE dead_letters SET output = ? WHERE output = ?", output, old); err != nil {
			return err
		}
		found, err = forget(tx, old)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("taking over the backlog of output %q: %w", old, err)
	}
	return found, nil
}

// ErrNotRemoved reports a name that is not that of an output which has left the pipeline.
var ErrNotRemoved = errors.New("no output of that name has left the pipeline")

// Discard gives up the backlog and the dead letters of an output that has left the pipeline.
func (s *Store) Discard(output string) error {
	if slices.Contains(s.outputs, output) {
		return ErrNotRemoved
	}
	return s.changeOutputs(func(tx *sql.Tx) error {
		found, err := forget(tx, output)
		if err == nil && !found {
			return ErrNotRemoved
		}
		return err
	})
}

func forget(tx *sql.Tx, output string) (found bool, err error) {
	if err := tx.QueryRow("SELECT count(*) FROM outputs WHERE name = ?", output).Scan(&found); err != nil {
		return false, err
	}
	_, err = tx.Exec("DELETE FROM cursors WHERE output = ?1; DELETE FROM dead_letters WHERE output = ?1; DELETE FROM outputs WHERE name = ?1", output)
	return found, err
}
