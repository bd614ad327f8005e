package readinglog

import (
	"errors"
	"math"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
)

// The kinds of batch. Their numbers are stored, and [batch.decode] reads each that has records of its own.
const (
	kindReadings = 1
	kindOutages  = 2
	kindFiller   = 3 // a placeholder for records that were lost to damage
	kindStub     = 4 // stands for readings that are in the chunks of a compacted segment; see stripe.go
	kindRepacked = 5 // readings that a copy has got from a compacted segment, laid out as kindReadings
)

var errUnknownDevice = errors.New("it names a device that the segment does not have")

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
	return []any{
		&b.end, &b.count, &b.kind, &b.firstSlot, &b.lastSlot, &b.firstSource, &b.lastSource,
		&b.revision, &b.head, &b.checksum, &b.data,
	}
}

// headSumSQL is [batch.headSum] in SQL.
const headSumSQL = "seq_end + 3 * count + first_slot % 2147483647 + 3 * (last_slot % 2147483647)" +
	" + 5 * (first_source % 2147483647) + 7 * last_source"

// headSum is a checksum of the columns by which a query selects batches. Unlike a CRC, it is cheap to compute in SQL.
func (b *batch) headSum() int64 {
	const prime = math.MaxInt32
	return b.end + 3*b.count + b.firstSlot%prime + 3*(b.lastSlot%prime) + 5*(b.firstSource%prime) + 7*b.lastSource
}

func (b *batch) sum(segment int64) int64 {
	return codec.Checksum(b.data,
		segment, b.end, b.count, b.kind, b.firstSlot, b.lastSlot, b.firstSource, b.lastSource, b.revision)
}

// setPosition gives the batch its position, and computes the checksums, which cover the position.
func (b *batch) setPosition(segment, sequence int64) {
	b.end = sequence + b.count
	b.head = b.headSum()
	b.checksum = b.sum(segment)
}

func (b *batch) intact(segment int64) bool {
	return b.head == b.headSum() && b.checksum == b.sum(segment)
}

// hasRows reports whether the batch's data is readings.
func (b *batch) hasRows() bool { return b.kind == kindReadings || b.kind == kindRepacked }

// start returns the sequence number of the first record.
func (b *batch) start() int64 { return b.end - b.count }

// entry returns what the batch adds to its segment's entry.
func (b *batch) entry() catalog.Entry {
	return catalog.Entry{Count: b.end, Span: catalog.Span{First: b.firstSlot, Last: b.lastSlot}, Revision: int(b.revision)}
}

func newBatch(kind int64) batch {
	return batch{kind: kind, firstSlot: math.MaxInt64, lastSlot: math.MinInt64, firstSource: math.MaxInt64}
}

// include counts one more record, and widens the ranges to it.
func (b *batch) include(source, firstSlot, lastSlot int64) {
	b.count++
	b.firstSource = min(b.firstSource, source)
	b.lastSource = max(b.lastSource, source)
	b.firstSlot = min(b.firstSlot, firstSlot)
	b.lastSlot = max(b.lastSlot, lastSlot)
}
