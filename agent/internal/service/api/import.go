package api

import (
	"context"
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/importer"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ImportRequest loads a table. It is never sent to the agent.
type ImportRequest struct {
	Revising
	Input    string
	Name     string
	Data     []byte
	Timezone string // by default the pipeline's
	Options  importer.Options
}

// ImportResult says what became of a table's rows and values.
type ImportResult struct {
	DryRun bool `json:"dry_run"`
	Rows   int  `json:"rows"`
	revise.Tally
	RefusedRows []importer.Note `json:"refused_rows"`
	// Markers counts the cells that held a no-value marker, and FirstMarkers lists some.
	Markers      int             `json:"markers"`
	FirstMarkers []importer.Note `json:"first_markers,omitempty"`
	// Notices say which rows were moved or filed at their own time, and whether ratios were applied.
	Notices []string `json:"notices,omitempty"`
}

// ImportQuestion begins an import.
type ImportQuestion struct {
	Revising
	Input string `json:"input"` // can be empty if there is one
}

// RecordedQuestion asks on which slots a device has records in a period.
type RecordedQuestion struct {
	Input  string    `json:"input"`
	Device string    `json:"device"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
}

// ImportTarget is what a command must know of an input to read a table for it.
type ImportTarget struct {
	Input   string         `json:"input"`
	Now     time.Time      `json:"now"`
	Zone    Zone           `json:"zone"`
	Devices []ImportDevice `json:"devices"`
	Layouts []ImportLayout `json:"layouts"`
}

// ImportDevice is a device of an [ImportTarget].
type ImportDevice struct {
	Name     string        `json:"name"`
	Interval time.Duration `json:"interval"`
	Offset   time.Duration `json:"offset"`
	Layout   int           `json:"layout"` // index into the layouts
	// Meter lacks its points, which are the layout's.
	Meter *sdk.Meter `json:"meter,omitempty"`
}

// ImportLayout is the points that some devices share.
type ImportLayout struct {
	Points   []sdk.Point    `json:"points"`
	Limits   []sdk.Limits   `json:"limits"` // as the meter shows its values
	Metering []sdk.Metering `json:"metering,omitempty"`
}

// Import reads a table in the caller's process, so that no file can cost the agent
// its memory. Only when the whole file is sound does it send the readings, in pieces.
func Import(ctx context.Context, agent Agent, q ImportRequest, tell Tell) (ImportResult, error) {
	result := ImportResult{DryRun: q.DryRun}
	target, err := agent.BeginImport(ctx, ImportQuestion{Revising: q.Revising, Input: q.Input}, nil)
	if err != nil {
		return result, err
	}
	options, err := importOptions(q, target)
	if err != nil {
		return result, err
	}
	sources := make([]*sdk.Source, len(target.Devices))
	options.Limits = map[string][]sdk.Limits{}
	widths := map[string]int{}
	schedules := map[string]clock.Schedule{}
	for i, d := range target.Devices {
		layout := target.Layouts[d.Layout]
		sources[i] = &sdk.Source{Device: d.Name, Points: layout.Points, Interval: d.Interval, Offset: d.Offset}
		if d.Meter != nil {
			sources[i].Meter = new(*d.Meter)
			sources[i].Meter.Points = layout.Metering
		}
		schedules[d.Name] = clock.Of(sources[i])
		options.Limits[d.Name] = layout.Limits
		widths[d.Name] = len(layout.Points)
	}
	var agentErr error
	options.Recorded = func(device string, from, to time.Time) ([]importer.Stretch, error) {
		stretches, err := agent.RecordedSlots(ctx, RecordedQuestion{
			Input:  target.Input,
			Device: device,
			From:   from,
			To:     to,
		}, nil)
		agentErr = err
		return stretches, err
	}
	table, err := importer.Parse(q.Name, q.Data, sources, options)
	if agentErr != nil { // the file is not to blame
		return result, agentErr
	}
	if err != nil {
		return result, WrongCall(fmt.Sprintf("nothing was imported:\n%v", err))
	}
	result.Rows = table.Rows
	result.RefusedRows = append([]importer.Note{}, table.Refused...)
	result.Markers = table.Markers
	result.FirstMarkers = table.FirstMarkers
	result.Notices = table.Notices

	done := 0
	pieces := cutIntoPieces(table.Readings, widths)
	for i, readings := range pieces {
		piece := ImportPiece{
			Revising: q.Revising,
			Input:    target.Input,
			Last:     i == len(pieces)-1,
			AsShown:  options.ApplyRatio,
		}
		piece.noteRefiled(readings, schedules)
		tally, err := sendPiece(ctx, agent, piece, readings)
		if err != nil && done > 0 && !q.DryRun {
			// This is not wrapped, since it must not pass for an import that has not begun.
			return result, fmt.Errorf("the import stopped after %d of %d readings; run it again for the rest: %s", done, len(table.Readings), err.Error())
		}
		if err != nil {
			return result, err
		}
		addTally(&result.Tally, tally)
		done += len(readings)
		if tell != nil {
			tell(Update{Done: int64(done), Total: int64(len(table.Readings))})
		}
	}
	return result, nil
}

func importOptions(q ImportRequest, target ImportTarget) (importer.Options, error) {
	options := q.Options
	options.Now = target.Now
	if q.Timezone == "" {
		zone, err := target.Zone.Location()
		options.Zone = zone
		return options, err
	}
	zone, known := importer.Zone(q.Timezone)
	if !known {
		return options, WrongCall(fmt.Sprintf(`--timezone: %q is not a known zone; give a name such as "Asia/Shanghai" or an offset such as "+08:00"`, q.Timezone))
	}
	options.Zone = zone
	return options, nil
}

func sendPiece(ctx context.Context, agent Agent, piece ImportPiece, readings []*sdk.Reading) (revise.Tally, error) {
	if err := ctx.Err(); err != nil {
		return revise.Tally{}, err
	}
	if err := piece.pack(readings); err != nil {
		return revise.Tally{}, err
	}
	return agent.ImportPiece(ctx, piece, nil)
}

func addTally(sum *revise.Tally, part revise.Tally) {
	sum.Added += part.Added
	sum.Replaced += part.Replaced
	sum.Suspect += part.Suspect
	sum.Kept += part.Kept
	sum.Differing += part.Differing
	sum.EarlierRatio += part.EarlierRatio
	for reason, n := range part.Refused {
		if sum.Refused == nil {
			sum.Refused = map[string]int{}
		}
		sum.Refused[reason] += n
	}
}
