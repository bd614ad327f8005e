package stream

import (
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The types of event that a run has, besides its analyzers' findings.
const (
	EventStart = "run_start"
	EventHole  = store.EventHole
	EventHalt  = "halt"
	EventEnd   = "run_end"
)

// EventFailure says that an analyzer gave up on a run.
const EventFailure = "analysis_failed"

func startEvent(run *store.Run, at time.Time) *sdk.Event {
	unit := run.Axis.Unit
	fields := map[string]sdk.Value{
		"start_" + unit:   sdk.FloatValue(run.Axis.Start),
		"spacing_" + unit: sdk.FloatValue(run.Axis.Step),
		"loss_detectable": sdk.BoolValue(!run.LossUndetectable),
	}
	if run.Length > 0 {
		fields["length_"+unit] = sdk.FloatValue(run.Length)
	}
	return eventlog.NewEvent(run.Run, EventStart, "", at, fields)
}

// holeEvent describes a hole at the run's extent. With no samples, its length is unknown.
func holeEvent(run *store.Run, hole host.StreamHole, at time.Time) *sdk.Event {
	first := sdk.IntValue(run.Extent)
	fields := map[string]sdk.Value{
		"first_sample":           first,
		"start_" + run.Axis.Unit: sdk.FloatValue(run.Axis.Position(run.Extent)),
		"reason":                 sdk.StringValue(hole.Reason),
	}
	if hole.Samples > 0 {
		fields["samples"] = sdk.IntValue(hole.Samples)
		fields["end_"+run.Axis.Unit] = sdk.FloatValue(run.Axis.Position(run.Extent + hole.Samples - 1))
	}
	return eventlog.NewEvent(run.Run, EventHole, first.String(), at, fields)
}

// haltEvent says that the source stands still at the run's extent.
func haltEvent(run *store.Run, at time.Time) *sdk.Event {
	sample := sdk.IntValue(run.Extent)
	fields := map[string]sdk.Value{
		"sample":                    sample,
		"position_" + run.Axis.Unit: sdk.FloatValue(run.Axis.Position(run.Extent)),
	}
	return eventlog.NewEvent(run.Run, EventHalt, sample.String(), at, fields)
}

// endEvent sums up a run that has ended. A counter cannot replace one of the standard fields.
func endEvent(run *store.Run, at time.Time) *sdk.Event {
	fields := map[string]sdk.Value{
		"samples":      sdk.IntValue(run.Extent - run.Lost),
		"lost_samples": sdk.IntValue(run.Lost),
		"reason":       sdk.StringValue(run.Reason),
		"interrupted":  sdk.BoolValue(run.Interrupted),
	}
	for name, n := range run.Counters {
		if fields[name].IsZero() {
			fields[name] = sdk.IntValue(n)
		}
	}
	return eventlog.NewEvent(run.Run, EventEnd, "", at, fields)
}

// Halts returns the samples before which a run's source halted, in order.
func Halts(reader *store.Reader, run *store.Run) ([]int64, error) {
	events, err := reader.Events.OfRun(run, EventHalt)
	if err != nil {
		return nil, err
	}

	var halts []int64
	for _, e := range events {
		// An analyzer's finding can have the same type, but never the same id.
		sample := e.Fields["sample"]
		if strings.HasSuffix(e.ID, run.ID+"/"+EventHalt+"/"+sample.String()) {
			halts = append(halts, int64(sample.Float()))
		}
	}
	return halts, nil
}
