package ledger

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// Schema is the ledger's tables. Times and intervals are in nanoseconds. A file of format 1 has releaseRunsTable,
// which its first save replaces with chunksTable and tailsTable.
var Schema = &sqlite.Schema{
	File: datadir.LedgerFile,
	Tables: []sqlite.Table{
		{
			Name: "devices",
			Columns: "id INTEGER PRIMARY KEY, site TEXT, input TEXT, device TEXT, on_roll INTEGER," +
				" since INTEGER, interval INTEGER, offset INTEGER, last_run INTEGER",
		},
		releaseRunsTable,
		{Name: "layouts", Columns: "id INTEGER PRIMARY KEY, names TEXT"},
		{Name: "progress", Columns: "segment INTEGER, sequence INTEGER"},
		inheritedTable,
		chunksTable,
		tailsTable,
	},
	Tidy:          "DELETE FROM progress; INSERT INTO progress VALUES (0, 0);",
	Disagreements: "SELECT count(*) != 1 FROM progress",
	Required:      true,
	SelfChecking:  true,
	Consequence:   "it is rebuilt from its whole rows and the segments, so `rollcall gaps` may lack slots that are past the retention",
}

const (
	// sqlBeginning and sqlEnd are the ends of time, and sqlNoEntries is an empty list.
	sqlBeginning = "(-9223372036854775807 - 1)"
	sqlEnd       = "9223372036854775807"
	sqlNoEntries = "x'00'"
	sqlNextStart = "coalesce((SELECT min(start) FROM chunks WHERE device = c.device AND start > c.start), " + sqlEnd + ")"
)

// chunksTable has the runs. A device's chunks divide all time among them, so that a missing row can be detected.
// level says how coarse a chunk is, and uncertain whether it has an Uncertain point.
var chunksTable = sqlite.Table{
	Name:    "chunks",
	Key:     "device, start",
	Columns: "device INTEGER, start INTEGER, stop INTEGER, level INTEGER, uncertain INTEGER, data BLOB",
	Large:   true,
	Added:   true,
	Indexes: `CREATE INDEX chunks_by_age ON chunks (level, stop);
CREATE INDEX uncertain_chunks ON chunks (stop) WHERE uncertain;
`,
	Tidy: `DELETE FROM chunks WHERE device NOT IN (SELECT id FROM devices);
		INSERT OR IGNORE INTO chunks SELECT id, ` + sqlBeginning + `, ` + sqlEnd + `, 0, 0, ` + sqlNoEntries + ` FROM devices;
		UPDATE chunks AS c SET stop = ` + sqlNextStart + ` WHERE stop != ` + sqlNextStart + `;`,
	Disagreements: `SELECT (SELECT count(*) FROM chunks c
			WHERE stop != ` + sqlNextStart + ` OR device NOT IN (SELECT id FROM devices))
		+ (SELECT count(*) FROM devices d
			WHERE NOT EXISTS (SELECT 1 FROM chunks WHERE device = d.id AND start = ` + sqlBeginning + `))`,
}

// devicesPerRow is how many devices' tails share a row.
const devicesPerRow = 128

// tailsTable has the devices' latest entries, so that a save writes few rows however many devices there are. The
// chunks lag only a few hours behind, so that is all that the loss of a row costs.
var tailsTable = sqlite.Table{
	Name:    "tails",
	Columns: "id INTEGER PRIMARY KEY, data BLOB",
	Added:   true,
	Tidy:    fmt.Sprintf("INSERT OR IGNORE INTO tails SELECT id / %d, %s FROM devices;", devicesPerRow, sqlNoEntries),
	Disagreements: fmt.Sprintf(
		"SELECT count(*) FROM devices WHERE id / %d NOT IN (SELECT id FROM tails)", devicesPerRow),
}

// ErrMissing reports rows that do not fit together. The file is damaged, or has been saved since the ledger was loaded.
var ErrMissing = errors.New("a row is missing")

// file is a ledger's database. It has none if the ledger is from [New].
type file struct {
	db       *sql.DB
	prepared sqlite.Prepared
	// queries is prepared, or else the transaction that has the database's one connection.
	queries sqlite.Querier
	layouts layoutTable
	// hasChunks and hasReleaseRuns say which tables of runs there are.
	hasChunks, hasReleaseRuns bool

	// cached is the last chunk that was read, which is of cachedDevice.
	cached       patch
	cachedDevice *device
	// buffer is reused for the runs of a mix.
	buffer []entry
	// chunksRead counts the work, for tests.
	chunksRead int
}

// Close releases what the ledger holds in its database, which stays open.
func (l *Ledger) Close() { l.file.prepared.Close() }

// transact calls use with a transaction, through which the file also reads meanwhile.
func (f *file) transact(use func(*sql.Tx) error) error {
	defer func() {
		f.queries = &f.prepared
		f.cachedDevice = nil
	}()
	return sqlite.Transact(f.db, func(tx *sql.Tx) error {
		f.queries = tx
		return use(tx)
	})
}

// write makes the changes of one transaction.
func (f *file) write(change func(*writer)) error {
	return f.transact(func(tx *sql.Tx) error {
		w := writer{tx: tx, prepared: map[string]*sql.Stmt{}}
		change(&w)
		return w.err
	})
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

func (w *writer) ensure(table sqlite.Table) {
	if w.err == nil {
		w.err = table.Ensure(w.tx)
	}
}
