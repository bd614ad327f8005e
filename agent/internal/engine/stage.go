package engine

import (
	"context"
	"sync"
	"time"
)

// stage is a set of goroutines that are stopped together.
type stage struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newStage(parent context.Context) *stage {
	ctx, cancel := context.WithCancel(parent)
	return &stage{ctx: ctx, cancel: cancel}
}

// start runs a function, which must return once its context has ended.
func (s *stage) start(run func(context.Context)) {
	s.running.Go(func() { run(s.ctx) })
}

// stop ends the goroutines and waits for them.
func (s *stage) stop() {
	s.cancel()
	s.running.Wait()
}

// sleep returns true after a time, or false as soon as ctx ends.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
