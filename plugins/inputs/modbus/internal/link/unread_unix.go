//go:build unix

package link

import "syscall"

// hasUnreadBytes reports whether a socket has received bytes that have not been read. It does not wait.
func hasUnreadBytes(conn connection) bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	unread := 0
	// Go's sockets do not block. A socket that is closed or empty, and a serial port, give an error and no bytes.
	_ = raw.Control(func(fd uintptr) { unread, _, _ = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK) })
	return unread > 0
}
