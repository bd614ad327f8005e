//go:build !linux

package udp

// Receive fills the queue until the socket fails or is closed.
func (s *Socket) Receive() error {
	// The buffer has room for any datagram, since systems differ in how they report a cut one.
	const maxUDPSize = 1 << 16
	b := make([]byte, maxUDPSize)
	limit := s.options.MaxDatagram
	for {
		n, from, err := s.conn.ReadFromUDPAddrPort(b)
		if err != nil {
			return err
		}
		s.put([]Datagram{{Data: b[:min(n, limit)], From: from.Addr().Unmap().WithZone(""), Oversize: n > limit}})
	}
}
