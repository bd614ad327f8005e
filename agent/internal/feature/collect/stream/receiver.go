package stream

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/backoff"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxRetryDelay bounds the wait before a failed plugin is tried again.
	maxRetryDelay = 10 * time.Second
	// steadyAfter is how long Receive must run without an error for the last failure to be cleared.
	steadyAfter = time.Second
)

// receiver keeps one input's plugin receiving, and queues its items for the recorder.
type receiver struct {
	input   *Input
	store   *store.Store
	clock   clock.Clock
	log     *slog.Logger
	enqueue func([]receivedItem)

	// unfinished describes the latest run if it is open or was interrupted. It is passed to the plugin when that
	// starts.
	unfinished sdk.Interruption
	sampleSize int
	// haltDoubt is the plugin's reason why the source of a halted run may still be moving without being recorded.
	haltDoubt string
}

// run receives until ctx ends. When the plugin fails, it ends the open run and tries again.
func (r *receiver) run(ctx context.Context) {
	r.input.update(func(s *Status) { s.Counters = map[string]int64{} })
	r.unfinished = r.loadUnfinished()

	retry := backoff.Backoff{Max: maxRetryDelay}
	for {
		steady := time.AfterFunc(steadyAfter, func() { r.setFailure("") })
		err := r.input.Plugin.Receive(ctx, r.unfinished, r.handle)
		wasSteady := !steady.Stop()
		if wasSteady {
			retry.Reset()
		}

		r.interruptRun(ctx, err)
		if !retry.Wait(ctx) {
			return
		}
	}
}

// loadUnfinished returns the input's last stored run, if it did not come to its own end.
func (r *receiver) loadUnfinished() sdk.Interruption {
	reader := r.store.Reader()
	defer reader.Close()

	// If the runs cannot be read, the next run has the configured axis.
	runs, _ := reader.Events.Runs()
	for _, run := range slices.Backward(runs) {
		if run.Site != r.input.Site || run.Input != r.input.Name {
			continue
		}
		if !run.Interrupted && !run.Ended.IsZero() {
			return sdk.Interruption{}
		}
		return sdk.Interruption{Start: run.Axis.Start, Step: run.Axis.Step, Extent: run.Extent}
	}
	return sdk.Interruption{}
}

// interruptRun ends the open run, if there is one, after Receive has returned err.
func (r *receiver) interruptRun(ctx context.Context, err error) {
	var reason string
	switch {
	case ctx.Err() == nil:
		reason = err.Error()
		r.setFailure(reason)
	case errors.Is(context.Cause(ctx), errReloaded):
		reason = errReloaded.Error()
	default:
		reason = "the agent stopped"
	}
	if r.haltDoubt != "" {
		reason += ": " + r.haltDoubt
	}
	r.handle(host.StreamItem{End: &host.StreamEnd{Reason: reason, Interrupted: true}})
}

// handle takes the next item from the plugin.
func (r *receiver) handle(item host.StreamItem) {
	if item.Counts == nil {
		r.haltDoubt = item.HaltDoubt
		r.input.update(func(s *Status) { s.Halted = item.Halted })
	}

	switch {
	case item.Begin != nil:
		item.Pass = r.input.passFor(item.Pass)
		r.unfinished = sdk.Interruption{Start: item.Begin.Axis.Start, Step: item.Begin.Axis.Step}
		r.sampleSize = item.Begin.SampleSize()
	case item.Samples != nil:
		r.unfinished.Extent += int64(len(item.Samples.Data) / r.sampleSize)
	case item.Hole != nil:
		r.unfinished.Extent += item.Hole.Samples
	case item.End != nil && !item.End.Interrupted:
		r.unfinished = sdk.Interruption{}
	}

	at := r.clock.Now()
	r.input.addCounts(item.Counts)
	r.input.Tail.add(item)
	r.enqueue([]receivedItem{{StreamItem: item, input: r.input, at: at}})
}

// setFailure shows why the stream is failing, or with "" that it works. It logs each change between the two.
func (r *receiver) setFailure(failure string) {
	r.input.update(func(s *Status) {
		switch {
		case failure != "" && s.Failure == "":
			r.log.Error("stream is failing", "error", failure)
		case failure == "" && s.Failure != "":
			r.log.Info("stream works again")
		}
		s.Failure = failure
	})
}
