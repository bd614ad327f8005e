package ledger

import (
	"database/sql"
	"strings"
)

// Save writes what has changed, and the position of the next record to apply.
// Afterwards only each device's last run stays in memory.
func (l *Ledger) Save(segment, sequence int64) error {
	tx, err := l.file.db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It has no effect after Commit.

	w := writer{tx: tx, prepared: map[string]*sql.Stmt{}}
	w.exec("UPDATE progress SET segment = ?, sequence = ?", segment, sequence)
	for _, layout := range l.layouts.all[l.layouts.saved:] {
		w.exec("INSERT OR REPLACE INTO layouts VALUES (?, ?)", layout.ID, strings.Join(layout.Names, nameSeparator))
	}
	for key, d := range l.devices {
		d.updateLastSaved()
		if d.changed {
			w.writeDevice(key, d)
		}
		if d.runsChanged {
			w.writeRuns(d)
		}
		if d.inheritedChanged {
			w.writeInherited(d)
		}
	}
	if w.err != nil {
		return w.err
	}
	if err := tx.Commit(); err != nil {
		return err
	}

	l.layouts.saved = len(l.layouts.all)
	for _, d := range l.devices {
		d.markSaved()
	}
	return nil
}

// updateLastSaved makes the device's row name the run that is about to be saved as its last.
func (d *device) updateLastSaved() {
	if len(d.runs) == 0 {
		return
	}
	last := refTo(d.runs[len(d.runs)-1])
	if d.lastSaved != last {
		d.lastSaved = last
		d.changed = true
	}
}

// markSaved clears the device's change flags, and drops all but its last run from memory.
func (d *device) markSaved() {
	d.changed = false
	d.runsChanged = false
	d.inheritedChanged = false
	if len(d.runs) < 2 {
		return
	}
	last := len(d.runs) - 1
	d.beforeLoaded = d.previousOf(last)
	d.skipped = nil
	d.loadedFrom = d.runs[last].From
	d.runs = []Run{d.runs[last]}
}

// previousOf refers to the run before the one with an index in d.runs.
func (d *device) previousOf(index int) runRef {
	switch {
	case index == 0:
		return d.beforeLoaded
	case d.skipped != nil && d.runs[index].From.Equal(d.skipped.to):
		return d.skipped.last
	}
	return refTo(d.runs[index-1])
}

// writer prepares each statement once. After its first error it does nothing more.
type writer struct {
	tx       *sql.Tx
	prepared map[string]*sql.Stmt
	err      error

	hasInheritedTable bool
}

func (w *writer) exec(query string, args ...any) {
	if w.err != nil {
		return
	}
	if w.prepared[query] == nil {
		w.prepared[query], w.err = w.tx.Prepare(query)
		if w.err != nil {
			return
		}
	}
	_, w.err = w.prepared[query].Exec(args...)
}

func (w *writer) writeDevice(key Key, d *device) {
	w.exec("INSERT OR REPLACE INTO devices VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
		d.id, key.Site, key.Input, key.Device,
		d.onRoll, d.since.UnixNano(), d.schedule.Interval, d.schedule.Offset, d.lastSaved)
}

// writeRuns replaces the rows of the time for which the device's runs are in memory.
func (w *writer) writeRuns(d *device) {
	from := d.loadedFrom.UnixNano()
	if d.skipped != nil {
		w.exec("DELETE FROM runs WHERE device = ? AND start >= ? AND start < ?", d.id, from, d.skipped.from.UnixNano())
		from = d.skipped.to.UnixNano()
	}
	w.exec("DELETE FROM runs WHERE device = ? AND start >= ?", d.id, from)
	for i, r := range d.runs {
		w.exec("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			d.id, r.From.UnixNano(), r.To.UnixNano(), r.Interval,
			r.Quality, r.Points, r.Reason, outageColumn(r), r.Layout.ID, d.previousOf(i))
	}
}
