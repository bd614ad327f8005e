// Package link carries requests to the units behind one address, over one
// socket or serial port.
//
// goburrow/modbus encodes the frames. This package has its own connections and reads the answers itself,
// because the library's take no context, never redial, and stay one transaction behind forever after a late
// answer.
//
// Start with [Link] in link.go. It orders the requests of one address, and retries
// them. The other jobs each have a type:
//
//   - A route finds the endpoint that an address leads to, and dials it.
//   - A bus is the connection to one endpoint, which the [Pool] shares between links.
//   - A framing, TCP or RTU, finds the answers in the bytes of that connection.
//   - An rtuGuard keeps other masters' frames and gateways' copies from passing for answers.
package link

import (
	"context"
	"errors"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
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
	route   route
	bus     *bus // nil until the address has been resolved
	hasTurn bool

	// options are those of the sequence under way. They are kept here so that a
	// request allocates nothing for them.
	options Options
}

const (
	// retryPause comes before the first retry, and twice as much before the second.
	retryPause = 100 * time.Millisecond
	// reconnectGracePeriod is how long a device may take to free a connection for the next.
	reconnectGracePeriod = time.Second
)

// Sequence runs f with exclusive use of the bus, so that no other link's request comes between those of f. f
// makes its requests with [Link.ReadInSequence]. If the error is [ErrOtherMaster], none of the answers that f
// received can be trusted.
//
// Thousands of polls can be under way, each on a goroutine. Their stacks stay at
// 4 KB only while the calls from here to the socket are few, and pass no Options by value.
func (l *Link) Sequence(ctx context.Context, o *Options, f func() error) error {
	l.options = *o
	defer l.endTurn()

	err := f()
	if !l.hasTurn || !l.bus.line.RTU {
		return err
	}
	confirmed := l.bus.guard.confirmSequence(ctx, &l.options)
	if !confirmed {
		return ErrOtherMaster
	}
	return err
}

// runAlone runs a request as a sequence of its own, and returns a copy of its answer.
func (l *Link) runAlone(ctx context.Context, o *Options, request func() ([]byte, error)) ([]byte, error) {
	var answer []byte
	err := l.Sequence(ctx, o, func() error {
		data, err := request()
		answer = slices.Clone(data)
		return err
	})
	if err != nil {
		return nil, err
	}
	return answer, nil
}

// Read returns exactly the bytes of the span, or an error that [sdk.QualityOf] understands.
func (l *Link) Read(ctx context.Context, o Options, span register.Span) ([]byte, error) {
	return l.runAlone(ctx, &o, func() ([]byte, error) { return l.ReadInSequence(ctx, span) })
}

// ReadInSequence is [Link.Read] inside a sequence, with the sequence's options. The bytes are valid until the
// next request.
func (l *Link) ReadInSequence(ctx context.Context, span register.Span) ([]byte, error) {
	o := &l.options
	q := readRequest(o.Unit, span)
	retries := 0
	for {
		if err := l.takeTurn(ctx, o); err != nil {
			return nil, err
		}
		wasOpen := l.bus.conn != nil
		data, err := l.bus.ask(ctx, o, q, span)
		switch {
		case err == nil:
			return data[1:], nil // the first byte is the byte count
		case wasOpen && errors.Is(err, errBroken):
			continue // the device closed an idle connection, which does not count as a retry
		case retries >= o.Retries || !l.isTransient(err):
			return nil, l.withAdvice(err)
		}

		retries++
		if !waitUntil(ctx, retryTime(ctx, retries)) {
			return nil, l.withAdvice(err)
		}
	}
}

// retryTime returns when to make a retry, counted from 1. The pause before it
// leaves most of the remaining time to the request.
func retryTime(ctx context.Context, retry int) time.Time {
	pause := time.Duration(retry) * retryPause
	if deadline, ok := ctx.Deadline(); ok {
		pause = min(pause, time.Until(deadline)/3)
	}
	return time.Now().Add(pause)
}

// Exchange sends one request of any function, and returns what follows the
// function in its answer. Its errors are those of Read. It never sends a request
// twice, since the device may have acted on it.
func (l *Link) Exchange(ctx context.Context, o Options, function byte, data []byte) ([]byte, error) {
	return l.runAlone(ctx, &o, func() ([]byte, error) {
		// The request is sent only once, so a connection that was closed while idle must be detected first.
		if err := l.open(ctx, &o); err != nil {
			return nil, err
		}
		q := request{unit: o.Unit, function: function, data: data}
		// Even a read may advance a log's window, so a fence reads holding:0 and not this request's address.
		answer, err := l.bus.ask(ctx, &o, q, register.Span{Table: register.Holding})
		return answer, l.withAdvice(err)
	})
}

// Connect opens the connection, unless it is open and the other end has not
// closed it. It does not wait for the connect delay.
func (l *Link) Connect(ctx context.Context, o Options) error {
	defer l.endTurn()
	return l.open(ctx, &o)
}

func (l *Link) open(ctx context.Context, o *Options) error {
	if err := l.takeTurn(ctx, o); err != nil {
		return err
	}
	if l.bus.conn != nil {
		l.bus.listen(ctx, o, minListenTime)
		if l.bus.conn != nil {
			return nil
		}
		// The address may lead elsewhere by now.
		if err := l.takeTurn(ctx, o); err != nil || l.bus.conn != nil {
			return err
		}
	}
	return l.bus.connect(ctx, o)
}

// Close closes the connection, unless a link to another address is using it at
// the moment. The next request opens another.
func (l *Link) Close() {
	if l.bus == nil {
		return
	}
	l.tryTurn()
	if l.hasTurn {
		l.bus.disconnect()
		l.endTurn()
	}
}

// Release undoes [Pool.Open]. The last user of an endpoint closes its connection.
func (l *Link) Release() {
	l.route.pool.release(l)
}

// isTransient reports whether asking again in a moment may help.
func (l *Link) isTransient(err error) bool {
	switch {
	case errors.Is(err, DeviceBusy), errors.Is(err, errBroken):
		return true
	case errors.Is(err, errPortLocked):
		// If the port was ours before, then two programs are taking turns on it.
		return !l.bus.closedAt.IsZero()
	case errors.Is(err, syscall.ECONNREFUSED):
		// A refusal is retried only just after we closed a connection, so that a device that is off fails at
		// once.
		return time.Since(l.bus.closedAt) < reconnectGracePeriod
	}
	return false
}

// withAdvice adds troubleshooting advice to err, if nothing has ever answered on the link. With wrong
// connection settings, a device stays silent, closes the connection or sends junk.
func (l *Link) withAdvice(err error) error {
	if l.bus.everAnswered {
		return err
	}
	if !errors.Is(err, errSilent) && !errors.Is(err, errBroken) && !errors.Is(err, errJunk) {
		return err
	}

	advice := `try framing = "rtu"`
	switch {
	case IsSerial(l.route.address):
		advice = "baud, parity and the wiring"
	case l.bus.line.RTU:
		advice = `try framing = "tcp"`
	}
	return sdk.Errorf(sdk.QualityOf(err), "%w; nothing here has answered yet, so check unit_id, and %s", err, advice)
}
