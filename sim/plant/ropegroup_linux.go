package plant

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sendGroup sends datagrams of this size, which the kernel cuts from data. See UDP_SEGMENT in udp(7).
func (s *RopeSensor) sendGroup(data []byte, size int) {
	const sizeBytes = 2
	control := make([]byte, unix.CmsgSpace(sizeBytes))
	header := (*unix.Cmsghdr)(unsafe.Pointer(&control[0]))
	header.Level = unix.SOL_UDP
	header.Type = unix.UDP_SEGMENT
	header.SetLen(unix.CmsgLen(sizeBytes))
	binary.NativeEndian.PutUint16(control[unix.CmsgLen(0):], uint16(size))

	if _, _, err := s.conn.WriteMsgUDPAddrPort(data, control, s.to); err != nil {
		s.count(func(c *RopeCounts) { c.SendErrors += int64(len(data) / size) })
	}
}
