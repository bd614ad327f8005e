// Package eventlog keeps events.db, which has the events and the state of each run of a stream. Both are small,
// and outlive the blocks: the findings of last year's run are still wanted when its samples have gone.
// So this series is one file, and its positions are all in segment 0. Only alerts that came and went are ever
// removed from it, by [History].
//
// Start with [Writer.Record] and [Reader].
package eventlog

import (
	"database/sql"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Schema describes events.db.
var Schema = &sqlite.Schema{
	File: "events.db",
	Tables: []sqlite.Table{
		{
			Name:    "events",
			Columns: "sequence INTEGER PRIMARY KEY, id TEXT UNIQUE, run TEXT, type TEXT, time INTEGER UNIQUE, data BLOB",
		},
		{Name: "runs", Key: "run", Columns: "run TEXT, input TEXT, ended INTEGER, analyzed INTEGER, state TEXT"},
		progressTable,
	},
	Extra:       "CREATE INDEX events_of_run ON events (run, type);",
	Required:    true,
	Consequence: "the events and runs that were not whole are lost, so a run may lack some of its findings",
}

// The types of the events that the store makes or reads itself.
const (
	// TypeLost tells of records that are lost. With a run, it tells which of its samples.
	TypeLost = "data_lost"
	// TypeRepaired tells of damage that cost no record.
	TypeRepaired = "store_repaired"
	// TypeCoarsened tells that history is brought to a level for the first time.
	TypeCoarsened = "history_coarsened"
	// TypeHole tells of samples that were not seen.
	TypeHole = "hole"
	// TypeCorrection records a correction or its undoing. The ids of these events begin
	// with it and a slash, so that the index of ids finds them among any number of events.
	TypeCorrection = "correction"
)

// NewEvent returns an event of the run. Its key tells it from the run's others
// of that type, so making it again gives the same id.
func NewEvent(run *sdk.Run, eventType, key string, at time.Time, fields map[string]sdk.Value) *sdk.Event {
	id := url.PathEscape(run.Site) + "/" + url.PathEscape(run.Input) + "/" + run.ID + "/" + eventType
	if key != "" {
		id += "/" + key
	}
	return &sdk.Event{Type: eventType, ID: id, Site: run.Site, Input: run.Input, Run: run.ID, Time: at, Fields: fields}
}

func encodeEvent(event *sdk.Event) []byte {
	var e codec.Encoder
	for _, text := range []string{event.Type, event.ID, event.Site, event.Input, event.Device, event.Run} {
		e.Text(text)
	}
	for _, name := range slices.Sorted(maps.Keys(event.Fields)) {
		e.Text(name)
		e.Value(&codec.Column{}, event.Fields[name])
	}
	return e.Bytes()
}

func decodeEvent(data []byte, nanos int64) *sdk.Event {
	d := codec.NewDecoder(data)
	event := &sdk.Event{Time: wire.Time(nanos), Fields: map[string]sdk.Value{}}
	event.Type = d.Text()
	event.ID = d.Text()
	event.Site = d.Text()
	event.Input = d.Text()
	event.Device = d.Text()
	event.Run = d.Text()
	for d.Remaining() > 0 {
		name := d.Text()
		event.Fields[name] = d.Value(&codec.Column{})
	}
	return event
}

type eventRow struct {
	sequence, time int64
	data           []byte
}

func (r *eventRow) fields() []any { return []any{&r.sequence, &r.time, &r.data} }

func loadEventRows(db sqlite.Querier, where string, args ...any) ([]eventRow, error) {
	query := "SELECT sequence, time, data FROM checked_events WHERE " + where
	rows, err := sqlite.Collect(db, (*eventRow).fields, query, args...)
	if err != nil {
		return nil, fmt.Errorf("reading the events: %w", err)
	}
	return rows, nil
}

func loadEvents(db *sql.DB, where string, args ...any) ([]*sdk.Event, error) {
	rows, err := loadEventRows(db, where, args...)
	if err != nil {
		return nil, err
	}
	events := make([]*sdk.Event, len(rows))
	for i, row := range rows {
		events[i] = decodeEvent(row.data, row.time)
	}
	return events, nil
}

// countMissing counts the sequence numbers before end that have no event, without those that were given up.
func countMissing(db *sql.DB, end int64) (missing int64, err error) {
	err = sqlite.Transact(db, func(tx *sql.Tx) error { // Events can be given up meanwhile.
		givenUp, err := loadProgress[GivenUp](tx, givenUpTask)
		if err != nil {
			return err
		}
		const query = "SELECT ?1 - ?2 - count(*) FROM events WHERE sequence < ?1"
		return tx.QueryRow(query, end, givenUp.Count).Scan(&missing)
	})
	return missing, err
}
