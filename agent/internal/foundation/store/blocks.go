package store

import (
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// peaks is small, so it is also the index of blocks. A block of no run stands for one that damage has
// taken. No block can be read without its run, so that has a spare on other pages.
const (
	blocksPageSize = 16384
	blocksSchema   = `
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

// blocksPerRead keeps a read short, since the WAL cannot be emptied under it.
const blocksPerRead = 8

// toPlanes writes each channel as differences, with all their low bytes before
// all their high bytes. zstd alone saves nothing on a noisy signal.
func toPlanes(data []byte, sampleSize int) []byte {
	planes := make([]byte, len(data))
	n := len(data) / sampleSize
	for at := 0; at < sampleSize; at += 2 {
		low := planes[at*n:][:n]
		high := planes[(at+1)*n:][:n]
		var last uint16
		for i, from := 0, at; i < len(low); i, from = i+1, from+sampleSize {
			word := binary.LittleEndian.Uint16(data[from : from+2 : from+2])
			delta := int16(word - last)
			zigzag := uint16(delta<<1 ^ delta>>15)
			low[i] = byte(zigzag)
			high[i] = byte(zigzag >> 8)
			last = word
		}
	}
	return planes
}

func fromPlanes(planes []byte, sampleSize int) []byte {
	data := make([]byte, len(planes))
	n := len(planes) / sampleSize
	for at := 0; at < sampleSize; at += 2 {
		low := planes[at*n:][:n]
		high := planes[(at+1)*n:][:n]
		var word uint16
		for i, to := 0, at; i < len(low); i, to = i+1, to+sampleSize {
			zigzag := uint16(low[i]) | uint16(high[i])<<8
			word += zigzag>>1 ^ -(zigzag & 1)
			binary.LittleEndian.PutUint16(data[to:to+2:to+2], word)
		}
	}
	return data
}

// packSamples compresses each plane apart, since each has its own statistics.
// Frames that follow each other decompress as one.
func packSamples(b *sdk.Block) (packed []byte) {
	for plane := range slices.Chunk(toPlanes(b.Data, b.Run.SampleSize()), b.Count()) {
		packed = blockCompressor().EncodeAll(plane, packed)
	}
	return packed
}

type blockRow struct {
	sequence, first, time, status, checksum int64
	run                                     string
	data                                    []byte
}

func (r *blockRow) fields() []any {
	return []any{&r.sequence, &r.run, &r.first, &r.time, &r.status, &r.checksum, &r.data}
}

func (r *blockRow) sum(segment int64) int64 {
	return checksum(r.data, segment, r.sequence, checksum([]byte(r.run)), r.first, r.time, r.status)
}

func (r *blockRow) decode(run *sdk.Run, recent *recentBlocks) (*sdk.Block, error) {
	data := recent.samplesOf(r)
	if data == nil {
		planes, err := decompressor().DecodeAll(r.data, make([]byte, 0, sdk.MaxBlockSamples*run.SampleSize()))
		if err != nil {
			return nil, err
		}
		data = fromPlanes(planes, run.SampleSize())
	}
	return &sdk.Block{Run: run, First: r.first, Time: wire.Time(r.time), Status: uint32(r.status), Data: data}, nil
}

type runRow struct {
	run         string
	checksum    int64
	description []byte
}

func (r *runRow) fields() []any { return []any{&r.run, &r.checksum, &r.description} }

// blockWriter adds blocks to a segment within one transaction.
type blockWriter struct {
	tx            *sql.Tx
	segment       int64
	blocks, peaks *sql.Stmt
	described     map[*sdk.Run]bool
	bytes         int64
	recent        *recentBlocks
}

func newBlockWriter(tx *sql.Tx, segment int64, recent *recentBlocks) (w *blockWriter, err error) {
	w = &blockWriter{tx: tx, segment: segment, described: map[*sdk.Run]bool{}, recent: recent}
	w.blocks, err = tx.Prepare("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?)")
	if err == nil {
		w.peaks, err = tx.Prepare("INSERT OR REPLACE INTO peaks (" + peaksColumns + ") VALUES (?, ?, ?, ?, ?, ?, ?)")
	}
	return w, err
}

func (w *blockWriter) add(sequence int64, b *sdk.Block) error {
	run := runKey(b.Run.Input, b.Run.ID)
	if !w.described[b.Run] {
		w.described[b.Run] = true
		description, _ := json.Marshal(describeRun(b.Run)) // it has been stored with the run
		if _, err := w.tx.Exec("INSERT OR IGNORE INTO runs VALUES (?1, ?2, ?3); INSERT OR IGNORE INTO spare_runs VALUES (?1, ?2, ?3)", run, checksum(description), description); err != nil {
			return err
		}
	}
	row := &blockRow{
		sequence: sequence,
		run:      run,
		first:    b.First,
		time:     b.Time.UnixNano(),
		status:   int64(b.Status),
		data:     packSamples(b),
	}
	err := w.insert(row, peaksOf(b))
	w.recent.keep(row, b.Data)
	return err
}

func (w *blockWriter) fill(sequence int64) error {
	none := []byte{0}
	return w.insert(&blockRow{sequence: sequence, data: none}, [2]peaks{{width: fine, data: none}, {width: coarse, data: none}})
}

func (w *blockWriter) insert(row *blockRow, levels [2]peaks) error {
	row.checksum = row.sum(w.segment)
	w.bytes = w.bytes + int64(len(row.data)) + 128
	_, err := w.blocks.Exec(row.fields()...)
	for i := 0; i < len(levels) && err == nil; i++ {
		p := &levels[i]
		p.run = row.run
		p.sequence = row.sequence
		p.checksum = p.sum()
		w.bytes = w.bytes + int64(len(p.data)) + 64
		_, err = w.peaks.Exec(p.fields()...)
	}
	return err
}

// appendBlocks commits blocks from a sequence number on, and returns the bytes
// that they take. Doing so again is harmless.
func (s *segment) appendBlocks(sequence int64, blocks []*sdk.Block, recent *recentBlocks) (bytes int64, err error) {
	err = s.write(func(tx *sql.Tx) error {
		w, err := newBlockWriter(tx, s.ID, recent)
		for i := 0; i < len(blocks) && err == nil; i++ {
			err = w.add(sequence+int64(i), blocks[i])
		}
		bytes = w.bytes
		return err
	})
	return bytes, err
}

func (s *segment) run(key string) (_ *sdk.Run, err error) {
	if s.runs[key] == nil {
		s.runs[key], err = s.runIn("runs", key)
	}
	return s.runs[key], err
}

func (s *segment) runIn(table, key string) (*sdk.Run, error) {
	var row runRow
	var description runJSON
	if err := s.db.QueryRow("SELECT * FROM "+table+" WHERE run = ?", key).Scan(row.fields()...); err != nil {
		return nil, err
	}
	if row.checksum != checksum(row.description) || json.Unmarshal(row.description, &description) != nil || runKey(description.Input, description.ID) != key {
		return nil, errChecksum
	}
	return description.run(), nil
}

// blockRows returns a few consecutive rows from a sequence number on. It stops before
// damage, and reports it when that comes first.
func (s *segment) blockRows(from int64, want entry) ([]blockRow, error) {
	limit := int64(blocksPerRead)
	if !want.Open {
		limit = max(0, min(limit, want.Count-from))
	}
	rows, err := sqlite.Collect(s.db, (*blockRow).fields, "SELECT * FROM blocks WHERE sequence >= ? ORDER BY sequence LIMIT ?", from, limit)
	for i, row := range rows {
		if row.sequence != from+int64(i) || row.checksum != row.sum(s.ID) {
			rows = rows[:i]
			err = errChecksum
			break
		}
	}
	if len(rows) > 0 {
		return rows, nil
	} else if err == nil && from < want.Count {
		err = errMissing
	}
	return nil, err
}

// checkBlocks reads a whole segment of blocks, and returns what it holds.
func (s *segment) checkBlocks(want entry) (entry, error) {
	found := entry{name: s.name, span: noSlots}
	described := map[string]bool{"": true}
	for {
		rows, err := s.blockRows(found.Count, want)
		if err != nil {
			return found, err
		} else if len(rows) == 0 {
			break
		}
		for _, row := range rows {
			for i := 0; i < 2 && !described[row.run]; i++ {
				if _, err := s.runIn([]string{"runs", "spare_runs"}[i], row.run); err != nil {
					return found, err
				}
			}
			described[row.run] = true
			found.Count++
		}
	}
	want.include(found)
	_, err := s.level(fine, want)
	if err == nil {
		_, err = s.index(want)
	}
	return found, err
}

// blocksAt returns the consecutive blocks from a position on, of one run or with "" of
// any, and the sequence number to go on from.
func (r *Reader) blocksAt(at Position, run string) (blocks []*sdk.Block, next int64, err error) {
	var recent *recentBlocks
	if r.store != nil {
		recent = &r.store.recent
	}
	err = r.inSegment(name{Blocks, at.Segment}, func(s *segment, want entry) error {
		blocks = nil
		next = at.Sequence
		rows, err := s.blockRows(at.Sequence, want)
		for _, row := range rows {
			if other := row.run == "" || run != "" && row.run != run; other && len(blocks) > 0 {
				break
			} else if next++; other {
				return nil
			}
			var b *sdk.Block
			described, err := s.run(row.run)
			if err == nil {
				b, err = row.decode(described, recent)
			}
			if err != nil {
				blocks = nil
				return err
			}
			blocks = append(blocks, b)
		}
		if err != nil && next < want.Count {
			next++
		}
		return err
	})
	return blocks, next, err
}

// errPastRun stops a walk at the end of a run.
var errPastRun = errors.New("past the run")

// RunBlocks returns a few of a run's blocks from a position on, and the
// position after them. It returns none when it has come to the last.
func (r *Reader) RunBlocks(run *Run, from Position) ([]*sdk.Block, Position, error) {
	at, blocks, err := walk(r, Blocks, from, func(at Position) ([]*sdk.Block, int64, error) {
		if !run.Ended.IsZero() && at.Compare(run.End) >= 0 {
			return nil, 0, errPastRun
		}
		return r.blocksAt(at, runKey(run.Input, run.ID))
	}, nil)
	if errors.Is(err, errPastRun) {
		return nil, at, nil
	}
	return blocks, at.Add(len(blocks)), err
}
