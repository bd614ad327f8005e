package summary

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"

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

func readFrom(ctx context.Context, db *sql.DB, reader *store.Reader, q Query, use func(*Book) error) error {
	b, err := openBook(reader.Dir(), db)
	if err != nil {
		return err
	}
	defer b.close()

	saved := b.position
	s := summarizer{book: b, reader: reader, wanted: q.Select}
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	// After a save, the readings that this book lacked can have been removed before it had read them.
	if db != nil && !reader.HasSegment(saved.Segment) {
		savedNow, err := savedPosition(db)
		if err != nil {
			return err
		}
		if savedNow != saved {
			return errOvertaken
		}
	}
	if err := s.splitCells(ctx, q.Cuts); err != nil {
		return err
	}
	b.checkDays = true
	return use(b)
}
