// Package stream records the runs of stream inputs and has them analyzed. It
// knows samples along an axis, and nothing of what they measure.
package stream

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The types of event that a run has, besides its analyzers' findings.
const (
	EventStart = "run_start"
	EventHole  = store.EventHole
	EventHalt  = "halt"
	EventEnd   = "run_end"
)

const idLayout = "2006-01-02T15:04:05.000Z"

// recorder turns items into runs, blocks and events. It belongs to one goroutine.
type recorder struct {
	store *store.Store
	log   *slog.Logger
	open  map[*Input]*store.Run

	// What is not stored yet. A run is stored before its blocks, and its holes
	// and end after them, so that no crash leaves a claim without its samples.
	items          []receivedItem
	begun          []*store.Run
	starts, events []*sdk.Event
	blocks         []*sdk.Block
	changed        map[*store.Run]bool
	halted         bool // one of the events is a halt
}

// commit is the store function of a pipeline. An item of no input asks for a trim.
func (r *recorder) commit(items []receivedItem) error {
	r.items = append(r.items, items...)
	for len(r.items) > 0 {
		// An analyzer must never find the blocks after a halt without the halt.
		if r.halted {
			if err := r.flush(); err != nil {
				return err
			}
		}
		if err := r.apply(r.items[0]); err != nil {
			return err
		}
		r.items = r.items[1:]
	}
	r.items = nil
	return r.flush()
}

// flush stores what the items have changed.
func (r *recorder) flush() error {
	w := r.store.Streams
	if len(r.begun) > 0 {
		if err := w.Record(r.begun, r.starts); err != nil {
			return err
		}
		r.begun = nil
		r.starts = nil
	}
	if len(r.blocks) > 0 {
		if err := w.Append(r.blocks); err != nil {
			return err
		}
		r.blocks = nil
	}
	if len(r.changed) > 0 {
		runs := slices.Collect(maps.Keys(r.changed))
		for _, run := range runs {
			run.End = w.End()
		}
		if err := w.Record(runs, r.events); err != nil {
			return err
		}
		r.changed = map[*store.Run]bool{}
		r.events = nil
	}
	r.halted = false
	for in, run := range r.open {
		in.publish(run)
		if run == nil {
			delete(r.open, in)
		}
	}
	return nil
}

func (r *recorder) apply(item receivedItem) error {
	run := r.open[item.input]
	switch {
	case item.input == nil:
		if len(r.blocks) == 0 {
			r.store.Streams.Trim()
		}
	case item.Begin != nil:
		return r.begin(item.input, *item.Begin, item.Pass, item.at)
	case run == nil:
	case item.Samples != nil:
		b := &sdk.Block{Run: run.Run, First: run.Extent, Time: item.at, Status: item.Samples.Status, Data: item.Samples.Data}
		r.blocks = append(r.blocks, b)
		run.Extent = b.End()
	case item.Hole != nil:
		r.hole(run, *item.Hole, item.at)
	case item.Halted:
		r.halt(run, item.at)
	case item.End != nil:
		r.end(run, *item.End, item.at)
		r.open[item.input] = nil
	default:
		for name, n := range item.Counts {
			run.Counters[name] += n
		}
		r.changed[run] = true
	}
	return nil
}

func (r *recorder) begin(in *Input, shape sdk.Shape, pass sdk.Pass, at time.Time) error {
	run := &store.Run{
		Started:   at.Truncate(time.Millisecond).UTC(),
		Length:    pass.Length,
		Tolerance: pass.Tolerance,
		Counters:  map[string]int64{},
		Start:     r.store.Streams.End(),
	}
	for ; ; run.Started = run.Started.Add(time.Millisecond) {
		run.Run = &sdk.Run{Site: in.Site, Input: in.Name, ID: run.Started.Format(idLayout), Tags: in.Tags, Shape: shape}
		taken, err := r.store.Streams.Has(in.Name, run.ID)
		if err != nil {
			return err
		}
		if !taken && !slices.ContainsFunc(r.begun, func(other *store.Run) bool { return other.Input == in.Name && other.ID == run.ID }) {
			break
		}
	}
	for name := range in.Status().Counters {
		run.Counters[name] = 0
	}
	// A copy, so that the run is first stored as it began.
	r.open[in], r.begun = run, append(r.begun, new(*run))
	fields := map[string]sdk.Value{
		"start_" + shape.Axis.Unit:   sdk.FloatValue(shape.Axis.Start),
		"spacing_" + shape.Axis.Unit: sdk.FloatValue(shape.Axis.Step),
		"loss_detectable":            sdk.BoolValue(!shape.LossUndetectable),
	}
	if pass.Length > 0 {
		fields["length_"+shape.Axis.Unit] = sdk.FloatValue(pass.Length)
	}
	r.starts = append(r.starts, store.NewEvent(run.Run, EventStart, "", at, fields))
	r.log.Info("run began", "input", in.Name, "run", run.ID)
	return nil
}

