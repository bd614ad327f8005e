package plant

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"time"
)

// maxDelayed bounds the answers that one connection has waiting. Beyond it,
// requests stay unread.
const maxDelayed = 16

// session is one connection to a link. Inside it, RTU frames too have the form of Modbus TCP.
type session struct {
	*link
	conn          net.Conn
	in            *bufio.Reader
	rtu           bool
	began         time.Time
	rebootsAtOpen int64 // link.reboots when the connection was opened
	hasDeadline   bool  // the connection has a read deadline
	delayed       chan struct{}
}

func (l *link) newSession(conn net.Conn) *session {
	return &session{
		link:          l,
		conn:          conn,
		in:            bufio.NewReaderSize(conn, maxFrame),
		rtu:           l.plant.config.RTU || l.faults.Load().has(faultRTU),
		began:         time.Now(),
		rebootsAtOpen: l.reboots.Load(),
		delayed:       make(chan struct{}, maxDelayed),
	}
}

// serve answers requests until the connection closes or stops speaking Modbus.
func (s *session) serve() {
	defer s.conn.Close()
	ctx, cancel := context.WithCancel(s.plant.ctx)
	defer cancel()
	buffer := make([]byte, 0, maxFrame)
	for {
		request, err := s.next()
		if err != nil {
			return
		}
		f := s.faults.Load()
		if s.ignoresRequest(f) {
			continue
		}
		d := s.unit(request[unitAt], f)
		switch {
		case d != nil:
			s.handle(ctx, d, buffer, request)
		case !s.rtu && !f.has(faultOnlyUnit): // on a serial line, a missing unit gives no answer at all
			s.write(exception(buffer, request, noSuchUnit))
		}
	}
}

// next returns the next request, which is valid until the next call.
func (s *session) next() ([]byte, error) {
	f := s.faults.Load()
	idle := max(f.duration(faultIdleClose), f.duration(faultIdleReset))
	if idle > 0 || s.hasDeadline {
		var deadline time.Time
		s.hasDeadline = idle > 0
		if s.hasDeadline {
			deadline = time.Now().Add(idle)
		}
		_ = s.conn.SetReadDeadline(deadline) // the read notices a closed connection
	}

	read := readFrame
	if s.rtu {
		read = readRTUFrame
	}
	request, err := read(s.in)
	if tcp, ok := s.conn.(*net.TCPConn); ok && errors.Is(err, os.ErrDeadlineExceeded) && f.has(faultIdleReset) {
		_ = tcp.SetLinger(0) // failing that, it is an ordinary close
	}
	return request, err
}

// unit returns the device that answers as a unit id, or nil.
func (s *session) unit(id byte, f *faults) *Device {
	switch {
	case f.has(faultOnlyUnit) && int64(id) == f.amounts[faultOnlyUnit]:
		return s.units[0]
	case f.has(faultOnlyUnit) || id < 1 || int(id) > len(s.units):
		return nil
	}
	return s.units[id-1]
}

// ignoresRequest reports whether a fault makes the address miss a request that has just come.
func (s *session) ignoresRequest(f *faults) bool {
	if s.rebootsAtOpen != s.reboots.Load() {
		return true
	}
	if f.has(faultWake) && time.Since(s.began) < f.duration(faultWake) {
		return true
	}
	return f.has(faultGap) && time.Since(time.Unix(0, s.answeredAt.Load())) < f.duration(faultGap)
}

func (s *session) handle(ctx context.Context, d *Device, buffer, request []byte) {
	answer, delay := d.beginRequest(buffer, request)
	answer, slowly := d.encodeAnswer(answer, s.rtu)
	// A serial line answers in order.
	if delay == 0 || s.rtu {
		s.finish(ctx, d, answer, delay, slowly)
		return
	}

	// The answer is sent in the background and reading continues. Otherwise the counters could not show a client that
	// sends a request before it has the previous answer.
	s.delayed <- struct{}{}
	late := slices.Clone(answer)
	s.plant.workers.Go(func() {
		s.finish(ctx, d, late, delay, slowly)
		<-s.delayed
	})
}

// finish ends a request after its delay, and sends the answer unless the connection has closed by then.
func (s *session) finish(ctx context.Context, d *Device, answer []byte, delay time.Duration, slowly bool) {
	connected := true
	if delay != 0 {
		connected = sleep(ctx, delay)
	}
	d.endRequest()
	if connected {
		s.send(ctx, answer, slowly)
	}
}

// send writes an answer, whole or else a byte each millisecond.
func (s *session) send(ctx context.Context, answer []byte, slowly bool) {
	for slowly && len(answer) > 1 {
		if !sleep(ctx, time.Millisecond) {
			break
		}
		s.write(answer[:1])
		answer = answer[1:]
	}
	s.write(answer)
}

func (s *session) write(b []byte) {
	if len(b) == 0 {
		return
	}
	if s.faults.Load().has(faultGap) {
		s.answeredAt.Store(time.Now().UnixNano())
	}
	_, _ = s.conn.Write(b) // the next read notices a broken connection
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
