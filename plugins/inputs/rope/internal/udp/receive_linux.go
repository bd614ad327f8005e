package udp

import (
	"encoding/binary"
	"net/netip"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	bufferAdvice = "raise the limit with: sysctl -w net.core.rmem_max=%d"
	batchSize    = 32
	// controlWords has room for the time of arrival and the count of drops.
	controlWords = 8
)

// receiveBuffer returns the size of a socket's buffer. Linux reports twice
// what it granted, the other half being for its bookkeeping.
func receiveBuffer(fd uintptr) (int, error) {
	size, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF)
	return size / 2, err
}

// reader calls recvmmsg itself, because x/net allocates an address for each datagram.
type reader struct {
	headers [batchSize]struct {
		unix.Msghdr
		length uint32
	}
	slots [batchSize]struct {
		data    []byte
		vector  unix.Iovec
		from    unix.RawSockaddrInet6 // large enough for either family
		control [controlWords]uint64  // as words, so that it is aligned
	}
	datagrams [batchSize]Datagram
	drops     uint32 // the kernel's total, which wraps
}

// Receive fills the queue until the socket fails or is closed.
func (s *Socket) Receive() error {
	raw, err := s.conn.SyscallConn()
	if err != nil {
		return err
	}

	// An emulated kernel may lack the options. Drops then still show as holes.
	_ = raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RXQ_OVFL, 1)
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1)
	})

	r := newReader(s.options.MaxDatagram)
	var n uintptr
	var errno unix.Errno
	read := func(fd uintptr) bool {
		// The call never blocks, so it can bypass the Go scheduler.
		n, _, errno = unix.RawSyscall6(unix.SYS_RECVMMSG, fd, uintptr(unsafe.Pointer(&r.headers)), batchSize,
			unix.MSG_DONTWAIT, 0, 0)
		return errno != unix.EAGAIN
	}
	for {
		if err := raw.Read(read); err != nil {
			return err
		}
		if errno == unix.EINTR {
			continue
		}
		if errno != 0 {
			return os.NewSyscallError("recvmmsg", errno)
		}
		s.put(r.unpack(int(n)))
	}
}

func newReader(maxDatagram int) *reader {
	r := &reader{}
	for i := range r.slots {
		header := &r.headers[i]
		slot := &r.slots[i]
		slot.data = make([]byte, maxDatagram)
		slot.vector.Base = &slot.data[0]
		slot.vector.SetLen(maxDatagram)
		header.Iov = &slot.vector
		header.Iovlen = 1
		header.Name = (*byte)(unsafe.Pointer(&slot.from))
		header.Control = (*byte)(unsafe.Pointer(&slot.control))
		r.rearm(i)
	}
	return r
}

// rearm restores the lengths that the kernel overwrites.
func (r *reader) rearm(i int) {
	r.headers[i].Namelen = unix.SizeofSockaddrInet6
	r.headers[i].SetControllen(int(unsafe.Sizeof(r.slots[i].control)))
}

func (r *reader) unpack(n int) []Datagram {
	now := time.Now()
	for i := range n {
		header := &r.headers[i]
		slot := &r.slots[i]
		d := Datagram{
			Data:     slot.data[:header.length],
			From:     netip.AddrFrom16(slot.from.Addr).Unmap(),
			Oversize: header.Flags&unix.MSG_TRUNC != 0,
		}
		if slot.from.Family == unix.AF_INET {
			d.From = netip.AddrFrom4((*unix.RawSockaddrInet4)(unsafe.Pointer(&slot.from)).Addr)
		}
		r.readControl(unsafe.Slice(header.Control, header.Controllen), now, &d)
		r.datagrams[i] = d
		r.rearm(i)
	}
	return r.datagrams[:n]
}

// readControl fills in what the kernel says of a datagram.
func (r *reader) readControl(control []byte, now time.Time, d *Datagram) {
	for len(control) >= unix.SizeofCmsghdr {
		header, data, rest, err := unix.ParseOneSocketControlMessage(control)
		if err != nil || header.Level != unix.SOL_SOCKET {
			return
		}
		control = rest

		switch {
		case header.Type == unix.SO_RXQ_OVFL && len(data) == int(unsafe.Sizeof(r.drops)):
			drops := binary.NativeEndian.Uint32(data)
			d.KernelDrops = int64(drops - r.drops)
			r.drops = drops
		case header.Type == unix.SCM_TIMESTAMP && len(data) == int(unsafe.Sizeof(unix.Timeval{})):
			arrived := (*unix.Timeval)(unsafe.Pointer(&data[0]))
			d.Waited = now.Sub(time.Unix(arrived.Unix()))
		}
	}
}
