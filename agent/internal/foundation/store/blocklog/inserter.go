package blocklog

import (
	"database/sql"
	"encoding/json"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The approximate size of a row without its data, in bytes.
const (
	blockRowOverhead = 128
	peaksRowOverhead = 64
)

// inserter adds blocks to a segment within one transaction. Adding a block again is harmless.
type inserter struct {
	tx          *sql.Tx
	segment     int64
	cache       *Cache
	insertBlock *sql.Stmt
	insertPeaks *sql.Stmt
	described   map[*sdk.Run]bool
	packer      packer
	// bytes is the approximate size of the rows that have been added.
	bytes int64
}

func newInserter(tx *sql.Tx, segment int64, cache *Cache) (*inserter, error) {
	insertBlock, err := tx.Prepare("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?)")
	if err != nil {
		return nil, err
	}
	insertPeaks, err := tx.Prepare("INSERT OR REPLACE INTO peaks (" + peaksColumns + ") VALUES (?, ?, ?, ?, ?, ?, ?)")
	if err != nil {
		return nil, err
	}
	return &inserter{
		tx:          tx,
		segment:     segment,
		cache:       cache,
		insertBlock: insertBlock,
		insertPeaks: insertPeaks,
		described:   map[*sdk.Run]bool{},
	}, nil
}

func (in *inserter) add(sequence int64, b *sdk.Block) error {
	if err := in.describe(b.Run); err != nil {
		return err
	}
	row := &blockRow{
		sequence: sequence,
		run:      keyOf(b.Run),
		first:    b.First,
		time:     b.Time.UnixNano(),
		status:   int64(b.Status),
		data:     in.packer.pack(b),
	}
	if err := in.insert(row, peaksOf(b)); err != nil {
		return err
	}
	in.cache.put(row, b.Data)
	return nil
}

func (in *inserter) describe(run *sdk.Run) error {
	if in.described[run] {
		return nil
	}
	in.described[run] = true
	description, _ := json.Marshal(eventlog.DescribeRun(run)) // It has marshalled before, when the run was saved.
	const insert = "INSERT OR IGNORE INTO runs VALUES (?1, ?2, ?3); INSERT OR IGNORE INTO spare_runs VALUES (?1, ?2, ?3)"
	_, err := in.tx.Exec(insert, keyOf(run), codec.Checksum(description), description)
	return err
}

// addFiller puts a filler in the place of a block that is lost.
func (in *inserter) addFiller(sequence int64) error {
	none := []byte{0}
	row := &blockRow{sequence: sequence, run: fillerRun, data: none}
	return in.insert(row, [2]peaks{{width: fineWidth, data: none}, {width: coarseWidth, data: none}})
}

func (in *inserter) insert(row *blockRow, levels [2]peaks) error {
	row.checksum = row.sum(in.segment)
	in.bytes += int64(len(row.data)) + blockRowOverhead
	if _, err := in.insertBlock.Exec(row.fields()...); err != nil {
		return err
	}
	for i := range levels {
		level := &levels[i]
		level.run = row.run
		level.sequence = row.sequence
		level.checksum = level.sum()
		in.bytes += int64(len(level.data)) + peaksRowOverhead
		if _, err := in.insertPeaks.Exec(level.fields()...); err != nil {
			return err
		}
	}
	return nil
}
