package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"syscall"

	driver "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"
)

func code(err error) int {
	if e, ok := errors.AsType[*driver.Error](err); ok {
		return e.Code()
	}
	return 0
}

// IsFull reports an error that free space can cure. SQLite reports a full disk
// in other words when it meets one at a sync, or while it grows its -shm file.
func IsFull(err error) bool {
	switch code(err) {
	case lib.SQLITE_FULL, lib.SQLITE_IOERR_SHMSIZE, lib.SQLITE_IOERR_SHMOPEN, lib.SQLITE_IOERR_FSYNC:
		return true
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || onWindows(err, handleDiskFull, diskFull)
}

func cannotCreate(err error) bool {
	return code(err)&0xFF == lib.SQLITE_CANTOPEN || code(err) == lib.SQLITE_READONLY_DIRECTORY
}

// IsDamage reports an error that a file's bytes, or its absence, can have caused.
// Damage takes too many forms to list, so this lists what is not damage.
func IsDamage(err error) bool {
	switch c := code(err); c & 0xFF {
	case lib.SQLITE_FULL, lib.SQLITE_BUSY, lib.SQLITE_LOCKED, lib.SQLITE_NOMEM, lib.SQLITE_PERM, lib.SQLITE_CANTOPEN, lib.SQLITE_INTERRUPT:
		return false
	case lib.SQLITE_IOERR:
		return c == lib.SQLITE_IOERR_READ || c == lib.SQLITE_IOERR_SHORT_READ || c == lib.SQLITE_IOERR_CORRUPTFS
	}
	if _, system := errors.AsType[syscall.Errno](err); system {
		return errors.Is(err, fs.ErrNotExist)
	}
	return err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}
