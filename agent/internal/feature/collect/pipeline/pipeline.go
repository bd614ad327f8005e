// Package pipeline takes records through the processors to the store. It
// gathers them so that one sync serves many.
package pipeline

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/backoff"
)

// gatherTime is how long the first item of a commit waits for others.
const gatherTime = 200 * time.Millisecond

// Pipeline is a queue in front of the store.
type Pipeline[T any] struct {
	capacity int
	store    func([]T) error
	log      *slog.Logger
	ready    chan struct{}
	hurry    chan struct{}

	mu      sync.Mutex
	room    sync.Cond
	waiting []T
	since   time.Time
	closed  bool
}

// New returns a pipeline, which moves nothing until Run. After an error, store
// keeps what it was given, and store(nil) tries again. While capacity items wait
// for a slow or full disk, Add blocks.
func New[T any](capacity int, store func([]T) error, log *slog.Logger) *Pipeline[T] {
	p := &Pipeline[T]{
		capacity: capacity,
		store:    store,
		log:      log,
		ready:    make(chan struct{}, 1),
		hurry:    make(chan struct{}, 1),
	}
	p.room.L = &p.mu
	return p
}

// Add queues records. Once Run has returned it drops them.
func (p *Pipeline[T]) Add(records []T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.waiting) >= p.capacity && !p.closed {
		p.room.Wait()
	}
	if p.closed || len(records) == 0 {
		return
	}
	if len(p.waiting) == 0 {
		p.since = time.Now()
		p.ready <- struct{}{}
	}
	p.waiting = append(p.waiting, records...)
}

// Hurry has the next commit wait for no more records.
func (p *Pipeline[T]) Hurry() {
	select {
	case p.hurry <- struct{}{}:
	default:
	}
}

// Waited returns for how long the oldest record has waited for its commit to begin.
func (p *Pipeline[T]) Waited() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) == 0 {
		return 0
	}
	return time.Since(p.since)
}

// Run stores records until the channel done is closed and all are stored. A
// store that fails is tried again until patience ends, and then Run gives up.
func (p *Pipeline[T]) Run(patience context.Context, done <-chan struct{}) error {
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.closed = true
		p.room.Broadcast()
	}()
	for {
		select {
		case <-p.ready:
		case <-done:
			return p.commit(patience)
		}
		p.mu.Lock()
		due := p.since.Add(gatherTime)
		p.mu.Unlock()
		select {
		case <-time.After(time.Until(due)):
		case <-p.hurry:
		case <-done:
		}
		if err := p.commit(patience); err != nil {
			return err
		}
	}
}

func (p *Pipeline[T]) commit(patience context.Context) error {
	p.mu.Lock()
	records := p.waiting
	p.waiting = make([]T, 0, len(records))
	p.room.Broadcast()
	p.mu.Unlock()

	err := p.store(records)
	if err == nil {
		return nil
	}
	p.log.Error("cannot store; records wait in memory", "error", err)
	for delay := (backoff.Backoff{Max: 5 * time.Second}); delay.Wait(patience); {
		err = p.store(nil)
		if err == nil {
			p.log.Info("storing again")
			break
		}
	}
	return err
}
