// Package commit gathers records in front of the store, so that one sync to disk
// serves many of them. Start reading at [Queue.Run].
package commit

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/backoff"
)

const (
	// gatherTime is how long the first item of a commit waits for others.
	gatherTime = 200 * time.Millisecond
	// maxRetryDelay is the longest pause before a store that has failed is tried again.
	maxRetryDelay = 5 * time.Second
)

// Queue is a bounded queue in front of the store.
type Queue[T any] struct {
	capacity int
	store    func([]T) error
	log      *slog.Logger
	ready    chan struct{} // signals that the queue is no longer empty
	hurry    chan struct{}

	mu       sync.Mutex
	hasRoom  sync.Cond
	waiting  []T
	oldestAt time.Time // when the first of the waiting items was added
	closed   bool
}

// NewQueue returns a queue, which stores nothing until Run. After an error, store
// must keep what it was given, and try again when it is called with nil.
func NewQueue[T any](capacity int, store func([]T) error, log *slog.Logger) *Queue[T] {
	q := &Queue[T]{
		capacity: capacity,
		store:    store,
		log:      log,
		ready:    make(chan struct{}, 1),
		hurry:    make(chan struct{}, 1),
	}
	q.hasRoom.L = &q.mu
	return q
}

// Add queues records. It blocks while the queue is at its capacity, as it is when
// the disk is slow or full. Once Run has returned, Add drops the records.
func (q *Queue[T]) Add(records []T) {
	q.mu.Lock()
	defer q.mu.Unlock()

	for len(q.waiting) >= q.capacity && !q.closed {
		q.hasRoom.Wait()
	}
	if q.closed || len(records) == 0 {
		return
	}
	if len(q.waiting) == 0 {
		q.oldestAt = time.Now()
		q.ready <- struct{}{}
	}
	q.waiting = append(q.waiting, records...)
}

// Hurry makes the next commit begin without waiting for more records.
func (q *Queue[T]) Hurry() {
	select {
	case q.hurry <- struct{}{}:
	default:
	}
}

// Waited returns how long the oldest record has waited for its commit to begin.
func (q *Queue[T]) Waited() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()

	if len(q.waiting) == 0 {
		return 0
	}
	return time.Since(q.oldestAt)
}

// Run stores records until done is closed and all are stored. A store that fails
// is tried again until retryCtx ends, and then Run returns the store's error.
func (q *Queue[T]) Run(retryCtx context.Context, done <-chan struct{}) error {
	defer q.close()
	for {
		select {
		case <-q.ready:
		case <-done:
			return q.commit(retryCtx)
		}

		select {
		case <-time.After(gatherTime - q.Waited()):
		case <-q.hurry:
		case <-done:
		}

		if err := q.commit(retryCtx); err != nil {
			return err
		}
	}
}

func (q *Queue[T]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()

	q.closed = true
	q.hasRoom.Broadcast()
}

// take empties the queue.
func (q *Queue[T]) take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()

	records := q.waiting
	q.waiting = make([]T, 0, len(records))
	q.hasRoom.Broadcast()
	return records
}

func (q *Queue[T]) commit(retryCtx context.Context) error {
	records := q.take()
	err := q.store(records)
	if err == nil {
		return nil
	}

	q.log.Error("cannot store; records wait in memory", "error", err)
	delay := backoff.Backoff{Max: maxRetryDelay}
	for err != nil {
		if !delay.Wait(retryCtx) {
			return err
		}
		err = q.store(nil)
	}
	q.log.Info("storing again")
	return nil
}
