package summary

import (
	"database/sql"
	"fmt"
	"path/filepath"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// cellVersion is the file's user_version. Cells from before version 1 have no facts, and keep too few samples to locate
// a small jump of a counter. Those from before version 2 have no origins. So an older file is recomputed from all the
// readings that remain.
const cellVersion = 2

// Schema is the summaries' tables. The table days keeps its rowid, so that today's rows, which change often, lie
// together on few pages. Each series has a sum over the starts of its days, so that a missing day can be detected.
var Schema = &sqlite.Schema{
	File: "summaries.db",
	Tables: []sqlite.Table{
		{Name: "position", Columns: "segment INTEGER, sequence INTEGER"},
		{
			Name: "series",
			Columns: "id INTEGER PRIMARY KEY, site TEXT, input TEXT, device TEXT, point TEXT, unit TEXT," +
				" counter INTEGER, first_slot INTEGER, last_slot INTEGER, day_sum INTEGER",
		},
		{Name: "days", Large: true, Columns: "series INTEGER, start INTEGER, data BLOB"},
	},
	Extra: `CREATE UNIQUE INDEX days_of_series ON days (series, start);
CREATE TRIGGER new_day AFTER INSERT ON days BEGIN UPDATE series SET day_sum = day_sum + 1 + new.start % 2147483647 WHERE id = new.series; END;`,
	Tidy: `DELETE FROM days WHERE series NOT IN (SELECT id FROM series);
		UPDATE series SET day_sum = ` + daySum + `;
		DELETE FROM position; INSERT INTO position VALUES (0, 0);`,
	Disagreements: "SELECT count(*) + (SELECT count(*) != 1 FROM position) FROM series WHERE day_sum != " + daySum,
	Consequence:   "it is rebuilt from its whole rows and the segments, so reports may lack days that are past the retention",
}

const daySum = "(SELECT coalesce(sum(1 + start % 2147483647), 0) FROM days WHERE days.series = id)"

// openBook reads the position and the series of a data folder's summaries. db is nil if there is no file.
func openBook(dir string, db *sql.DB) (*Book, error) {
	b := NewBook()
	b.path = filepath.Join(dir, Schema.File)
	if db == nil {
		return b, nil
	}
	b.db = db
	b.queries.DB = db
	if err := b.load(); err != nil {
		return nil, fmt.Errorf("reading %s: %w", b.path, err)
	}
	return b, nil
}

func (b *Book) close() { b.queries.Close() }

// savedPosition returns the position of the first reading that a file lacks.
func savedPosition(db sqlite.RowQuerier) (store.Position, error) {
	var at store.Position
	if err := db.QueryRow("SELECT segment, sequence FROM checked_position").Scan(&at.Segment, &at.Sequence); err != nil {
		return store.Position{}, err
	}
	var version int
	if err := db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return store.Position{}, err
	}
	if version < cellVersion {
		return store.Position{}, nil
	}
	return at, nil
}

func (b *Book) load() error {
	// The position is read first, so that whatever the agent adds meanwhile lies after it.
	position, err := savedPosition(b.db)
	if err != nil {
		return err
	}
	b.position = position

	columns := func(e *Entry) []any {
		return []any{&e.id, &e.Site, &e.Input, &e.Device, &e.Point, &e.Unit, &e.Counter, &e.First, &e.Last}
	}
	entries, err := sqlite.Collect(b.db, columns,
		"SELECT id, site, input, device, point, unit, counter, first_slot, last_slot FROM checked_series")
	if err != nil {
		return err
	}
	for i := range entries {
		b.entries[entries[i].Series] = &entries[i]
	}
	return nil
}

const (
	selectDays = "SELECT start, data FROM checked_days WHERE series = ?1 AND start >= ?2 AND start < ?3"
	// The margin is written into the text, since with a parameter for its LIMIT SQLite compiles a statement at each use.
	selectMargins = `
		UNION ALL SELECT * FROM (
			SELECT start, data FROM checked_days WHERE series = ?1 AND start < ?2 ORDER BY start DESC LIMIT %[1]d)
		UNION ALL SELECT * FROM (
			SELECT start, data FROM checked_days WHERE series = ?1 AND start >= ?3 ORDER BY start LIMIT %[1]d)`
)

// savedDays returns, by their starts, the packed days in [from, to) and up to margin more on each side.
func (b *Book) savedDays(e *Entry, from, to int64, margin int) (map[int64][]byte, error) {
	days := map[int64][]byte{}
	if e.id == 0 {
		return days, nil
	}
	if b.checkDays {
		if err := b.checkDaySum(e); err != nil {
			return nil, err
		}
	}

	query := selectDays
	if margin > 0 {
		query += fmt.Sprintf(selectMargins, margin)
	}
	type dayRow struct {
		start int64
		data  []byte
	}
	columns := func(r *dayRow) []any { return []any{&r.start, &r.data} }
	rows, err := sqlite.Collect(&b.queries, columns, query, e.id, from, to)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		days[row.start] = row.data
	}
	return days, nil
}

// checkDaySum fails if one of a series' days is missing from the file, or has moved.
func (b *Book) checkDaySum(e *Entry) error {
	column := func(matches *bool) []any { return []any{matches} }
	matches, err := sqlite.Collect(&b.queries, column, "SELECT day_sum = "+daySum+" FROM checked_series WHERE id = ?", e.id)
	if err != nil {
		return err
	}
	if len(matches) != 1 || !matches[0] {
		return errDamaged
	}
	return nil
}

// save commits the changes and the position together.
func (b *Book) save() error {
	var ids map[*Entry]int64
	err := sqlite.Transact(b.db, func(tx *sql.Tx) (err error) {
		ids, err = b.saveEntries(tx)
		if err != nil {
			return err
		}
		return b.savePosition(tx)
	})
	if err != nil {
		return fmt.Errorf("writing to %s: %w", b.path, err)
	}
	for e, id := range ids {
		e.id = id
		e.unsaved = nil
		e.changed = false
	}
	return nil
}

// saveEntries returns the ids of the entries that it has written. The ids are valid only if the transaction commits.
func (b *Book) saveEntries(tx *sql.Tx) (map[*Entry]int64, error) {
	saveSeries, err := tx.Prepare(`INSERT INTO series VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, 0)
		ON CONFLICT DO UPDATE SET first_slot = excluded.first_slot, last_slot = excluded.last_slot RETURNING id`)
	if err != nil {
		return nil, err
	}
	saveDay, err := tx.Prepare("INSERT INTO days VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET data = excluded.data")
	if err != nil {
		return nil, err
	}

	ids := map[*Entry]int64{}
	for _, e := range b.Entries(func(e *Entry) bool { return e.changed }) {
		var id int64
		row := saveSeries.QueryRow(e.id, e.Site, e.Input, e.Device, e.Point, e.Unit, e.Counter, e.First, e.Last)
		if err := row.Scan(&id); err != nil {
			return nil, err
		}
		ids[e] = id
		for start, data := range e.unsaved {
			if _, err := saveDay.Exec(id, start, data); err != nil {
				return nil, err
			}
		}
	}
	return ids, nil
}

func (b *Book) savePosition(tx *sql.Tx) error {
	if _, err := tx.Exec(fmt.Sprint("PRAGMA user_version = ", cellVersion)); err != nil {
		return err
	}
	_, err := tx.Exec("UPDATE position SET segment = ?, sequence = ?", b.position.Segment, b.position.Sequence)
	return err
}
