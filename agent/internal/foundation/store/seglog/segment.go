package seglog

import (
	"database/sql"
	"errors"
	"fmt"
	"os"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// ErrMissing reports a file that lacks records which it should have.
var ErrMissing = errors.New("records are missing")

// Segment is one file of a log, open for reading or for writing.
type Segment struct {
	catalog.Name
	Path string
	DB   *sql.DB
}

// OpenSegment opens a segment for reading.
func OpenSegment(dir datadir.Dir, name catalog.Name) (*Segment, error) {
	path := dir.Path(name.File())
	db, err := sqlite.OpenForReading(path)
	if err != nil {
		return nil, err
	}
	return &Segment{Name: name, Path: path, DB: db}, nil
}

// Close closes the file.
func (s *Segment) Close() { s.DB.Close() }

// Write runs one transaction, and returns when it is synced.
func (s *Segment) Write(write func(*sql.Tx) error) error {
	// SQLite would go on writing to a file that has been deleted.
	if _, err := os.Stat(s.Path); err != nil {
		return fmt.Errorf("writing to %s: %w", s.Path, err)
	}
	if err := sqlite.Transact(s.DB, write); err != nil {
		return fmt.Errorf("writing to %s: %w", s.Path, err)
	}
	return nil
}

// Check reads the whole segment, and returns what it holds. want is what it should hold.
func (s *Segment) Check(format Format, want catalog.Entry) (catalog.Entry, error) {
	if err := sqlite.CheckAllPages(s.DB); err != nil {
		return catalog.Entry{}, err
	}
	return format.Check(s, want)
}
