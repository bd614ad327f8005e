package file

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

const (
	// The user's umask decides who else may read the records.
	filePermissions   = 0o666
	folderPermissions = 0o777
	// The journal is for this output alone.
	journalFilePermissions   = 0o600
	journalFolderPermissions = 0o700
)

// disk has the file operations that a power cut can interrupt, so that tests can make each of them fail.
type disk interface {
	write(f *os.File, data []byte) error
	sync(f *os.File) error
	truncate(f *os.File, size int64) error
	syncFolder(path string) error
	rename(from, to string) error
	remove(path string) error
}

type realDisk struct{}

func (realDisk) write(f *os.File, data []byte) error {
	_, err := f.Write(data)
	return err
}

func (realDisk) sync(f *os.File) error                 { return f.Sync() }
func (realDisk) truncate(f *os.File, size int64) error { return f.Truncate(size) }
func (realDisk) rename(from, to string) error          { return os.Rename(from, to) }
func (realDisk) remove(path string) error              { return os.Remove(path) }

// syncFolder makes the names in a folder durable, where the file system has a way to.
func (realDisk) syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	err = folder.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// makeFolder is os.MkdirAll for folders that must outlive a power cut.
func makeFolder(d disk, path string, perm fs.FileMode) error {
	parent := filepath.Dir(path)
	_, err := os.Stat(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(d, parent, perm); err != nil {
		return err
	}
	if err := os.Mkdir(path, perm); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return d.syncFolder(parent)
}

// readAt returns fewer than n bytes if the file ends first.
func readAt(f *os.File, offset, n int64) ([]byte, error) {
	data := make([]byte, n)
	got, err := f.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:got], err
}
