package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	batchRecords = 256
	// batchValues keeps a batch small when devices have very many points.
	batchValues = 1 << 15

	kindReadings = 1
	kindOutages  = 2
	kindLost     = 3 // stands for records that damage has taken
)

var (
	errChecksum = errors.New("its checksum is wrong")
	errStranger = errors.New("it names a device that the segment does not have")
)

// batch is one row of a segment: records of one kind, compressed together.
type batch struct {
	// The records have the sequence numbers [end-count, end).
	end, count int64
	kind       int64
	// The records' slots, and their sources' indexes, are in these closed ranges.
	firstSlot, lastSlot     int64
	firstSource, lastSource int64
	revision                int64 // the highest
	head, checksum          int64
	data                    []byte
}

const batchColumns = "seq_end, count, kind, first_slot, last_slot, first_source, last_source, revision, head, checksum, data"

func (b *batch) fields() []any {
	return []any{&b.end, &b.count, &b.kind, &b.firstSlot, &b.lastSlot, &b.firstSource, &b.lastSource, &b.revision, &b.head, &b.checksum, &b.data}
}

// headSum guards the columns that a query chooses batches by, and is cheap in SQL.
const headSum = "seq_end + 3 * count + first_slot % 2147483647 + 3 * (last_slot % 2147483647) + 5 * (first_source % 2147483647) + 7 * last_source"

func (b *batch) sums(segment int64) (head, whole int64) {
	const prime = math.MaxInt32
	return b.end + 3*b.count + b.firstSlot%prime + 3*(b.lastSlot%prime) + 5*(b.firstSource%prime) + 7*b.lastSource,
		checksum(b.data, segment, b.end, b.count, b.kind, b.firstSlot, b.lastSlot, b.firstSource, b.lastSource, b.revision)
}

// place gives the batch its position, and with that its checksums.
func (b *batch) place(segment, sequence int64) {
	b.end = sequence + b.count
	b.head, b.checksum = b.sums(segment)
}

func (b *batch) intact(segment int64) bool {
	head, whole := b.sums(segment)
	return b.head == head && b.checksum == whole
}

func (b *batch) entry() entry {
	return entry{Count: b.end, span: span{b.firstSlot, b.lastSlot}, Revision: int(b.revision)}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers the key too, so that bytes in the wrong place do not pass.
func checksum(data []byte, key ...int64) int64 {
	head := make([]byte, 0, 8*len(key))
	for _, n := range key {
		head = binary.LittleEndian.AppendUint64(head, uint64(n))
	}
	return int64(crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, data))
}

// Blocks have their own compressor, so that readings never wait for it.
var compressor, blockCompressor = sync.OnceValue(newCompressor), sync.OnceValue(newCompressor)

// The options are constants, so neither constructor can fail.
func newCompressor() *zstd.Encoder {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<17), zstd.WithAllLitEntropyCompression(true))
	return e
}

var (
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2), zstd.WithDecoderMaxMemory(1<<30))
		return d
	})
)

func newBatch(kind int64) batch {
	return batch{kind: kind, firstSlot: math.MaxInt64, lastSlot: math.MinInt64, firstSource: math.MaxInt64}
}

func (b *batch) cover(source, firstSlot, lastSlot int64) {
	b.count++
	b.firstSource = min(b.firstSource, source)
	b.lastSource = max(b.lastSource, source)
	b.firstSlot = min(b.firstSlot, firstSlot)
	b.lastSlot = max(b.lastSlot, lastSlot)
}

// pack makes batches of records: outages first, then readings by slot and
// source. They have no sequence numbers or checksums yet.
func pack(records []sdk.Record, index func(*sdk.Source) int64) []batch {
	var readings []numbered[*sdk.Reading]
	var outages []numbered[*sdk.Outage]
	widest := 1
	for _, record := range records {
		source := index(SourceOf(record))
		switch r := record.(type) {
		case *sdk.Reading:
			readings = append(readings, numbered[*sdk.Reading]{source, r})
			widest = max(widest, len(r.Values))
		case *sdk.Outage:
			outages = append(outages, numbered[*sdk.Outage]{source, r})
		}
	}
	slices.SortStableFunc(readings, func(a, b numbered[*sdk.Reading]) int {
		return cmp.Or(a.record.Slot.Compare(b.record.Slot), cmp.Compare(a.source, b.source))
	})
	var batches []batch
	for chunk := range slices.Chunk(outages, batchRecords) {
		b := newBatch(kindOutages)
		for _, o := range chunk {
			b.cover(o.source, o.record.From.UnixNano(), o.record.To.UnixNano()-1)
		}
		b.data = compressor().EncodeAll(encodeOutages(chunk), nil)
		batches = append(batches, b)
	}
	for chunk := range slices.Chunk(readings, min(batchRecords, batchValues/widest+1)) {
		b := newBatch(kindReadings)
		for _, r := range chunk {
			b.cover(r.source, r.record.Slot.UnixNano(), r.record.Slot.UnixNano())
			b.revision = max(b.revision, int64(r.record.Revision))
		}
		b.data = compressor().EncodeAll(encodeReadings(chunk), nil)
		batches = append(batches, b)
	}
	return batches
}

func (b *batch) unpack(sources []*sdk.Source, wanted []bool) ([]sdk.Record, error) {
	if b.lastSource >= int64(len(sources)) {
		return nil, errStranger
	}
	plain, err := decompressor().DecodeAll(b.data, nil)
	if err != nil {
		return nil, err
	}
	d := &decoder{b: plain}
	var records []sdk.Record
	switch b.kind {
	case kindReadings:
		records = decodeReadings(d, int(b.count), sources, wanted)
	case kindOutages:
		records = decodeOutages(d, int(b.count), sources)
	}
	if d.err != nil || d.left() > 0 {
		return nil, errGarbled
	}
	return records, nil
}

// SourceOf returns the device that a reading or an outage is about.
func SourceOf(record sdk.Record) *sdk.Source {
	if o, ok := record.(*sdk.Outage); ok {
		return o.Source
	}
	return record.(*sdk.Reading).Source
}
