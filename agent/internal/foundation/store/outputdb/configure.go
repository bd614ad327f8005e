package outputdb

import (
	"database/sql"
	"fmt"
	"os"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// Spec describes an output of the pipeline.
type Spec struct {
	Name string
	// Series is what the output takes. In a series that is new to the output, its cursor starts at the present end. Its
	// cursors in series that are not listed are deleted.
	Series []catalog.Series
	// TakesOver, if set, names an output that has left the pipeline. The output Name gets that output's backlog and
	// dead letters. The old output is then deleted, so TakesOver has no effect the next time.
	TakesOver string
	// Idempotent says that a record which comes twice is harmless to the output, so that its cursor can move back.
	Idempotent bool
	// Cursor is set for an output that runs on unchanged. Its cursor is then left alone.
	Cursor *Cursor
}

// Configure makes specs the outputs of the pipeline, and returns their cursors in the same order. The cursors of all
// other outputs get an end, so that their backlogs stop growing. It is one transaction: after an error, every cursor is
// as it was. If an output gets a new Cursor here, the caller must have stopped using its previous one.
func (d *DB) Configure(specs []Spec) ([]*Cursor, error) {
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	cursors, err := d.openCursors(specs, func(tx *sql.Tx, ends catalog.Positions) error {
		return endCursorsExcept(tx, names, ends)
	})
	if err != nil {
		return nil, err
	}
	d.live.keepOnly(names)

	// The cursors are committed, so a failure to list them is only logged.
	err = d.listInCatalog()
	d.folder.ReportCatalogSave(err)
	return cursors, nil
}

// Cursor adds one output to the pipeline, and returns its cursor. See [Spec.Series].
func (d *DB) Cursor(output string, series ...catalog.Series) (*Cursor, error) {
	cursors, err := d.openCursors([]Spec{{Name: output, Series: series}}, nil)
	if err != nil {
		return nil, err
	}
	if err := d.listInCatalog(); err != nil {
		return nil, openError(output, err)
	}
	return cursors[0], nil
}

// EndRemoved ends the cursors that have not been opened, since their outputs have left the pipeline.
func (d *DB) EndRemoved() error {
	ends, _ := d.folder.Catalog.Ends()
	names := d.live.pipeline()
	err := d.file.Transact(func(tx *sql.Tx) error { return endCursorsExcept(tx, names, ends) })
	if err != nil {
		return fmt.Errorf("writing to %s: %w", d.file.Path(), err)
	}
	return nil
}

func openError(output string, err error) error {
	return fmt.Errorf("opening the cursor of output %q: %w", output, err)
}

// openCursors opens the cursors that are not open, in one transaction that ends with finish, if that is not nil.
func (d *DB) openCursors(specs []Spec, finish func(*sql.Tx, catalog.Positions) error) ([]*Cursor, error) {
	newFolders, err := d.makeFolders(specs)
	if err != nil {
		removeFolders(newFolders)
		return nil, err
	}

	ends, _ := d.folder.Catalog.Ends()
	cursors := make([]*Cursor, len(specs))
	err = d.file.Transact(func(tx *sql.Tx) (err error) {
		for i, spec := range specs {
			cursors[i], err = d.openCursor(tx, spec, ends)
			if err != nil {
				return err
			}
		}
		if finish == nil {
			return nil
		}
		return finish(tx, ends)
	})
	if err != nil {
		removeFolders(newFolders)
		return nil, err
	}

	for i, spec := range specs {
		if spec.Cursor == nil {
			opened := liveOutput{inPipeline: true, reached: cursors[i].At[catalog.Readings]}
			d.live.update(spec.Name, func(output *liveOutput) { *output = opened })
		}
	}
	return cursors, nil
}

// makeFolders makes the outputs' own folders. Even with an error, it returns those that it has made.
func (d *DB) makeFolders(specs []Spec) (made []string, err error) {
	for _, spec := range specs {
		path := d.folder.Dir.Path(datadir.OutputsDir, spec.Name)
		existed := datadir.Exists(path)
		if err := d.folder.WithRoom(func() error { return os.MkdirAll(path, datadir.DirMode) }); err != nil {
			return made, openError(spec.Name, err)
		}
		if !existed {
			made = append(made, path)
		}
	}
	return made, nil
}

// removeFolders removes the folders of outputs whose cursors could not be opened. If the catalog were rebuilt, such a
// folder would be mistaken for an output whose cursor is lost.
func removeFolders(paths []string) {
	for _, path := range paths {
		_ = os.Remove(path) // An empty folder that stays does no other harm.
	}
}

func (d *DB) openCursor(tx *sql.Tx, spec Spec, ends catalog.Positions) (*Cursor, error) {
	if spec.Cursor != nil {
		return spec.Cursor, nil
	}
	cursor := &Cursor{db: d, output: spec.Name, Series: slices.Compact(slices.Sorted(slices.Values(spec.Series)))}
	if spec.TakesOver != "" {
		found, err := d.takeOver(tx, spec, ends)
		if err != nil {
			return nil, fmt.Errorf("taking over the backlog of output %q: %w", spec.TakesOver, err)
		}
		cursor.TookOver = found
	}
	if err := cursor.load(tx, ends); err != nil {
		return nil, openError(spec.Name, err)
	}
	return cursor, nil
}

func endCursorsExcept(tx *sql.Tx, names []string, ends catalog.Positions) error {
	const update = `UPDATE cursors SET end_segment = ?, end_sequence = ?
		WHERE series = ? AND end_segment IS NULL AND output NOT IN (SELECT value FROM json_each(?))`
	for series, end := range ends {
		if _, err := tx.Exec(update, end.Segment, end.Sequence, series, sqlite.JSONList(names)); err != nil {
			return err
		}
	}
	return nil
}