// hole records a hole at the run's extent. With no samples, its length is unknown.
func (r *recorder) hole(run *store.Run, h host.StreamHole, at time.Time) {
	fields := map[string]sdk.Value{
		"first_sample":           sdk.IntValue(run.Extent),
		"start_" + run.Axis.Unit: sdk.FloatValue(run.Axis.Position(run.Extent)),
		"reason":                 sdk.StringValue(h.Reason),
	}
	if h.Samples > 0 {
		fields["samples"] = sdk.IntValue(h.Samples)
		fields["end_"+run.Axis.Unit] = sdk.FloatValue(run.Axis.Position(run.Extent + h.Samples - 1))
	}
	r.events = append(r.events, store.NewEvent(run.Run, EventHole, sdk.IntValue(run.Extent).String(), at, fields))
	run.Extent, run.Lost, r.changed[run] = run.Extent+h.Samples, run.Lost+h.Samples, true
}

// halt records that the source stands still at the run's extent.
func (r *recorder) halt(run *store.Run, at time.Time) {
	sample := sdk.IntValue(run.Extent)
	r.events = append(r.events, store.NewEvent(run.Run, EventHalt, sample.String(), at, map[string]sdk.Value{
		"sample":                    sample,
		"position_" + run.Axis.Unit: sdk.FloatValue(run.Axis.Position(run.Extent)),
	}))
	r.changed[run] = true
	r.halted = true
}

func (r *recorder) end(run *store.Run, e host.StreamEnd, at time.Time) {
	if e.Interrupted {
		r.hole(run, host.StreamHole{Reason: e.Reason + "; how much more the sensor sent is not known"}, at)
	}
	run.Ended, run.Reason, run.Interrupted, r.changed[run] = at.UTC(), e.Reason, e.Interrupted, true
	fields := map[string]sdk.Value{
		"samples":      sdk.IntValue(run.Extent - run.Lost),
		"lost_samples": sdk.IntValue(run.Lost),
		"reason":       sdk.StringValue(e.Reason),
		"interrupted":  sdk.BoolValue(e.Interrupted),
	}
	for name, n := range run.Counters {
		if fields[name].IsZero() {
			fields[name] = sdk.IntValue(n)
		}
	}
	r.events = append(r.events, store.NewEvent(run.Run, EventEnd, "", at, fields))
	r.log.Info("run ended", "input", run.Input, "run", run.ID, "samples", run.Extent-run.Lost, "lost", run.Lost, "reason", e.Reason)
}

// recover ends the runs that a crash left open, after the last block that was synced.
func (r *recorder) recover(now time.Time) error {
	runs, err := r.store.Streams.Unended()
	if err != nil {
		return err
	}
	reader := r.store.Reader()
	defer reader.Close()
	for _, run := range runs {
		stored, err := reader.Stretches(run)
		if err != nil {
			return err
		}
		if len(stored) > 0 && reader.LacksBeginning(run) {
			// Those samples were seen, and outputs may have them, so they are no hole.
			run.Extent = max(run.Extent, stored[0].First)
		}
		for _, s := range stored {
			if s.First > run.Extent {
				r.hole(run, host.StreamHole{Samples: s.First - run.Extent, Reason: "the agent ended before it had recorded why"}, now)
			}
			run.Extent = max(run.Extent, s.End)
		}
		r.end(run, host.StreamEnd{Reason: "the agent ended during the run", Interrupted: true}, now)
	}
	return r.commit(nil)
}

// receivedItem is an item with the input that it came from, and the time at which it did.
type receivedItem struct {
	host.StreamItem
	input *Input
	at    time.Time
}
