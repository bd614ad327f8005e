package outputdb

import (
	"database/sql"
	"math"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

func backlogFields(b *seglog.Backlog) []any {
	return []any{&b.Output, &b.Series, &b.From.Segment, &b.From.Sequence, &b.End.Segment, &b.End.Sequence}
}

// loadBacklogs returns the saved cursors. The backlog of an output that is in the pipeline never ends.
func loadBacklogs(db *sql.DB) ([]seglog.Backlog, error) {
	// No cursor may be hidden by damage, since its backlog would then be removed.
	if err := sqlite.CheckPages(db, "cursors"); err != nil {
		return nil, err
	}
	const query = `SELECT output, series, segment, sequence, coalesce(end_segment, ?1), coalesce(end_sequence, ?1)
		FROM checked_cursors ORDER BY 1, 2`
	return sqlite.Collect(db, backlogFields, query, int64(math.MaxInt64))
}

// Backlogs returns what each output lacks of each series that it takes, ordered by output and series.
func (d *DB) Backlogs() ([]seglog.Backlog, error) { return d.backlogs(d.file.Do) }

// BacklogsOnFullDisk is Backlogs for a caller that is making room, and so must not cause a write.
func (d *DB) BacklogsOnFullDisk() ([]seglog.Backlog, error) { return d.backlogs(d.file.DoIfOpen) }

func (d *DB) backlogs(withFile func(func(*sql.DB) error) error) ([]seglog.Backlog, error) {
	var backlogs []seglog.Backlog
	err := withFile(func(db *sql.DB) (err error) {
		backlogs, err = loadBacklogs(db)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, backlog := range backlogs {
		if unsaved := d.live.get(backlog.Output).unsaved; unsaved != nil {
			backlogs[i].From = catalog.Later(backlog.From, unsaved[backlog.Series])
		}
	}
	return backlogs, nil
}
