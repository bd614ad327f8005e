package summary

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// Commit 9ec556b has a row for each series and day, in the form that members still send each other. The migration moves
// a few days of a few series at a time, each in one transaction, and readers read the tables of both formats.

var releaseSeriesTable = sqlite.Table{
	Name: "series",
	Columns: "id INTEGER PRIMARY KEY, site TEXT, input TEXT, device TEXT, point TEXT, unit TEXT," +
		" counter INTEGER, first_slot INTEGER, last_slot INTEGER, day_sum INTEGER",
	Optional: true,
}

var releaseDaysTable = sqlite.Table{
	Name:     "days",
	Columns:  "series INTEGER, start INTEGER, data BLOB",
	Large:    true,
	Optional: true,
	Indexes: `CREATE UNIQUE INDEX days_of_series ON days (series, start);
CREATE TRIGGER new_day AFTER INSERT ON days BEGIN UPDATE series SET day_sum = day_sum + 1 + new.start % 2147483647 WHERE id = new.series; END;`,
	Tidy:          "DELETE FROM days WHERE series NOT IN (SELECT id FROM series); UPDATE series SET day_sum = " + daySum + ";",
	Disagreements: "SELECT count(*) FROM series WHERE day_sum != " + daySum,
}

const daySum = "(SELECT coalesce(sum(1 + start % 2147483647), 0) FROM days WHERE days.series = id)"

// maxMigratedSeries is how many series of a device are migrated together.
const maxMigratedSeries = 2 * maxBundleSeries

