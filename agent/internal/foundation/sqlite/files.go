package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// DraftSuffix ends the name of a file that is still being made. One that a crash has left can be removed.
const DraftSuffix = ".draft"

// These end the names of the files that SQLite keeps beside a database.
const (
	WALSuffix = "-wal"
	shmSuffix = "-shm"
)

// CreateAtomically makes or replaces a private file, so that no crash leaves it half written.
func CreateAtomically(path string, fill func(draft *os.File) error) error {
	draft, err := os.OpenFile(path+DraftSuffix, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	fillErr := fill(draft)
	syncErr := draft.Sync()
	closeErr := draft.Close()
	if err := errors.Join(fillErr, syncErr, closeErr); err != nil {
		_ = os.Remove(draft.Name()) // If this fails, the next start removes it.
		return err
	}

	if err := RetryWhileInUse(func() error { return os.Rename(draft.Name(), path) }); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// SyncFolder makes the names in a folder durable. Windows has no way to do that.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	syncErr := dir.Sync()
	closeErr := dir.Close()
	return errors.Join(syncErr, closeErr)
}

// Create makes a database by running schema with args, unless the database is there.
func Create(path, schema string, args ...any) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	fill := func(db *sql.DB) error {
		_, err := db.Exec(schema, args...)
		return err
	}
	return Replace(path, fill, func() error { return nil })
}

// Replace creates a database, replacing any that is at path. It calls beforeSwap when the new database is complete and
// the old one has not been replaced yet.
func Replace(path string, fill func(*sql.DB) error, beforeSwap func() error) error {
	err := CreateAtomically(path, func(draft *os.File) error {
		if err := fillDraft(draft.Name(), fill); err != nil {
			return err
		}
		if err := beforeSwap(); err != nil {
			return err
		}
		return removeFiles(path+WALSuffix, path+shmSuffix) // An old write-ahead log would be applied to the new file.
	})
	if err != nil {
		return fmt.Errorf("creating %s: %w", path, err)
	}
	return nil
}

// fillDraft leaves the syncing to CreateAtomically, and the draft in WAL mode.
func fillDraft(path string, fill func(*sql.DB) error) error {
	db, err := open(path, "journal_mode(MEMORY)", "synchronous(OFF)")
	if err != nil {
		return err
	}
	if err := fill(db); err != nil {
		return closeAfter(db, err)
	}
	_, err = db.Exec("PRAGMA journal_mode = WAL")
	return closeAfter(db, err)
}

// closeAfter closes a database, and adds any failure of that to the result of the work on it.
func closeAfter(db *sql.DB, err error) error {
	closeErr := db.Close()
	return errors.Join(err, closeErr)
}

// Remove removes a database, if it is there.
func Remove(path string) error { return removeFiles(path, path+WALSuffix, path+shmSuffix) }

func removeFiles(paths ...string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Copy writes one committed state of a database to a new file, even while the database is being written to.
func Copy(from, to string) error {
	db, err := openEvenIfFull(from)
	if err != nil {
		return err
	}
	defer db.Close()

	return CreateAtomically(to, func(draft *os.File) error {
		if _, err := db.Exec("VACUUM INTO ?", draft.Name()); err != nil {
			return err
		}
		// The copy is not in WAL mode until a connection has put it there.
		copied, err := open(draft.Name(), "synchronous(OFF)", "journal_mode(WAL)")
		if err != nil {
			return err
		}
		err = copied.Ping()
		return closeAfter(copied, err)
	})
}

// SyncWAL makes the commits of a database from [OpenUnsynced] durable. SQLite itself syncs those that have left the
// write-ahead log.
func SyncWAL(path string) error {
	wal, err := os.OpenFile(path+WALSuffix, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	syncErr := wal.Sync()
	closeErr := wal.Close()
	return errors.Join(syncErr, closeErr)
}
