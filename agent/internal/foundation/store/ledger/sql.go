package ledger

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Schema is the ledger's tables. Times and intervals are in nanoseconds. A device
// names its last run, and a run the one before it, so that a missing one shows.
var Schema = &sqlite.Schema{
	File: "ledger.db",
	Tables: []sqlite.Table{
		{Name: "devices", Columns: "id INTEGER PRIMARY KEY, site TEXT, input TEXT, device TEXT, on_roll INTEGER, since INTEGER, interval INTEGER, offset INTEGER, last_run INTEGER"},
		{Name: "runs", Key: "device, start",
			Columns: "device INTEGER, start INTEGER, stop INTEGER, interval INTEGER, quality INTEGER, points TEXT, reason TEXT, outage INTEGER, layout INTEGER, previous INTEGER"},
		{Name: "layouts", Columns: "id INTEGER PRIMARY KEY, names TEXT"},
		{Name: "progress", Columns: "segment INTEGER, sequence INTEGER"},
	},
	Mend: `DELETE FROM runs WHERE device NOT IN (SELECT id FROM devices) OR layout NOT IN (SELECT id FROM layouts);
		UPDATE runs AS r SET previous = (SELECT max(start) FROM runs WHERE device = r.device AND start < r.start);
		UPDATE devices AS d SET last_run = (SELECT max(start) FROM runs WHERE device = d.id);
		DELETE FROM progress; INSERT INTO progress VALUES (0, 0);`,
	Disagreements: `SELECT (SELECT count(*) FROM runs r WHERE previous IS NOT (SELECT max(start) FROM runs WHERE device = r.device AND start < r.start)
			OR device NOT IN (SELECT id FROM devices) OR layout NOT IN (SELECT id FROM layouts))
		+ (SELECT count(*) FROM devices d WHERE last_run IS NOT (SELECT max(start) FROM runs WHERE device = d.id)) + (SELECT count(*) != 1 FROM progress)`,
	Consequence: "it is rebuilt from its whole rows and the segments, so `rollcall gaps` may lack slots that are past the retention",
}

const runColumns = "r.device, r.start, r.stop, r.interval, r.quality, r.points, r.reason, r.outage, r.layout, r.previous, r.checksum"

var errMissing = errors.New("a row is missing")

// link is the start of a saved run, if there is one.
type link = sql.NullInt64

func linkTo(r Run) link { return link{Int64: r.From.UnixNano(), Valid: true} }

// joinedOutage is in the column "outage" of an outage that is Joined.
const joinedOutage = 2

// outageColumn also says whether a run is Joined, since the store's format has no column for that.
// Readings have 0, or NULL if they are Joined. So any number but 0 still means an outage.
func outageColumn(r Run) any {
	switch {
	case !r.Joined:
		return r.Outage
	case r.Outage:
		return joinedOutage
	}
	return nil
}

// New returns an empty ledger that cannot be saved.
func New() *Ledger { return &Ledger{devices: map[Key]*device{}} }

var beginning = at(math.MinInt64)

func at(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }

// Close releases what the ledger holds in its database, which stays open.
func (l *Ledger) Close() { l.queries.Close() }

