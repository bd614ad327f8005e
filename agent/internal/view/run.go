package view

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/agent/internal/stream"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Run is a run with what the store holds of it.
type Run struct {
	*store.Run
	stream.Findings
	Samples  int64
	Failures []*sdk.Event
	// Follows is an interrupted run with another axis, whose numbering this one goes on from.
	Follows *store.Run
}

// RunOf gathers what the store holds of a run.
func RunOf(reader *store.Reader, run *store.Run) (f Run, err error) {
	f.Run = run
	stored, err := reader.Stretches(run)
	if err != nil {
		return f, err
	}
	for _, s := range stored {
		f.Samples, run.Extent = f.Samples+s.End-s.First, max(run.Extent, s.End)
	}
	if f.Findings, err = stream.FindingsOf(reader, run); err != nil {
		return f, err
	}
	if f.Failures, err = reader.Events(run, stream.EventFailure); err != nil {
		return f, err
	}
	if len(f.Holes) > 0 && f.Holes[0].Fields["first_sample"].Float() == 0 {
		runs, err := reader.Runs()
		f.Follows = brokenOff(runs, run, f.Holes[0].Fields["samples"].Float())
		return f, err
	}
	return f, nil
}

// brokenOff finds the pass that a run joined late, if their axes differ. An input
// that starts afresh has only its settings, and not what `stream start` gave it.
func brokenOff(runs []*store.Run, run *store.Run, lacking float64) *store.Run {
	for _, r := range slices.Backward(runs) {
		if r.Input != run.Input || !r.Started.Before(run.Started) {
			continue
		}
		if r.Interrupted && r.Extent > 0 && float64(r.Extent) <= lacking && r.Axis != run.Axis {
			return r
		}
		break
	}
	return nil
}

// Coverage is the share of the run that every analysis searched.
func (f Run) Coverage() float64 {
	share := 1.0
	for _, e := range f.Summaries {
		if v := e.Fields["coverage"].Float(); v < share { // not min, since another processor's summary may lack it
			share = v
		}
	}
	return share
}

func (f Run) roughMM() (mm float64) {
	for _, e := range f.Summaries {
		if v := e.Fields["rough_mm"].Float(); v > mm {
			mm = v
		}
	}
	return mm
}

// Searched tells a run with no flaws from one in which nobody has looked for them.
func (f Run) Searched() bool { return len(f.Summaries) > 0 && len(f.Failures) == 0 }

// Restarted reports that the run began where the sensor lost its place.
func (f Run) Restarted() bool { return f.Counters["restarts"] > 0 }

// Notes lists the reasons to doubt the run.
func (f Run) Notes() []string {
	_, notes := f.doubts()
	return notes
}

// doubts returns the notes, each with a name for its kind.
func (f Run) doubts() (kinds, notes []string) {
	kinds, notes = []string{}, []string{}
	add := func(kind string, applies bool, note string) {
		if applies {
			kinds, notes = append(kinds, kind), append(notes, note)
		}
	}
	add("not_ended", f.Ended.IsZero(), "not ended")
	add("interrupted", f.Interrupted, "interrupted: "+f.Reason)
	add("restarted", f.Restarted(), "began when the sensor restarted or its index was lost track of, so its distances are shifted")
	if r := f.Follows; r != nil {
		add("continued", true, fmt.Sprintf("seems to go on from run %s, which started at %v and stepped by %v %s; if so, the distances here are wrong", r.ID, r.Axis.Start, r.Axis.Step, r.Axis.Unit))
	}
	add("rough", f.roughMM() > 0, Rounded(f.roughMM())+" mm is rough and can hide flaws")
	for _, c := range f.Channels {
		add("channel_unsearched", !f.Sought(c.Name, ""), fmt.Sprintf("channel %s was not searched", c.Name))
	}
	add("loss_undetectable", f.LossUndetectable, "loss cannot be detected")
	add("samples_removed", !f.Ended.IsZero() && f.Samples < f.Extent-f.Lost, "samples removed by retention or the disk limit, or lost to damage")
	add("not_analyzed", !f.Ended.IsZero() && len(f.Summaries)+len(f.Failures) == 0, "not analyzed")
	for _, e := range f.Failures {
		add("analysis_failed", true, "analysis failed: "+e.Fields["reason"].String())
	}
	return kinds, notes
}

// JSON is an entry of `rollcall stream runs --json`.
func (f Run) JSON() map[string]any {
	j := map[string]any{}
	for name, n := range f.Counters {
		j[name] = n
	}
	maps.Copy(j, map[string]any{
		"input": f.Input, "run": f.ID, "started": f.Started, "samples": f.Samples, "lost_samples": f.Lost, "flaws": len(f.Flaws), "holes": len(f.Holes),
		"start_" + f.Axis.Unit: f.Axis.Start, "spacing_" + f.Axis.Unit: f.Axis.Step, "end_" + f.Axis.Unit: f.Axis.Position(max(0, f.Extent-1)),
		"analyzed": f.Searched(), "interrupted": f.Interrupted, "loss_detectable": !f.LossUndetectable,
	})
	if f.Searched() {
		j["coverage"], j["rough_mm"] = f.Coverage(), f.roughMM()
	}
	if j["doubts"], j["notes"] = f.doubts(); !f.Ended.IsZero() {
		j["ended"], j["reason"] = f.Ended, f.Reason
	}
	return j
}

// Rounded prints a distance to a tenth.
func Rounded(n float64) string {
	if math.Abs(n) < 0.05 {
		return "0" // and not -0
	}
	return humanize.Commaf(math.Round(n*10) / 10)
}

// Inspection returns what the run found and where it looked, moved along the axis.
func (f Run) Inspection(shift float64) stream.Inspection { return f.Along(f.Run, shift) }

// Detail is what `rollcall stream show --json` prints.
func (f Run) Detail() map[string]any {
	j := f.JSON()
	for key, events := range map[string][]*sdk.Event{"flaws": f.Flaws, "holes": f.Holes, "rough": f.Rough, "unsearched": f.Unsearched, "summaries": f.Summaries} {
		list := []map[string]sdk.Value{}
		for _, e := range events {
			list = append(list, e.Fields)
		}
		j[key] = list
	}
	return j
}
