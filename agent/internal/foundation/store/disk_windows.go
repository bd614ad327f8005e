package store

import (
	"os"

	"golang.org/x/sys/windows"
)

// freeSpace returns -1 if it cannot tell.
func freeSpace(dir string) int64 {
	path, err := windows.UTF16PtrFromString(dir + `\`) // a network path must end so
	if err != nil {
		return -1
	}
	var free uint64
	if err := windows.GetDiskFreeSpaceEx(path, &free, nil, nil); err != nil {
		return -1
	}
	return int64(free)
}

func allocate(file *os.File, bytes int64) error {
	_, err := file.Write(make([]byte, bytes))
	return err
}
