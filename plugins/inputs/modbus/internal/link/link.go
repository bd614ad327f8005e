// Package link carries requests to the units behind one address, over one
// socket or serial port.
//
// goburrow/modbus makes the frames. The connection and the reading of answers
// are ours, since the library's own have no context, never redial, and stay one
// transaction behind for good after a late answer.
package link

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// Options are one device's settings for the link.
type Options struct {
	Line
	Unit           byte
	ConnectTimeout time.Duration // 0 leaves only the context's deadline
	ConnectDelay   time.Duration
	RequestGap     time.Duration
	Retries        int
	// Requests is how many requests the sequence is likely to make, so that a wait leaves them their time.
	Requests int
	// AnyUnit and AnyID take an answer whatever its unit or transaction id. RTU ignores them.
	AnyUnit, AnyID bool
	// Trace, if not nil, gets a line for what is sent and one for what is received.
	Trace io.Writer
}

// Link is the way to the units at one address. It takes one call at a time.
type Link struct {
	pool    *Pool
	address string
	users   atomic.Int32

	*bus               // nil until the address has been resolved
	endpoints []string // what the address resolved to
	verified  int      // the number of the bus's connection that is known to lead there
	hasTurn   bool

	// The request under way has these here, so that it allocates nothing for them.
	options Options
	reader  untilDone
}

const (
	// retryPause comes before the first retry, and twice as much before the second.
	retryPause = 100 * time.Millisecond
	// freeingTime is how long a device may take to free a connection for the next.
	freeingTime = time.Second
)

// Sequence runs f, whose requests no other link's come between. If the error is
// [ErrOtherMaster], then none of the answers that f has had can be trusted.
// f makes its requests with [Link.ReadInSequence].
//
// Thousands of polls can be under way, each on a goroutine. Their stacks stay at
// 4 KB only while the calls from here to the socket are few, and pass no Options by value.
func (l *Link) Sequence(ctx context.Context, o *Options, f func() error) error {
	l.options = *o
	defer l.endTurn()
	err := f()
	if l.hasTurn && l.line.RTU && !l.confirm(ctx, &l.options) {
		return ErrOtherMaster
	}
	return err
}

// single runs a request as a sequence of its own.
func (l *Link) single(ctx context.Context, o *Options, request func() ([]byte, error)) ([]byte, error) {
	var kept []byte
	err := l.Sequence(ctx, o, func() error {
		data, err := request()
		kept = slices.Clone(data)
		return err
	})
	if err != nil {
		return nil, err
	}
	return kept, nil
}

// Read returns exactly the bytes of the span, or an error that [sdk.QualityOf] understands.
func (l *Link) Read(ctx context.Context, o Options, span register.Span) ([]byte, error) {
	return l.single(ctx, &o, func() ([]byte, error) { return l.ReadInSequence(ctx, span) })
}

// ReadInSequence is [Link.Read] inside a sequence, with that one's options. The
// bytes are valid until the next request.
func (l *Link) ReadInSequence(ctx context.Context, span register.Span) ([]byte, error) {
	o := &l.options
	q := readRequest(o.Unit, span)
	for retries := 0; ; {
		if err := l.takeTurn(ctx, o); err != nil {
			return nil, err
		}
		kept := l.conn != nil
		data, err := l.ask(ctx, o, q, span)
		switch {
		case err == nil:
			return data[1:], nil
		case kept && errors.Is(err, errBroken):
			continue // closing an idle connection is no fault, and costs no retry
		case retries >= o.Retries || !l.passing(err):
			return nil, l.hint(err)
		}
		retries++
		pause := time.Duration(retries) * retryPause
		if deadline, ok := ctx.Deadline(); ok {
			pause = min(pause, time.Until(deadline)/3)
		}
		if !waitUntil(ctx, time.Now().Add(pause)) {
			return nil, l.hint(err)
		}
	}
}

// Exchange sends one request of any function, and returns what follows the
// function in its answer. Its errors are those of Read. It never sends a request
// twice, since the device may have acted on it.
func (l *Link) Exchange(ctx context.Context, o Options, function byte, data []byte) ([]byte, error) {
	return l.single(ctx, &o, func() ([]byte, error) {
		// A connection that was closed while idle has to be found before the one try.
		if err := l.open(ctx, &o); err != nil {
			return nil, err
		}
		// Even a read may move a log's window, so a fence keeps away from its address.
		answer, err := l.ask(ctx, &o, request{o.Unit, function, data}, register.Span{Table: register.Holding})
		return answer, l.hint(err)
	})
}

// ask sends q once no earlier request's answer can be taken for its own. Any
// fence that this needs is read from the start of near.
func (l *Link) ask(ctx context.Context, o *Options, q request, near register.Span) ([]byte, error) {
	// The late answer may be here already. A fence could cost this poll its time, and so every later one.
	if _, needed := l.framing.fence(q, near); needed && l.conn != nil {
		l.listenFor(ctx, o, glance)
		if l.conn == nil {
			return nil, errBroken
		}
	}
	for {
		fence, needed := l.framing.fence(q, near)
		if !needed {
			return l.send(ctx, o, q)
		}
		// A device that refuses the fence has answered it.
		_, err := l.send(ctx, o, fence)
		if e, refused := errors.AsType[Exception](err); err != nil && (!refused || e.fromGateway()) {
			return nil, err
		}
	}
}

// passing reports whether asking again in a moment may help. A refusal counts
// only just after a close, so that a device that is off takes no time. A locked
// port counts if it was ours before, since then two programs are taking turns.
func (l *Link) passing(err error) bool {
	return errors.Is(err, busy) || errors.Is(err, errBroken) ||
		errors.Is(err, errPortLocked) && !l.closedAt.IsZero() ||
		errors.Is(err, syscall.ECONNREFUSED) && time.Since(l.closedAt) < freeingTime
}

// request is what is asked of a unit, in any framing.
type request struct {
	unit, function byte
	data           []byte
}

func readRequest(unit byte, span register.Span) request {
	return request{unit, byte(span.Table), binary.BigEndian.AppendUint32(nil, uint32(span.Start)<<16|uint32(span.Count))}
}

// waitUntil reports false if ctx ends first, and at once if it is bound to.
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
