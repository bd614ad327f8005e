// Package stream records the runs of stream inputs and has them analyzed. It
// knows samples along an axis, and nothing of what they measure.
//
// Start with [Collector.Run]. It gives each input two goroutines: a receiver, which takes items from
// the plugin, and an analysis, which feeds the stored runs to the analyzers. The items of all
// receivers go through one queue to the recorder, which alone writes runs and blocks.
package stream

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/commit"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

const (
	// maxQueuedBytes is how much can wait for the disk. Beyond that the plugins
	// are held up, their own buffers overflow, and they report the holes.
	maxQueuedBytes = 64 << 20
	// removedInputDelay is time enough for the end of a removed input's run to be stored.
	removedInputDelay = 2 * time.Second
	// trimInterval is how often retention is applied while no block is stored.
	trimInterval = time.Hour
)

var errReloaded = errors.New("a reload changed or removed the input")

// Wiring is an input with its analyzers.
type Wiring struct {
	*Input
	Analyzers []Analyzer
	// Reviewer can be nil.
	Reviewer Reviewer
}

// Collector runs the stream inputs. The zero value is ready to use.
type Collector struct {
	queue atomic.Pointer[commit.Queue[[]receivedItem]] // nil until Run
}

// Waited returns for how long the oldest item that is not stored yet has waited for the disk.
func (col *Collector) Waited() time.Duration {
	queue := col.queue.Load()
	if queue == nil {
		return 0
	}
	return queue.Waited()
}

// Run records and analyzes runs until ctx ends, and then stores what the inputs
// still hold. Each list of inputs that it receives replaces the last, and those that
// are in both go on undisturbed. A store that fails is tried again until drainCtx ends.
func (col *Collector) Run(
	ctx, drainCtx context.Context, lists <-chan []Wiring, s *store.Store, c clock.Clock, log *slog.Logger,
) error {
	rec := newRecorder(s, log)
	if err := rec.endOpenRuns(c.Now()); err != nil {
		log.Error("cannot end the runs that were left open; the next start tries again", "error", err)
	}

	queue := commit.NewQueue(maxQueuedBytes, receivedItem.bytes, rec.commit, log)
	col.queue.Store(queue)
	allReceived := make(chan struct{})
	recorded := make(chan error, 1)
	go func() { recorded <- queue.Run(drainCtx, allReceived) }()

	w := &workers{
		store:     s,
		clock:     c,
		log:       log,
		enqueue:   queue.Add,
		receivers: map[*Input]task{},
		analyses:  map[string]*analysisTask{},
	}
	trim := time.NewTicker(trimInterval)
	defer trim.Stop()
	for ctx.Err() == nil {
		queue.Add([]receivedItem{trimRequest})
		select {
		case <-trim.C:
		case <-ctx.Done():
		case list := <-lists:
			w.stopRemoved(list)
			for _, wiring := range list {
				w.startReceiver(ctx, wiring.Input)
				w.startAnalysis(drainCtx, wiring)
			}
		}
	}

	w.waitForReceivers()
	close(allReceived)
	err := <-recorded
	w.finishAnalyses()
	return err
}
