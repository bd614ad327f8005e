package report

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const summariesFile = "summaries.db"

// cellVersion is the file's user_version. Cells from before version 1 have no facts, and keep too few
// samples to place a small jump. So a file of that time is brought up to date from all the readings that remain.
const cellVersion = 1

// Schema is the summaries' tables. days keeps its rowid, so that today's rows, which change,
// share few pages. A series has a sum over the starts of its days, so that a missing one shows.
var Schema = &sqlite.Schema{
	File: summariesFile,
	Tables: []sqlite.Table{
		{Name: "position", Columns: "segment INTEGER, sequence INTEGER"},
		{Name: "series", Columns: "id INTEGER PRIMARY KEY, site TEXT, input TEXT, device TEXT, point TEXT, unit TEXT, counter INTEGER, first_slot INTEGER, last_slot INTEGER, day_sum INTEGER"},
		{Name: "days", Large: true, Columns: "series INTEGER, start INTEGER, data BLOB"},
	},
	Extra: `CREATE UNIQUE INDEX days_of_series ON days (series, start);
CREATE TRIGGER new_day AFTER INSERT ON days BEGIN UPDATE series SET day_sum = day_sum + 1 + new.start % 2147483647 WHERE id = new.series; END;`,
	Mend: `DELETE FROM days WHERE series NOT IN (SELECT id FROM series);
		UPDATE series SET day_sum = ` + daySum + `;
		DELETE FROM position; INSERT INTO position VALUES (0, 0);`,
	Disagreements: "SELECT count(*) + (SELECT count(*) != 1 FROM position) FROM series WHERE day_sum != " + daySum,
	Consequence:   "it is rebuilt from its whole rows and the segments, so reports may lack days that are past the retention",
}

const daySum = "(SELECT coalesce(sum(1 + start % 2147483647), 0) FROM days WHERE days.series = id)"

// Series is one numeric point of one device. A change of unit begins another,
// since values in two units must not meet in one figure.
type Series struct {
	Site, Input, Device, Point, Unit string
	Counter                          bool
}

func seriesOf(s *sdk.Source, p sdk.Point) Series {
	return Series{Site: s.Site, Input: s.Input, Device: s.Device, Point: p.Name, Unit: p.Unit, Counter: p.Counter}
}

// entry is what the book knows of a series.
type entry struct {
	Series
	id          int64
	first, last int64            // the slots of its readings, of any quality
	unsaved     map[int64][]byte // days by their start
	changed     bool
	others      [][]byte // the cells of other members, in a report
}

// book is the summaries on disk, under the changes that are not saved. The
// agent saves its changes, and a report never does.
type book struct {
	codec
	path     string
	db       *sql.DB // nil if there is no file
	queries  sqlite.Prepared
	position store.Position
	entries  map[Series]*entry
	strict   bool // about days that are missing, which takes longer
}

func readBook(path string, db *sql.DB) (*book, error) {
	b := &book{codec: newCodec(), path: path, db: db, queries: sqlite.Prepared{DB: db}, entries: map[Series]*entry{}}
	if db == nil {
		return b, nil
	}
	// The position comes first: whatever the agent adds meanwhile lies after it.
	if err := db.QueryRow("SELECT segment, sequence FROM checked_position").Scan(&b.position.Segment, &b.position.Sequence); err != nil {
		return nil, b.explain("reading", err)
	}
	var version int
	if err := db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return nil, b.explain("reading", err)
	}
	if version < cellVersion {
		b.position = store.Position{}
	}
	entries, err := sqlite.Collect(db, func(e *entry) []any {
		return []any{&e.id, &e.Site, &e.Input, &e.Device, &e.Point, &e.Unit, &e.Counter, &e.first, &e.last}
	}, "SELECT id, site, input, device, point, unit, counter, first_slot, last_slot FROM checked_series")
	for i := range entries {
		b.entries[entries[i].Series] = &entries[i]
	}
	return b, b.explain("reading", err)
}

func (b *book) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, b.path, err)
}

func (b *book) entry(k Series) *entry {
	e := b.entries[k]
	if e == nil {
		e = &entry{Series: k, first: math.MaxInt64, last: math.MinInt64}
		b.entries[k] = e
	}
	return e
}

func (b *book) setDay(e *entry, start int64, cells []cell) {
	if e.unsaved == nil {
		e.unsaved = map[int64][]byte{}
	}
	e.unsaved[start] = b.encode(e.Series, start, cells)
	e.changed = true
}

// cells appends those of the UTC days that reach into [from, to).
func (b *book) cells(cells []cell, e *entry, from, to int64) ([]cell, error) {
	cells, _, err := b.cellsAround(cells, e, from, to, 0)
	return cells, err
}

