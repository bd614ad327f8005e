package ledger

import (
	"database/sql"
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A ledger of format 1 has a row for each run. It is read as it is, and its first save moves the runs to chunks.
// Each transaction moves whole devices, so a crash leaves each device in one form or the other.

const (
	// releaseMargin is how many rows on each side of a time are read at once.
	releaseMargin = 128
	// A transaction takes no further device once it has moved runsPerUpgradeStep runs.
	runsPerUpgradeStep = 50_000
)

// releaseRunsTable has the runs of format 1. A device refers to its last run, and each run to the previous one, so that
// a missing row can be detected.
var releaseRunsTable = sqlite.Table{
	Name: "runs",
	Key:  "device, start",
	Columns: "device INTEGER, start INTEGER, stop INTEGER, interval INTEGER, quality INTEGER," +
		" points TEXT, reason TEXT, outage INTEGER, layout INTEGER, previous INTEGER",
	Large:    true,
	Optional: true,
	Tidy: `DELETE FROM runs WHERE device NOT IN (SELECT id FROM devices) OR layout NOT IN (SELECT id FROM layouts)
			OR device IN (SELECT device FROM chunks WHERE data != ` + sqlNoEntries + `);
		UPDATE runs AS r SET previous = (SELECT max(start) FROM runs WHERE device = r.device AND start < r.start);
		UPDATE devices AS d SET last_run = (SELECT max(start) FROM runs WHERE device = d.id);`,
	Disagreements: `SELECT (SELECT count(*) FROM runs r
			WHERE previous IS NOT (SELECT max(start) FROM runs WHERE device = r.device AND start < r.start)
			OR device NOT IN (SELECT id FROM devices) OR layout NOT IN (SELECT id FROM layouts))
		+ (SELECT count(*) FROM devices d WHERE last_run IS NOT (SELECT max(start) FROM runs WHERE device = d.id))`,
}

// releaseRow is a row of releaseRunsTable.
type releaseRow struct {
	start, stop, layout int64
	interval            time.Duration
	quality             uint8
	points, reason      string
	// outage is 0 for readings and 1 for an outage, or NULL and joinedOutage if the run is Joined.
	outage, previous sql.NullInt64
}

const joinedOutage = 2

func (r *releaseRow) columns() []any {
	return []any{&r.start, &r.stop, &r.interval, &r.quality, &r.points, &r.reason, &r.outage, &r.layout, &r.previous}
}

func (r *releaseRow) entry(d *device) entry {
	o := outcome{
		interval: int64(r.interval),
		quality:  sdk.Quality(r.quality),
		outage:   r.outage.Int64 != 0,
		points:   r.points,
		reason:   r.reason,
		layout:   d.file.layouts.byID[r.layout],
	}
	// The release marked no run, but the device's row has the slot at which it last joined.
	joined := !r.outage.Valid || r.outage.Int64 == joinedOutage || r.start == d.since
	return entry{outcome: d.shared(&o), from: r.start, to: r.stop, joined: joined}
}

// readReleaseRunsAt is [file.readChunk] for a device that was in format 1 when the ledger was loaded.
func (f *file) readReleaseRunsAt(d *device, t int64) (patch, error) {
	saved, err := f.readReleaseRuns(d, t, releaseMargin, releaseMargin)
	if err == nil {
		return saved, nil
	}
	const query = "SELECT last_run FROM checked_devices WHERE id = ?"
	lastRun, _ := sqlite.Collect(f.queries, func(run *sql.NullInt64) []any { return []any{run} }, query, d.id)
	if len(lastRun) != 1 || lastRun[0].Valid {
		return patch{}, err
	}
	d.releaseRun = sql.NullInt64{} // The agent has moved the runs since.
	return f.readChunk(d, t)
}

// readReleaseRuns reads the last run that starts by a time, and some runs before and after it.
func (f *file) readReleaseRuns(d *device, t int64, before, after int) (patch, error) {
	// This reads one run more, which tells where the patch stops.
	const query = `SELECT start, stop, interval, quality, points, reason, outage, layout, previous FROM checked_runs
		WHERE device = ?1 AND start >= coalesce(
			(SELECT start FROM runs WHERE device = ?1 AND start <= ?2 ORDER BY start DESC LIMIT 1 OFFSET ?3), ?4)
		ORDER BY start LIMIT ?5`
	limit := before + after + 2
	rows, err := sqlite.Collect(f.queries, (*releaseRow).columns, query, d.id, t, before, int64(beginningOfTime), limit)
	if err != nil {
		return patch{}, err
	}
	if len(rows) == 0 {
		return patch{}, ErrMissing
	}

	saved := patch{start: rows[0].start, stop: endOfTime}
	if !rows[0].previous.Valid {
		saved.start = beginningOfTime
	}
	if last := rows[len(rows)-1].start; last != d.releaseRun.Int64 {
		saved.stop = last
	}
	for i, row := range rows {
		e := row.entry(d)
		if e.layout == nil || i > 0 && row.previous != (sql.NullInt64{Int64: rows[i-1].start, Valid: true}) {
			return patch{}, ErrMissing
		}
		if e.from < saved.stop {
			saved.entries = append(saved.entries, e)
		}
	}
	if t < saved.start || t >= saved.stop {
		return patch{}, ErrMissing
	}
	return saved, nil
}

// upgrade gives the file the tables of format 2, unless it has them, and moves any runs of format 1 there.
func upgrade(l *Ledger) error {
	f := l.file
	if !f.hasChunks {
		err := f.write(func(w *writer) {
			for _, table := range []sqlite.Table{chunksTable, tailsTable} {
				w.ensure(table)
				w.exec(table.Tidy)
			}
		})
		if err != nil {
			return err
		}
		f.hasChunks = true
	}
	if !f.hasReleaseRuns {
		return nil
	}

	for left := l.devices.all; len(left) > 0; {
		done, err := f.moveSomeDevices(left)
		if err != nil {
			return fmt.Errorf("upgrading the ledger: %w", err)
		}
		left = left[done:]
	}
	if err := f.shrink(); err != nil {
		return fmt.Errorf("upgrading the ledger: %w", err)
	}
	if err := f.write(func(w *writer) { w.exec("DROP VIEW checked_runs; DROP TABLE runs") }); err != nil {
		return err
	}
	f.hasReleaseRuns = false
	return nil
}

// shrink gives back the space of the runs that were moved, and lets the file give back space from now on.
func (f *file) shrink() error {
	var mode int
	if err := f.db.QueryRow("PRAGMA auto_vacuum").Scan(&mode); err != nil || mode != 0 {
		return err
	}
	_, err := f.db.Exec("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
	return err
}

// moveSomeDevices moves the runs of the first few devices in one transaction, and returns how many devices that is.
func (f *file) moveSomeDevices(devices []*device) (done int, err error) {
	err = f.write(func(w *writer) {
		for moved := 0; done < len(devices) && moved < runsPerUpgradeStep && w.err == nil; done++ {
			if devices[done].releaseRun.Valid {
				moved += w.moveRuns(devices[done])
			}
		}
	})
	if err != nil {
		return 0, err
	}
	for _, d := range devices[:done] {
		d.releaseRun = sql.NullInt64{}
	}
	return done, nil
}

// moveRuns moves a device's runs to chunks, with a few thousand in memory at a time. It returns their number.
func (w *writer) moveRuns(d *device) (moved int) {
	pending := patch{start: beginningOfTime, stop: beginningOfTime}
	for pending.stop != endOfTime && w.err == nil {
		saved, err := d.file.readReleaseRuns(d, pending.stop, 0, maxChunkEntries)
		if err != nil {
			w.err = err
			return moved
		}
		moved += len(saved.entries)
		for _, e := range saved.entries {
			pending.entries = appendEntry(pending.entries, e)
		}
		pending.stop = saved.stop

		chunks := packChunks(pending)
		if pending.stop != endOfTime { // The last chunk has room for further runs.
			last := chunks[len(chunks)-1]
			chunks = chunks[:len(chunks)-1]
			pending.start = last.start
			pending.entries = pending.entries[len(pending.entries)-last.entries:]
		}
		if len(chunks) > 0 {
			w.replaceChunks(d, chunks, 0)
		}
	}
	w.exec("DELETE FROM runs WHERE device = ?", d.id)
	w.exec("UPDATE devices SET last_run = NULL WHERE id = ?", d.id)
	return moved
}
