// Package udp is the first-level buffer: a socket, and a bounded queue that one
// goroutine fills from it and that never makes that goroutine wait. [Socket.Receive]
// fills the queue, and [Socket.Take] empties it.
package udp

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"
)

// datagramOverhead is what a datagram costs the queue besides its bytes, so that empty
// ones are bounded too.
const datagramOverhead = 96

// pageSize is well above the largest datagram. The queue grows by pages. A single growing slice would be
// copied while the socket waits, and a slice allocated at its full size would raise the garbage collector's
// target by that size.
const pageSize = 256 << 10

// Datagram is one that was received.
type Datagram struct {
	Data     []byte
	From     netip.Addr
	At       time.Time
	Oversize bool // Data is only its beginning
	// KernelDrops is how many datagrams the kernel dropped just before this one, on systems that report it.
	KernelDrops int64
	// Waited is how long it lay in the socket's buffer, on systems that report it.
	Waited time.Duration
}

// Batch is what was received between two calls of [Socket.Take].
type Batch struct {
	Datagrams []Datagram
	// BufferDrops is how many datagrams came after those and found the queue full. KernelDrops is how many the
	// kernel dropped during that time.
	BufferDrops, KernelDrops int64
	// Until is the time up to which the batch is complete.
	Until time.Time

	pages      [][]byte
	page, used int   // the page being filled, and how far
	cost       int64 // of all that came, dropped or not
}

// copyData returns a copy that lasts until the batch is used again.
func (b *Batch) copyData(data []byte) []byte {
	if b.used+len(data) > pageSize {
		b.page++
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
func Listen(address string, options Options) (s *Socket, warning string, err error) {
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, "", err
	}
	s = &Socket{
		// a listener for "udp" is always a *net.UDPConn
		conn:    conn.(*net.UDPConn),
		options: options,
		ready:   make(chan struct{}, 1),
		filling: &Batch{},
		taken:   &Batch{},
	}
	if options.SocketBuffer > 0 {
		warning = s.setBufferSize(options.SocketBuffer)
	}
	return s, warning, nil
}

// setBufferSize asks the system for a receive buffer. It returns a warning if that was not granted in full.
func (s *Socket) setBufferSize(size int) (warning string) {
	// Some systems refuse too large a size and others clamp it. Reading it back shows both.
	_ = s.conn.SetReadBuffer(size)
	granted, err := s.bufferSize()
	if err != nil {
		return fmt.Sprintf("the size of the socket's buffer cannot be read back: %v", err)
	}
	if granted < size {
		return fmt.Sprintf(
			"the system grants a socket buffer of %d bytes, not %d, so a busy machine may drop frames; "+bufferAdvice,
			granted, size, size)
	}
	return ""
}

func (s *Socket) bufferSize() (int, error) {
	raw, err := s.conn.SyscallConn()
	if err != nil {
		return 0, err
	}

	var size int
	var readErr error
	err = raw.Control(func(fd uintptr) { size, readErr = receiveBuffer(fd) })
	if err != nil {
		return 0, err
	}
	return size, readErr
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

// put copies datagrams into the queue. Once one does not fit, all are dropped until the next Take, so that the
// drops are always at the end of a batch.
func (s *Socket) put(datagrams []Datagram) {
	s.mu.Lock()
	b := s.filling
	now := time.Now()
	for _, d := range datagrams {
		b.cost += int64(len(d.Data) + datagramOverhead)
		if b.cost > int64(s.options.Queue) {
			b.BufferDrops++
			b.KernelDrops += d.KernelDrops
			continue
		}
		d.Data = b.copyData(d.Data)
		d.At = now
		b.Datagrams = append(b.Datagrams, d)
	}

	s.mu.Unlock()
	select {
	case s.ready <- struct{}{}:
	default:
	}
}
