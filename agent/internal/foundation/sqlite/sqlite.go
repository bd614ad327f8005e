// Package sqlite makes and opens the data folder's databases, all in one way. It adds what SQLite lacks for
// a disk that cannot be trusted: a checksum on each row ([Schema]), the salvage of rows from a damaged file
// ([Carve]), and errors sorted by their cure ([IsFull], [IsDamage]).
//
// Start with [OpenForWriting] and [Schema].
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

// PageSize is SQLite's default.
const PageSize = 4096

// minShmBytes is the least size of the -shm file of a database that is in use.
const minShmBytes = 32 << 10

// OpenForWriting opens a database whose commits are synced, and whose write-ahead log is emptied at
// about walBytes. Deleted rows are overwritten, so that Carve cannot bring them back.
func OpenForWriting(path string, walBytes int64) (*sql.DB, error) {
	return openForWriting(path, walBytes, "synchronous(FULL)")
}

// OpenUnsynced is OpenForWriting for rows that can be fetched again. A power cut can take the last commits since
// [SyncWAL], but leaves the database whole.
func OpenUnsynced(path string, walBytes int64) (*sql.DB, error) {
	return openForWriting(path, walBytes, "synchronous(NORMAL)")
}

func openForWriting(path string, walBytes int64, synchronous string) (*sql.DB, error) {
	sizeLimit := fmt.Sprintf("journal_size_limit(%d)", walBytes+walBytes/4)
	db, err := open(path, synchronous, "secure_delete(ON)", sizeLimit)
	if err != nil {
		return nil, err
	}
	if err := prepareWriting(db, walBytes); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func prepareWriting(db *sql.DB, walBytes int64) error {
	var pageSize int64
	if err := db.QueryRow("PRAGMA page_size").Scan(&pageSize); err != nil {
		return err
	}
	// The empty transaction is there because a damaged header can make a file read-only, which shows only at a write.
	_, err := db.Exec(fmt.Sprintf("PRAGMA wal_autocheckpoint = %d; BEGIN IMMEDIATE; COMMIT", max(1, walBytes/pageSize)))
	return err
}

// OpenForReading opens read-write and forbids writes, because a read-only
// connection leaves SQLite's -wal and -shm files behind.
func OpenForReading(path string) (*sql.DB, error) { return openEvenIfFull(path, "query_only(ON)") }

// OpenUntouched opens a database that nobody writes to, and neither changes its files nor adds any.
func OpenUntouched(path string) (*sql.DB, error) {
	if isSmaller(path+WALSuffix, 1) {
		return openWith(url.Values{"mode": {"ro"}, "immutable": {"1"}}, path, nil)
	}
	// An immutable database ignores the write-ahead log that a crash has left. In exclusive mode SQLite reads the log
	// without a -shm file. A read-only file cannot be locked for that mode, so locks are turned off.
	vfs := "unix-none"
	if runtime.GOOS == "windows" {
		vfs = "win32-none"
	}
	// The mode must be set before anything reads the file, and the usual pragmas would.
	return openExactly(url.Values{"mode": {"ro"}, "vfs": {vfs}, "_pragma": {"locking_mode(EXCLUSIVE)"}}, path)
}

// openEvenIfFull opens a database for reading. SQLite normally creates a -shm file even to read, which fails on a full
// or read-only disk. In that case a database that nobody has open, and that has no write-ahead log, is opened as
// immutable, which needs no -shm file.
func openEvenIfFull(path string, pragmas ...string) (*sql.DB, error) {
	db, err := open(path, pragmas...)
	if err != nil {
		return nil, err
	}
	_, err = db.Exec("PRAGMA schema_version")
	refused := IsFull(err) || cannotCreate(err)
	if refused && isSmaller(path+WALSuffix, 1) && isSmaller(path+shmSuffix, minShmBytes) {
		db.Close()
		return openWith(url.Values{"mode": {"ro"}, "immutable": {"1"}}, path, pragmas)
	}
	return db, nil // Any other failure shows at the first query.
}

// isSmaller reports whether a file is absent or has less than a size.
func isSmaller(path string, size int64) bool {
	info, err := os.Stat(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return info.Size() < size
}

func open(path string, pragmas ...string) (*sql.DB, error) {
	return openWith(url.Values{"mode": {"rw"}}, path, pragmas)
}

func openWith(query url.Values, path string, pragmas []string) (*sql.DB, error) {
	query["_pragma"] = append([]string{"busy_timeout(10000)", "cache_size(-512)"}, pragmas...)
	return openExactly(query, path)
}

func openExactly(query url.Values, path string) (*sql.DB, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	location := url.URL{Path: filepath.ToSlash(path)}
	db, err := sql.Open("sqlite", "file:"+location.EscapedPath()+"?"+query.Encode())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
}

// Checkpoint copies the write-ahead log into the database, as far as it can without waiting for readers.
func Checkpoint(db *sql.DB) error {
	_, err := db.Exec("PRAGMA wal_checkpoint(PASSIVE)")
	return err
}
