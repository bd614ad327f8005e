package datadir

import (
	"os"

	"golang.org/x/sys/unix"
)

// FreeSpace returns the free bytes on a folder's disk, or -1 if it cannot tell.
func FreeSpace(dir string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return -1
	}
	return int64(stat.Bavail) * int64(stat.Bsize) //nolint:unconvert // its type depends on the processor
}

// Allocate reserves disk space for a file. Where the file system supports it, nothing is written, which saves wear.
func Allocate(file *os.File, bytes int64) error {
	if unix.Fallocate(int(file.Fd()), 0, 0, bytes) == nil {
		return nil
	}
	_, err := file.Write(make([]byte, bytes))
	return err
}
