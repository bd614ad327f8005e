package outputdb

import (
	"database/sql"
	"encoding/json"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Reader reads what has been saved of the outputs. It is not safe for concurrent use.
type Reader struct {
	files  *seglog.Reader
	events *eventlog.Reader
}

// NewReader returns a reader that shares its connections and its list of damage with files.
func NewReader(files *seglog.Reader) *Reader {
	return &Reader{files: files, events: eventlog.NewReader(files)}
}

// Backlogs returns what each output lacks of each series that it takes, as of the last save of its cursor.
func (r *Reader) Backlogs() ([]seglog.Backlog, error) {
	var backlogs []seglog.Backlog
	err := r.files.ReadFile(Schema, func(db *sql.DB) (err error) {
		backlogs, err = loadBacklogs(db)
		return err
	})
	return backlogs, err
}

// Progress is how far an output has come.
type Progress struct {
	Output    string
	Delivered int64
	// Backlog counts the records after the cursor, selected by the output or not.
	Backlog int64
	// DeadLetters counts the dead letters that are kept, and Dropped those that were deleted to make room for newer
	// ones.
	DeadLetters, Dropped int64
	LastRefusal          string
	Removed              bool // from the pipeline
}

const selectProgress = `SELECT name, delivered, dropped,
	(SELECT count(*) FROM dead_letters WHERE output = name),
	coalesce((SELECT reason FROM checked_dead_letters WHERE id = (SELECT max(id) FROM dead_letters WHERE output = name)), ''),
	EXISTS (SELECT 1 FROM cursors WHERE output = name AND end_segment IS NOT NULL)
	FROM checked_outputs ORDER BY name`

func progressFields(p *Progress) []any {
	return []any{&p.Output, &p.Delivered, &p.Dropped, &p.DeadLetters, &p.LastRefusal, &p.Removed}
}

// Progress returns the progress of every output that has a cursor, by name. With an error, it returns what it has.
func (r *Reader) Progress() ([]Progress, error) {
	var outputs []Progress
	var backlogs []seglog.Backlog
	err := r.files.ReadFile(Schema, func(db *sql.DB) (err error) {
		backlogs, err = loadBacklogs(db)
		if err != nil {
			return err
		}
		outputs, err = sqlite.Collect(db, progressFields, selectProgress)
		return err
	})
	if err != nil {
		return outputs, err
	}

	counts, err := r.countRecords(backlogs)
	for i := range outputs {
		outputs[i].Backlog = counts[outputs[i].Output]
	}
	return outputs, err
}

// countRecords adds up the backlogs by output. If the events cannot be counted, it still counts the rest.
func (r *Reader) countRecords(backlogs []seglog.Backlog) (map[string]int64, error) {
	counts := map[string]int64{}
	segments := slices.Concat(r.files.Entries(catalog.Readings), r.files.Entries(catalog.Blocks))
	for _, backlog := range backlogs {
		for _, e := range segments {
			counts[backlog.Output] += backlog.Count(e)
		}
	}
	for _, backlog := range backlogs {
		if backlog.Series != catalog.Events {
			continue
		}
		events, err := r.events.Count(backlog.From, backlog.End)
		if err != nil {
			return counts, err
		}
		counts[backlog.Output] += events
	}
	return counts, nil
}

// Refusal is a dead letter as it is kept.
type Refusal struct {
	Output string          `json:"output"`
	Time   time.Time       `json:"refused_at"`
	Reason string          `json:"reason"`
	Record json.RawMessage `json:"record"`
}

type refusalRow struct {
	output, reason, record string
	time                   int64
}

func (r *refusalRow) fields() []any { return []any{&r.output, &r.time, &r.reason, &r.record} }

// Refusals returns the dead letters of one output, or with "" of all, oldest first.
func (r *Reader) Refusals(output string) ([]Refusal, error) {
	const query = "SELECT output, time, reason, record FROM checked_dead_letters WHERE ?1 IN ('', output) ORDER BY id"
	var rows []refusalRow
	err := r.files.ReadFile(Schema, func(db *sql.DB) (err error) {
		rows, err = sqlite.Collect(db, (*refusalRow).fields, query, output)
		return err
	})
	refusals := make([]Refusal, len(rows))
	for i, row := range rows {
		refusals[i] = Refusal{
			Output: row.output,
			Time:   wire.Time(row.time),
			Reason: row.reason,
			Record: json.RawMessage(row.record),
		}
	}
	return refusals, err
}
