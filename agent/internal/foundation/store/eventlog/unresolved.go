package eventlog

import (
	"context"
	"database/sql"
	"encoding/json"
	"math"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The ids of an alert's two events differ only in these endings.
const (
	firingSuffix   = "/firing"
	resolvedSuffix = "/resolved"
)

const (
	unresolvedTask = "unresolved"
	// eventsPerScan is how many events one step of NoteUnresolved looks at.
	eventsPerScan = 2000
)

// unresolved saves a start from reading all events. Of those before End, only the listed ones can still be firing.
type unresolved struct {
	End       int64   `json:"end"`
	Sequences []int64 `json:"sequences"`
}

// selectUnresolved gives the alerts that have not resolved, of those in the list ?1 and those in [?2, ?3).
const selectUnresolved = `SELECT sequence FROM events AS own
	WHERE sequence IN (SELECT value FROM json_each(?1) UNION ALL
		SELECT sequence FROM events WHERE sequence >= ?2 AND sequence < ?3 AND id GLOB '*` + firingSuffix + `')
	AND NOT EXISTS (SELECT 1 FROM events
		WHERE id = substr(own.id, 1, length(own.id) - length('` + firingSuffix + `')) || '` + resolvedSuffix + `')`

func (u unresolved) argsUpTo(end int64) []any {
	list, _ := json.Marshal(u.Sequences) // Numbers always marshal.
	return []any{string(list), u.End, end}
}

// Unresolved returns the events of the alerts that have fired and not resolved, in the order of storing.
func (r *Reader) Unresolved() ([]*sdk.Event, error) {
	var events []*sdk.Event
	err := r.files.ReadFile(Schema, func(db *sql.DB) error {
		known, err := loadProgress[unresolved](db, unresolvedTask)
		if err != nil {
			return err
		}
		events, err = loadEvents(db, "sequence IN ("+selectUnresolved+") ORDER BY sequence", known.argsUpTo(math.MaxInt64)...)
		return err
	})
	return events, err
}

// NoteUnresolved lists the alerts that are firing, if many events have come since it last did.
func (w *Writer) NoteUnresolved(ctx context.Context) error {
	ends, _ := w.folder.Catalog.Ends()
	for more := true; more && ctx.Err() == nil; {
		err := w.file.Transact(func(tx *sql.Tx) error {
			known, err := loadProgress[unresolved](tx, unresolvedTask)
			end := known.End + eventsPerScan
			more = end <= ends[catalog.Events].Sequence
			if err != nil || !more {
				return err
			}
			sequences, err := sqlite.Collect(tx, func(s *int64) []any { return []any{s} }, selectUnresolved, known.argsUpTo(end)...)
			if err != nil {
				return err
			}
			return saveProgress(tx, unresolvedTask, unresolved{End: end, Sequences: sequences})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
