// Package commit gathers records in front of the store, so that one sync to disk
// serves many of them. Start reading at [Queue.Run].
package commit

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/backoff"
)

const (
	// gatherTime is how long the first record of a commit waits for others.
	gatherTime = 200 * time.Millisecond
	// maxRetryDelay is the longest pause before a store that has failed is tried again.
	maxRetryDelay = 5 * time.Second
	// maxBatchBytes is the size at which a batch takes no more records. It bounds the memory that the processors and
	// the store need for one commit. It is most of a second at a million values a second, so that even then a slow
	// sync or a frozen processor does not hold up polling.
	maxBatchBytes = 8 << 20
	// ampleFrameBytes is the size at which a batch of readings is worth a sync. Larger ones would only take memory.
	ampleFrameBytes = 1 << 20
	// maxSpares is enough for one batch that is filled while another is stored.
	maxSpares = 2
)

// Queue is a queue in front of the store that is bounded in bytes. T is a list of records.
type Queue[T any] struct {
	maxBytes int
	// ampleBytes is the size of a batch at which its commit begins without waiting for more.
	ampleBytes int
	batcher    batcher[T]
	store      func(T) error
	log        *slog.Logger
	ready      chan struct{} // signals that there is a new batch
	hurry      chan struct{}

	mu      sync.Mutex
	hasRoom sync.Cond
	waiting []batch[T]
	storing batch[T] // the zero batch between commits
	bytes   int      // of waiting and storing
	spares  []T
	closed  bool
}

// batch is the records of one commit.
type batch[T any] struct {
	records T
	bytes   int
	addedAt time.Time // of its first record
}

func newQueue[T any](maxBytes int, b batcher[T], store func(T) error, log *slog.Logger) *Queue[T] {
	q := &Queue[T]{
		maxBytes:   maxBytes,
		ampleBytes: maxBatchBytes,
		batcher:    b,
		store:      store,
		log:        log,
		ready:      make(chan struct{}, 1),
		hurry:      make(chan struct{}, 1),
	}
	q.hasRoom.L = &q.mu
	return q
}

// Add queues a copy of some records. It blocks while the queue is full, as it is when
// the disk is slow or full. Once Run has returned, Add drops the records.
func (q *Queue[T]) Add(records T) {
	bytes := q.batcher.Bytes(records)
	if bytes == 0 {
		return
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	for q.bytes >= q.maxBytes && !q.closed {
		q.hasRoom.Wait()
	}
	if q.closed {
		return
	}

	last := q.batchFor(records)
	last.records = q.batcher.Add(last.records, records)
	last.bytes += bytes
	q.bytes += bytes
	if last.bytes >= q.ampleBytes && last.bytes-bytes < q.ampleBytes {
		q.Hurry()
	}
}

// batchFor returns the last batch if it can take the records, and otherwise begins one. The caller holds q.mu.
func (q *Queue[T]) batchFor(records T) *batch[T] {
	if n := len(q.waiting); n > 0 {
		last := &q.waiting[n-1]
		if last.bytes < maxBatchBytes && q.batcher.CanFollow(last.records, records) {
			return last
		}
	}

	next := batch[T]{addedAt: time.Now()}
	if n := len(q.spares); n > 0 {
		next.records = q.spares[n-1]
		q.spares = slices.Delete(q.spares, n-1, n)
	}
	q.waiting = append(q.waiting, next)
	signal(q.ready)
	return &q.waiting[len(q.waiting)-1]
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Hurry makes the next commit begin without waiting for more records.
func (q *Queue[T]) Hurry() { signal(q.hurry) }

// Waited returns for how long the oldest record that is not stored yet has been in the queue.
func (q *Queue[T]) Waited() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()

	switch {
	case q.storing.bytes > 0:
		return time.Since(q.storing.addedAt)
	case len(q.waiting) > 0:
		return time.Since(q.waiting[0].addedAt)
	}
	return 0
}

// IsFull reports whether Add would block.
func (q *Queue[T]) IsFull() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bytes >= q.maxBytes
}

// Run stores records until done is closed and all are stored. A store that fails
// is tried again until retryCtx ends, and then Run returns the store's error.
func (q *Queue[T]) Run(retryCtx context.Context, done <-chan struct{}) error {
	defer q.close()
	for {
		select {
		case <-q.ready:
		case <-done:
			// There is a commit even if nothing waits, since the store may hold records of its own.
			return q.commit(retryCtx, max(q.batches(), 1))
		}
		if q.batches() == 0 {
			continue // The last commits have taken the batch that was signalled.
		}

		select {
		case <-time.After(gatherTime - q.Waited()):
		case <-q.hurry:
		case <-done:
		}

		if err := q.commit(retryCtx, q.batches()); err != nil {
			return err
		}
	}
}

func (q *Queue[T]) batches() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

func (q *Queue[T]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()

	q.closed = true
	q.hasRoom.Broadcast()
}

// commit stores the first few batches.
func (q *Queue[T]) commit(retryCtx context.Context, batches int) error {
	for range batches {
		records := q.take()
		err := q.store(records)
		records = q.batcher.Reset(records)
		if err != nil {
			err = q.retry(retryCtx, records, err)
		}
		if err != nil {
			return err
		}
		q.release(records)
	}
	return nil
}

// take returns the first batch, or an empty one. It counts toward the bound until release.
func (q *Queue[T]) take() T {
	q.mu.Lock()
	defer q.mu.Unlock()

	if len(q.waiting) == 0 {
		var none T
		return q.batcher.Reset(none)
	}
	q.storing = q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	return q.storing.records
}

// release makes room for as many bytes as were taken, and keeps the emptied batch's memory.
func (q *Queue[T]) release(empty T) {
	q.mu.Lock()
	defer q.mu.Unlock()

	// A batch that has grown large during a stall would hold its memory for good.
	isOutsized := q.storing.bytes >= maxBatchBytes/2 && len(q.waiting) == 0
	if len(q.spares) < maxSpares && !isOutsized {
		q.spares = append(q.spares, empty)
	}
	q.bytes -= q.storing.bytes
	q.storing = batch[T]{}
	q.hasRoom.Broadcast()
}

// retry calls a store that has failed with err, and has kept its records, until it works.
func (q *Queue[T]) retry(retryCtx context.Context, empty T, err error) error {
	q.log.Error("cannot store; records wait in memory", "error", err)
	delay := backoff.Backoff{Max: maxRetryDelay}
	for err != nil {
		if !delay.Wait(retryCtx) {
			return err
		}
		err = q.store(empty)
	}
	q.log.Info("storing again")
	return nil
}
