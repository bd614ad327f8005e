// Package sqlite makes and opens the data folder's databases, all in one way.
package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
)

// CreateWhole makes a private file that is either absent or whole, whatever crashes.
func CreateWhole(path string, fill func(draft *os.File) error) error {
	draft, err := os.OpenFile(path+".draft", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(draft), draft.Sync(), draft.Close()); err != nil {
		_ = os.Remove(draft.Name()) // or else the next start does
		return err
	}
	if err := Patiently(func() error { return os.Rename(draft.Name(), path) }); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// SyncFolder makes the names in a folder durable.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" { // which cannot
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Create makes a database unless it is there.
func Create(path, schema string, args ...any) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return Replace(path, func(db *sql.DB) error {
		_, err := db.Exec(schema, args...)
		return err
	}, func() error { return nil })
}

// Replace makes a database in the stead of any that is there. It calls ready
// when the new one is whole and the old one is still in its place.
func Replace(path string, fill func(*sql.DB) error, ready func() error) error {
	err := CreateWhole(path, func(draft *os.File) error {
		db, err := openDB(draft.Name(), "journal_mode(MEMORY)", "synchronous(OFF)")
		if err != nil {
			return err
		}
		err = fill(db)
		if err == nil {
			_, err = db.Exec("PRAGMA journal_mode = WAL")
		}
		err = errors.Join(err, db.Close())
		if err == nil {
			err = ready()
		}
		if err != nil {
			return err
		}
		return remove(path, "-wal", "-shm") // an old log would be applied to the new file
	})
	if err != nil {
		return fmt.Errorf("creating %s: %w", path, err)
	}
	return nil
}

// Remove removes a database, if it is there.
func Remove(path string) error { return remove(path, "", "-wal", "-shm") }

func remove(path string, suffixes ...string) error {
	for _, suffix := range suffixes {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Copy writes one committed state of a database to a new file, though it is being written to.
func Copy(from, to string) error {
	db, err := openEvenIfFull(from)
	if err != nil {
		return err
	}
	defer db.Close()
	return CreateWhole(to, func(draft *os.File) error {
		if _, err := db.Exec("VACUUM INTO ?", draft.Name()); err != nil {
			return err
		}
		copied, err := openDB(draft.Name(), "synchronous(OFF)", "journal_mode(WAL)")
		if err != nil {
			return err
		}
		return errors.Join(copied.Ping(), copied.Close())
	})
}

// OpenForWriting opens a database whose commits are synced, and whose log is emptied
// at about so many bytes. Deleted rows are overwritten, so that Carve cannot bring them back.
func OpenForWriting(path string, logBytes int64) (*sql.DB, error) {
	db, err := openDB(path, "synchronous(FULL)", "secure_delete(ON)", fmt.Sprintf("journal_size_limit(%d)", logBytes+logBytes/4))
	if err != nil {
		return nil, err
	}
	var pageSize int64
	err = db.QueryRow("PRAGMA page_size").Scan(&pageSize)
	if err == nil {
		// A damaged header can make a file read-only, and that shows only at a write.
		_, err = db.Exec(fmt.Sprintf("PRAGMA wal_autocheckpoint = %d; BEGIN IMMEDIATE; COMMIT", max(1, logBytes/pageSize)))
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// OpenForReading opens read-write and forbids writes, because a read-only
// connection leaves SQLite's -wal and -shm files behind.
func OpenForReading(path string) (*sql.DB, error) { return openEvenIfFull(path, "query_only(ON)") }

// openEvenIfFull is for reading. SQLite needs to make a -shm file for that, which a full or
// read-only disk refuses. A database that nobody has open, and that has no log, can do without.
func openEvenIfFull(path string, pragmas ...string) (*sql.DB, error) {
	db, err := openDB(path, pragmas...)
	if err != nil {
		return nil, err
	}
	const shmBytes = 32 << 10 // of one that is in use, at least
	_, err = db.Exec("PRAGMA schema_version")
	if (IsFull(err) || cannotCreate(err)) && smaller(path+"-wal", 1) && smaller(path+"-shm", shmBytes) {
		db.Close()
		return openWith(url.Values{"mode": {"ro"}, "immutable": {"1"}}, path, pragmas)
	}
	return db, nil // any other failure shows at the first query
}

func smaller(path string, bytes int64) bool {
	info, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() < bytes
}

func openDB(path string, pragmas ...string) (*sql.DB, error) {
	return openWith(url.Values{"mode": {"rw"}}, path, pragmas)
}

func openWith(query url.Values, path string, pragmas []string) (*sql.DB, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	query["_pragma"] = append([]string{"busy_timeout(10000)", "cache_size(-512)"}, pragmas...)
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()+"?"+query.Encode())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
}

// Transact runs f in one transaction.
func Transact(db *sql.DB, f func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // of no effect after Commit
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Collect returns the rows of a query, each scanned into the fields that into names.
// With an error, it returns those that came before.
func Collect[T any](db Querier, into func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var out []T
	var row T
	for fields := into(&row); rows.Next(); {
		if err := rows.Scan(fields...); err != nil {
			return out, err
		}
		out = append(out, row)
	}
	return out, rows.Err()
}
