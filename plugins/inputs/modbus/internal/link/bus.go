package link

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// connection is a socket or a serial port.
type connection interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}

// minListenTime is how long to listen for bytes that have already arrived.
const minListenTime = 2 * time.Millisecond

// bus is the connection to one endpoint, and the state of the units there.
type bus struct {
	// These change under the pool's lock.
	links atomic.Int32 // how many links are on the bus
	keys  []string     // its endpoints in the pool

	// turn holds a token while a link uses the bus, and guards the fields below.
	turn  chan struct{}
	route *route // of the link that has the turn

	conn        connection // nil when closed
	endpoint    string     // where conn leads
	connections int        // how many have been opened
	line        Line       // what conn was opened with
	connectedAt time.Time
	closedAt    time.Time

	// inherited has the unanswered requests of the last bus to this endpoint, until an RTU framing takes them over.
	inherited pendingRequests

	framing      framing
	guard        *rtuGuard // nil until the bus has spoken RTU
	deadSocket   deadSocketDetector
	everAnswered bool // something has answered on this line
	everBroken   bool // a request has found its connection closed

	lastEnded time.Time     // when the last request was answered or timed out
	lastGap   time.Duration // the request gap of the device that made that request

	// reader is kept here so that a request does not allocate one.
	reader contextReader
}

func (b *bus) disconnect() {
	if b.conn == nil {
		return
	}
	b.conn.Close()
	b.conn = nil
	b.closedAt = time.Now()
}

// useLine gives the bus these line settings. If it had different ones, it closes the connection and resets the
// framing.
func (b *bus) useLine(line Line) {
	if b.framing != nil && line == b.line {
		return
	}
	b.disconnect()
	b.line = line
	b.everAnswered = false
	if line.RTU && b.guard == nil {
		b.guard = &rtuGuard{bus: b}
		b.guard.masters.beginSequence()
	}

	previous, wasRTU := b.framing.(*rtuFraming)
	switch {
	case !line.RTU:
		b.framing = &tcpFraming{}
	case wasRTU:
		previous.silence = line.silence() // its pending requests may still be answered
	default:
		b.framing = &rtuFraming{silence: line.silence(), frames: rtuFrames{pending: b.inherited}}
		b.inherited = nil
	}
}

// ask sends q as soon as a late answer to an earlier request can no longer be mistaken for the answer to q.
// That may take a fence (see [pendingRequests]), which is read from the start of near.
func (b *bus) ask(ctx context.Context, o *Options, q request, near register.Span) ([]byte, error) {
	// The late answer may have arrived already, which makes the fence unnecessary. A needless fence could make
	// this poll time out, so that the next poll needs a fence again, and so on.
	if _, needed := b.framing.fence(q, near); needed && b.conn != nil {
		b.listenFor(ctx, o, minListenTime)
		if b.conn == nil {
			return nil, errBroken
		}
	}
	for {
		fence, needed := b.framing.fence(q, near)
		if !needed {
			return b.send(ctx, o, q)
		}
		// A device that refuses the fence has answered it.
		_, err := b.send(ctx, o, fence)
		if err != nil && !RefusedByUnit(err) {
			return nil, err
		}
	}
}

// send returns the data of the answer to q, or an error whose text can be stored as a reason.
func (b *bus) send(ctx context.Context, o *Options, q request) ([]byte, error) {
	// The agent gives a dead unit all the time that its own link has left, and does not know that another link
	// waits for the same bus. So a quarter of the time is kept for the other links.
	wasSilent := b.deadSocket.silent.has(o.Unit)
	if wasSilent && b.links.Load() > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeLeft(ctx)/4*3)
		defer cancel()
	}
	if err := b.awaitReady(ctx, o, q); err != nil {
		return nil, err
	}

	frame, err := b.framing.begin(o, q)
	if err != nil {
		return nil, err
	}

	sentAt := time.Now()
	pdu, err := b.roundTrip(ctx, o, frame)
	b.lastEnded = time.Now()
	b.lastGap = o.RequestGap
	if o.RTU {
		b.guard.afterRequest(ctx, o, err, b.lastEnded.Sub(sentAt), wasSilent)
	}
	return b.finish(q, pdu, err)
}

// finish records the outcome of a request, and returns the result for send.
func (b *bus) finish(q request, pdu []byte, err error) ([]byte, error) {
	switch {
	case err == nil:
		b.deadSocket.answered(q.unit)
		b.everAnswered = true
		if err := q.shape().check(pdu); err != nil {
			return nil, err
		}
		return pdu[1:], nil
	case Answered(err):
		b.deadSocket.answered(q.unit)
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, b.handleTimeout(q.unit)
	}
	b.everBroken = true
	b.disconnect()
	return nil, errBroken
}

