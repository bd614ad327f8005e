package sdk

import (
	"context"
	"log"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// link is a non-blocking lock that is held for the length of a Read. The agent never polls a busy link, so a link is
// found locked only when an earlier Read has ignored its context and is still running.
type link struct {
	held  atomic.Bool
	name  string
	users int // devices and tools; guarded by the server's lock
}

var errLinkHeld = Errorf(BadTimeout, wire.LinkHeld)

func (l *link) hold(f func() error) error {
	if l.held.Swap(true) {
		return errLinkHeld
	}
	defer l.held.Store(false)
	return catchPanic(f)
}

// use holds the link for a call that is not a poll, and gives that call a deadline.
func (l *link) use(ctx context.Context, timeout time.Duration, f func(context.Context) error) error {
	stuckTimer := time.AfterFunc(timeout+stuckTimeout, exitStuck)
	defer stuckTimer.Stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return l.hold(func() error { return f(ctx) })
}

func exitStuck() { log.Fatalf("a read has ignored its deadline for %v", stuckTimeout) }
