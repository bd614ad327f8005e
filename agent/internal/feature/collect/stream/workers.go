package stream

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// task is a goroutine that can be ended and waited for.
type task struct {
	stop context.CancelCauseFunc
	done chan struct{}
}

func startTask(ctx context.Context, run func(context.Context)) task {
	ctx, stop := context.WithCancelCause(ctx)
	t := task{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		defer stop(nil)
		run(ctx)
	}()
	return t
}

// analysisTask is the goroutine that analyzes one input's runs.
type analysisTask struct {
	task
	analyzers []Analyzer
	// endRecording tells the analysis that no more is coming, so that it ends when it has caught up.
	endRecording context.CancelFunc
	// inputRemoved means that endRecording will soon be called, so this analysis cannot serve a new input of the same
	// name.
	inputRemoved bool
}

// workers are the goroutines of the inputs. Only [Run] calls its methods.
type workers struct {
	store   *store.Store
	clock   clock.Clock
	log     *slog.Logger
	enqueue func([]receivedItem)

	receivers map[*Input]task
	analyses  map[string]*analysisTask // by the name of the input
}

// stopRemoved stops the receivers of the inputs that are not in the list. Their analyses finish by themselves.
func (w *workers) stopRemoved(list []Wiring) {
	for in, receiver := range w.receivers {
		if slices.ContainsFunc(list, func(wiring Wiring) bool { return wiring.Input == in }) {
			continue
		}
		receiver.stop(errReloaded)
		// The input that replaces this one may need the same port.
		<-receiver.done
		delete(w.receivers, in)

		analysis := w.analyses[in.Name]
		analysis.inputRemoved = true
		time.AfterFunc(removedInputDelay, analysis.endRecording)
	}
}

// startReceiver starts an input's receiver, unless it has one.
func (w *workers) startReceiver(ctx context.Context, in *Input) {
	if _, ok := w.receivers[in]; ok {
		return
	}
	r := &receiver{input: in, store: w.store, clock: w.clock, log: w.log.With("input", in.Name), enqueue: w.enqueue}
	w.receivers[in] = startTask(ctx, r.run)
}

// startAnalysis starts an input's analysis, unless one with the same analyzers is running.
func (w *workers) startAnalysis(ctx context.Context, wiring Wiring) {
	if old := w.analyses[wiring.Name]; old != nil {
		if !old.inputRemoved && slices.Equal(old.analyzers, wiring.Analyzers) {
			return
		}
		old.stop(errReloaded)
		old.endRecording()
		<-old.done
	}

	a := &analysis{wiring: wiring, store: w.store, clock: w.clock, log: w.log.With("input", wiring.Name)}
	recording, endRecording := context.WithCancel(context.Background())
	w.analyses[wiring.Name] = &analysisTask{
		task:         startTask(ctx, func(ctx context.Context) { a.run(ctx, recording) }),
		analyzers:    slices.Clone(wiring.Analyzers),
		endRecording: endRecording,
	}
}

func (w *workers) waitForReceivers() {
	for _, receiver := range w.receivers {
		<-receiver.done
	}
}

// finishAnalyses waits until each analysis has caught up with the store, or has given up.
func (w *workers) finishAnalyses() {
	for _, analysis := range w.analyses {
		analysis.endRecording()
	}
	for _, analysis := range w.analyses {
		<-analysis.done
	}
}
