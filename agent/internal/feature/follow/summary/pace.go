package summary

import (
	"context"
	"sync/atomic"
	"time"
)

// workSlice is how long a paced update works at a time. A small plant's update is over within the first.
const workSlice = 50 * time.Millisecond

// maxRest is how long an update rests in all. One that is longer than that must hurry to end before the next is due.
const maxRest = 2 * time.Minute

// pacer makes an update rest for as long as it has worked, so that it leaves polling half of its core.
// A nil pacer never rests.
type pacer struct {
	// waiting counts those who wait for the update. While there are any, it does not rest.
	waiting *atomic.Int32
	// needsRoom receives when the store waits for the update. It then rests no more.
	needsRoom <-chan struct{}

	isUrgent     bool
	workingSince time.Time
	rested       time.Duration
}

// pause rests if it is time to. It returns an error if the update should end.
func (p *pacer) pause(ctx context.Context) error {
	if p == nil || p.isUrgent || p.rested >= maxRest {
		return ctx.Err()
	}
	// The rest is taken in slices, since one long step of work must not keep anybody waiting as long again.
	worked := time.Since(p.workingSince)
	if worked < workSlice {
		return ctx.Err()
	}
	p.rested += worked
	for ; worked > 0 && p.waiting.Load() == 0 && !p.isUrgent; worked -= workSlice {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.needsRoom:
			p.isUrgent = true
		case <-time.After(min(worked, workSlice)):
		}
	}
	p.workingSince = time.Now()
	return ctx.Err()
}