// awaitReady connects if necessary, and waits until the device can take a request.
func (b *bus) awaitReady(ctx context.Context, o *Options, q request) error {
	// A request that has no time to be answered would time out, and count as evidence of a dead socket.
	if timeLeft(ctx) <= 0 {
		return errNoTime
	}
	if b.framing.needsNewConnection(o) {
		b.disconnect()
	}
	if b.conn == nil {
		if err := b.connect(ctx, o); err != nil {
			return err
		}
	}

	// The socket stays open, so a delay longer than the timeout costs only the first slots.
	if o.ConnectDelay > 0 && !waitUntil(ctx, b.connectedAt.Add(o.ConnectDelay)) {
		return errConnectDelay
	}
	gap := max(b.lastGap, o.RequestGap)
	if gap > 0 && !waitUntil(ctx, b.lastEnded.Add(gap)) {
		return errRequestGap
	}
	if !o.RTU && !o.AnyID {
		return nil // the transaction id identifies the answer among anything that has arrived meanwhile
	}
	return b.awaitQuiet(ctx, o, q)
}

// awaitQuiet drains the line before a request whose answer has no transaction id to identify it.
func (b *bus) awaitQuiet(ctx context.Context, o *Options, q request) error {
	knewOfMaster := o.RTU && (b.guard.masters.contested() || b.guard.masters.suspect())
	quietTime := b.framing.quietTime(o, timeLeft(ctx))
	heard := b.listen(ctx, o, quietTime)
	if o.RTU {
		if err := b.guard.beforeRequest(ctx, o, q, knewOfMaster); err != nil {
			return err
		}
	}

	switch {
	case b.conn == nil:
		return errBroken
	case timeLeft(ctx) > 0:
		return nil
	case heard:
		return errNeverQuiet
	}
	return errNoTime
}

// connect opens the connection to what the address has resolved to.
func (b *bus) connect(ctx context.Context, o *Options) error {
	conn, endpoint, err := b.route.dial(ctx, o)
	if err != nil {
		return err
	}
	b.conn = conn
	b.endpoint = endpoint
	b.connectedAt = time.Now()
	b.connections++
	b.route.verifiedConnection = b.connections
	b.framing.opened()
	b.deadSocket.reset()
	return nil
}

// listen drains the connection until it has been silent for this long, and
// closes it if it has ended. It reports whether anything came.
func (b *bus) listen(ctx context.Context, o *Options, silence time.Duration) bool {
	in := &burstReader{ctx: ctx, conn: b.conn, silence: silence}
	r, writeTrace := traced(o.Trace, in, " (dropped)")
	err := b.framing.drain(r)
	writeTrace()
	b.noteForeignFrame()

	if !errors.Is(err, os.ErrDeadlineExceeded) {
		b.disconnect()
		return in.heard
	}
	if err := b.conn.SetDeadline(time.Time{}); err != nil {
		b.disconnect()
	}
	return in.heard
}

// listenFor drains the connection for this long, if it is open.
func (b *bus) listenFor(ctx context.Context, o *Options, duration time.Duration) {
	if b.conn == nil || duration <= 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	b.listen(ctx, o, duration)
}

// noteForeignFrame tells the guard if the framing has found another master's frame.
func (b *bus) noteForeignFrame() {
	foreign := b.framing.takeForeignFrame()
	if foreign {
		b.guard.masters.sawForeign()
	}
}

// roundTrip writes a frame, and returns the PDU that answers it.
func (b *bus) roundTrip(ctx context.Context, o *Options, frame []byte) ([]byte, error) {
	conn := b.conn
	b.reader = contextReader{ctx: ctx, conn: conn}
	b.reader.extendDeadline()
	defer func() {
		b.reader = contextReader{}
		_ = conn.SetDeadline(time.Time{})
	}()

	traceSent(o.Trace, frame)
	if n, err := b.writeRequest(ctx, frame); err != nil {
		if n > 0 {
			b.disconnect() // the device would read the next request as the rest of this partial frame
		}
		return nil, err
	}
	r, writeTrace := traced(o.Trace, &b.reader, "")
	defer writeTrace()
	return b.framing.answer(r)
}

// handleTimeout returns the reason for a timeout, and decides whether to keep the socket. The socket is kept
// whenever that is safe, because many gateways accept only one connection, and are slow to free it.
func (b *bus) handleTimeout(unit byte) error {
	outcome := b.framing.giveUp()
	b.everAnswered = b.everAnswered || outcome.heard
	switch {
	case outcome.mustClose:
		b.disconnect()
	case outcome.heard:
		b.deadSocket.reset()
	default:
		dead := b.deadSocket.missed(unit)
		if dead {
			b.disconnect()
		}
	}
	return outcome.reason
}
