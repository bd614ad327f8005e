package copies

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

const (
	// maxSnapshots bounds the seeds that one source serves at a time. A further one ends the oldest.
	maxSnapshots = 4
	// snapshotTimeout ends a snapshot that nobody asks for, since a write-ahead log grows for as long as it lasts.
	snapshotTimeout = 5 * time.Minute
)

var errClosed = errors.New("the copies are closed")

// snapshots is the seeds that a source serves. It is safe for concurrent use.
type snapshots struct {
	// holds keeps retention from the segments that a seed needs. It is nil unless the source is a running store.
	holds *seglog.Holds

	mu     sync.Mutex
	open   []*snapshot // oldest first
	closed bool
}

// snapshot is one state of ledger.db and of summaries.db. It is a read transaction on each, and so takes no copy of
// them on the source's disk.
type snapshot struct {
	id    string
	files files
	timer *time.Timer

	databases []*sql.DB
	txs       []*sql.Tx
	tables    []snapshotTable // those that are left to send
	rows      *sql.Rows       // of tables[0], or nil before its first part
	// sent counts the parts. The last is kept, since its answer can be lost on its way.
	sent int
	last *tablePart
}

type snapshotTable struct {
	tx         *sql.Tx
	file, name string
}

func (s *snapshots) begin(v *view, summaries Summaries) (*snapshotHead, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	snap := &snapshot{id: rand.Text(), files: v.files}
	head := &snapshotHead{ID: snap.id, Files: map[string]snapshotFile{}}
	s.hold(snap, 0)

	ledgerAt, err := snap.addFile(head, ledger.Schema, readinglog.LedgerPosition)
	var summariesAt catalog.Position
	hasSummaries := slices.Contains(v.contents.Files, summaries.Schema.File) ||
		datadir.Exists(v.dir.Path(summaries.Schema.File))
	if err == nil && hasSummaries {
		summariesAt, err = snap.addFile(head, summaries.Schema, summaries.Position)
	}
	if err != nil {
		s.end(snap)
		return nil, err
	}
	head.Needs = min(ledgerAt.Segment, summariesAt.Segment)
	s.hold(snap, head.Needs)

	if len(s.open) == maxSnapshots {
		s.end(s.open[0])
	}
	s.open = append(s.open, snap)
	snap.timer = time.AfterFunc(snapshotTimeout, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.end(snap)
	})
	return head, nil
}

func (s *snapshots) hold(snap *snapshot, segment int64) {
	if s.holds != nil {
		s.holds.Set(snap.id, catalog.Readings, catalog.Position{Segment: segment})
	}
}

func (s *snapshots) end(snap *snapshot) {
	if snap.timer != nil {
		snap.timer.Stop()
	}
	snap.closeFiles()
	if s.holds != nil {
		s.holds.Release(snap.id)
	}
	s.open = slices.DeleteFunc(s.open, func(other *snapshot) bool { return other == snap })
}

// use returns the snapshot with an id, or nil, and puts off its end.
func (s *snapshots) use(id string) *snapshot {
	for _, snap := range s.open {
		if snap.id == id {
			snap.timer.Reset(snapshotTimeout)
			return snap
		}
	}
	return nil
}

func (s *snapshots) nextPart(request seedRequest, maxBytes int) (Piece, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap := s.use(request.Snapshot)
	switch {
	case snap == nil:
		return Piece{SnapshotGone: true}, nil
	case request.Part == snap.sent-1 && snap.last != nil:
		return Piece{Table: snap.last}, nil
	case request.Part != snap.sent || len(snap.tables) == 0:
		return Piece{SnapshotGone: true}, nil
	}

	part, err := snap.readPart(maxBytes)
	if err != nil {
		s.end(snap)
		return Piece{}, err
	}
	snap.sent++
	snap.last = part
	return Piece{Table: part}, nil
}

// noteProgress releases the segments that a draft has.
func (s *snapshots) noteProgress(request Request, complete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snap := s.use(request.Seed.Snapshot)
	switch {
	case snap == nil:
		// The seed goes on without a hold, and begins again if it meets a gap.
	case complete:
		s.end(snap)
	default:
		s.hold(snap, max(request.Seed.Needs, request.Tip.End.Segment))
	}
}

func (s *snapshots) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for len(s.open) > 0 {
		s.end(s.open[0])
	}
}

// addFile begins a transaction on a database, and returns the position up to which that is saved.
func (s *snapshot) addFile(
	head *snapshotHead, schema *sqlite.Schema, position func(sqlite.RowQuerier) (catalog.Position, error),
) (at catalog.Position, err error) {
	defer func() { err = s.files.explain(schema.File, err) }()
	db, err := s.files.open(schema.File)
	if err != nil {
		return at, err
	}
	s.databases = append(s.databases, db)
	tx, err := db.Begin()
	if err != nil {
		return at, err
	}
	s.txs = append(s.txs, tx)

	var file snapshotFile
	if err := tx.QueryRow("PRAGMA user_version").Scan(&file.Version); err != nil {
		return at, err
	}
	file.Tables, err = schema.TablesToCopy(tx)
	if err != nil {
		return at, err
	}
	for _, name := range file.Tables {
		s.tables = append(s.tables, snapshotTable{tx: tx, file: schema.File, name: name})
	}
	head.Files[schema.File] = file
	return position(tx)
}

func (s *snapshot) readPart(maxBytes int) (*tablePart, error) {
	table := s.tables[0]
	if s.rows == nil {
		rows, err := table.tx.Query("SELECT * FROM " + table.name) //nolint:rowserrcheck // PackRows checks it.
		if err != nil {
			return nil, s.files.explain(table.file, err)
		}
		s.rows = rows
	}
	packed, done, err := sqlite.PackRows(s.rows, table.name, maxBytes, nil)
	if err != nil {
		return nil, s.files.explain(table.file, err)
	}

	if done {
		s.rows.Close()
		s.rows = nil
		s.tables = s.tables[1:]
	}
	if len(s.tables) == 0 {
		s.closeFiles()
	}
	return &tablePart{File: table.file, Table: table.name, Rows: packed, Last: len(s.tables) == 0}, nil
}

func (s *snapshot) closeFiles() {
	if s.rows != nil {
		s.rows.Close()
	}
	for _, tx := range s.txs {
		_ = tx.Rollback() // Nothing was written.
	}
	for _, db := range s.databases {
		db.Close()
	}
	s.rows = nil
	s.txs = nil
	s.databases = nil
}
