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

// idLayout makes a run's id from the time at which it began.
const idLayout = "2006-01-02T15:04:05.000Z"

// receivedItem is an item with the input that it came from, and the time at which it did.
type receivedItem struct {
	host.StreamItem
	input *Input
	at    time.Time
}

// bytes returns about how much memory the item takes.
func (item receivedItem) bytes() int {
	const besidesSamples = 512
	if item.Samples == nil {
		return besidesSamples
	}
	return besidesSamples + len(item.Samples.Data)
}

// trimRequest is an item without an input. It makes the recorder apply retention, which must happen between runs too.
var trimRequest = receivedItem{}

// recorder turns items into runs, blocks and events. It belongs to one goroutine.
type recorder struct {
	store *store.Store
	log   *slog.Logger
	// open has each input's open run. A run that has ended is nil there until its end is stored.
	open map[*Input]*store.Run

	// The rest is what is not stored yet. A run is stored before its blocks, and its holes and end after them, so that
	// after a crash no stored run or event refers to samples that were never stored.
	items          []receivedItem
	begun          []*store.Run
	starts, events []*sdk.Event
	blocks         []*sdk.Block
	changed        map[*store.Run]bool
	halted         bool // one of the events is a halt
}

func newRecorder(s *store.Store, log *slog.Logger) *recorder {
	return &recorder{store: s, log: log, open: map[*Input]*store.Run{}, changed: map[*store.Run]bool{}}
}

// commit stores a batch of items. After an error it keeps what is not stored, and tries that again in the next call.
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
	if len(r.begun) > 0 {
		if err := r.store.Events.Record(r.begun, r.starts); err != nil {
			return err
		}
		r.begun = nil
		r.starts = nil
	}
	if len(r.blocks) > 0 {
		if err := r.store.Blocks.Append(r.blocks); err != nil {
			return err
		}
		r.blocks = nil
	}
	if len(r.changed) > 0 {
		runs := slices.Collect(maps.Keys(r.changed))
		for _, run := range runs {
			run.End = r.store.Blocks.End()
		}
		if err := r.store.Events.Record(runs, r.events); err != nil {
			return err
		}
		r.changed = map[*store.Run]bool{}
		r.events = nil
	}

	r.halted = false
	for in, run := range r.open {
		in.showRun(run)
		if run == nil {
			delete(r.open, in)
		}
	}
	return nil
}

func (r *recorder) apply(item receivedItem) error {
	if item.input == nil {
		// This is a trimRequest. Appending blocks trims the store anyway.
		if len(r.blocks) == 0 {
			r.store.Blocks.Trim()
		}
		return nil
	}
	if item.Begin != nil {
		return r.beginRun(item.input, *item.Begin, item.Pass, item.at)
	}
	run := r.open[item.input]
	if run == nil {
		return nil
	}

	switch {
	case item.Samples != nil:
		r.addSamples(run, item.Samples, item.at)
	case item.Hole != nil:
		r.addHole(run, *item.Hole, item.at)
	case item.Halted:
		r.addHalt(run, item.at)
	case item.End != nil:
		r.endRun(run, *item.End, item.at)
		r.open[item.input] = nil
	default:
		for name, n := range item.Counts {
			run.Counters[name] += n
		}
		r.changed[run] = true
	}
	return nil
}

func (r *recorder) beginRun(in *Input, shape sdk.Shape, pass sdk.Pass, at time.Time) error {
	started, err := r.uniqueStart(in.Name, at)
	if err != nil {
		return err
	}
	run := &store.Run{
		Run:       &sdk.Run{Site: in.Site, Input: in.Name, ID: started.Format(idLayout), Tags: in.Tags, Shape: shape},
		Started:   started,
		Length:    pass.Length,
		Tolerance: pass.Tolerance,
		Counters:  map[string]int64{},
		Start:     r.store.Blocks.End(),
	}
	for name := range in.Status().Counters {
		run.Counters[name] = 0
	}

	r.open[in] = run
	// This is a copy, so that the run is first stored as it began.
	r.begun = append(r.begun, new(*run))
	r.starts = append(r.starts, startEvent(run, at))
	r.log.Info("run began", "input", in.Name, "run", run.ID)
	return nil
}

// uniqueStart returns the first millisecond from at on that gives an id which no run of the input has.
func (r *recorder) uniqueStart(input string, at time.Time) (time.Time, error) {
	started := at.Truncate(time.Millisecond).UTC()
	for {
		id := started.Format(idLayout)
		stored, err := r.store.Events.HasRun(input, id)
		if err != nil {
			return time.Time{}, err
		}
		pending := slices.ContainsFunc(r.begun, func(run *store.Run) bool { return run.Input == input && run.ID == id })
		if !stored && !pending {
			return started, nil
		}
		started = started.Add(time.Millisecond)
	}
}

func (r *recorder) addSamples(run *store.Run, samples *host.StreamSamples, at time.Time) {
	block := &sdk.Block{Run: run.Run, First: run.Extent, Time: at, Status: samples.Status, Data: samples.Data}
	r.blocks = append(r.blocks, block)
	run.Extent = block.End()
}

// addHole records a hole at the run's extent. With no samples, its length is unknown.
func (r *recorder) addHole(run *store.Run, hole host.StreamHole, at time.Time) {
	r.events = append(r.events, holeEvent(run, hole, at))
	run.Extent += hole.Samples
	run.Lost += hole.Samples
	r.changed[run] = true
}

// addHalt records that the source stands still at the run's extent.
func (r *recorder) addHalt(run *store.Run, at time.Time) {
	r.events = append(r.events, haltEvent(run, at))
	r.changed[run] = true
	r.halted = true
}

func (r *recorder) endRun(run *store.Run, end host.StreamEnd, at time.Time) {
	if end.Interrupted {
		r.addHole(run, host.StreamHole{Reason: end.Reason + "; how much more the sensor sent is not known"}, at)
	}
	run.Ended = at.UTC()
	run.Reason = end.Reason
	run.Interrupted = end.Interrupted
	r.changed[run] = true
	r.events = append(r.events, endEvent(run, at))
	r.log.Info("run ended",
		"input", run.Input, "run", run.ID, "samples", run.Extent-run.Lost, "lost", run.Lost, "reason", end.Reason)
}

// endOpenRuns ends the runs that a crash left open, after the last block that was synced.
func (r *recorder) endOpenRuns(now time.Time) error {
	runs, err := r.store.Events.UnendedRuns()
	if err != nil {
		return err
	}

	reader := r.store.Reader()
	defer reader.Close()
	for _, run := range runs {
		stored, err := reader.Blocks.Stretches(run)
		if err != nil {
			return err
		}
		if len(stored) > 0 && reader.Blocks.LacksBeginning(run) {
			// Samples before the first stored block were recorded and later removed. Outputs may have them, so they are
			// not a hole.
			run.Extent = max(run.Extent, stored[0].First)
		}
		for _, stretch := range stored {
			if stretch.First > run.Extent {
				r.addHole(run,
					host.StreamHole{
						Samples: stretch.First - run.Extent,
						Reason:  "the agent ended before it had recorded why",
					}, now)
			}
			run.Extent = max(run.Extent, stretch.End)
		}
		r.endRun(run, host.StreamEnd{Reason: "the agent ended during the run", Interrupted: true}, now)
	}
	return r.commit(nil)
}
