package summary

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// maxTransactionTime bounds how long others wait for the file, and how much a write-ahead log must hold.
const maxTransactionTime = 250 * time.Millisecond

// errReopened ends an update whose file has been opened anew. After a repair it lacks rows, and has another position.
var errReopened = errors.New("the summaries were repaired while they were being updated")

// saver is the [sink] that writes to the file. Each transaction leaves the file whole. The position is saved last, and
// what was saved before a crash is only computed and replaced once more.
type saver struct {
	// do calls a function with the file, and again after a repair.
	do func(func(*sql.DB) error) error
	// beforeSave, if set, is called before each transaction.
	beforeSave func() error
	// afterRound, if set, is called with each position that has been saved.
	afterRound func(store.Position)
	revisions  *revisions
	pace       *pacer
	// isFirst says that this is the first update since the agent started.
	isFirst bool

	// db is the connection from which the position was read.
	db     *sql.DB
	editor editor
}

// begin migrates the file if need be, and returns its position.
func (s *saver) begin(ctx context.Context) (at store.Position, err error) {
	if err := s.migrate(ctx); err != nil {
		return at, err
	}
	err = s.do(func(db *sql.DB) (err error) {
		s.db = db
		at, err = savedPosition(db)
		return err
	})
	return at, err
}

func (s *saver) transact(use func(*editor) error) error {
	if s.beforeSave != nil {
		if err := s.beforeSave(); err != nil {
			return err
		}
	}
	reopened := false
	err := s.do(func(db *sql.DB) error {
		reopened = s.db != nil && db != s.db
		if reopened {
			return nil
		}
		return transact(db, func(t *tables) error {
			s.editor.tables = t
			return use(&s.editor)
		})
	})
	if err == nil && reopened {
		return errReopened
	}
	return err
}

// repeat calls step until it reports that there is no more to do, in transactions of bounded length.
func (s *saver) repeat(ctx context.Context, step func(*editor) (more bool, err error)) error {
	for more := true; more; {
		err := s.transact(func(e *editor) (err error) {
			for start := time.Now(); ; {
				more, err = step(e)
				if err != nil || !more || time.Since(start) > maxTransactionTime {
					return err
				}
			}
		})
		if err != nil {
			return err
		}
		if more {
			if err := s.pace.pause(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *saver) add(ctx context.Context, p pass, devices []*deviceCells) (again []*deviceCells, err error) {
	for len(devices) > 0 {
		var done int
		var unsaved []*deviceCells
		err := s.transact(func(e *editor) error {
			unsaved = nil
			start := time.Now()
			for done = 0; done < len(devices) && (done == 0 || time.Since(start) < maxTransactionTime); done++ {
				d := devices[done]
				saved, err := e.saveDevice(p, d, s.revisions)
				if err != nil {
					return err
				}
				if !saved {
					unsaved = append(unsaved, d)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		devices = devices[done:]
		again = append(again, unsaved...)
		if err := s.pace.pause(ctx); err != nil {
			return nil, err
		}
	}
	return again, nil
}

func (s *saver) endRound(ctx context.Context, r *round) error {
	// A device that is slow or away for a while keeps its recent rows for another day.
	abandoned := Floor(r.lastQuarter, Day) - Day
	err := s.repeat(ctx, func(e *editor) (bool, error) {
		if len(r.devices) > 0 {
			if found, err := e.joinAbandoned(abandoned); found || err != nil {
				return found, err
			}
		}
		return false, savePosition(e.tables, r.end)
	})
	if err == nil && s.afterRound != nil {
		s.afterRound(r.end)
	}
	return err
}

// update brings the file up to the end of the store.
func (s *saver) update(ctx context.Context, reader *store.Reader) error {
	const maxAttempts = 3
	var err error
	for range maxAttempts {
		s.db = nil
		var from store.Position
		from, err = s.begin(ctx)
		if err != nil {
			return err
		}
		if s.afterRound != nil {
			s.afterRound(from) // After a repair, it is behind the one that was saved last.
		}
		summing := summarizer{reader: reader, wanted: func(Series) bool { return true }, revisions: s.revisions, pace: s.pace}
		err = summing.catchUp(ctx, from, s)
		if !errors.Is(err, errReopened) {
			break
		}
	}
	return err
}
