package link

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// connection is a socket or a serial port.
type connection interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}

// framing is how requests and answers lie in the bytes of a connection.
type framing interface {
	// opened says that the bytes from now on are those of a new connection.
	opened()
	// fence returns a request that has to be answered before q may be sent, if there is one.
	fence(q request, near register.Span) (request, bool)
	// unfit reports whether a request with these options needs a new connection.
	unfit(o *Options) bool
	// quiet returns how long to listen before such a request, given the time that is left.
	quiet(o *Options, left time.Duration) time.Duration
	// drain reads what nobody waits for, until r fails.
	drain(r io.Reader) error
	// begin returns the frame of a request that is about to be sent.
	begin(o *Options, q request) ([]byte, error)
	// answer returns the PDU that answers it, which is valid until the next call.
	answer(r io.Reader) ([]byte, error)
	// giveUp ends the wait for the answer.
	giveUp() verdict
	// foreignFrame reports whether another master's frame has come since the last call.
	foreignFrame() bool
}

// verdict is what a framing makes of a request whose time has run out.
type verdict struct {
	reason error
	heard  bool // a whole frame came, so the connection is alive
	spoilt bool // the connection cannot be trusted with another request
}

// glance is how long to listen for bytes that have already arrived.
const glance = 2 * time.Millisecond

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
	if l.conn != nil {
		l.listen(ctx, o, glance)
		if l.conn != nil {
			return nil
		}
		// The address may lead elsewhere by now.
		if err := l.takeTurn(ctx, o); err != nil || l.conn != nil {
			return err
		}
	}
	return l.connect(ctx, o)
}

// Close closes the connection, unless a link to another address is using it at
// the moment. The next request opens another.
func (l *Link) Close() {
	if l.bus != nil && l.tryTurn() {
		l.hangUp()
		l.endTurn()
	}
}

// use makes the bus speak this way, starting afresh if it spoke another.
func (b *bus) use(line Line) {
	if b.framing != nil && line == b.line {
		return
	}
	b.hangUp()
	b.line = line
	b.proven = false
	if line.RTU && b.masters == nil {
		b.masters = &masterWatch{}
		b.masters.begin()
	}
	switch r, wasRTU := b.framing.(*rtu); {
	case !line.RTU:
		b.framing = &tcp{}
	case wasRTU:
		r.silence = line.silence() // the units still owe what they owed
	default:
		b.framing = &rtu{silence: line.silence()}
	}
}

// send returns the data of the answer to q, or an error that is fit to be a reason.
func (l *Link) send(ctx context.Context, o *Options, q request) ([]byte, error) {
	// The agent gives a dead unit all the time that its own link has left, and
	// does not know that another link waits for the same bus.
	wasSilent := l.mute.silent.has(o.Unit)
	if wasSilent && l.links.Load() > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeLeft(ctx)/4*3)
		defer cancel()
	}
	if err := l.prepare(ctx, o, q); err != nil {
		return nil, err
	}
	frame, err := l.framing.begin(o, q)
	if err != nil {
		return nil, err
	}
	sentAt := time.Now()
	pdu, err := l.roundTrip(ctx, o, frame)
	l.lastEnded = time.Now()
	l.lastGap = o.RequestGap
	if o.RTU {
		l.review(ctx, o, err, l.lastEnded.Sub(sentAt), wasSilent)
	}
	switch {
	case err == nil:
		l.mute.answered(o.Unit)
		l.proven = true
		if err := q.shape().check(pdu); err != nil {
			return nil, err
		}
		return pdu[1:], nil
	case Answered(err):
		l.mute.answered(o.Unit)
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, l.unanswered(o.Unit)
	}
	l.hangUp()
	return nil, errBroken
}

