package plant

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// link is one address, and the units behind it.
type link struct {
	plant *Plant
	port  int
	units []*Device // by unit id, from 1

	requests gauge
	accepted atomic.Int64

	faults     atomic.Pointer[faults] // of all its units
	reboots    atomic.Int64           // counts Reboot faults; a connection opened before the latest gets no answers
	answeredAt atomic.Int64           // in Unix nanoseconds

	mu       sync.Mutex
	listener net.Listener // nil while the port is closed
	conns    []net.Conn
	freedAt  time.Time // when a connection last ended
	release  func()    // gives up a closed port's reservation
}

func newLink(p *Plant, port int, units []*Device) (*link, error) {
	l := &link{plant: p, port: port, units: units}
	l.faults.Store(&faults{})
	listener, err := l.listen()
	if err != nil {
		return nil, err
	}
	l.port = listener.Addr().(*net.TCPAddr).Port
	for i, d := range units {
		d.link = l
		d.Address = l.address()
		d.Unit = uint8(i + 1)
	}
	l.open(listener)
	return l, nil
}

func (l *link) address() string { return "127.0.0.1:" + strconv.Itoa(l.port) }

func (l *link) listen() (net.Listener, error) {
	if listen := l.plant.config.Listen; listen != nil {
		return listen(l.address())
	}
	// Plain TCP without keep-alive is what small devices speak, and costs least.
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp4", l.address())
	if err != nil {
		return nil, withAdvice(err)
	}
	return listener, nil
}

// withAdvice adds what to do to the errors that a large plant runs into.
func withAdvice(err error) error {
	switch {
	case errors.Is(err, syscall.EMFILE):
		return fmt.Errorf("%w; each address and each connection takes a file, so raise `ulimit -n` or put several units behind an address", err)
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w; choose another first port, or port 0 for free ones", err)
	}
	return err
}

func (l *link) open(listener net.Listener) {
	l.listener = listener
	l.plant.workers.Go(func() { l.accept(listener) })
}

func (l *link) accept(listener net.Listener) {
	failing := false
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			if !failing {
				l.plant.config.Log.Error("cannot accept connections", "error", withAdvice(err))
			}
			failing = true
			time.Sleep(time.Second) // files may come free
			continue
		}
		failing = false
		l.admit(listener, conn)
	}
}

// admit serves a new connection, unless the address takes only one and is in use.
func (l *link) admit(from net.Listener, conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener != from { // the port closed while this one was being accepted
		conn.Close()
		return
	}

	l.accepted.Add(1)
	faults := l.faults.Load()
	inUse := len(l.conns) > 0 || time.Since(l.freedAt) < faults.duration(faultOneConnection)
	if faults.has(faultOneConnection) && inUse {
		conn.Close()
		return
	}

	l.conns = append(l.conns, conn)
	s := l.newSession(conn)
	l.plant.workers.Go(func() {
		s.serve()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.freedAt = time.Now()
		l.conns = slices.DeleteFunc(l.conns, func(c net.Conn) bool { return c == conn })
	})
}

// update gathers the units' faults, and keeps the port closed for as long as any refuses.
func (l *link) update() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := &faults{}
	for _, d := range l.units {
		d.addFaultsTo(all)
	}
	before := l.faults.Swap(all)
	if all.has(faultReboot) && !before.has(faultReboot) {
		l.reboots.Add(1)
	}
	if l.plant.ctx.Err() != nil {
		return nil // the plant has closed, so its ports stay closed
	}

	refuse := all.has(faultRefuse)
	switch {
	case refuse && l.listener != nil:
		l.closePort()
		l.release = reserve(l.port)
	case !refuse && l.listener == nil:
		l.unreserve()
		listener, err := l.listen()
		if err != nil {
			return fmt.Errorf("opening the port again: %w", err)
		}
		l.open(listener)
	}
	return nil
}

func (l *link) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closePort()
	l.unreserve()
}

// closePort closes the port and its connections. The caller holds l.mu.
func (l *link) closePort() {
	if l.listener != nil {
		l.listener.Close()
		l.listener = nil
	}
	for _, conn := range l.conns {
		conn.Close()
	}
}

func (l *link) unreserve() {
	if l.release != nil {
		l.release()
		l.release = nil
	}
}
