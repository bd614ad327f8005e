// Package udp is the first-level buffer: a socket, and a bounded queue that one
// goroutine fills from it and that never makes that goroutine wait.
package udp

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"
)

// overhead is what a datagram costs the queue besides its bytes, so that empty
// ones are bounded too.
const overhead = 96

// pageSize is well above the largest datagram. The queue grows by pages: one slice would be copied while the
// socket waits or, if made at its full size, would let as much garbage gather before each collection.
const pageSize = 256 << 10

// Datagram is one that was received.
type Datagram struct {
	Data     []byte
	From     netip.Addr
	At       time.Time
	Oversize bool // Data is only its beginning
	// KernelDrops is how many the kernel dropped just before it, where the system tells.
	KernelDrops int64
}

// Batch is what was received between two calls of [Socket.Take].
type Batch struct {
	Datagrams []Datagram
	// BufferDrops is how many came after those and found the queue full, and
	// KernelDrops how many the kernel dropped among them.
	BufferDrops, KernelDrops int64
	// Until is the time up to which the batch is complete.
	Until time.Time

	pages      [][]byte
	page, used int   // the page being filled, and how far
	cost       int64 // of all that came, dropped or not
}

// keep returns a copy that lasts until the batch is used again.
func (b *Batch) keep(data []byte) []byte {
	if b.used+len(data) > pageSize {
		b.page = b.page + 1
		b.used = 0
	}
	if b.page == len(b.pages) {
		b.pages = append(b.pages, make([]byte, pageSize))
	}
	at := b.used
	b.used += copy(b.pages[b.page][at:], data)
	return b.pages[b.page][at:b.used:b.used]
}

// Options size a socket's buffers, in bytes.
type Options struct {
	MaxDatagram  int
	Queue        int
	SocketBuffer int // 0 keeps the system's default
}

// Socket receives datagrams into its queue.
type Socket struct {
	conn    *net.UDPConn
	options Options
	ready   chan struct{}

	mu             sync.Mutex
	filling, taken *Batch
}

// Listen opens a socket. The warning, if any, says that its buffer is smaller than was asked.
func Listen(address string, o Options) (s *Socket, warning string, err error) {
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, "", err
	}
	s = &Socket{conn: conn.(*net.UDPConn), options: o, ready: make(chan struct{}, 1), filling: &Batch{}, taken: &Batch{}}
	if o.SocketBuffer > 0 {
		// Some systems refuse too large a size and others clamp it. Reading it back shows both.
		_ = s.conn.SetReadBuffer(o.SocketBuffer)
		if got, err := s.bufferSize(); err != nil {
			warning = fmt.Sprintf("the size of the socket's buffer cannot be read back: %v", err)
		} else if got < o.SocketBuffer {
			warning = fmt.Sprintf("the system grants a socket buffer of %d bytes, not %d, so a busy machine may drop frames; "+bufferAdvice, got, o.SocketBuffer, o.SocketBuffer)
		}
	}
	return s, warning, nil
}

func (s *Socket) bufferSize() (size int, err error) {
	raw, err := s.conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	if failed := raw.Control(func(fd uintptr) { size, err = receiveBuffer(fd) }); failed != nil {
		return 0, failed
	}
	return size, err
}

// Addr returns the address that the socket listens on.
func (s *Socket) Addr() netip.AddrPort { return s.conn.LocalAddr().(*net.UDPAddr).AddrPort() }

// Send sends a datagram, so that the answer comes to this socket.
func (s *Socket) Send(b []byte, to netip.AddrPort) error {
	_, err := s.conn.WriteToUDPAddrPort(b, to)
	return err
}

// Close ends [Socket.Receive].
func (s *Socket) Close() { s.conn.Close() }

// Ready has a value when there may be something to take.
func (s *Socket) Ready() <-chan struct{} { return s.ready }

// Take empties the queue. The batch is the caller's until the next call.
func (s *Socket) Take() *Batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	*s.taken = Batch{Datagrams: s.taken.Datagrams[:0], pages: s.taken.pages}
	s.filling, s.taken = s.taken, s.filling
	s.taken.Until = time.Now()
	return s.taken
}

// put copies datagrams into the queue. Once one does not fit, all are dropped
// until the next Take, which keeps the drops in one known place.
func (s *Socket) put(datagrams []Datagram) {
	s.mu.Lock()
	b := s.filling
	now := time.Now()
	for _, d := range datagrams {
		b.cost += int64(len(d.Data) + overhead)
		if b.cost > int64(s.options.Queue) {
			b.BufferDrops++
			b.KernelDrops += d.KernelDrops
			continue
		}
		d.Data = b.keep(d.Data)
		d.At = now
		b.Datagrams = append(b.Datagrams, d)
	}
	s.mu.Unlock()
	select {
	case s.ready <- struct{}{}:
	default:
	}
}
