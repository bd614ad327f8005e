package readinglog

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// No batch can be read without the roll, so spare_roll keeps a second copy on other pages of the file.
const (
	schema = `
CREATE TABLE roll (first INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE spare_roll (first INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE batches (
	seq_end INTEGER PRIMARY KEY, count INTEGER NOT NULL, kind INTEGER NOT NULL,
	first_slot INTEGER NOT NULL, last_slot INTEGER NOT NULL, first_source INTEGER NOT NULL, last_source INTEGER NOT NULL,
	revision INTEGER NOT NULL, head INTEGER NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL);`

	rollTable      = "roll"
	spareRollTable = "spare_roll"

	insertRoll  = "INSERT OR REPLACE INTO roll VALUES (?1, ?2, ?3); INSERT OR REPLACE INTO spare_roll VALUES (?1, ?2, ?3);"
	insertBatch = "INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
	selectBatch = "SELECT " + batchColumns + " FROM batches WHERE seq_end > ? ORDER BY seq_end LIMIT 1"
)

// Format tells the log how to check and repair a segment of readings.
var Format = seglog.Format{
	PageSize:     sqlite.PageSize,
	Check:        checkSegment,
	Salvage:      salvageSegment,
	DescribeLoss: describeLoss,
}

func segmentName(id int64) catalog.Name { return catalog.Name{Series: catalog.Readings, ID: id} }

// rollRow is a part of a segment's roll.
type rollRow struct {
	first    int64 // the index of its first device
	checksum int64
	data     []byte
}

func newRollRow(segment int64, first int, devices []ledger.Enrollment) (*rollRow, error) {
	data, err := encodeRoll(devices)
	if err != nil {
		return nil, err
	}
	return &rollRow{first: int64(first), checksum: codec.Checksum(data, segment, int64(first)), data: data}, nil
}

func (r *rollRow) fields() []any { return []any{&r.first, &r.checksum, &r.data} }

func (r *rollRow) decode(segment int64) ([]ledger.Enrollment, error) {
	if r.checksum != codec.Checksum(r.data, segment, r.first) {
		return nil, codec.ErrChecksum
	}
	return decodeRoll(r.data)
}

// insertBatches adds batches after the sequence number from, and returns what it has added.
// Doing so again is harmless, as it must be, since a commit that reports failure may have happened.
func insertBatches(insert *sql.Stmt, from catalog.Position, batches []batch) (catalog.Entry, error) {
	added := catalog.NewEntry(segmentName(from.Segment))
	added.Count = from.Sequence
	for _, b := range batches {
		b.setPosition(from.Segment, added.Count)
		if _, err := insert.Exec(b.fields()...); err != nil {
			return added, err
		}
		added.Include(b.entry())
	}
	return added, nil
}

// segmentReader is an open segment, with what has been read of its roll.
type segmentReader struct {
	*seglog.Segment
	roll        []ledger.Enrollment
	sources     []*sdk.Source // of the roll
	selectBatch *sql.Stmt     // nil until it is needed
}

func (s *segmentReader) readRoll(table string) ([]ledger.Enrollment, error) {
	roll, err := s.joinRollRows(table)
	if err != nil {
		return nil, fmt.Errorf("the list of devices: %w", err)
	}
	return roll, nil
}

func (s *segmentReader) joinRollRows(table string) ([]ledger.Enrollment, error) {
	rows, err := sqlite.Collect(s.DB, (*rollRow).fields, "SELECT first, checksum, data FROM "+table+" ORDER BY first")
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, seglog.ErrMissing
	}
	var roll []ledger.Enrollment
	for _, row := range rows {
		if row.first != int64(len(roll)) {
			return nil, seglog.ErrMissing
		}
		devices, err := row.decode(s.ID)
		if err != nil {
			return nil, err
		}
		roll = append(roll, devices...)
	}
	return roll, nil
}

// batchAt returns the batch that has a record, and nil at the end of the segment. With
// an error it returns the batch that was found instead, if there was one.
func (s *segmentReader) batchAt(sequence int64, want catalog.Entry) (*batch, error) {
	if !want.Open && sequence >= want.Count {
		return nil, nil
	}
	if s.selectBatch == nil {
		statement, err := s.DB.Prepare(selectBatch)
		if err != nil {
			return nil, err
		}
		s.selectBatch = statement
	}

	b := &batch{}
	err := s.selectBatch.QueryRow(sequence).Scan(b.fields()...)
	switch {
	case errors.Is(err, sql.ErrNoRows) && sequence >= want.Count:
		return nil, nil
	case errors.Is(err, sql.ErrNoRows):
		return nil, seglog.ErrMissing
	case err != nil:
		return nil, err
	case !b.intact(s.ID):
		return b, codec.ErrChecksum
	case b.start() > sequence || b.end <= sequence:
		return b, seglog.ErrMissing
	}
	return b, nil
}

// batchFilter selects the batches that reach into a period, and into a closed range of sources.
type batchFilter struct {
	from, to                int64
	firstSource, lastSource int
}

// batchStart is a batch's first sequence number, its first slot, and the sequence number after it.
type batchStart [3]int64

func (b batchStart) sequence() int64  { return b[0] }
func (b batchStart) firstSlot() int64 { return b[1] }
func (b batchStart) end() int64       { return b[2] }

// selectStarts makes one pass over the batches, to check them all and to list the ones that a filter selects.
const selectStarts = `SELECT coalesce(sum(count), 0), coalesce(max(seq_end), 0),
	count(*) FILTER (WHERE head IS NOT ` + headSumSQL + `),
	json_group_array(json_array(seq_end - count, first_slot, seq_end))
		FILTER (WHERE last_slot >= ? AND first_slot < ? AND last_source >= ? AND first_source <= ?)
	FROM batches`

// findBatches lists the batches that a filter selects, and verifies the columns that it selects by. If those are
// damaged, it returns an error together with the batches that it has found.
func (s *segmentReader) findBatches(want catalog.Entry, filter batchFilter) ([]batchStart, error) {
	var records, end, wrongHeads int64
	var list []byte
	row := s.DB.QueryRow(selectStarts, filter.from, filter.to, filter.firstSource, filter.lastSource)
	if err := row.Scan(&records, &end, &wrongHeads, &list); err != nil {
		return nil, err
	}
	var starts []batchStart
	if err := json.Unmarshal(list, &starts); err != nil {
		return nil, err
	}

	if wrongHeads > 0 {
		return starts, codec.ErrChecksum
	}
	if records != end || end < want.Count {
		return starts, seglog.ErrMissing
	}
	return starts, nil
}

// checkPositions verifies that the batches leave no position out, and have none twice.
func (s *segmentReader) checkPositions(want catalog.Entry) error {
	_, err := s.findBatches(want, batchFilter{lastSource: -1})
	return err
}

// checkSegment reads a whole segment, and returns what it holds.
func checkSegment(segment *seglog.Segment, want catalog.Entry) (catalog.Entry, error) {
	s := &segmentReader{Segment: segment}
	found := catalog.NewEntry(s.Name)
	roll, err := s.readRoll(rollTable)
	if err != nil {
		return found, err
	}
	if _, err := s.readRoll(spareRollTable); err != nil {
		return found, err
	}

	checkedStripe := int64(-1)
	for {
		b, err := s.batchAt(found.Count, want)
		if err != nil {
			return found, err
		}
		if b == nil {
			break
		}
		found.Include(b.entry())
		if b.lastSource >= int64(len(roll)) {
			return found, errUnknownDevice
		}
		if err := checkStub(segment, b, &checkedStripe); err != nil {
			return found, err
		}
	}
	return found, s.checkPositions(want)
}
