package store

import (
	"database/sql"
	"encoding/json"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// EventsIn yields the events of [from, to) in the order of their times. With no types, it yields every type.
func (r *Reader) EventsIn(from, to time.Time, types []string, yield func(*sdk.Event) error) error {
	list, _ := json.Marshal(append([]string{}, types...)) // strings always marshal
	for next := from.UnixNano(); ; {
		events, err := r.events("time >= ? AND time < ? AND (? OR type IN (SELECT value FROM json_each(?))) ORDER BY time LIMIT ?",
			next, to.UnixNano(), len(types) == 0, string(list), batchRecords)
		for i := 0; i < len(events) && err == nil; i++ {
			next, err = events[i].Time.UnixNano()+1, yield(events[i])
		}
		if err != nil || len(events) < batchRecords {
			return err
		}
	}
}

// Unanswered returns, as they were stored, the events whose id has one ending
// and that have no counterpart with the other.
func (r *Reader) Unanswered(ending, answer string) ([]*sdk.Event, error) {
	return r.events(`sequence IN (SELECT sequence FROM events AS own WHERE substr(id, -length(?1)) = ?1 AND NOT EXISTS
		(SELECT 1 FROM events WHERE id = substr(own.id, 1, length(own.id) - length(?1)) || ?2)) ORDER BY sequence`, ending, answer)
}

// LastEvent returns the event that was stored last, or nil.
func (r *Reader) LastEvent() (*sdk.Event, error) {
	events, err := r.events("TRUE ORDER BY sequence DESC LIMIT 1")
	if len(events) == 0 {
		return nil, err
	}
	return events[0], err
}

// LatestEvents returns up to so many events of one type, the latest first.
func (r *Reader) LatestEvents(eventType string, most int) ([]*sdk.Event, error) {
	// With a plain "type = ?", SQLite puts that constant into the checksum of every row that it scans.
	return r.events("sequence IN (SELECT sequence FROM events WHERE type = ? ORDER BY sequence DESC LIMIT ?) ORDER BY sequence DESC", eventType, most)
}

func (r *Reader) events(where string, args ...any) (events []*sdk.Event, err error) {
	err = r.ReadFile(eventsSchema, func(db *sql.DB) (err error) {
		events, _, err = loadEvents(db, where, args...)
		return err
	})
	return events, err
}
