package conform

import (
	"context"
	"fmt"
	"time"
)

const (
	// retryInterval is the pause between the tries of [checkRun.eventually].
	retryInterval = 50 * time.Millisecond
	// timedTries is how often [checkDuration] tries.
	timedTries = 4
	// backgroundWorkTime is a pause for the plugin to start any background work, such as connecting, for which there is
	// no event to wait on.
	backgroundWorkTime = 100 * time.Millisecond
)

// checkRun is one run of a check. If a step that the check depends on fails, [checkRun.must] ends the check, like
// t.Fatal in a Go test. So must may be called only from the check's own goroutine.
type checkRun struct {
	*Suite
	Plugin
	ctx      context.Context
	relay    *relay // nil without a peer
	printed  outputExcerpt
	cleanups []func()
}

// run runs the check, and then ends all that it has started.
func (t *checkRun) run(ctx context.Context, c Check) (err error) {
	var cancel context.CancelFunc
	t.ctx, cancel = context.WithCancel(ctx)
	defer func() {
		switch p := recover().(type) {
		case nil:
		case abortError:
			err = p.error
		default:
			panic(p)
		}
		cancel()
		for _, cleanup := range t.cleanups {
			cleanup()
		}
	}()

	if t.Peer != "" {
		t.relay = t.newRelay(t.Peer)
	}
	return c.run(t)
}

// abortError is the panic by which [checkRun.must] ends a check.
type abortError struct{ error }

// must ends the check if an action has failed.
func (*checkRun) must(action string, err error) {
	if err != nil {
		panic(abortError{fmt.Errorf("%s: %w", action, err)})
	}
}

const errNoPeer = Skipped("it needs the peer's address")

// eventually tries until it succeeds, and returns the last error once the plugin's Patience has passed.
func (t *checkRun) eventually(try func() error) error {
	deadline := time.Now().Add(t.Patience)
	for {
		err := try()
		if err == nil || time.Now().After(deadline) || t.ctx.Err() != nil {
			return err
		}
		time.Sleep(retryInterval)
	}
}

// checkDuration fails only if several tries in a row exceed the limit, since a single try may be slowed by a busy
// machine.
func checkDuration(limit time.Duration, try func()) error {
	var took time.Duration
	for range timedTries {
		start := time.Now()
		try()
		took = time.Since(start)
		if took <= limit {
			return nil
		}
	}
	return fmt.Errorf("it took %v, and the limit is %v", took.Round(time.Millisecond), limit)
}
