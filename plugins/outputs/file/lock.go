package file

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

var errTaken = errors.New("another output or agent writes to it; give each its own path")

// lock is the sole right to write to a path. It is held on a hidden file
// beside it, because the file itself comes and goes with rotation.
type lock struct {
	path string // without symbolic links, so that two names for a file share a lock
	file *flock.Flock
}

func takeLock(path string) (*lock, error) {
	file := flock.New(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock"), flock.SetPermissions(filePermissions))
	taken, err := file.TryLock()
	if err == nil && !taken {
		err = errTaken
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return &lock{path, file}, nil
}

// holds is false once the user has removed the lock's file, as by emptying the folder.
func (l *lock) holds(path string) bool {
	if l == nil || l.path != path {
		return false
	}
	held, heldErr := l.file.Stat()
	named, namedErr := os.Stat(l.file.Path())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

func (l *lock) release() {
	if l != nil {
		_ = l.file.Unlock() // the end of the process does the same
	}
}

// claim makes sure that the path is a regular file which only this output writes to.
func (o *output) claim() error {
	info, err := os.Stat(o.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = o.create()
	case err == nil && !info.Mode().IsRegular():
		err = fmt.Errorf(`%s is not a regular file; name one, or use path = "-" and redirect standard output`, o.Path)
	}
	if err != nil {
		return err
	}
	path, err := filepath.EvalSymlinks(o.Path)
	if err != nil || o.lock.holds(path) {
		return err
	}
	o.lock.release()
	o.lock, err = takeLock(path)
	if err != nil {
		return err
	}
	if err := o.succeed(); err != nil {
		log.Printf("checking how the last writer left %s: %v", path, err)
	}
	return nil
}

// succeed mends what another output left unfinished in the file, as when an
// output is renamed after a crash. The lock's file names the state folder of
// whoever held it last.
func (o *output) succeed() error {
	owner, err := os.ReadFile(o.lock.file.Path())
	if err != nil || string(owner) == o.stateDir {
		return err
	}
	if len(owner) > 0 {
		var left state
		_, left, err = openJournal(o.disk, string(owner))
		if left.Pending != nil && left.Path == o.lock.path {
			_, err = o.mend(left, true)
		}
	}
	f, openErr := os.OpenFile(o.lock.file.Path(), os.O_WRONLY|os.O_TRUNC, 0)
	if openErr != nil {
		return errors.Join(err, openErr)
	}
	defer f.Close()
	return errors.Join(err, o.disk.write(f, []byte(o.stateDir)), o.disk.sync(f))
}

func (o *output) create() error {
	if err := makeFolder(o.disk, filepath.Dir(o.Path), folderPermissions); err != nil {
		return err
	}
	f, err := os.OpenFile(o.Path, os.O_WRONLY|os.O_CREATE, filePermissions)
	if err != nil {
		return err
	}
	return f.Close()
}
