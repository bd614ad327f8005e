// Package backoff spaces out attempts at something that keeps failing.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

const firstDelay = 100 * time.Millisecond

// Backoff doubles its delay up to Max.
type Backoff struct {
	Max   time.Duration
	delay time.Duration
}

// Reset makes the next delay the shortest.
func (b *Backoff) Reset() { b.delay = 0 }

// Wait sleeps for between half and all of the next delay, so that agents which
// failed together do not return together. It reports false if ctx ended first.
func (b *Backoff) Wait(ctx context.Context) bool {
	b.delay = min(max(firstDelay, 2*b.delay), b.Max)
	jittered := b.delay/2 + rand.N(b.delay/2)
	select {
	case <-time.After(jittered):
		return true
	case <-ctx.Done():
		return false
	}
}
