package stream

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/backoff"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	longestRetry = 10 * time.Second
	// steadyAfter is how long Receive must last for its last failure to be over.
	steadyAfter = time.Second
	// mostCounters bounds what a plugin can make the agent remember.
	mostCounters = 100
	// defaultTolerance goes with a command's length, for an input that knows nothing of lengths.
	defaultTolerance = 0.01
)

// Plugin is a stream input.
type Plugin interface {
	// Receive hands over items, each valid where it stands, until the plugin
	// fails. When ctx ends, it first lets the plugin send what it holds.
	Receive(ctx context.Context, last sdk.Interruption, handle func(host.StreamItem)) error
	// Command starts a run, or with nil stops it.
	Command(ctx context.Context, start *host.StreamStart) error
}

// Input is one stream in the pipeline.
type Input struct {
	Site, Name string
	Tags       map[string]string
	Plugin     Plugin
	Tail       Tail

	mu     sync.Mutex
	status Status
	// askedLength is that of the start command that is under way, or 0.
	askedLength float64
}

// Status is where a stream stands.
type Status struct {
	Input string `json:"input"`
	// Run is the open run, and Samples and Lost are its own.
	Run     string `json:"run,omitempty"`
	Samples int64  `json:"samples"`
	Lost    int64  `json:"lost_samples"`
	// Halted means that the run is open and its source stands still.
	Halted bool `json:"halted"`
	// Counters count from the agent's start, in and between runs.
	Counters map[string]int64 `json:"counters"`
	Failure  string           `json:"failure,omitempty"`
	// Processors are those that analyze it.
	Processors []string `json:"processors,omitempty"`
}

// Status returns where the stream stands.
func (in *Input) Status() Status {
	in.mu.Lock()
	defer in.mu.Unlock()
	status := in.status
	status.Input, status.Counters = in.Name, maps.Clone(status.Counters)
	return status
}

func (in *Input) update(change func(*Status)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change(&in.status)
}

// publish shows the open run, or nil, once it is stored.
func (in *Input) publish(run *store.Run) {
	in.update(func(s *Status) {
		s.Run = ""
		s.Samples = 0
		s.Lost = 0
		if run != nil {
			s.Run = run.ID
			s.Samples = run.Extent - run.Lost
			s.Lost = run.Lost
		}
	})
}

func (in *Input) count(counts map[string]int64) {
	in.update(func(s *Status) {
		for name, n := range counts {
			if _, known := s.Counters[name]; known || len(s.Counters) < mostCounters {
				s.Counters[name] += n
			} else {
				delete(counts, name)
			}
		}
	})
}

// interrupted returns the last run, if it did not come to its own end.
func (in *Input) interrupted(s *store.Store) (last sdk.Interruption) {
	reader := s.Reader()
	defer reader.Close()
	runs, _ := reader.Runs() // without them, the next run has the configured axis
	for _, run := range slices.Backward(runs) {
		if run.Site == in.Site && run.Input == in.Name {
			if run.Interrupted || run.Ended.IsZero() {
				last = sdk.Interruption{Start: run.Axis.Start, Step: run.Axis.Step, Extent: run.Extent}
			}
			break
		}
	}
	return last
}

// receive keeps the plugin receiving until ctx ends.
func (in *Input) receive(ctx context.Context, s *store.Store, c clock.Clock, add func([]receivedItem), log *slog.Logger) {
	in.update(func(s *Status) { s.Counters = map[string]int64{} })
	last := in.interrupted(s)
	sampleSize := 0
	var haltDoubt string
	handle := func(item host.StreamItem) {
		if item.Counts == nil {
			haltDoubt = item.HaltDoubt
			in.update(func(s *Status) { s.Halted = item.Halted })
		}
		switch {
		case item.Begin != nil:
			item.Pass = in.passFor(item.Pass)
			last, sampleSize = sdk.Interruption{
				Start: item.Begin.Axis.Start,
				Step:  item.Begin.Axis.Step,
			}, item.Begin.SampleSize()
		case item.Samples != nil:
			last.Extent += int64(len(item.Samples.Data) / sampleSize)
		case item.Hole != nil:
			last.Extent += item.Hole.Samples
		case item.End != nil && !item.End.Interrupted:
			last = sdk.Interruption{}
		}
		at := c.Now()
		in.count(item.Counts)
		in.Tail.add(item)
		add([]receivedItem{{StreamItem: item, input: in, at: at}})
	}
	report := func(failure string) {
		in.update(func(s *Status) {
			if failure != "" && s.Failure == "" {
				log.Error("stream is failing", "error", failure)
			} else if failure == "" && s.Failure != "" {
				log.Info("stream works again")
			}
			s.Failure = failure
		})
	}
	for retry := (backoff.Backoff{Max: longestRetry}); ; {
		steady := time.AfterFunc(steadyAfter, func() { report("") })
		err := in.Plugin.Receive(ctx, last, handle)
		if !steady.Stop() {
			retry.Reset()
		}
		reason := "the agent stopped"
		if ctx.Err() == nil {
			reason = err.Error()
			report(reason)
		} else if errors.Is(context.Cause(ctx), errReloaded) {
			reason = errReloaded.Error()
		}
		if haltDoubt != "" {
			reason += ": " + haltDoubt
		}
		handle(host.StreamItem{End: &host.StreamEnd{Reason: reason, Interrupted: true}})
		if !retry.Wait(ctx) {
			return
		}
	}
}

// passFor returns the pass of a run that begins, with the length of the command that has asked for it.
func (in *Input) passFor(own sdk.Pass) sdk.Pass {
	in.mu.Lock()
	defer in.mu.Unlock()
	asked := in.askedLength
	in.askedLength = 0
	switch {
	case asked == 0:
		return own
	case own == sdk.Pass{}:
		return sdk.Pass{Length: asked, Tolerance: defaultTolerance}
	}
	return sdk.Pass{Length: asked, Tolerance: own.Tolerance}
}

func (in *Input) askLength(length float64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.askedLength = length
}

// Command starts a run, or with nil stops it, and returns that run's id once
// the store shows the change.
func (in *Input) Command(ctx context.Context, start *host.StreamStart) (run string, err error) {
	before := in.Status().Run
	if start != nil && start.Length > 0 {
		in.askLength(start.Length)
		defer in.askLength(0)
	}
	if err := in.Plugin.Command(ctx, start); err != nil {
		return "", err
	}
	// A run that is over within one commit never shows as open.
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		switch now := in.Status().Run; {
		case start != nil && now != "" && now != before:
			return now, nil
		case start == nil && (now != before || now == ""):
			return before, nil
		}
	}
	return "", nil
}
