//go:build linux

package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// waitTimeout bounds each wait. It is long, since the storm asserts no speed.
const waitTimeout = 2 * time.Minute

// waitUntil calls done at each interval, and reports whether it returned true before the timeout.
func waitUntil(ctx context.Context, timeout, interval time.Duration, done func() bool) bool {
	deadline := time.Now().Add(timeout)
	for !done() {
		if time.Now().After(deadline) || ctx.Err() != nil {
			return false
		}
		time.Sleep(interval)
	}
	return true
}

// timing makes the faults' random choices, and ends the faults that last a while.
type timing struct {
	// random is replaced before each fault. Only the goroutine that injects faults uses it.
	random *rand.Rand
	// lasting counts the goroutines that are waiting to end a fault.
	lasting sync.WaitGroup
}

// upTo returns a random duration below limit.
func (t *timing) upTo(limit time.Duration) time.Duration {
	return time.Duration(t.random.Int64N(int64(limit)))
}

// endAfter calls end in the background after a delay, so that other faults can come meanwhile.
func (t *timing) endAfter(delay time.Duration, end func()) {
	t.lasting.Go(func() {
		time.Sleep(delay)
		end()
	})
}

// pick returns one of the choices at random.
func pick[T any](random *rand.Rand, choices []T) T {
	return choices[random.IntN(len(choices))]
}
