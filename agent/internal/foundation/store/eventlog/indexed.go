package eventlog

import (
	"database/sql"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// indexedPageSize is how many events EachOfIndexedType holds at a time.
const indexedPageSize = 500

// EachOfIndexedType visits the events of a type whose ids begin with the type and a slash. Unless there is one, its
// cost does not grow with the other events. After a repair of the file it visits them again.
func (r *Reader) EachOfIndexedType(eventType string, visit func(*sdk.Event) error) error {
	// This is a range of the index of ids: '0' is the character after '/'.
	const where = "id > ?1 AND id < ?2 || '0' ORDER BY id"
	if r.hasNone(where, eventType+"/", eventType) {
		return nil
	}
	return r.files.ReadFile(Schema, func(db *sql.DB) error {
		for after := eventType + "/"; ; {
			events, err := loadEvents(db, where+" LIMIT ?3", after, eventType, indexedPageSize)
			if err != nil || len(events) == 0 {
				return err
			}
			for _, e := range events {
				// The ids of other events begin with the site's name, which could be the same word.
				if e.Type != eventType {
					continue
				}
				if err := visit(e); err != nil {
					return err
				}
			}
			after = events[len(events)-1].ID
		}
	})
}

// hasNone looks for events without checking the whole file first. It reports false if it cannot tell.
func (r *Reader) hasNone(where string, args ...any) bool {
	db, err := sqlite.OpenForReading(r.files.Dir.Path(Schema.File))
	if err != nil {
		return false
	}
	defer db.Close()
	rows, err := loadEventRows(db, where+" LIMIT 1", args...)
	return err == nil && len(rows) == 0
}
