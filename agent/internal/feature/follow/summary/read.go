package summary

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// maxReadAttempts bounds how often a read starts again after errOvertaken.
const maxReadAttempts = 3

var errOvertaken = errors.New("the store removed readings while they were being summed up; try again")

// Query says what a book is read for.
type Query struct {
	// Select picks the series that are brought up to date. The others are in the book as they were saved.
	Select func(Series) bool
	// Cuts are times at which cells must be divided, as far as their readings are still there.
	Cuts []Cut
}

// Read calls use with the summaries as they are now, including the readings that the agent has
// not summed up yet. It writes nothing. If use meets damage that is then repaired, it is called again.
func Read(ctx context.Context, reader *store.Reader, q Query, use func(*Book) error) error {
	read := func(db *sql.DB) (err error) {
		for range maxReadAttempts {
			err = readFrom(ctx, db, reader, q, use)
			if !errors.Is(err, errOvertaken) {
				break
			}
		}
		return err
	}
	err := reader.ReadFile(Schema, read)
	if errors.Is(err, fs.ErrNotExist) {
		err = read(nil)
	}
	if err != nil {
		return err
	}
	return reader.Damage()
}

func readFrom(ctx context.Context, db *sql.DB, reader *store.Reader, q Query, use func(*Book) error) (err error) {
	segments := reader.Segments()
	b := NewBook()
	var saved store.Position
	if db != nil {
		path := filepath.Join(reader.Dir(), Schema.File)
		b.file, err = openSnapshot(path, db, b.codec)
		if err != nil {
			return fmt.Errorf("reading %s: %w", path, err)
		}
		defer b.file.close()
		saved = b.file.position
	}
	if err := b.load(func(e *Entry) bool { return q.Select(e.Series) }); err != nil {
		return err
	}

	s := summarizer{book: b, reader: reader, wanted: q.Select}
	if err := s.catchUp(ctx, saved, b); err != nil {
		return err
	}
	// After a save, the readings that this book lacked can have been removed before it had read them.
	left := reader.Segments()
	if slices.ContainsFunc(segments, func(id int64) bool { return id >= saved.Segment && !slices.Contains(left, id) }) {
		return errOvertaken
	}
	if err := s.splitCells(ctx, q.Cuts); err != nil {
		return err
	}
	err = use(b)
	return cmp.Or(b.err, err)
}
