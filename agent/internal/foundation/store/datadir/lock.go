package datadir

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/gofrs/flock"
)

// ErrInUse reports a folder that cannot be read at rest.
var ErrInUse = errors.New("an agent is running")

// Lock keeps a second agent out of a data folder. It is on a file and, since
// people delete lock files, on the folder too where the system allows that.
type Lock struct {
	mu     sync.Mutex
	file   pathLock
	folder pathLock
}

// Acquire creates the folder and locks it. A later call recreates and relocks whatever has been deleted since.
func (l *Lock) Acquire(dir Dir) error {
	for _, subfolder := range []string{ReadingsDir, StreamsDir, SuspectsDir} {
		if err := os.MkdirAll(dir.Path(subfolder), DirMode); err != nil {
			return fmt.Errorf("making the data folder: %w", err)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	ok, err := l.folder.tryLock(dir.Path(), flock.SetFlag(os.O_RDONLY))
	// An error only means that this system cannot lock a folder. The file's lock then decides alone.
	if ok || err != nil {
		ok, err = l.file.tryLock(dir.Path(LockFile))
	}
	if err != nil {
		return fmt.Errorf("locking the data folder: %w", err)
	}
	if !ok {
		return fmt.Errorf("another agent is running on %s: stop it, or give this one its own data_dir", dir)
	}
	return nil
}

// AcquireUntouched locks a folder to read it, and creates nothing in it.
func (l *Lock) AcquireUntouched(dir Dir) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	readOnly := flock.SetFlag(os.O_RDONLY)
	ok, err := l.folder.tryLock(dir.Path(), readOnly)
	if ok || err != nil {
		ok, err = l.file.tryLock(dir.Path(LockFile), readOnly)
	}
	// An error means that the folder has no lock file, or is on a disk that cannot lock. No agent runs on such a folder.
	if !ok && err == nil {
		return fmt.Errorf("%w on %s: stop it first", ErrInUse, dir)
	}
	return nil
}

// Release gives up the folder.
func (l *Lock) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.file.release()
	l.folder.release()
}

// pathLock is a lock on a file or folder that may be replaced while it is held.
type pathLock struct{ held *flock.Flock }

// tryLock locks the file that is now at a path, unless p already holds it. It reports false if another process holds
// it.
func (p *pathLock) tryLock(path string, options ...flock.Option) (bool, error) {
	if p.holds(path) {
		return true, nil
	}
	p.release()
	p.held = flock.New(path, options...)
	return p.held.TryLock()
}

func (p *pathLock) holds(path string) bool {
	if p.held == nil || !p.held.Locked() {
		return false
	}
	locked, _ := p.held.Stat()
	present, err := os.Stat(path)
	return err == nil && os.SameFile(locked, present)
}

func (p *pathLock) release() {
	if p.held != nil {
		p.held.Close()
	}
}
