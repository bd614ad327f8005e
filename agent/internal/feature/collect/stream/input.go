package stream

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxCounters bounds what a plugin can make the agent remember.
	maxCounters = 100
	// defaultTolerance applies to a length that a command gives, if the input has no length and tolerance configured.
	defaultTolerance = 0.01
	// A command waits up to commandTimeout for the store to show its effect, and looks every commandPollInterval.
	commandTimeout      = 2 * time.Second
	commandPollInterval = 20 * time.Millisecond
)

// Plugin is a stream input.
type Plugin interface {
	// Receive hands over items until the plugin fails. They come in a valid order, so samples
	// are always within a run. When ctx ends, it first lets the plugin send what it holds.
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
	// requestedLength is that of the start command that is under way, or 0.
	requestedLength float64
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
	status.Input = in.Name
	status.Counters = maps.Clone(status.Counters)
	return status
}

func (in *Input) update(change func(*Status)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change(&in.status)
}

// showRun puts the open run in the status, once it is stored. The run is nil if none is open.
func (in *Input) showRun(run *store.Run) {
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

// addCounts adds to the status's counters. It deletes from counts those for which there is no room.
func (in *Input) addCounts(counts map[string]int64) {
	in.update(func(s *Status) {
		for name, n := range counts {
			if _, known := s.Counters[name]; known || len(s.Counters) < maxCounters {
				s.Counters[name] += n
			} else {
				delete(counts, name)
			}
		}
	})
}

// passFor returns the pass of a run that begins, with the length of the command that has asked for it.
func (in *Input) passFor(configured sdk.Pass) sdk.Pass {
	in.mu.Lock()
	defer in.mu.Unlock()
	requested := in.requestedLength
	in.requestedLength = 0
	switch {
	case requested == 0:
		return configured
	case configured == sdk.Pass{}:
		return sdk.Pass{Length: requested, Tolerance: defaultTolerance}
	}
	return sdk.Pass{Length: requested, Tolerance: configured.Tolerance}
}

func (in *Input) requestLength(length float64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.requestedLength = length
}

// Command starts a run, or with nil stops it, and returns that run's id once
// the store shows the change.
func (in *Input) Command(ctx context.Context, start *host.StreamStart) (runID string, err error) {
	before := in.Status().Run
	if start != nil && start.Length > 0 {
		in.requestLength(start.Length)
		defer in.requestLength(0)
	}
	if err := in.Plugin.Command(ctx, start); err != nil {
		return "", err
	}

	// The wait is bounded, because a run that is over within one commit never shows as open.
	deadline := time.Now().Add(commandTimeout)
	for time.Now().Before(deadline) {
		current := in.Status().Run
		if start != nil && current != "" && current != before {
			return current, nil
		}
		if start == nil && (current != before || current == "") {
			return before, nil
		}
		time.Sleep(commandPollInterval)
	}
	return "", nil
}
