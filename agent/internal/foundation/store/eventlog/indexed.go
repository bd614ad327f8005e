package eventlog

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// OfIndexedType returns the events of a type whose ids begin with the type and a slash. Unless there is one, its cost
// does not grow with the other events.
func (r *Reader) OfIndexedType(eventType string) ([]*sdk.Event, error) {
	// This is a range of the index of ids: '0' is the character after '/'.
	const where = "id > ?1 || '/' AND id < ?1 || '0' ORDER BY id"
	if r.hasNone(where, eventType) {
		return nil, nil
	}
	events, err := r.loadEvents(where, eventType)
	// The ids of other events begin with the site's name, which could be the same word.
	return slices.DeleteFunc(events, func(e *sdk.Event) bool { return e.Type != eventType }), err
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
