package store

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Runs and events are small, and outlive the blocks: the findings of last year's
// run are still wanted when its samples have gone.
var eventsSchema = &sqlite.Schema{
	File: "events.db",
	Tables: []sqlite.Table{
		{Name: "events", Columns: "sequence INTEGER PRIMARY KEY, id TEXT UNIQUE, run TEXT, type TEXT, time INTEGER UNIQUE, data BLOB"},
		{Name: "runs", Key: "run", Columns: "run TEXT, input TEXT, ended INTEGER, analyzed INTEGER, state TEXT"},
	},
	Extra:       "CREATE INDEX events_of_run ON events (run, type);",
	Consequence: "the events and runs that were not whole are lost, so a run may lack some of its findings",
}

// Run is a run of a stream, as far as it has come.
type Run struct {
	*sdk.Run `json:"-"`
	Started  time.Time `json:"started"`
	// Length is how much of its axis the run must cover, or 0 if that is not known.
	// A whole run can fall short of it by the share Tolerance.
	Length    float64 `json:"length,omitempty"`
	Tolerance float64 `json:"tolerance,omitempty"`
	// Extent is the number after the last sample, stored or lost. Until the run
	// has ended, the stored Extent can be behind its blocks.
	Extent      int64            `json:"extent"`
	Lost        int64            `json:"lost"`
	Counters    map[string]int64 `json:"counters"`
	Ended       time.Time        `json:"ended,omitzero"`
	Reason      string           `json:"reason,omitempty"`
	Interrupted bool             `json:"interrupted,omitempty"`
	// Its blocks lie from Start on and, once it has ended, before End.
	Start Position `json:"start"`
	End   Position `json:"end"`

	Analyzed bool `json:"-"`
}

// touches reports whether a segment can hold blocks of the run.
func (r *Run) touches(segment int64) bool {
	return segment >= r.Start.Segment && (r.Ended.IsZero() || segment <= r.End.Segment)
}

func runKey(input, id string) string { return input + "/" + id }

// runJSON is a run's description as it is stored, apart from the SDK's types.
type runJSON struct {
	Site             string            `json:"site"`
	Input            string            `json:"input"`
	ID               string            `json:"id"`
	Tags             map[string]string `json:"tags,omitempty"`
	Axis             axisJSON          `json:"axis"`
	Encoding         sdk.Encoding      `json:"encoding"`
	Channels         []channelJSON     `json:"channels"`
	LossUndetectable bool              `json:"loss_undetectable,omitempty"`
}

type axisJSON struct {
	Name  string  `json:"name"`
	Unit  string  `json:"unit"`
	Start float64 `json:"start"`
	Step  float64 `json:"step"`
}

type channelJSON struct {
	Name   string  `json:"name"`
	Unit   string  `json:"unit,omitempty"`
	Scale  float64 `json:"scale"`
	Offset float64 `json:"offset,omitempty"`
}

func describeRun(r *sdk.Run) runJSON {
	j := runJSON{r.Site, r.Input, r.ID, r.Tags, axisJSON(r.Axis), r.Encoding, nil, r.LossUndetectable}
	for _, c := range r.Channels {
		j.Channels = append(j.Channels, channelJSON(c))
	}
	return j
}

func (j runJSON) run() *sdk.Run {
	r := &sdk.Run{
		Site:  j.Site,
		Input: j.Input,
		ID:    j.ID,
		Tags:  j.Tags,
		Shape: sdk.Shape{Axis: sdk.Axis(j.Axis), Encoding: j.Encoding, LossUndetectable: j.LossUndetectable},
	}
	for _, c := range j.Channels {
		r.Channels = append(r.Channels, sdk.Channel(c))
	}
	return r
}

type runState struct {
	Description runJSON `json:"run"`
	*Run
}

func saveRun(tx *sql.Tx, r *Run) error {
	state, err := json.Marshal(runState{describeRun(r.Run), r})
	if err == nil {
		_, err = tx.Exec("INSERT INTO runs VALUES (?, ?, ?, 0, ?) ON CONFLICT DO UPDATE SET ended = excluded.ended, state = excluded.state",
			runKey(r.Input, r.ID), r.Input, !r.Ended.IsZero(), string(state))
	}
	return err
}

func loadRuns(db *sql.DB, where string, args ...any) ([]*Run, error) {
	type row struct {
		analyzed bool
		state    []byte
	}
	rows, err := sqlite.Collect(db, func(r *row) []any { return []any{&r.analyzed, &r.state} }, "SELECT analyzed, state FROM checked_runs WHERE "+where, args...)
	runs := make([]*Run, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		state := runState{Run: &Run{Analyzed: rows[i].analyzed}}
		err = json.Unmarshal(rows[i].state, &state)
		runs[i], state.Run.Run = state.Run, state.Description.run()
	}
	if err != nil {
		return nil, fmt.Errorf("reading the runs: %w", err)
	}
	slices.SortFunc(runs, func(a, b *Run) int { return a.Started.Compare(b.Started) })
	return runs, nil
}

