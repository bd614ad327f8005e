package store

import (
	"fmt"
	"os"
	"sync"

	"github.com/gofrs/flock"
)

// lock keeps a second agent out. It is on a file and, since people delete lock
// files, on the folder too where the system allows that.
type lock struct {
	mu           sync.Mutex
	file, folder *flock.Flock
}

// take makes and locks the folder, and does so again for what has been deleted since.
func (s *Store) take() error {
	for _, dir := range []string{readingsDir, streamsDir, suspectsDir} {
		if err := os.MkdirAll(s.folder.path(dir), 0o700); err != nil {
			return fmt.Errorf("making the data folder: %w", err)
		}
	}
	l := &s.lock
	l.mu.Lock()
	defer l.mu.Unlock()
	free, err := hold(&l.folder, s.folder.path(), flock.SetFlag(os.O_RDONLY))
	if free || err != nil {
		free, err = hold(&l.file, s.folder.path(lockFile))
	}
	if err != nil {
		return fmt.Errorf("locking the data folder: %w", err)
	} else if !free {
		return fmt.Errorf("another agent is running on %s: stop it, or give this one its own data_dir", s.folder)
	}
	return nil
}

// hold locks what is now at a path, unless held is that lock. It reports false if another has it.
func hold(held **flock.Flock, path string, options ...flock.Option) (bool, error) {
	if old := *held; old != nil {
		was, _ := old.Stat()
		if is, err := os.Stat(path); err == nil && os.SameFile(was, is) && old.Locked() {
			return true, nil
		}
		old.Close()
	}
	*held = flock.New(path, options...)
	return (*held).TryLock()
}

func (l *lock) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, held := range []*flock.Flock{l.file, l.folder} {
		if held != nil {
			held.Close()
		}
	}
}
