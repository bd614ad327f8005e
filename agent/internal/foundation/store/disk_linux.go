package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// freeSpace returns -1 if it cannot tell.
func freeSpace(dir string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return -1
	}
	return int64(stat.Bavail) * int64(stat.Bsize) //nolint:unconvert // its type depends on the processor
}

// allocate takes space without wearing the disk, where the file system can.
func allocate(file *os.File, bytes int64) error {
	if unix.Fallocate(int(file.Fd()), 0, 0, bytes) == nil {
		return nil
	}
	_, err := file.Write(make([]byte, bytes))
	return err
}
