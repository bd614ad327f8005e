package commit

import (
	"log/slog"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
)

// batcher is what a queue must know of T, which is a list of records. The zero T is an empty list.
type batcher[T any] interface {
	// Bytes returns about how much memory the records take, and 0 if there are none.
	Bytes(records T) int
	// CanFollow reports whether records keep their order when they are added to a batch.
	CanFollow(batch, records T) bool
	// Add returns the batch with a copy of the records at its end.
	Add(batch, records T) T
	// Reset returns an empty batch with the memory of this one.
	Reset(batch T) T
}

// NewQueue returns a queue of items, which stores nothing until Run. bytesOf says how much memory an item takes.
// store must not keep the slice. After an error, it must keep the items, and try again when it is called with none.
func NewQueue[T any](maxBytes int, bytesOf func(T) int, store func([]T) error, log *slog.Logger) *Queue[[]T] {
	return newQueue(maxBytes, sliceBatcher[T]{bytesOf: bytesOf}, store, log)
}

// NewFrameQueue is [NewQueue] for readings and outages.
func NewFrameQueue(maxBytes int, store func(*frame.Frame) error, log *slog.Logger) *Queue[*frame.Frame] {
	q := newQueue(maxBytes, frameBatcher{}, store, log)
	q.ampleBytes = ampleFrameBytes
	return q
}

type sliceBatcher[T any] struct {
	bytesOf func(T) int
}

func (b sliceBatcher[T]) Bytes(items []T) int {
	total := 0
	for _, item := range items {
		total += max(b.bytesOf(item), 1)
	}
	return total
}

func (sliceBatcher[T]) CanFollow(_, _ []T) bool { return true }

func (sliceBatcher[T]) Add(batch, items []T) []T { return append(batch, items...) }

func (sliceBatcher[T]) Reset(batch []T) []T {
	clear(batch)
	return batch[:0]
}

type frameBatcher struct{}

func (frameBatcher) Bytes(f *frame.Frame) int { return f.Bytes() }

// CanFollow keeps outages from overtaking readings, since a frame's outages count as coming first.
func (frameBatcher) CanFollow(batch, f *frame.Frame) bool {
	return len(f.Outages) == 0 || len(batch.Rows) == 0
}

func (frameBatcher) Add(batch, f *frame.Frame) *frame.Frame {
	if batch == nil {
		batch = &frame.Frame{}
	}
	batch.AddAll(f)
	return batch
}

func (frameBatcher) Reset(batch *frame.Frame) *frame.Frame {
	if batch == nil {
		return &frame.Frame{}
	}
	batch.Reset()
	return batch
}
