package eventlog

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Run is a run of a stream, as far as it has come.
type Run struct {
	*sdk.Run `json:"-"`
	Started  time.Time `json:"started"`
	// Length is how much of its axis the run must cover, or 0 if that is not known. A run still counts as complete if
	// it falls short of Length by no more than the fraction Tolerance.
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
	// The run's blocks lie from Start on and, once it has ended, before End.
	Start catalog.Position `json:"start"`
	End   catalog.Position `json:"end"`

	Analyzed bool `json:"-"`
}

// MayBeIn reports whether a segment of blocks can hold any of the run.
func (r *Run) MayBeIn(segment int64) bool {
	return segment >= r.Start.Segment && (r.Ended.IsZero() || segment <= r.End.Segment)
}

// RunKey returns the name under which a run is stored.
func RunKey(input, id string) string { return input + "/" + id }

// RunDescription is the stored form of an [sdk.Run], so that a change to the SDK's types does not change the files.
type RunDescription struct {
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

// DescribeRun returns the stored form of a run.
func DescribeRun(run *sdk.Run) RunDescription {
	description := RunDescription{
		Site:             run.Site,
		Input:            run.Input,
		ID:               run.ID,
		Tags:             run.Tags,
		Axis:             axisJSON(run.Axis),
		Encoding:         run.Encoding,
		LossUndetectable: run.LossUndetectable,
	}
	for _, channel := range run.Channels {
		description.Channels = append(description.Channels, channelJSON(channel))
	}
	return description
}

// Run returns the run that is described.
func (d RunDescription) Run() *sdk.Run {
	run := &sdk.Run{
		Site:  d.Site,
		Input: d.Input,
		ID:    d.ID,
		Tags:  d.Tags,
		Shape: sdk.Shape{Axis: sdk.Axis(d.Axis), Encoding: d.Encoding, LossUndetectable: d.LossUndetectable},
	}
	for _, channel := range d.Channels {
		run.Channels = append(run.Channels, sdk.Channel(channel))
	}
	return run
}

// runState is the JSON in the column "state".
type runState struct {
	Description RunDescription `json:"run"`
	*Run
}

func saveRun(tx *sql.Tx, run *Run) error {
	state, err := json.Marshal(runState{Description: DescribeRun(run.Run), Run: run})
	if err != nil {
		return err
	}
	const upsert = `INSERT INTO runs VALUES (?, ?, ?, 0, ?)
		ON CONFLICT DO UPDATE SET ended = excluded.ended, state = excluded.state`
	_, err = tx.Exec(upsert, RunKey(run.Input, run.ID), run.Input, !run.Ended.IsZero(), string(state))
	return err
}

type runRow struct {
	analyzed bool
	state    []byte
}

func (r *runRow) fields() []any { return []any{&r.analyzed, &r.state} }

// loadRuns returns runs in the order in which they started.
func loadRuns(db *sql.DB, where string, args ...any) ([]*Run, error) {
	rows, err := sqlite.Collect(db, (*runRow).fields, "SELECT analyzed, state FROM checked_runs WHERE "+where, args...)
	if err != nil {
		return nil, fmt.Errorf("reading the runs: %w", err)
	}
	runs := make([]*Run, len(rows))
	for i, row := range rows {
		run := &Run{Analyzed: row.analyzed}
		state := runState{Run: run}
		if err := json.Unmarshal(row.state, &state); err != nil {
			return nil, fmt.Errorf("reading the runs: %w", err)
		}
		run.Run = state.Description.Run()
		runs[i] = run
	}
	slices.SortFunc(runs, func(a, b *Run) int { return a.Started.Compare(b.Started) })
	return runs, nil
}
