package summary

import (
	"context"
	"database/sql"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
)

// maxStepCells ends a step of coarsening after about 50 ms.
const maxStepCells = 200_000

// history is the summaries as a part of a store's history.
type history struct {
	do           func(func(*sql.DB) error) error
	newCoarsener func() (*Coarsener, error)
}

// newHistory returns the summaries as a part of history. do calls a function with their file. newCoarsener is called
// once for each step. While it returns nil, nothing gets coarser.
func newHistory(do func(func(*sql.DB) error) error, newCoarsener func() (*Coarsener, error)) aging.Part {
	return history{do: do, newCoarsener: newCoarsener}
}

func (h history) transact(use func(*sql.Tx) error) error {
	return h.do(func(db *sql.DB) error { return sqlite.Transact(db, use) })
}

func (h history) Size() (bytes int64, migrating bool, err error) {
	err = h.do(func(db *sql.DB) (err error) {
		migrating, err = releaseSeriesTable.Exists(db)
		if err != nil {
			return err
		}
		bytes, err = sqlite.UsedBytes(db)
		return err
	})
	return bytes, migrating, err
}

func (h history) Oldest(level aging.Level) (oldest time.Time, err error) {
	err = h.transact(func(tx *sql.Tx) error {
		oldest = time.Time{}
		if migrating, err := releaseSeriesTable.Exists(tx); err != nil || migrating {
			return err
		}
		k, found, err := oldestBlock(newTables(tx), level)
		if found {
			oldest = time.Unix(0, k.start).UTC()
		}
		return err
	})
	return oldest, err
}

// blockKey says where a block is.
type blockKey struct{ bundle, start, until int64 }

// oldestBlock returns the oldest block that is finer than a level. It looks up each level in the index.
func oldestBlock(t *tables, level aging.Level) (oldest blockKey, found bool, err error) {
	const query = "SELECT bundle, start, until FROM checked_blocks WHERE level = ? ORDER BY start LIMIT 1"
	columns := func(k *blockKey) []any { return []any{&k.bundle, &k.start, &k.until} }
	for finer := range int(level) {
		keys, err := sqlite.Collect(t, columns, query, finer)
		if err != nil {
			return blockKey{}, false, err
		}
		if len(keys) > 0 && (!found || keys[0].start < oldest.start) {
			oldest = keys[0]
			found = true
		}
	}
	return oldest, found, nil
}

func (h history) Coarsen(ctx context.Context, level aging.Level, before time.Time) (until time.Time, err error) {
	coarsener, err := h.newCoarsener()
	if err != nil || coarsener == nil {
		return time.Time{}, err
	}
	err = h.transact(func(tx *sql.Tx) error {
		until = time.Time{}
		if migrating, err := releaseSeriesTable.Exists(tx); err != nil || migrating {
			return err
		}
		step := coarseningStep{editor: editor{tables: newTables(tx)}, coarsen: coarsener.Coarsen, level: level}
		until, err = step.run(ctx, before.UnixNano())
		return err
	})
	if err != nil {
		return time.Time{}, err
	}
	return until, nil
}

// coarseningStep rewrites some of the oldest blocks with a function from a day's cells to fewer.
type coarseningStep struct {
	editor  editor
	coarsen func(s Series, day []Cell, level aging.Level) []Cell
	level   aging.Level
	// work counts cells, and stands for the time that the step has taken.
	work int
}

// cellsPerRow is how many cells take as long to rewrite as a row with none.
const cellsPerRow = 200

// run returns the end of the time that it has touched, or the zero time. It stays within one block's time, so that
// all devices get coarser together.
func (s *coarseningStep) run(ctx context.Context, before int64) (until time.Time, err error) {
	for s.work < maxStepCells && ctx.Err() == nil {
		oldest, found, err := oldestBlock(s.editor.tables, s.level)
		if err != nil {
			return time.Time{}, err
		}
		if !found || oldest.until > before || !until.IsZero() && oldest.start >= until.UnixNano() {
			break
		}
		end, err := s.rewriteBundle(oldest, before)
		if err != nil {
			return time.Time{}, err
		}
		if end.After(until) {
			until = end
		}
	}
	return until, ctx.Err()
}

// rewriteBundle joins a block and its neighbors into one of the step's level, and returns the end of that.
func (s *coarseningStep) rewriteBundle(oldest blockKey, before int64) (time.Time, error) {
	e := &s.editor
	u, err := e.bundle(oldest.bundle)
	if err != nil {
		return time.Time{}, err
	}
	period := Floor(oldest.start, maxBlockTime)
	from, _, err := e.number("SELECT min(start) FROM blocks WHERE bundle = ? AND start >= ?", u.id, period)
	if err != nil {
		return time.Time{}, err
	}
	to, _, err := e.number("SELECT max(until) FROM blocks WHERE bundle = ? AND start >= ? AND start < ?3 AND until <= ?3",
		u.id, period, min(period+maxBlockTime, before))
	if err != nil {
		return time.Time{}, err
	}
	// Joining blocks must not hide that one between them is missing.
	if err := e.checkBlockSum(u); err != nil {
		return time.Time{}, err
	}

	s.work += cellsPerRow * int((to-from)/Day)
	err = e.rewrite(u, from, to, int(s.level), func(i int, cells []Cell) []Cell { return s.coarsenDays(u.series(i), cells) })
	if err != nil {
		return time.Time{}, err
	}
	return time.Unix(0, to).UTC(), e.saveBundle(u)
}

func (s *coarseningStep) coarsenDays(series Series, cells []Cell) []Cell {
	s.work += len(cells)
	var coarse []Cell
	for rest := cells; len(rest) > 0; {
		end := indexOfTime(rest, Floor(rest[0].First, Day)+Day)
		coarse = append(coarse, s.coarsen(series, rest[:end:end], s.level)...)
		rest = rest[end:]
	}
	return append(cells[:0], coarse...)
}
