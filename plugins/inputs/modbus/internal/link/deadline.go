package link

import (
	"context"
	"errors"
	"os"
	"time"
)

// timeLeft returns the time until ctx ends, which is an hour if it has no deadline.
func timeLeft(ctx context.Context) time.Duration {
	if ctx.Err() != nil {
		return 0
	}
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return time.Hour
}

// waitUntil sleeps until t. It reports false if ctx ends first, and does so at
// once if its deadline comes before t.
func waitUntil(ctx context.Context, t time.Time) bool {
	wait := time.Until(t)
	if wait <= 0 {
		return true
	}
	if deadline, ok := ctx.Deadline(); ok && !t.Before(deadline) {
		return false
	}
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}

// burstReader reads a connection until it pauses, or ctx ends.
type burstReader struct {
	ctx     context.Context
	conn    connection
	silence time.Duration
	heard   bool
}

func (r *burstReader) Read(b []byte) (int, error) {
	left := timeLeft(r.ctx)
	if left <= 0 {
		return 0, os.ErrDeadlineExceeded
	}
	if err := r.conn.SetDeadline(time.Now().Add(min(r.silence, left))); err != nil {
		return 0, err
	}
	n, err := r.conn.Read(b)
	if errors.Is(err, os.ErrDeadlineExceeded) && hasUnreadBytes(r.conn) {
		// On a busy machine the deadline can pass before the read begins, which then leaves what has arrived. That
		// may be answers to another master, and must not pass for the answer to the next request.
		return 0, nil
	}
	r.heard = r.heard || n > 0
	return n, err
}

// cancelCheckInterval is how soon a wait for an answer notices that its context is cancelled.
// Watching the context itself would cost a third as much as the request.
const cancelCheckInterval = 250 * time.Millisecond

// contextReader reads a connection until ctx ends.
type contextReader struct {
	ctx  context.Context
	conn connection
	// overdue says that ctx has ended, and that what had arrived by then has been read.
	overdue bool
}

// extendDeadline sets the connection's deadline to the next check of the context.
// It reports whether any time is left.
func (r *contextReader) extendDeadline() bool {
	left := timeLeft(r.ctx)
	// This fails only on a closed socket, as the next read or write then will.
	_ = r.conn.SetDeadline(time.Now().Add(min(cancelCheckInterval, left)))
	return left > 0
}

func (r *contextReader) Read(b []byte) (int, error) {
	for {
		n, err := r.conn.Read(b)
		if n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		hasTime := r.extendDeadline()
		if !hasTime {
			return r.readOverdue(b)
		}
	}
}

// readOverdue reads what has arrived although ctx has ended, since on a busy machine an answer that came in time may
// not have been seen yet. It does so only once, so that a device that never stops cannot hold the link.
func (r *contextReader) readOverdue(b []byte) (int, error) {
	if r.overdue || !hasUnreadBytes(r.conn) {
		return 0, os.ErrDeadlineExceeded
	}
	r.overdue = true
	_ = r.conn.SetDeadline(time.Now().Add(cancelCheckInterval))
	defer r.extendDeadline()
	return r.conn.Read(b)
}

// waitingWriter is a connection that can wait for an answer without trying to read it first.
type waitingWriter interface {
	writeAndWait(b []byte) (int, error)
}

// maxIdleForWait is how long a connection may have been idle for writeRequest to assume that it is still open.
const maxIdleForWait = 5 * time.Second

// writeRequest writes a frame. Where it can, it also waits until something new arrives, or until the connection's
// deadline. What had arrived before, such as the end of the connection, is then found that much later. So it waits
// only if that is unlikely, and leaves enough time. It never waits on an RTU line, where [copyWatch] times the reads.
func (b *bus) writeRequest(ctx context.Context, frame []byte) (int, error) {
	w, canWait := b.conn.(waitingWriter)
	likelyOpen := !b.everBroken && time.Since(b.lastEnded) < maxIdleForWait
	if canWait && likelyOpen && !b.line.RTU && timeLeft(ctx) > 2*cancelCheckInterval {
		return w.writeAndWait(frame)
	}
	return b.conn.Write(frame)
}