// Load reads the ledger, and the position in the store that it has reached.
func Load(db *sql.DB) (l *Ledger, segment, sequence int64, err error) {
	tx, err := db.Begin() // one snapshot, though an agent may be saving
	if err != nil {
		return nil, 0, 0, err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written
	if err := tx.QueryRow("SELECT segment, sequence FROM checked_progress").Scan(&segment, &sequence); err != nil {
		return nil, 0, 0, err
	}
	l = &Ledger{db: db, queries: sqlite.Prepared{DB: db}, devices: map[Key]*device{}}
	byID, err := l.loadDevices(tx)
	if err != nil {
		return nil, 0, 0, err
	}
	if err := l.loadLayouts(tx); err != nil {
		return nil, 0, 0, err
	}
	rows, err := tx.Query("SELECT " + runColumns + " FROM devices d CROSS JOIN runs r ON r.device = d.id AND r.start = d.last_run")
	if err != nil {
		return nil, 0, 0, err
	}
	err = l.scanRuns(rows, func(id int64, r Run, previous link) {
		if d := byID[id]; d != nil {
			d.recent = []Run{r}
			d.base = r.From
			d.previous = previous
		}
	})
	for _, d := range byID {
		if err == nil && d.last.Valid && len(d.recent) == 0 {
			err = errMissing
		}
	}
	return l, segment, sequence, err
}

func (l *Ledger) loadDevices(tx *sql.Tx) (map[int64]*device, error) {
	var verdict string
	if err := tx.QueryRow("PRAGMA integrity_check(devices)").Scan(&verdict); err != nil || verdict != "ok" {
		return nil, cmp.Or(err, errMissing)
	}
	rows, err := tx.Query("SELECT * FROM checked_devices")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	byID := map[int64]*device{}
	for rows.Next() {
		var key Key
		var since int64
		d := &device{base: beginning}
		if err := rows.Scan(&d.id, &key.Site, &key.Input, &key.Device, &d.onRoll, &since, &d.schedule.Interval, &d.schedule.Offset, &d.last); err != nil {
			return nil, err
		}
		d.since = at(since)
		l.lastDevice = max(l.lastDevice, d.id)
		l.devices[key] = d
		byID[d.id] = d
	}
	return byID, rows.Err()
}

// loadLayouts keeps their ids. No name has a line break in it.
func (l *Ledger) loadLayouts(tx *sql.Tx) error {
	rows, err := tx.Query("SELECT id, names FROM checked_layouts ORDER BY id")
	if err != nil {
		return err
	}
	defer rows.Close()
	for ; rows.Next(); l.saved++ {
		var id int64
		var names string
		if err := rows.Scan(&id, &names); err != nil {
			return err
		}
		l.layouts = append(l.layouts, &Layout{Names: strings.Split(names, "\n"), ID: id})
	}
	return rows.Err()
}

func (l *Ledger) scanRuns(rows *sql.Rows, found func(device int64, r Run, previous link)) error {
	return sqlite.EachIntact(rows, "runs", func(row []any) error {
		number := func(column int) int64 {
			n, _ := row[column].(int64)
			return n
		}
		text := func(column int) string {
			s, _ := row[column].(string)
			return s
		}
		i := slices.IndexFunc(l.layouts, func(known *Layout) bool { return known.ID == number(8) })
		if i < 0 {
			return errMissing
		}
		found(number(0), Run{
			From:     at(number(1)),
			To:       at(number(2)),
			Interval: time.Duration(number(3)),
			Quality:  sdk.Quality(number(4)),
			Points:   text(5),
			Reason:   text(6),
			Outage:   number(7) != 0,
			Joined:   row[7] == nil || number(7) == joinedOutage,
			Layout:   l.layouts[i],
		}, link{Int64: number(9), Valid: row[9] != nil})
		return nil
	})
}

// recall brings into memory the saved runs from the one before t on.
func (l *Ledger) recall(d *device, t time.Time) error {
	if t.After(d.base) || d.base.Equal(beginning) {
		return nil
	}
	rows, err := l.queries.Query("SELECT "+runColumns+" FROM runs r WHERE device = ?1 AND start < ?2"+
		" AND start >= coalesce((SELECT max(start) FROM runs WHERE device = ?1 AND start < ?3), ?3) ORDER BY start DESC",
		d.id, d.base.UnixNano(), t.UnixNano())
	if err != nil {
		return fmt.Errorf("reading the ledger: %w", err)
	}
	older := l.recalled[:0]
	next := d.previous
	whole := true
	err = l.scanRuns(rows, func(_ int64, r Run, previous link) {
		older = append(older, r)
		whole = whole && next == linkTo(r)
		next = previous
	})
	slices.Reverse(older)
	base := beginning
	if len(older) > 0 && older[0].From.Before(t) {
		base = older[0].From
	} else if next.Valid {
		whole = false
	}
	if err != nil || !whole {
		return fmt.Errorf("reading the ledger: %w", cmp.Or(err, errMissing))
	}
	d.recent = slices.Concat(older, d.recent)
	d.base = base
	d.previous = next
	l.recalled = older
	return nil
}

// Save writes what has changed, and the position of the next record to apply.
func (l *Ledger) Save(segment, sequence int64) error {
	tx, err := l.db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // of no effect after Commit
	w := writer{tx: tx, prepared: map[string]*sql.Stmt{}}
	w.exec("UPDATE progress SET segment = ?, sequence = ?", segment, sequence)
	for _, layout := range l.layouts[l.saved:] {
		w.exec("INSERT OR REPLACE INTO layouts VALUES (?, ?)", layout.ID, strings.Join(layout.Names, "\n"))
	}
	for key, d := range l.devices {
		if n := len(d.recent); n > 0 && d.last != linkTo(d.recent[n-1]) {
			d.last = linkTo(d.recent[n-1])
			d.changed = true
		}
		if d.changed {
			w.exec("INSERT OR REPLACE INTO devices VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
				d.id, key.Site, key.Input, key.Device, d.onRoll, d.since.UnixNano(), d.schedule.Interval, d.schedule.Offset, d.last)
		}
		if !d.runsChanged {
			continue
		}
		w.exec("DELETE FROM runs WHERE device = ? AND start >= ?", d.id, d.base.UnixNano())
		previous := d.previous
		for _, r := range d.recent {
			w.exec("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
				d.id, r.From.UnixNano(), r.To.UnixNano(), r.Interval, r.Quality, r.Points, r.Reason, outageColumn(r), r.Layout.ID, previous)
			previous = linkTo(r)
		}
	}
	if w.err != nil {
		return w.err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	l.saved = len(l.layouts)
	for _, d := range l.devices {
		d.changed = false
		d.runsChanged = false
		if n := len(d.recent); n > 1 {
			d.recent, d.previous = []Run{d.recent[n-1]}, linkTo(d.recent[n-2])
			d.base = d.recent[0].From
		}
	}
	return nil
}

// writer prepares each statement once, and stops at the first error.
type writer struct {
	tx       *sql.Tx
	prepared map[string]*sql.Stmt
	err      error
}

func (w *writer) exec(query string, args ...any) {
	if w.err == nil && w.prepared[query] == nil {
		w.prepared[query], w.err = w.tx.Prepare(query)
	}
	if w.err == nil {
		_, w.err = w.prepared[query].Exec(args...)
	}
}
