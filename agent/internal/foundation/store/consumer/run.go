package consumer

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/backoff"
)

// maxRetryDelay bounds the growing pause after a step that has failed.
const maxRetryDelay = 10 * time.Second

// Step does the next piece of a consumer's work. It logs its own errors.
type Step func(ctx context.Context) (Result, error)

// Result says when the next step is due. The zero Result waits until the store changes.
type Result struct {
	// More asks for the next step at once.
	More bool
	// Wake, if set, ends the wait for the store when it receives or is closed.
	Wake <-chan struct{}
	// Deadline, if set, ends the wait for the store too.
	Deadline time.Time
	// NotBefore delays the next step, so that records can gather into a larger batch.
	NotBefore time.Time
}

// Run calls step whenever there may be work, and retries a step that fails after a growing pause.
//
// Once drain is cancelled, Run no longer waits between steps, and returns as soon as a step has caught up or failed.
// Once ctx is cancelled, Run returns without catching up. The two may be the same context.
func (c *Consumer) Run(ctx, drain context.Context, step Step) {
	retry := backoff.Backoff{Max: maxRetryDelay}
	for ctx.Err() == nil {
		// Both are read before the step, so that a change during the step causes another step.
		draining := drain.Err() != nil
		changed := c.Changed()

		result, err := step(ctx)
		if err != nil && !draining {
			retry.Wait(drain)
			continue
		}
		retry.Reset()
		if result.More {
			continue
		}
		if draining {
			return
		}
		wait(drain, changed, result)
	}
}

func wait(drain context.Context, changed <-chan struct{}, result Result) {
	var deadline <-chan time.Time
	if !result.Deadline.IsZero() {
		deadline = time.After(time.Until(result.Deadline))
	}
	select {
	case <-changed:
	case <-deadline:
	case <-result.Wake:
	case <-drain.Done():
	}
	if result.NotBefore.IsZero() {
		return
	}
	select {
	case <-time.After(time.Until(result.NotBefore)):
	case <-drain.Done():
	}
}
