package summary

import (
	"database/sql"
	"fmt"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// maxCachedBundles is enough for the bundles that a report's workers read at one time.
const maxCachedBundles = 8

// snapshot is a read transaction on the file, so rows that the agent joins or migrates meanwhile are seen once.
// It is safe for concurrent use.
type snapshot struct {
	path     string
	position store.Position
	codec    dayCodec
	// A file that is being migrated has the tables of both formats.
	hasBundles, hasRelease bool

	mu     sync.Mutex
	tables *tables
	// checked has the ids of the bundles whose blocks are known to be all there.
	checked map[int64]bool
	// latest has what was read last of a few bundles, since a report reads one series of a bundle after another.
	latest map[int64]cachedRows
}

type cachedRows struct {
	span timeSpan
	rows stored
}

func openSnapshot(path string, db *sql.DB, codec dayCodec) (*snapshot, error) {
	tx, err := db.Begin()
	if err != nil {
		return nil, err
	}
	s := &snapshot{path: path, codec: codec, tables: newTables(tx), checked: map[int64]bool{}, latest: map[int64]cachedRows{}}
	s.position, err = savedPosition(tx)
	if err == nil {
		s.hasBundles, err = bundlesTable.Exists(tx)
	}
	if err == nil {
		s.hasRelease, err = releaseSeriesTable.Exists(tx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *snapshot) close() { _ = s.tables.tx.Rollback() } // Nothing was written.

// eachSeries visits the file's series. One that is half migrated comes twice. The entry is valid during the call.
func (s *snapshot) eachSeries(visit func(*Entry)) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var e Entry
	if s.hasBundles {
		err = s.tables.eachBundle(func(u *bundle) {
			for i, m := range u.members {
				e = Entry{Series: u.series(i), First: m.first, Last: m.last, saved: place{bundle: u, index: i}}
				visit(&e)
			}
		}, "")
	}
	if err == nil && s.hasRelease {
		err = eachReleaseSeries(s.tables, visit, "")
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.path, err)
	}
	return nil
}

// appendCells appends, in order, at least those cells of a series that reach into [from, to).
func (s *snapshot) appendCells(cells []Cell, e *Entry, from, to int64) ([]Cell, error) {
	first := len(cells)
	if e.saved.bundle != nil {
		rows, err := s.stored(e.saved.bundle, timeSpan{from: from, to: to})
		if err != nil {
			return nil, err
		}
		cells, err = rows.appendCells(cells, e.saved.index, e.Counter)
		if err != nil {
			return nil, err
		}
	}
	if e.releaseID == 0 {
		return cells, nil
	}

	days, err := s.releaseDays(e, from, to)
	if err != nil {
		return nil, err
	}
	for _, day := range days {
		cells, err = s.codec.decode(cells, e.Series, day.start, day.data)
		if err != nil {
			return nil, err
		}
	}
	sortCells(cells[first:])
	return cells, nil
}

func (s *snapshot) stored(u *bundle, span timeSpan) (stored, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cached, ok := s.latest[u.id]; ok && cached.span == span {
		return cached.rows, nil
	}
	if !s.checked[u.id] {
		if err := s.tables.checkBlockSum(u); err != nil {
			return stored{}, err
		}
		s.checked[u.id] = true
	}
	rows, err := s.tables.stored(u, span.from, span.to)
	if err != nil {
		return stored{}, err
	}
	if len(u.members) > 1 {
		if len(s.latest) >= maxCachedBundles {
			clear(s.latest)
		}
		s.latest[u.id] = cachedRows{span: span, rows: rows}
	}
	return rows, nil
}

func (s *snapshot) releaseDays(e *Entry, from, to int64) ([]block, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := checkReleaseDays(s.tables, e.releaseID); err != nil {
		return nil, err
	}
	return readReleaseDays(s.tables, e.releaseID, Floor(from, Day), to)
}
