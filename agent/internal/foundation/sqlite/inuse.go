package sqlite

import (
	"errors"
	"runtime"
	"syscall"
	"time"
)

// These are Windows's numbers, which mean other things elsewhere.
const (
	accessDenied, sharingViolation = syscall.Errno(5), syscall.Errno(32)
	handleDiskFull, diskFull       = syscall.Errno(39), syscall.Errno(112)
)

func onWindows(err error, a, b syscall.Errno) bool {
	return runtime.GOOS == "windows" && (errors.Is(err, a) || errors.Is(err, b))
}

// IsInUse reports the error with which Windows refuses to replace or remove a
// file that somebody has open, or to open one that is being replaced. EBUSY is its like elsewhere.
func IsInUse(err error) bool {
	return errors.Is(err, syscall.EBUSY) || onWindows(err, accessDenied, sharingViolation)
}

// Patiently outlasts a command, or a virus scanner, that has a file in use for a moment.
func Patiently(step func() error) error {
	err := step()
	for pause := time.Millisecond; IsInUse(err) && pause < time.Second; pause *= 2 {
		time.Sleep(pause)
		err = step()
	}
	return err
}
