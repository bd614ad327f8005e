package link

import (
	"errors"
	"os"

	"go.bug.st/serial"
	"golang.org/x/sys/unix"
)

// openPort opens a serial port for this process alone. The serial library is used only to configure the line:
// its lock does not keep root out, and it reads with select(2), which cannot wait on a descriptor above 1023.
func openPort(path string, line Line) (connection, error) {
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, asLockError(err)
	}
	err = control(file, func(fd int) error { return setUpPort(fd, path, line) })
	if err != nil {
		file.Close()
		return nil, asLockError(err)
	}
	return lockedPort{file}, nil
}

// asLockError returns errPortLocked if err says that another program has the port, and otherwise err.
func asLockError(err error) error {
	if errors.Is(err, unix.EBUSY) || errors.Is(err, unix.EWOULDBLOCK) {
		return errPortLocked
	}
	return err
}

// setUpPort takes the lock first, so that it leaves another program's settings alone.
func setUpPort(fd int, path string, line Line) error {
	if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return err
	}
	// Root can open a port that another program has made exclusive.
	if exclusive, err := unix.IoctlGetInt(fd, unix.TIOCGEXCL); err == nil && exclusive != 0 {
		return errPortLocked
	}

	// The settings belong to the port, and last while any descriptor has it open.
	port, err := serial.Open(path, line.mode())
	if err != nil {
		return err
	}
	resetErr := port.ResetInputBuffer()
	closeErr := port.Close()
	if err := errors.Join(resetErr, closeErr); err != nil {
		return err
	}

	// A pseudo-terminal would stay exclusive after this process has died.
	if isPseudoTerminal(fd) {
		return nil
	}
	// This keeps out the programs that look for no lock, unless they run as root.
	return unix.IoctlSetInt(fd, unix.TIOCEXCL, 0)
}

func isPseudoTerminal(fd int) bool {
	var fs unix.Statfs_t
	err := unix.Fstatfs(fd, &fs)
	return err == nil && fs.Type == unix.DEVPTS_SUPER_MAGIC
}

// control calls use with a file's descriptor. It avoids [os.File.Fd], which can disable the file's deadlines.
func control(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}

// lockedPort is an open serial port, whose lock ends with its file.
type lockedPort struct{ *os.File }

// Close ends the exclusive mode too, which lasts while any program has the port open.
func (p lockedPort) Close() error {
	unlockErr := control(p.File, func(fd int) error { return unix.IoctlSetInt(fd, unix.TIOCNXCL, 0) })
	closeErr := p.File.Close()
	return errors.Join(unlockErr, closeErr)
}