func encodeEvent(event *sdk.Event) []byte {
	var e encoder
	for _, text := range []string{event.Type, event.ID, event.Site, event.Input, event.Device, event.Run} {
		e.text(text)
	}
	for _, name := range slices.Sorted(maps.Keys(event.Fields)) {
		e.text(name)
		e.value(&column{}, event.Fields[name])
	}
	return e.b
}

func decodeEvent(data []byte, at time.Time) *sdk.Event {
	d := &decoder{b: data}
	event := &sdk.Event{
		Type:   d.text(),
		ID:     d.text(),
		Site:   d.text(),
		Input:  d.text(),
		Device: d.text(),
		Run:    d.text(),
		Time:   at,
		Fields: map[string]sdk.Value{},
	}
	for d.left() > 0 {
		name := d.text()
		event.Fields[name] = d.value(&column{})
	}
	return event
}

// loadEvents returns events and their sequence numbers.
func loadEvents(db *sql.DB, where string, args ...any) (events []*sdk.Event, sequences []int64, err error) {
	type row struct {
		sequence, time int64
		data           []byte
	}
	rows, err := sqlite.Collect(db, func(r *row) []any { return []any{&r.sequence, &r.time, &r.data} },
		"SELECT sequence, time, data FROM checked_events WHERE "+where, args...)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the events: %w", err)
	}
	events = make([]*sdk.Event, len(rows))
	sequences = make([]int64, len(rows))
	for i, r := range rows {
		sequences[i] = r.sequence
		events[i] = decodeEvent(r.data, wire.Time(r.time))
	}
	return events, sequences, nil
}

// nextEvents stops before a gap in the sequence, which lost events leave.
func (r *Reader) nextEvents(from Position) (at Position, records []sdk.Record, err error) {
	var ends Positions
	if r.store != nil {
		ends, _ = r.store.Ends()
	}
	err = r.ReadFile(eventsSchema, func(db *sql.DB) error {
		events, sequences, err := loadEvents(db, "sequence >= ? ORDER BY sequence LIMIT ?", from.Sequence, batchRecords)
		at = latest(from, ends[Events])
		records = nil
		if len(events) > 0 {
			at.Sequence = sequences[0]
		}
		for i := 0; i < len(events) && sequences[i] == at.Sequence+int64(i); i++ {
			records = append(records, events[i])
		}
		if err == nil && at != from { // or they are hidden by damage that is new
			return eventsSchema.Check(db, false)
		}
		return err
	})
	return at, records, err
}

// Runs returns every run, oldest first.
func (r *Reader) Runs() ([]*Run, error) { return r.runs("TRUE") }

// RunAfter returns the input's run that began next after this one, or nil.
func (r *Reader) RunAfter(run *Run) (*Run, error) {
	runs, err := r.runs("run > ?1 AND run < ?2 || '0' AND input = ?2 ORDER BY run LIMIT 1", runKey(run.Input, run.ID), run.Input)
	if len(runs) == 0 {
		return nil, err
	}
	return runs[0], err
}

// Unanalyzed returns an input's runs that the analyzers have not finished, oldest first.
func (r *Reader) Unanalyzed(input string) ([]*Run, error) {
	return r.runs("run > ?1 || '/' AND run < ?1 || '0' AND input = ?1 AND NOT analyzed", input)
}

func (r *Reader) runs(where string, args ...any) (runs []*Run, err error) {
	err = r.ReadFile(eventsSchema, func(db *sql.DB) (err error) {
		runs, err = loadRuns(db, where, args...)
		return err
	})
	return runs, err
}

// Events returns a run's events of one type, in order.
func (r *Reader) Events(run *Run, eventType string) (events []*sdk.Event, err error) {
	err = r.ReadFile(eventsSchema, func(db *sql.DB) (err error) {
		events, _, err = loadEvents(db, "run = ? AND type = ? ORDER BY sequence", runKey(run.Input, run.ID), eventType)
		return err
	})
	return events, err
}

// NewEvent returns an event of the run. Its key tells it from the run's others
// of that type, so making it again gives the same id.
func NewEvent(run *sdk.Run, eventType, key string, at time.Time, fields map[string]sdk.Value) *sdk.Event {
	id := url.PathEscape(run.Site) + "/" + url.PathEscape(run.Input) + "/" + run.ID + "/" + eventType
	if key != "" {
		id += "/" + key
	}
	return &sdk.Event{Type: eventType, ID: id, Site: run.Site, Input: run.Input, Run: run.ID, Time: at, Fields: fields}
}