// eachReleaseSeries visits the series that the end of a query selects. The entry is valid during the call.
func eachReleaseSeries(t *tables, visit func(*Entry), where string, args ...any) error {
	const query = "SELECT id, site, input, device, point, unit, counter, first_slot, last_slot FROM checked_series "
	rows, err := t.Query(query+where, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	var e Entry
	for rows.Next() {
		err := rows.Scan(&e.releaseID, &e.Site, &e.Input, &e.Device, &e.Point, &e.Unit, &e.Counter, &e.First, &e.Last)
		if err != nil {
			return err
		}
		visit(&e)
	}
	return rows.Err()
}

// readReleaseDays returns a series' days that begin in [from, to). Their data is for a [dayCodec].
func readReleaseDays(t *tables, id, from, to int64) ([]block, error) {
	const query = "SELECT start, data FROM checked_days WHERE series = ? AND start >= ? AND start < ? ORDER BY start"
	return sqlite.Collect(t, func(k *block) []any { return []any{&k.start, &k.data} }, query, id, from, to)
}

// checkReleaseDays fails if one of a series' days is missing from the file, or has moved.
func checkReleaseDays(t *tables, id int64) error {
	matches, _, err := t.number("SELECT day_sum = "+daySum+" FROM checked_series WHERE id = ?", id)
	if err == nil && matches == 0 {
		return errDamaged
	}
	return err
}

// migrate moves all that the release's tables have, and drops them.
func (s *saver) migrate(ctx context.Context) error {
	var needed, wasPlain bool
	err := s.do(func(db *sql.DB) (err error) {
		needed, err = releaseSeriesTable.Exists(db)
		if err != nil {
			return err
		}
		return db.QueryRow("SELECT auto_vacuum = 0 FROM pragma_auto_vacuum").Scan(&wasPlain)
	})
	if err != nil {
		return err
	}
	if needed {
		codec := newDayCodec()
		if err := s.repeat(ctx, func(e *editor) (bool, error) { return e.migrateSome(codec) }); err != nil {
			return err
		}
	}
	if !wasPlain || !needed && !s.isFirst {
		return nil
	}
	// Only a VACUUM lets the release's file give free pages back. It needs room for a second copy, so it may fail. The
	// file then reuses its free pages, and the next start tries again.
	return s.do(func(db *sql.DB) error {
		_, _ = db.ExecContext(ctx, "PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
		return ctx.Err()
	})
}

// migrateSome moves the oldest days of the first few series, and reports whether there is more to do.
func (e *editor) migrateSome(codec dayCodec) (more bool, err error) {
	for _, table := range []sqlite.Table{bundlesTable, blocksTable, recentTable} {
		if err := table.Ensure(e.tx); err != nil {
			return false, err
		}
	}
	var entries []Entry
	add := func(entry *Entry) {
		if len(entries) == 0 || entry.Key() == entries[0].Key() {
			entries = append(entries, *entry)
		}
	}
	if err := eachReleaseSeries(e.tables, add, "ORDER BY id LIMIT ?", maxMigratedSeries); err != nil {
		return false, err
	}
	if len(entries) == 0 {
		_, err := e.tx.Exec("DROP VIEW checked_days; DROP VIEW checked_series; DROP TABLE days; DROP TABLE series")
		return false, err
	}

	bundles, err := e.bundlesOf(entries[0].Key())
	if err != nil {
		return false, err
	}
	oldest := int64(math.MaxInt64)
	for i := range entries {
		entry := &entries[i]
		entry.saved = bundles.place(pointKey{point: entry.Point, unit: entry.Unit, counter: entry.Counter})
		entry.saved.bundle.members[entry.saved.index].widen(entry.First, entry.Last)
		start, found, err := e.number("SELECT start FROM checked_days WHERE series = ? ORDER BY start LIMIT 1", entry.releaseID)
		if err != nil {
			return false, err
		}
		if found {
			oldest = min(oldest, start)
		}
	}
	for _, u := range bundles.bundles {
		if err := e.migrateBundle(codec, u, entries, oldest); err != nil {
			return false, err
		}
	}
	if oldest == math.MaxInt64 {
		return true, e.deleteReleaseSeries(entries)
	}
	return true, nil
}

// migrateBundle moves maxBlockTime of those entries' days that belong in a bundle, from a time on. It saves the bundle.
func (e *editor) migrateBundle(codec dayCodec, u *bundle, entries []Entry, from int64) error {
	days := map[int64]map[int][]byte{} // by their start, and then by the index of the series
	isUsed := false
	for _, entry := range entries {
		if entry.saved.bundle != u {
			continue
		}
		isUsed = true
		taken, err := e.takeReleaseDays(entry.releaseID, from)
		if err != nil {
			return err
		}
		for _, day := range taken {
			if days[day.start] == nil {
				days[day.start] = map[int][]byte{}
			}
			days[day.start][entry.saved.index] = day.data
		}
	}
	if !isUsed {
		return nil
	}
	if u.id == 0 {
		if err := e.saveBundle(u); err != nil {
			return err
		}
	}

	for _, start := range slices.Sorted(maps.Keys(days)) {
		var damage error
		err := e.rewrite(u, start, start+Day, 0, func(i int, cells []Cell) []Cell {
			if days[start][i] == nil {
				return cells
			}
			moved, err := codec.decode(nil, u.series(i), start, days[start][i])
			damage = cmp.Or(damage, err)
			return renewCells(cells, moved)
		})
		if err := cmp.Or(err, damage); err != nil {
			return err
		}
	}
	return e.saveBundle(u)
}

// takeReleaseDays returns a series' days in the maxBlockTime from a time on, and deletes them.
func (e *editor) takeReleaseDays(id, from int64) ([]block, error) {
	to := min(from, math.MaxInt64-maxBlockTime) + maxBlockTime
	days, err := readReleaseDays(e.tables, id, from, to)
	if err != nil || len(days) == 0 {
		return nil, err
	}
	var sum int64
	for _, day := range days {
		sum += 1 + day.start%sumModulus
	}
	if err := e.exec("DELETE FROM days WHERE series = ? AND start >= ? AND start < ?", id, from, to); err != nil {
		return nil, err
	}
	return days, e.exec("UPDATE series SET day_sum = day_sum - ? WHERE id = ?", sum, id)
}

// deleteReleaseSeries deletes series that have no days left. It fails if one should have.
func (e *editor) deleteReleaseSeries(entries []Entry) error {
	for _, entry := range entries {
		if err := checkReleaseDays(e.tables, entry.releaseID); err != nil {
			return err
		}
		if err := e.exec("DELETE FROM series WHERE id = ?", entry.releaseID); err != nil {
			return err
		}
	}
	return nil
}
