package ledger

import (
	"database/sql"
	"errors"
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Schema is the ledger's tables. Times and intervals are in nanoseconds. A device refers to its last run, and each run
// to the previous one, so that a missing row can be detected.
var Schema = &sqlite.Schema{
	File: datadir.LedgerFile,
	Tables: []sqlite.Table{
		{
			Name: "devices",
			Columns: "id INTEGER PRIMARY KEY, site TEXT, input TEXT, device TEXT, on_roll INTEGER," +
				" since INTEGER, interval INTEGER, offset INTEGER, last_run INTEGER",
		},
		{
			Name: "runs",
			Key:  "device, start",
			Columns: "device INTEGER, start INTEGER, stop INTEGER, interval INTEGER, quality INTEGER," +
				" points TEXT, reason TEXT, outage INTEGER, layout INTEGER, previous INTEGER",
		},
		{Name: "layouts", Columns: "id INTEGER PRIMARY KEY, names TEXT"},
		{Name: "progress", Columns: "segment INTEGER, sequence INTEGER"},
		inheritedTable,
	},
	Tidy: `DELETE FROM runs WHERE device NOT IN (SELECT id FROM devices) OR layout NOT IN (SELECT id FROM layouts);
		UPDATE runs AS r SET previous = (SELECT max(start) FROM runs WHERE device = r.device AND start < r.start);
		UPDATE devices AS d SET last_run = (SELECT max(start) FROM runs WHERE device = d.id);
		DELETE FROM progress; INSERT INTO progress VALUES (0, 0);`,
	Disagreements: `SELECT (SELECT count(*) FROM runs r
			WHERE previous IS NOT (SELECT max(start) FROM runs WHERE device = r.device AND start < r.start)
			OR device NOT IN (SELECT id FROM devices) OR layout NOT IN (SELECT id FROM layouts))
		+ (SELECT count(*) FROM devices d WHERE last_run IS NOT (SELECT max(start) FROM runs WHERE device = d.id))
		+ (SELECT count(*) != 1 FROM progress)`,
	Required:     true,
	SelfChecking: true,
	Consequence:  "it is rebuilt from its whole rows and the segments, so `rollcall gaps` may lack slots that are past the retention",
}

// ErrMissing reports rows that do not fit together. The file is damaged, or has been saved since the ledger was loaded.
var ErrMissing = errors.New("a row is missing")

var beginningOfTime = fromNanos(math.MinInt64)

func fromNanos(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }

// file is a ledger's database.
type file struct {
	db      *sql.DB
	queries sqlite.Prepared
	// buffer is reused for runs that are being read. Imported rows can have
	// a run each, and growing a new list for each device would be slow.
	buffer []Run
}

// Close releases what the ledger holds in its database, which stays open.
func (l *Ledger) Close() { l.file.queries.Close() }

// runRef refers to a saved run of a device by its start. It is NULL where there is no such run.
type runRef = sql.NullInt64

func refTo(r Run) runRef { return runRef{Int64: r.From.UnixNano(), Valid: true} }

// lastOf refers to the last of some runs, if there are any.
func lastOf(runs []Run) runRef {
	if len(runs) == 0 {
		return runRef{}
	}
	return refTo(runs[len(runs)-1])
}

// selectRuns begins each query whose rows go to scanRuns.
const selectRuns = "SELECT r.device, r.start, r.stop, r.interval, r.quality, r.points, r.reason," +
	" r.outage, r.layout, r.previous, r.checksum"

// These are the indexes of the columns in selectRuns.
const (
	columnDevice = iota
	columnStart
	columnStop
	columnInterval
	columnQuality
	columnPoints
	columnReason
	columnOutage
	columnLayout
	columnPrevious
)

// joinedOutage is in the column "outage" of an outage that is Joined.
const joinedOutage = 2

// outageColumn returns the value of the column "outage". It also encodes whether the run is Joined, since the store's
// format has no column for that. A run of readings has 0, or NULL if it is Joined. An outage has 1, or 2 if it is
// Joined. So any number but 0 still means an outage.
func outageColumn(r Run) any {
	switch {
	case !r.Joined:
		return r.Outage
	case r.Outage:
		return joinedOutage
	}
	return nil
}

// runRow is a row of selectRuns.
type runRow []any

// number returns 0 for NULL.
func (r runRow) number(column int) int64 {
	n, _ := r[column].(int64)
	return n
}

func (r runRow) text(column int) string {
	s, _ := r[column].(string)
	return s
}

// scanRuns calls visit with each run, the id of its device, and the run that the row names as the one before it.
func scanRuns(rows *sql.Rows, layouts *layoutTable, visit func(deviceID int64, run Run, previous runRef)) error {
	return sqlite.EachIntact(rows, "runs", func(values []any) error {
		row := runRow(values)
		layout := layouts.byID(row.number(columnLayout))
		if layout == nil {
			return ErrMissing
		}
		run := Run{
			From:     fromNanos(row.number(columnStart)),
			To:       fromNanos(row.number(columnStop)),
			Interval: time.Duration(row.number(columnInterval)),
			Quality:  sdk.Quality(row.number(columnQuality)),
			Points:   row.text(columnPoints),
			Reason:   row.text(columnReason),
			Outage:   row.number(columnOutage) != 0,
			Joined:   row[columnOutage] == nil || row.number(columnOutage) == joinedOutage,
			Layout:   layout,
		}
		previous := runRef{Int64: row.number(columnPrevious), Valid: row[columnPrevious] != nil}
		visit(row.number(columnDevice), run, previous)
		return nil
	})
}

// scanChain returns, in f.buffer, consecutive runs of one device, cut off where its runs in memory begin. It also
// returns the run that the first one refers to. It fails if a row between them is missing.
func (f *file) scanChain(rows *sql.Rows, loaded time.Time, layouts *layoutTable) (runs []Run, before runRef, err error) {
	runs = f.buffer[:0]
	broken := false
	err = scanRuns(rows, layouts, func(_ int64, run Run, previous runRef) {
		switch {
		case len(runs) == 0:
			before = previous
		case previous != lastOf(runs):
			broken = true
		}
		runs = append(runs, cutAt(run, loaded))
	})
	f.buffer = runs
	if err == nil && broken {
		err = ErrMissing
	}
	return runs, before, err
}
