//go:build !linux

package plant

import "slices"

// sendGroup sends datagrams of this size, one by one.
func (s *RopeSensor) sendGroup(data []byte, size int) {
	for datagram := range slices.Chunk(data, size) {
		s.send(datagram, s.to)
	}
}