// beyond says on which sides a series has more days than were read.
type beyond struct{ before, after bool }

// cellsAround is cells, with so many more days with Good values on each side.
func (b *book) cellsAround(cells []cell, e *entry, from, to int64, margin int) ([]cell, beyond, error) {
	from = floor(from, day)
	days, err := b.savedDays(e, from, to, margin)
	if err != nil {
		return nil, beyond{}, b.explain("reading", err)
	}
	maps.Copy(days, e.unsaved)
	starts := slices.Sorted(maps.Keys(days))
	first, _ := slices.BinarySearch(starts, from)
	end, _ := slices.BinarySearch(starts, to)
	more := beyond{before: first >= margin, after: len(starts)-end >= margin}
	starts = starts[first-min(margin, first) : end+min(margin, len(starts)-end)]
	for _, start := range starts {
		cells, err = b.decode(cells, e.Series, start, days[start])
		if err != nil {
			return nil, beyond{}, fmt.Errorf("reading the summary of %s of %s for %s in %s: %w",
				e.Point, e.Device, time.Unix(0, start).UTC().Format(time.DateOnly), b.path, err)
		}
	}
	if len(starts) > 0 {
		more.before = more.before && e.first < starts[0]
		more.after = more.after && e.last >= starts[len(starts)-1]+day
	}
	return cells, more, nil
}

func (b *book) savedDays(e *entry, from, to int64, margin int) (map[int64][]byte, error) {
	days := map[int64][]byte{}
	if e.id == 0 {
		return days, nil
	}
	if b.strict {
		whole, err := sqlite.Collect(&b.queries, func(ok *bool) []any { return []any{ok} }, "SELECT day_sum = "+daySum+" FROM checked_series WHERE id = ?", e.id)
		if err != nil || !slices.Equal(whole, []bool{true}) {
			return nil, cmp.Or(err, errDamaged)
		}
	}
	query := "SELECT start, data FROM checked_days WHERE series = ?1 AND start >= ?2 AND start < ?3"
	if margin > 0 {
		// With a parameter for its LIMIT, SQLite would compile the statement again at each use.
		query += fmt.Sprintf(`
			UNION ALL SELECT * FROM (SELECT start, data FROM checked_days WHERE series = ?1 AND start < ?2 ORDER BY start DESC LIMIT %[1]d)
			UNION ALL SELECT * FROM (SELECT start, data FROM checked_days WHERE series = ?1 AND start >= ?3 ORDER BY start LIMIT %[1]d)`, margin)
	}
	type row struct {
		start int64
		data  []byte
	}
	rows, err := sqlite.Collect(&b.queries, func(r *row) []any { return []any{&r.start, &r.data} }, query, e.id, from, to)
	for _, r := range rows {
		days[r.start] = r.data
	}
	return days, err
}

// save commits the changes and the position together.
func (b *book) save() error {
	ids := map[*entry]int64{}
	err := sqlite.Transact(b.db, func(tx *sql.Tx) error {
		series, badSeries := tx.Prepare(`INSERT INTO series VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, 0)
			ON CONFLICT DO UPDATE SET first_slot = excluded.first_slot, last_slot = excluded.last_slot RETURNING id`)
		days, badDays := tx.Prepare("INSERT INTO days VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET data = excluded.data")
		if err := errors.Join(badSeries, badDays); err != nil {
			return err
		}
		for _, e := range b.sorted(func(e *entry) bool { return e.changed }) {
			var id int64
			if err := series.QueryRow(e.id, e.Site, e.Input, e.Device, e.Point, e.Unit, e.Counter, e.first, e.last).Scan(&id); err != nil {
				return err
			}
			ids[e] = id
			for start, data := range e.unsaved {
				if _, err := days.Exec(id, start, data); err != nil {
					return err
				}
			}
		}
		if _, err := tx.Exec(fmt.Sprint("PRAGMA user_version = ", cellVersion)); err != nil {
			return err
		}
		_, err := tx.Exec("UPDATE position SET segment = ?, sequence = ?", b.position.Segment, b.position.Sequence)
		return err
	})
	if err != nil {
		return b.explain("writing to", err)
	}
	for e, id := range ids {
		e.id = id
		e.unsaved = nil
		e.changed = false
	}
	return nil
}

func (b *book) sorted(keep func(*entry) bool) []*entry {
	list := slices.DeleteFunc(slices.Collect(maps.Values(b.entries)), func(e *entry) bool { return !keep(e) })
	slices.SortFunc(list, func(a, b *entry) int {
		return cmp.Or(compareNames(a.Series, b.Series), cmp.Compare(a.first, b.first))
	})
	return list
}
