package link

import (
	"context"
	"io"
	"net"
	"syscall"
	"unsafe"
)

// Dial is the [Dialer] for real devices.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, err
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		tcp.Close()
		return nil, err
	}

	s := &socket{TCPConn: tcp, raw: raw}
	s.readStep = s.tryRead
	s.writeStep = s.tryWrite
	s.requestStep = s.tryRequest
	return s, nil
}

// socket is a TCP connection that makes its system calls without telling Go's scheduler. That is allowed, since they
// never block. Otherwise each wakes the runtime's monitor thread, and one that is interrupted makes it hand the
// plugin's work to another thread. A socket takes one call at a time.
type socket struct {
	*net.TCPConn
	raw syscall.RawConn
	// The steps are the methods below, which are bound once so that a call allocates nothing.
	readStep, writeStep, requestStep func(fd uintptr) (done bool)

	// These belong to the call under way.
	buffer []byte
	n      int
	errno  syscall.Errno
}

func (s *socket) Read(b []byte) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	s.begin(b)
	n, err := s.end(s.raw.Read(s.readStep))
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (s *socket) Write(b []byte) (int, error) {
	s.begin(b)
	return s.end(s.raw.Write(s.writeStep))
}

// writeAndWait is Write, and then waits until something new arrives or the deadline passes. That saves the read that
// would only find that the answer is not there yet. What had arrived before does not end the wait.
func (s *socket) writeAndWait(b []byte) (int, error) {
	s.begin(b)
	// The write is made within the wait, since the runtime forgets what has arrived when a wait begins.
	// The next read or write meets the wait's error again.
	_ = s.raw.Read(s.requestStep)
	n, err := s.end(nil)
	if n == len(b) || err != nil {
		return n, err
	}
	rest, err := s.Write(b[n:])
	return n + rest, err
}

func (s *socket) begin(b []byte) {
	s.buffer = b
	s.n = 0
	s.errno = 0
}

func (s *socket) end(err error) (int, error) {
	s.buffer = nil
	if err == nil && s.errno != 0 && s.errno != syscall.EAGAIN {
		return s.n, s.errno
	}
	return s.n, err
}

func (s *socket) tryRead(fd uintptr) bool {
	s.transfer(syscall.SYS_READ, fd)
	return s.errno != syscall.EAGAIN
}

func (s *socket) tryWrite(fd uintptr) bool {
	for s.n < len(s.buffer) {
		s.transfer(syscall.SYS_WRITE, fd)
		if s.errno != 0 {
			return s.errno != syscall.EAGAIN
		}
	}
	return true
}

// tryRequest writes when it is first called, and asks for a wait if it has written all.
func (s *socket) tryRequest(fd uintptr) bool {
	if s.n > 0 {
		return true
	}
	s.tryWrite(fd)
	return s.errno != 0
}

// transfer reads into the rest of the buffer, or writes it.
func (s *socket) transfer(call, fd uintptr) {
	rest := s.buffer[s.n:]
	for {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)))
		s.errno = errno
		if errno == 0 {
			s.n += int(n)
		}
		if errno != syscall.EINTR {
			return
		}
	}
}
