package commit

import (
	"log/slog"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
)

// batcher is what a queue must know of T, which is a list of records. The zero T is an empty list.
type batcher[T any] interface {
	// bytes returns about how much memory the records take, and 0 if there are none.
	bytes(records T) int
	// canFollow reports whether records keep their order when they are added to a batch.
	canFollow(batch, records T) bool
	// add returns the batch with a copy of the records at its end.
	add(batch, records T) T
	// reset returns an empty batch with the memory of this one.
	reset(batch T) T
}

// NewQueue returns a queue of items, which stores nothing until Run. bytesOf says how much memory an item takes.
// store must not keep the slice. After an error, it must keep the items, and try again when it is called with none.
func NewQueue[T any](maxBytes int, bytesOf func(T) int, store func([]T) error, log *slog.Logger) *Queue[[]T] {
	return newQueue(maxBytes, sliceBatcher[T]{bytesOf: bytesOf}, store, log)
}

// NewFrameQueue is [NewQueue] for readings and outages.
func NewFrameQueue(maxBytes int, store func(*frame.Frame) error, log *slog.Logger) *Queue[*frame.Frame] {
	return newQueue(maxBytes, frameBatcher{}, store, log)
}

type sliceBatcher[T any] struct {
	bytesOf func(T) int
}

func (b sliceBatcher[T]) bytes(items []T) int {
	total := 0
	for _, item := range items {
		total += max(b.bytesOf(item), 1)
	}
	return total
}

func (sliceBatcher[T]) canFollow(_, _ []T) bool { return true }

func (sliceBatcher[T]) add(batch, items []T) []T { return append(batch, items...) }

func (sliceBatcher[T]) reset(batch []T) []T {
	clear(batch)
	return batch[:0]
}

type frameBatcher struct{}

func (frameBatcher) bytes(f *frame.Frame) int { return f.Bytes() }

// canFollow keeps outages from overtaking readings, since a frame's outages count as coming first.
func (frameBatcher) canFollow(batch, f *frame.Frame) bool {
	return len(f.Outages) == 0 || len(batch.Rows) == 0
}

func (frameBatcher) add(batch, f *frame.Frame) *frame.Frame {
	if batch == nil {
		batch = &frame.Frame{}
	}
	batch.AddAll(f)
	return batch
}

func (frameBatcher) reset(batch *frame.Frame) *frame.Frame {
	if batch == nil {
		return &frame.Frame{}
	}
	batch.Reset()
	return batch
}
