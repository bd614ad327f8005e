package ledger

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
)

// Load reads the devices with the last runs of each, and the position in the store that the ledger has reached.
// It reads none of the earlier runs, so its time and memory do not depend on the store's age.
func Load(db *sql.DB) (l *Ledger, segment, sequence int64, err error) {
	l = New()
	l.file.db = db
	l.file.prepared.DB = db
	// One transaction sees one state, though an agent may be saving.
	err = l.file.transact(func(tx *sql.Tx) error {
		if err := tx.QueryRow("SELECT segment, sequence FROM checked_progress").Scan(&segment, &sequence); err != nil {
			return err
		}
		return loadTables(l, tx)
	})
	if err != nil {
		return nil, 0, 0, err
	}
	return l, segment, sequence, nil
}

func loadTables(l *Ledger, tx *sql.Tx) error {
	if err := l.file.findTables(tx); err != nil {
		return err
	}
	if err := l.file.loadLayouts(); err != nil {
		return err
	}
	byID, err := l.devices.load(tx)
	if err != nil {
		return err
	}
	if err := l.file.loadTails(byID); err != nil {
		return err
	}
	for _, d := range l.devices.all {
		if len(d.tail.entries) == 0 {
			if err := d.findTail(); err != nil {
				return err
			}
		}
	}
	return loadInherited(tx, byID)
}

func (f *file) findTables(tx *sql.Tx) (err error) {
	// A damaged page could otherwise hide a row, and no query would fail.
	for _, table := range []string{"devices", "layouts"} {
		var verdict string
		if err := tx.QueryRow("PRAGMA integrity_check(" + table + ")").Scan(&verdict); err != nil {
			return err
		}
		if verdict != "ok" {
			return ErrMissing
		}
	}
	f.hasChunks, err = chunksTable.Exists(tx)
	if err != nil {
		return err
	}
	f.hasReleaseRuns, err = releaseRunsTable.Exists(tx)
	return err
}

// load reads the devices, and returns them by their ids.
func (t *deviceTable) load(tx *sql.Tx) (map[int64]*device, error) {
	rows, err := tx.Query("SELECT * FROM checked_devices ORDER BY id")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	byID := map[int64]*device{}
	for rows.Next() {
		d := &device{}
		err := rows.Scan(&d.id, &d.key.Site, &d.key.Input, &d.key.Device,
			&d.onRoll, &d.since, &d.schedule.Interval, &d.schedule.Offset, &d.releaseRun)
		if err != nil {
			return nil, err
		}
		t.add(d)
		byID[d.id] = d
	}
	return byID, rows.Err()
}

// loadLayouts adds the saved layouts that the ledger lacks.
func (f *file) loadLayouts() error {
	type layoutRow struct {
		id    int64
		names string
	}
	columns := func(r *layoutRow) []any { return []any{&r.id, &r.names} }
	rows, err := sqlite.Collect(f.queries, columns, "SELECT id, names FROM checked_layouts")
	for _, row := range rows {
		if f.layouts.byID[row.id] == nil {
			f.layouts.add(row.names, &Layout{Names: strings.Split(row.names, nameSeparator), ID: row.id})
		}
	}
	return err
}

func (f *file) loadTails(devices map[int64]*device) error {
	if !f.hasChunks {
		return nil
	}
	type tailsRow struct {
		id   int64
		data []byte
	}
	columns := func(r *tailsRow) []any { return []any{&r.id, &r.data} }
	rows, err := sqlite.Collect(f.queries, columns, "SELECT id, data FROM checked_tails")
	if err != nil {
		return err
	}
	found := map[int64]bool{}
	for _, row := range rows {
		found[row.id] = true
		if err := f.decodeTails(row.data, devices); err != nil {
			return err
		}
	}
	for id := range devices {
		if !found[id/devicesPerRow] {
			return ErrMissing
		}
	}
	return nil
}

func (f *file) decodeTails(data []byte, devices map[int64]*device) error {
	in := &decoder{data: data}
	for range in.index(devicesPerRow + 1) {
		d := devices[int64(in.uint())]
		start := int64(in.uint())
		chunksEnd := int64(in.uint())
		entries, err := f.decode(in)
		if err != nil {
			return err
		}
		if d == nil { // Damage has taken its row.
			continue
		}
		d.tail = patch{start: start, stop: endOfTime}
		d.chunksEnd = chunksEnd
		for _, e := range entries {
			d.tail.entries = slices.AppendSeq(d.tail.entries, e.unmixed)
		}
	}
	if in.failed {
		return errMalformed
	}
	return nil
}

// findTail makes a tail of the last saved run, for a device that has none: it has no record yet, or the file is of
// format 1, or damage has taken the tail.
func (d *device) findTail() error {
	tail := patch{start: beginningOfTime, stop: endOfTime}
	var err error
	switch {
	case d.releaseRun.Valid:
		tail, err = d.file.readReleaseRuns(d, d.releaseRun.Int64, 0, 1)
	case d.file.hasChunks:
		d.tail = patch{start: endOfTime, stop: endOfTime}
		err = d.eachBackward(endOfTime, func(e entry) bool {
			tail.start = e.from
			tail.entries = []entry{e}
			d.chunksEnd = e.to
			return false
		})
	}
	d.tail = tail
	return err
}
