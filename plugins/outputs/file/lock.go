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

var errLocked = errors.New("another output or agent writes to it; give each its own path")

// lock is the sole right to write to a path. It is held on a hidden file
// beside it, because the file itself comes and goes with rotation.
type lock struct {
	path string // without symbolic links, so that two names for a file share a lock
	file *flock.Flock
}

func acquireLock(path string) (*lock, error) {
	lockPath := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock")
	file := flock.New(lockPath, flock.SetPermissions(filePermissions))
	locked, err := file.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	if !locked {
		return nil, fmt.Errorf("locking %s: %w", path, errLocked)
	}
	return &lock{path: path, file: file}, nil
}

// holds reports whether l is a valid lock on path. It is not once the user has removed the lock file, as by emptying
// the folder. l may be nil.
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

// claimPath makes sure that the path is a regular file which only this output writes to.
func (o *output) claimPath() error {
	if err := o.ensureFile(); err != nil {
		return err
	}
	path, err := filepath.EvalSymlinks(o.Path)
	if err != nil {
		return err
	}
	if o.lock.holds(path) {
		return nil
	}

	o.lock.release()
	o.lock, err = acquireLock(path)
	if err != nil {
		return err
	}
	if err := o.takeOver(); err != nil {
		log.Printf("checking how the last writer left %s: %v", path, err)
	}
	return nil
}

// ensureFile creates the file if it is missing, and refuses anything but a regular file.
func (o *output) ensureFile() error {
	info, err := os.Stat(o.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return o.create()
	}
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf(`%s is not a regular file; name one, or use path = "-" and redirect standard output`, o.Path)
	}
	return nil
}

// takeOver repairs what another output left unfinished in the file, as when an output is renamed
// after a crash. The lock's file names the state folder of whoever held it last.
func (o *output) takeOver() error {
	owner, err := os.ReadFile(o.lock.file.Path())
	if err != nil {
		return err
	}
	if string(owner) == o.stateDir {
		return nil
	}
	// The file is this output's from now on, even if the repair fails.
	repairErr := o.repairFor(string(owner))
	recordErr := o.recordOwner()
	return errors.Join(repairErr, recordErr)
}

// repairFor repairs the pending batch of the output with this state folder, if that batch is in our file.
func (o *output) repairFor(stateDir string) error {
	if stateDir == "" {
		return nil
	}
	_, previous, err := openJournal(o.disk, stateDir)
	if err != nil {
		return err
	}
	if previous.Pending == nil || previous.Path != o.lock.path {
		return nil
	}
	_, err = o.repair(previous, afterRestart)
	return err
}

func (o *output) recordOwner() error {
	f, err := os.OpenFile(o.lock.file.Path(), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	writeErr := o.disk.write(f, []byte(o.stateDir))
	syncErr := o.disk.sync(f)
	return errors.Join(writeErr, syncErr)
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