// prepare connects, and waits until the device will take a request.
func (l *Link) prepare(ctx context.Context, o *Options, q request) error {
	// A request that has no time to be answered would count against the socket.
	if timeLeft(ctx) <= 0 {
		return errNoTime
	}
	if l.framing.unfit(o) {
		l.hangUp()
	}
	if l.conn == nil {
		if err := l.connect(ctx, o); err != nil {
			return err
		}
	}
	// The socket stays open, so a delay longer than the timeout costs only the first slots.
	if delay := o.ConnectDelay; delay > 0 && !waitUntil(ctx, l.connectedAt.Add(delay)) {
		return errConnectDelay
	}
	if gap := max(l.lastGap, o.RequestGap); gap > 0 && !waitUntil(ctx, l.lastEnded.Add(gap)) {
		return errRequestGap
	}
	if !o.RTU && !o.AnyID {
		return nil // the id sorts out whatever has come meanwhile
	}
	known := o.RTU && (l.masters.contested() || l.masters.suspect())
	heard := l.listen(ctx, o, l.framing.quiet(o, timeLeft(ctx)))
	if o.RTU && !l.awaitOthers(ctx, o, q, known) {
		return ErrOtherMaster
	}
	switch {
	case l.conn == nil:
		return errBroken
	case timeLeft(ctx) > 0:
		return nil
	case heard:
		return errNeverQuiet
	}
	return errNoTime
}

func timeLeft(ctx context.Context) time.Duration {
	if ctx.Err() != nil {
		return 0
	}
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return time.Hour
}

// connect opens the connection to what the address has resolved to.
func (l *Link) connect(ctx context.Context, o *Options) error {
	conn, endpoint, err := l.dial(ctx, o)
	if err != nil {
		return err
	}
	l.conn = conn
	l.endpoint = endpoint
	l.connectedAt = time.Now()
	l.connections++
	l.verified = l.connections
	l.framing.opened()
	l.mute.reset()
	return nil
}

// listen drains the connection until it has been silent for this long, and
// closes it if it has ended. It reports whether anything came.
func (l *Link) listen(ctx context.Context, o *Options, silence time.Duration) bool {
	in := &untilSilent{ctx: ctx, conn: l.conn, silence: silence}
	r, flush := traced(o.Trace, in, " (dropped)")
	err := l.framing.drain(r)
	flush()
	l.noteForeign()
	if !errors.Is(err, os.ErrDeadlineExceeded) || l.conn.SetDeadline(time.Time{}) != nil {
		l.hangUp()
	}
	return in.heard
}

// untilSilent reads a connection until it pauses, or ctx ends.
type untilSilent struct {
	ctx     context.Context
	conn    connection
	silence time.Duration
	heard   bool
}

func (u *untilSilent) Read(b []byte) (int, error) {
	left := timeLeft(u.ctx)
	if left <= 0 {
		return 0, os.ErrDeadlineExceeded
	}
	if err := u.conn.SetDeadline(time.Now().Add(min(u.silence, left))); err != nil {
		return 0, err
	}
	n, err := u.conn.Read(b)
	u.heard = u.heard || n > 0
	return n, err
}

// heed is how soon a wait for an answer notices that its context is cancelled.
// Watching the context itself would cost a third as much as the request.
const heed = 250 * time.Millisecond

// untilDone reads a connection until ctx ends.
type untilDone struct {
	ctx  context.Context
	conn connection
}

func (u *untilDone) arm() bool {
	left := timeLeft(u.ctx)
	_ = u.conn.SetDeadline(time.Now().Add(min(heed, left))) // fails only on a closed socket, as its use then will
	return left > 0
}

func (u *untilDone) Read(b []byte) (int, error) {
	for {
		if n, err := u.conn.Read(b); n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) || !u.arm() {
			return n, err
		}
	}
}

func (l *Link) roundTrip(ctx context.Context, o *Options, frame []byte) ([]byte, error) {
	conn := l.conn
	l.reader = untilDone{ctx, conn}
	l.reader.arm()
	defer func() {
		l.reader = untilDone{}
		_ = conn.SetDeadline(time.Time{})
	}()
	traceSent(o.Trace, frame)
	if n, err := conn.Write(frame); err != nil {
		if n > 0 {
			l.hangUp() // the device would join the next request to this piece
		}
		return nil, err
	}
	r, flush := traced(o.Trace, &l.reader, "")
	defer flush()
	return l.framing.answer(r)
}

// unanswered says why the time ran out, and decides whether to keep the socket.
// It is kept where that is safe: many gateways take one connection, and are
// slow to free it.
func (l *Link) unanswered(unit byte) error {
	v := l.framing.giveUp()
	l.proven = l.proven || v.heard
	switch {
	case v.spoilt:
		l.hangUp()
	case v.heard:
		l.mute.reset()
	case l.mute.missed(unit):
		l.hangUp()
	}
	return v.reason
}
