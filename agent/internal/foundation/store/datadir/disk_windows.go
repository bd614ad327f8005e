package datadir

import (
	"os"

	"golang.org/x/sys/windows"
)

// FreeSpace returns the free bytes on a folder's disk, or -1 if it cannot tell.
func FreeSpace(dir string) int64 {
	path, err := windows.UTF16PtrFromString(dir + `\`) // a network path must end in a backslash
	if err != nil {
		return -1
	}
	var free uint64
	if err := windows.GetDiskFreeSpaceEx(path, &free, nil, nil); err != nil {
		return -1
	}
	return int64(free)
}

// Allocate reserves disk space for a file by writing zeros.
func Allocate(file *os.File, bytes int64) error {
	_, err := file.Write(make([]byte, bytes))
	return err
}
