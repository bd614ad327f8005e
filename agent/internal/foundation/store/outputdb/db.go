// Package outputdb keeps outputs.db, which has each output's cursors, counters and dead letters.
//
// Start with [DB.Configure], which opens the cursors, and [Cursor.Advance].
package outputdb

import (
	"database/sql"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// Schema describes outputs.db. An output has a cursor in each series that it takes. The cursor of an
// output that has left the pipeline has an end, so that it holds only what the output had missed.
// A dead letter has its record as a JSON line, so that it outlives its segment.
var Schema = &sqlite.Schema{
	File: "outputs.db",
	Tables: []sqlite.Table{
		{Name: "outputs", Key: "name", Columns: "name TEXT, delivered INTEGER, dropped INTEGER"},
		{
			Name:    "cursors",
			Key:     "output, series",
			Columns: "output TEXT, series INTEGER, segment INTEGER, sequence INTEGER, end_segment INTEGER, end_sequence INTEGER",
		},
		{
			Name: "dead_letters",
			Columns: "id INTEGER PRIMARY KEY, output TEXT, series INTEGER, segment INTEGER, sequence INTEGER, " +
				"time INTEGER, reason TEXT, record TEXT",
		},
	},
	Extra:       "CREATE UNIQUE INDEX dead_letters_in_order ON dead_letters (output, series, segment, sequence);",
	Tidy:        "INSERT OR IGNORE INTO outputs SELECT output, 0, 0 FROM cursors;",
	Required:    true,
	Consequence: "an output whose cursor is lost starts again from the oldest record, and dead letters may be lost",
}

// ErrNotRemoved reports a name that is not that of an output which has left the pipeline.
var ErrNotRemoved = errors.New("no output of that name has left the pipeline")

// DB is the outputs' side of the store. It is safe for concurrent use.
type DB struct {
	folder   *seglog.Folder
	file     *seglog.File
	inFlight inFlight
	live     liveOutputs
	// prepared belongs to the file's present connection, and is guarded by the file's lock.
	prepared *sqlite.Prepared
}

// New returns a folder's outputs. The file is opened at its first use.
func New(folder *seglog.Folder) *DB {
	d := &DB{folder: folder}
	d.inFlight.ends = map[string]catalog.Position{}
	d.live.byName = map[string]liveOutput{}
	d.file = folder.NewFile(Schema, func(db *sql.DB) error {
		d.prepared = &sqlite.Prepared{DB: db}
		return d.restoreLostCursors(db)
	})
	return d
}

// restoreLostCursors puts the cursors that the catalog lists, and that the file
// lacks, at the oldest record. That is safe, since writing twice is harmless.
func (d *DB) restoreLostCursors(db *sql.DB) error {
	var listed map[string][]catalog.Series
	d.folder.Catalog.With(func(c *catalog.Contents) { listed = c.Outputs })
	losses := d.folder.Losses.Unreported()
	repaired := slices.ContainsFunc(losses, func(l catalog.LossEntry) bool { return l.File == Schema.File })

	const restore = `INSERT OR IGNORE INTO outputs VALUES (?1, 0, 0);
		INSERT OR IGNORE INTO cursors VALUES (?1, ?2, 0, 0, NULL, NULL)`
	return sqlite.Transact(db, func(tx *sql.Tx) error {
		for output, taken := range listed {
			// After the catalog was rebuilt, an output is known only by its folder, and its series are unknown. If
			// outputs.db was damaged too, any of its cursors may be lost, so all are restored.
			if taken == nil && repaired {
				taken = []catalog.Series{catalog.Readings, catalog.Events, catalog.Blocks}
			}
			for _, series := range taken {
				if _, err := tx.Exec(restore, output, series); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// GuessFromFolders returns the outputs that have a folder, for a catalog that is made anew. Their series are not known.
func GuessFromFolders(dir datadir.Dir) map[string][]catalog.Series {
	outputs := map[string][]catalog.Series{}
	folders, _ := os.ReadDir(dir.Path(datadir.OutputsDir))
	for _, folder := range folders {
		outputs[folder.Name()] = nil
	}
	return outputs
}

// listInCatalog copies the names and series of the cursors to the catalog, so that a lost cursor can be detected.
func (d *DB) listInCatalog() error {
	return d.file.Do(func(db *sql.DB) error {
		backlogs, err := loadBacklogs(db)
		if err != nil {
			return err
		}
		outputs := map[string][]catalog.Series{}
		for _, backlog := range backlogs {
			outputs[backlog.Output] = append(outputs[backlog.Output], backlog.Series)
		}

		same := false
		d.folder.Catalog.With(func(c *catalog.Contents) { same = maps.EqualFunc(c.Outputs, outputs, slices.Equal) })
		if same {
			return nil
		}
		return d.folder.Catalog.Update(func(c *catalog.Contents) { c.Outputs = outputs })
	})
}

// Discard gives up the backlog and the dead letters of an output that has left the pipeline.
func (d *DB) Discard(output string) error {
	if d.live.get(output).inPipeline {
		return ErrNotRemoved
	}
	err := d.file.Transact(func(tx *sql.Tx) error {
		found, err := deleteOutput(tx, output)
		if err != nil {
			return err
		}
		if !found {
			return ErrNotRemoved
		}
		return nil
	})
	if err != nil {
		return err
	}
	return d.listInCatalog()
}

func deleteOutput(tx *sql.Tx, output string) (found bool, err error) {
	if err := tx.QueryRow("SELECT count(*) FROM outputs WHERE name = ?", output).Scan(&found); err != nil {
		return false, err
	}
	_, err = tx.Exec(`DELETE FROM cursors WHERE output = ?1;
		DELETE FROM dead_letters WHERE output = ?1;
		DELETE FROM outputs WHERE name = ?1`, output)
	return found, err
}
