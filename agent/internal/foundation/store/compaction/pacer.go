package compaction

import (
	"context"
	"time"
)

// A compaction works for about workTime, and then rests restFactor times as long. A quarter of a core is over twice what
// a million values a second need.
const (
	workTime   = 10 * time.Millisecond
	restFactor = 3
	// maxRest keeps a slow sync, or a machine that was suspended, from being followed by a long wait.
	maxRest = time.Second
)

// pacer spreads work evenly.
type pacer struct{ resumed time.Time }

// rest waits if there has been enough work since the last rest, and reports whether it has.
func (p *pacer) rest(ctx context.Context) bool {
	worked := time.Since(p.resumed)
	if worked < workTime {
		return false
	}
	sleep(ctx, min(restFactor*worked, maxRest))
	p.resumed = time.Now()
	return true
}

// sleep reports false if ctx has ended first.
func sleep(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}
