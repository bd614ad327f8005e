package outputdb

import (
	"database/sql"
	"fmt"
	"os"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// takeOver gives an output the backlog and the dead letters of the one that its spec names.
// It reports whether there was such an old output.
func (d *DB) takeOver(tx *sql.Tx, spec Spec, ends catalog.Positions) (bool, error) {
	oldExists, err := outputExists(tx, spec.TakesOver)
	if err != nil || !oldExists {
		return false, err
	}
	if err := d.preventSkipping(tx, spec, ends); err != nil {
		return false, err
	}

	// Of two cursors in one series, the earlier one stands.
	const moveCursors = `INSERT INTO cursors SELECT ?1, series, segment, sequence, NULL, NULL FROM checked_cursors WHERE output = ?2
		ON CONFLICT DO UPDATE SET segment = excluded.segment, sequence = excluded.sequence
		WHERE (excluded.segment, excluded.sequence) < (segment, sequence)`
	if _, err := tx.Exec(moveCursors, spec.Name, spec.TakesOver); err != nil {
		return false, err
	}
	if _, err := tx.Exec("UPDATE OR IGNORE dead_letters SET output = ? WHERE output = ?", spec.Name, spec.TakesOver); err != nil {
		return false, err
	}
	return deleteOutput(tx, spec.TakesOver)
}

// preventSkipping makes sure that the output has no mark beyond the start of the backlog.
// Its delivery would go on from that mark, and count the backlog as delivered without sending it.
func (d *DB) preventSkipping(tx *sql.Tx, spec Spec, ends catalog.Positions) error {
	if spec.Idempotent {
		return nil
	}
	exists, err := outputExists(tx, spec.Name)
	if err != nil {
		return err
	}
	if !exists {
		// An earlier output of this name may have left its mark in the folder.
		folder := d.folder.Dir.Path(datadir.OutputsDir, spec.Name)
		if err := os.RemoveAll(folder); err != nil {
			return err
		}
		return os.Mkdir(folder, datadir.DirMode)
	}

	// Ignoring the mark is no way out, since the output would then store its own records a second time.
	const countSkipped = `SELECT count(*) FROM checked_cursors old JOIN checked_cursors heir USING (series)
		WHERE old.output = ?1 AND heir.output = ?2 AND series = ?3
		AND (old.segment, old.sequence) < (heir.segment, heir.sequence)
		AND (old.segment, old.sequence) < (coalesce(old.end_segment, ?4), coalesce(old.end_sequence, ?5))`
	for _, series := range spec.Series {
		var skipped bool
		row := tx.QueryRow(countSkipped, spec.TakesOver, spec.Name, series, ends[series].Segment, ends[series].Sequence)
		if err := row.Scan(&skipped); err != nil {
			return err
		}
		if skipped {
			return fmt.Errorf("the output %q has already been sent later records, and takes each record only once and in order; "+
				"give the backlog to an output with a new name, or send its period with `rollcall replay` and then `rollcall discard` it", spec.Name)
		}
	}
	return nil
}

func outputExists(tx *sql.Tx, name string) (bool, error) {
	var exists bool
	err := tx.QueryRow("SELECT count(*) FROM outputs WHERE name = ?", name).Scan(&exists)
	return exists, err
}
