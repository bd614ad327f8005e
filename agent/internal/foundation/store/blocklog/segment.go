// Package blocklog keeps the samples of streams, as blocks in the segments of a [seglog] log. Beside each block it
// stores its peaks, from which a run is drawn at any zoom. The runs themselves are in package eventlog.
//
// Start with [Writer.Append] and [Reader.Samples]. docs/store.md describes the tables.
package blocklog

import (
	"encoding/json"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The table peaks is small, so it also serves as the index of blocks. A block with an empty run is a filler: a
// placeholder for a block that was lost to damage. No block can be read without the description of its run, so
// spare_runs keeps a second copy on other pages of the file.
const (
	pageSize = 16384
	schema   = `
PRAGMA page_size = 16384;
CREATE TABLE runs (run TEXT PRIMARY KEY, checksum INTEGER NOT NULL, description BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE spare_runs (run TEXT PRIMARY KEY, checksum INTEGER NOT NULL, description BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE blocks (
	sequence INTEGER PRIMARY KEY, run TEXT NOT NULL, first INTEGER NOT NULL, time INTEGER NOT NULL, status INTEGER NOT NULL,
	checksum INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE peaks (
	width INTEGER NOT NULL, sequence INTEGER NOT NULL, run TEXT NOT NULL, first INTEGER NOT NULL, count INTEGER NOT NULL,
	checksum INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (width, sequence)) WITHOUT ROWID;`
)

// fillerRun is the value of the column "run" in a filler.
const fillerRun = ""

// blocksPerRead keeps a read short, since the write-ahead log cannot be emptied under it.
const blocksPerRead = 8

// Format tells the log how to check and repair a segment of blocks.
var Format = seglog.Format{PageSize: pageSize, Check: checkSegment, Salvage: salvageSegment}

func segmentName(id int64) catalog.Name { return catalog.Name{Series: catalog.Blocks, ID: id} }

func keyOf(run *sdk.Run) string { return eventlog.RunKey(run.Input, run.ID) }

// blockRow is a row of the table blocks.
type blockRow struct {
	sequence int64
	run      string
	first    int64
	time     int64
	status   int64
	checksum int64
	data     []byte
}

func (r *blockRow) fields() []any {
	return []any{&r.sequence, &r.run, &r.first, &r.time, &r.status, &r.checksum, &r.data}
}

func (r *blockRow) sum(segment int64) int64 {
	return codec.Checksum(r.data, segment, r.sequence, codec.Checksum([]byte(r.run)), r.first, r.time, r.status)
}

// decode takes the samples from the cache if it can. The cache may be nil.
func (r *blockRow) decode(run *sdk.Run, cache *Cache) (*sdk.Block, error) {
	samples := cache.get(r)
	if samples == nil {
		var err error
		samples, err = unpackSamples(r.data, run.SampleSize())
		if err != nil {
			return nil, err
		}
	}
	return &sdk.Block{Run: run, First: r.first, Time: wire.Time(r.time), Status: uint32(r.status), Data: samples}, nil
}

// runRow is a row of the table runs, or of its spare.
type runRow struct {
	run         string
	checksum    int64
	description []byte
}

func (r *runRow) fields() []any { return []any{&r.run, &r.checksum, &r.description} }

func (r *runRow) decode() (*sdk.Run, error) {
	if r.checksum != codec.Checksum(r.description) {
		return nil, codec.ErrChecksum
	}
	var description eventlog.RunDescription
	if err := json.Unmarshal(r.description, &description); err != nil {
		return nil, codec.ErrChecksum
	}
	return description.Run(), nil
}

func readRun(s *seglog.Segment, table, key string) (*sdk.Run, error) {
	var row runRow
	if err := s.DB.QueryRow("SELECT * FROM "+table+" WHERE run = ?", key).Scan(row.fields()...); err != nil {
		return nil, err
	}
	run, err := row.decode()
	if err != nil {
		return nil, err
	}
	if keyOf(run) != key { // The checksum does not cover the key.
		return nil, codec.ErrChecksum
	}
	return run, nil
}

// readBlockRows returns a few consecutive rows from a sequence number on. It stops before a damaged row, and returns an
// error only if the very first row is damaged or missing.
func readBlockRows(s *seglog.Segment, from int64, want catalog.Entry) ([]blockRow, error) {
	limit := int64(blocksPerRead)
	if !want.Open {
		limit = max(0, min(limit, want.Count-from))
	}
	const query = "SELECT * FROM blocks WHERE sequence >= ? ORDER BY sequence LIMIT ?"
	rows, err := sqlite.Collect(s.DB, (*blockRow).fields, query, from, limit)
	for i, row := range rows {
		if row.sequence != from+int64(i) || row.checksum != row.sum(s.ID) {
			rows = rows[:i]
			err = codec.ErrChecksum
			break
		}
	}

	switch {
	case len(rows) > 0:
		return rows, nil
	case err != nil:
		return nil, err
	case from < want.Count:
		return nil, seglog.ErrMissing
	default:
		return nil, nil
	}
}

// checkSegment reads a whole segment, and returns what it holds.
func checkSegment(s *seglog.Segment, want catalog.Entry) (catalog.Entry, error) {
	found := catalog.NewEntry(s.Name)
	checkedRuns := map[string]bool{fillerRun: true}
	for {
		rows, err := readBlockRows(s, found.Count, want)
		if err != nil {
			return found, err
		}
		if len(rows) == 0 {
			break
		}
		for _, row := range rows {
			if !checkedRuns[row.run] {
				if err := checkRun(s, row.run); err != nil {
					return found, err
				}
				checkedRuns[row.run] = true
			}
			found.Count++
		}
	}

	want.Include(found)
	for _, width := range []int64{fineWidth, coarseWidth} {
		if _, err := readLevel(s, width, want); err != nil {
			return found, err
		}
	}
	return found, nil
}

func checkRun(s *seglog.Segment, key string) error {
	for _, table := range []string{"runs", "spare_runs"} {
		if _, err := readRun(s, table, key); err != nil {
			return err
		}
	}
	return nil
}
