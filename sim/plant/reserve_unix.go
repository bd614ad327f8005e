//go:build unix

package plant

import "syscall"

// reserve binds a port without listening on it. Connections are refused, yet
// the system does not hand the port to another program before the device is
// back. If it cannot, the port is merely closed.
func reserve(port int) (release func()) {
	syscall.ForkLock.RLock() // no child process may inherit the socket
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil
	}
	syscall.CloseOnExec(fd)
	// The connections that were just closed linger on this port.
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	_ = syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
	return func() { _ = syscall.Close(fd) }
}
