package ledger

import (
	"database/sql"
	"strings"
)

// Load reads the devices with the last run of each, and the position in the store that the ledger has reached.
func Load(db *sql.DB) (l *Ledger, segment, sequence int64, err error) {
	// One transaction sees one state, though an agent may be saving.
	tx, err := db.Begin()
	if err != nil {
		return nil, 0, 0, err
	}
	defer tx.Rollback() //nolint:errcheck // Nothing is written.

	if err := tx.QueryRow("SELECT segment, sequence FROM checked_progress").Scan(&segment, &sequence); err != nil {
		return nil, 0, 0, err
	}
	l = New()
	l.file.db = db
	l.file.queries.DB = db
	l.devices, err = loadDevices(tx)
	if err != nil {
		return nil, 0, 0, err
	}
	l.layouts, err = loadLayouts(tx)
	if err != nil {
		return nil, 0, 0, err
	}
	byID := make(map[int64]*device, len(l.devices))
	for _, d := range l.devices {
		byID[d.id] = d
		l.lastDeviceID = max(l.lastDeviceID, d.id)
	}
	if err := loadLastRuns(tx, byID, &l.layouts); err != nil {
		return nil, 0, 0, err
	}
	if err := loadInherited(tx, byID); err != nil {
		return nil, 0, 0, err
	}
	return l, segment, sequence, nil
}

func loadDevices(tx *sql.Tx) (map[Key]*device, error) {
	// A damaged page could otherwise hide a device, and no query would fail.
	var verdict string
	if err := tx.QueryRow("PRAGMA integrity_check(devices)").Scan(&verdict); err != nil {
		return nil, err
	}
	if verdict != "ok" {
		return nil, ErrMissing
	}

	rows, err := tx.Query("SELECT * FROM checked_devices")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	devices := map[Key]*device{}
	for rows.Next() {
		var key Key
		var since int64
		d := &device{loadedFrom: beginningOfTime}
		err := rows.Scan(&d.id, &key.Site, &key.Input, &key.Device,
			&d.onRoll, &since, &d.schedule.Interval, &d.schedule.Offset, &d.lastSaved)
		if err != nil {
			return nil, err
		}
		d.since = fromNanos(since)
		devices[key] = d
	}
	return devices, rows.Err()
}

// nameSeparator stands between the names of a layout. No name has a line break in it.
const nameSeparator = "\n"

func loadLayouts(tx *sql.Tx) (layoutTable, error) {
	rows, err := tx.Query("SELECT id, names FROM checked_layouts ORDER BY id")
	if err != nil {
		return layoutTable{}, err
	}
	defer rows.Close()
	var layouts []*Layout
	for rows.Next() {
		var id int64
		var names string
		if err := rows.Scan(&id, &names); err != nil {
			return layoutTable{}, err
		}
		layouts = append(layouts, &Layout{Names: strings.Split(names, nameSeparator), ID: id})
	}
	return layoutTable{all: layouts, saved: len(layouts)}, rows.Err()
}

func loadLastRuns(tx *sql.Tx, devices map[int64]*device, layouts *layoutTable) error {
	rows, err := tx.Query(selectRuns + " FROM devices d CROSS JOIN runs r ON r.device = d.id AND r.start = d.last_run")
	if err != nil {
		return err
	}
	err = scanRuns(rows, layouts, func(id int64, run Run, previous runRef) {
		if d := devices[id]; d != nil {
			d.runs = []Run{run}
			d.loadedFrom = run.From
			d.beforeLoaded = previous
		}
	})
	if err != nil {
		return err
	}

	for _, d := range devices {
		if d.lastSaved.Valid && len(d.runs) == 0 {
			return ErrMissing
		}
	}
	return nil
}
