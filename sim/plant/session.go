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
	conn    net.Conn
	in      *bufio.Reader
	rtu     bool
	began   time.Time
	boot    int64
	timed   bool // the connection has a read deadline
	delayed chan struct{}
}

func (l *link) newSession(conn net.Conn) *session {
	return &session{
		link:    l,
		conn:    conn,
		in:      bufio.NewReaderSize(conn, maxFrame),
		rtu:     l.plant.config.RTU || l.faults.Load().has(speaksRTU),
		began:   time.Now(),
		boot:    l.boots.Load(),
		delayed: make(chan struct{}, maxDelayed),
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
		d := s.unit(request[unitAt], f)
		switch {
		case s.deaf(f):
		case d != nil:
			s.handle(ctx, d, buffer, request)
		case !s.rtu && !f.has(onlyUnit): // on a serial line, nobody speaks for a missing unit
			s.write(exception(buffer, request, noSuchUnit))
		}
	}
}

// next returns the next request, which is valid until the next call.
func (s *session) next() ([]byte, error) {
	f := s.faults.Load()
	if idle := max(f.duration(idleClose), f.duration(idleReset)); idle > 0 || s.timed {
		var deadline time.Time
		s.timed = idle > 0
		if s.timed {
			deadline = time.Now().Add(idle)
		}
		_ = s.conn.SetReadDeadline(deadline) // the read notices a closed connection
	}
	read := readFrame
	if s.rtu {
		read = readRTUFrame
	}
	request, err := read(s.in)
	if tcp, ok := s.conn.(*net.TCPConn); ok && errors.Is(err, os.ErrDeadlineExceeded) && f.has(idleReset) {
		_ = tcp.SetLinger(0) // failing that, it is an ordinary close
	}
	return request, err
}

func (s *session) unit(id byte, f *faults) *Device {
	switch {
	case f.has(onlyUnit) && int64(id) == f.amounts[onlyUnit]:
		return s.units[0]
	case f.has(onlyUnit) || id < 1 || int(id) > len(s.units):
		return nil
	}
	return s.units[id-1]
}

func (s *session) deaf(f *faults) bool {
	return s.boot != s.boots.Load() ||
		f.has(waking) && time.Since(s.began) < f.duration(waking) ||
		f.has(needsGap) && time.Since(time.Unix(0, s.answeredAt.Load())) < f.duration(needsGap)
}

func (s *session) handle(ctx context.Context, d *Device, buffer, request []byte) {
	answer, delay := d.begin(buffer, request)
	answer, slowly := d.dress(answer, s.rtu)
	finish := func(answer []byte) {
		due := delay == 0 || sleep(ctx, delay)
		d.end()
		if due {
			s.send(ctx, answer, slowly)
		}
	}
	// A serial line answers in order.
	if delay == 0 || s.rtu {
		finish(answer)
		return
	}
	// Reading goes on meanwhile, or the counters could not show a client
	// that asks again before it has its answer.
	s.delayed <- struct{}{}
	late := slices.Clone(answer)
	s.plant.workers.Go(func() {
		finish(late)
		<-s.delayed
	})
}

func (s *session) send(ctx context.Context, answer []byte, slowly bool) {
	for ; slowly && len(answer) > 1 && sleep(ctx, time.Millisecond); answer = answer[1:] {
		s.write(answer[:1])
	}
	s.write(answer)
}

func (s *session) write(b []byte) {
	if len(b) == 0 {
		return
	}
	if s.faults.Load().has(needsGap) {
		s.answeredAt.Store(time.Now().UnixNano())
	}
	_, _ = s.conn.Write(b) // the next read notices a broken connection
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
