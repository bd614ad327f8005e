package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"syscall"
	"time"

	driver "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"
)

// These are Windows's error numbers, which mean other things elsewhere.
const (
	windowsAccessDenied     = syscall.Errno(5)
	windowsSharingViolation = syscall.Errno(32)
	windowsHandleDiskFull   = syscall.Errno(39)
	windowsDiskFull         = syscall.Errno(112)
)

func isOnWindows(err error, errno syscall.Errno) bool {
	return runtime.GOOS == "windows" && errors.Is(err, errno)
}

// extendedCode returns SQLite's result code, or 0 for an error from elsewhere.
func extendedCode(err error) int {
	if e, ok := errors.AsType[*driver.Error](err); ok {
		return e.Code()
	}
	return 0
}

func primaryCode(err error) int { return extendedCode(err) & 0xFF }

// IsFull reports whether an error can be cured by freeing disk space. SQLite uses other codes than SQLITE_FULL when it
// meets a full disk during a sync, or while it grows its -shm file.
func IsFull(err error) bool {
	switch extendedCode(err) {
	case lib.SQLITE_FULL, lib.SQLITE_IOERR_SHMSIZE, lib.SQLITE_IOERR_SHMOPEN, lib.SQLITE_IOERR_FSYNC:
		return true
	}
	return errors.Is(err, syscall.ENOSPC) ||
		errors.Is(err, syscall.EDQUOT) ||
		isOnWindows(err, windowsHandleDiskFull) ||
		isOnWindows(err, windowsDiskFull)
}

func cannotCreate(err error) bool {
	return primaryCode(err) == lib.SQLITE_CANTOPEN || extendedCode(err) == lib.SQLITE_READONLY_DIRECTORY
}

// IsDamage reports an error that a file's bytes, or its absence, can have caused.
// Damage takes too many forms to list, so this lists what is not damage.
func IsDamage(err error) bool {
	if err == nil {
		return false
	}
	switch primaryCode(err) {
	case lib.SQLITE_FULL, lib.SQLITE_BUSY, lib.SQLITE_LOCKED, lib.SQLITE_NOMEM,
		lib.SQLITE_PERM, lib.SQLITE_CANTOPEN, lib.SQLITE_INTERRUPT:
		return false
	case lib.SQLITE_IOERR:
		code := extendedCode(err)
		return code == lib.SQLITE_IOERR_READ || code == lib.SQLITE_IOERR_SHORT_READ || code == lib.SQLITE_IOERR_CORRUPTFS
	}
	if _, ok := errors.AsType[syscall.Errno](err); ok {
		return errors.Is(err, fs.ErrNotExist)
	}
	return !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

// IsInUse reports whether an error is the one with which Windows refuses to replace or remove a file that somebody has
// open, or to open a file that is being replaced. EBUSY is the equivalent on other systems.
func IsInUse(err error) bool {
	return errors.Is(err, syscall.EBUSY) || isOnWindows(err, windowsAccessDenied) || isOnWindows(err, windowsSharingViolation)
}

// RetryWhileInUse tries for about a second, which outlasts a command or a virus scanner that has a file in use for a moment.
func RetryWhileInUse(step func() error) error {
	err := step()
	for pause := time.Millisecond; IsInUse(err) && pause < time.Second; pause *= 2 {
		time.Sleep(pause)
		err = step()
	}
	return err
}
