package sqlite

import (
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// rewriteSuffix keeps a rewrite apart from the draft of a repair.
const rewriteSuffix = ".rewrite" + DraftSuffix

// syncBytes is how much of a rewrite is synced at a time, so that no large sync holds up the commits of other files.
const syncBytes = 4 << 20

// ErrChanged reports a database that was replaced, removed or in use while it was being rewritten.
var ErrChanged = errors.New("the file is in use, or has changed meanwhile")

// Rewrite is a new file for a database that nobody writes to any more. It can take the old one's place while others are
// reading: they go on in the old file. The new one is not in WAL mode, so it shares no -wal or -shm file with them.
type Rewrite struct {
	// DB is the new database. It is empty at first.
	DB *sql.DB

	path   string
	old    fs.FileInfo
	file   *os.File
	synced int64
}

// RewritePath returns where the rewrite of a database is made.
func RewritePath(path string) string { return path + rewriteSuffix }

// BeginRewrite makes the new file. The caller must call Discard in the end, also after Install.
func BeginRewrite(path string) (*Rewrite, error) {
	if err := emptyWAL(path); err != nil {
		return nil, err
	}
	old, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	os.SameFile(old, old) // On Windows, only the first comparison looks up which file it is.

	r := &Rewrite{path: path, old: old}
	r.file, err = os.OpenFile(RewritePath(path), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	r.DB, err = open(r.file.Name(), "journal_mode(OFF)", "synchronous(OFF)", "locking_mode(EXCLUSIVE)")
	if err != nil {
		r.Discard()
		return nil, err
	}
	return r, nil
}

// emptyWAL moves a write-ahead log that a crash or a reader has kept into its database, so that the log can be deleted.
func emptyWAL(path string) error {
	if isSmaller(path+WALSuffix, 1) {
		return nil
	}
	db, err := open(path, "synchronous(FULL)")
	if err != nil {
		return err
	}
	_, err = db.Exec("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
	if err == nil && !isSmaller(path+WALSuffix, 1) {
		err = ErrChanged
	}
	return closeAfter(db, err)
}

// Grow returns the size of the new file, and syncs it if it has grown much since the last time.
func (r *Rewrite) Grow() (size int64, err error) {
	info, err := r.file.Stat()
	if err != nil {
		return 0, err
	}
	if info.Size()-r.synced < syncBytes {
		return info.Size(), nil
	}
	r.synced = info.Size()
	return info.Size(), r.file.Sync()
}

// Finish closes the new file and makes it durable. It also makes it durable that the old file's write-ahead log is empty
// or gone, since a power cut could otherwise bring back frames that would be applied to the new file.
func (r *Rewrite) Finish() error {
	closeErr := r.DB.Close()
	syncErr := r.file.Sync()
	if err := errors.Join(closeErr, syncErr, r.file.Close()); err != nil {
		return err
	}
	if err := SyncWAL(r.path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(r.path))
}

// Install puts the finished file in the old one's place. Nothing else may replace or remove that during the call.
// Install waits for no sync: after a power cut, the name has either file until the folder has been synced.
func (r *Rewrite) Install() error {
	present, err := os.Stat(r.path)
	if err != nil || !os.SameFile(r.old, present) || !isSmaller(r.path+WALSuffix, 1) {
		return ErrChanged
	}
	if err := removeFiles(r.path+WALSuffix, r.path+shmSuffix); err != nil {
		return err
	}
	return os.Rename(r.file.Name(), r.path)
}

// Discard removes the new file, unless it has been installed.
func (r *Rewrite) Discard() {
	if r.DB != nil {
		r.DB.Close()
	}
	r.file.Close()
	_ = os.Remove(r.file.Name()) // If this fails, the next start removes it.
}
