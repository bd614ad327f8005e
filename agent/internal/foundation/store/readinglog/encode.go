package readinglog

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A batch is written column by column, as differences from the row before,
// because that is what compresses. docs/store.md has the layout.

const (
	maxBatchRecords = 256
	// maxBatchBytes ends a batch by what its rows take in a frame. It is about 32,000 numbers.
	maxBatchBytes = 288 << 10
	// The values of a batch get a zstd frame of their own from minSeparateBytes on, so that a reader which needs
	// only slots and qualities can pass over them. Fewer are quicker to decode than the extra frames would be.
	minSeparateBytes = 4 << 10

	nanosPerMilli = int64(time.Millisecond)
)

var compressor = sync.OnceValue(codec.NewCompressor)

// intColumns are the whole numbers of a reading, which follow its source.
var intColumns = []struct {
	get func(*frame.Row) int64
	set func(*frame.Row, int64)
}{
	{
		get: func(r *frame.Row) int64 { return r.Slot },
		set: func(r *frame.Row, n int64) { r.Slot = n },
	},
	{
		get: func(r *frame.Row) int64 { return r.CollectedAt / nanosPerMilli },
		set: func(r *frame.Row, n int64) { r.CollectedAt = n * nanosPerMilli },
	},
	{
		get: func(r *frame.Row) int64 { return r.DeviceTime },
		set: func(r *frame.Row, n int64) { r.DeviceTime = n },
	},
	{
		get: func(r *frame.Row) int64 { return int64(r.Revision) },
		set: func(r *frame.Row, n int64) { r.Revision = int(n) },
	},
	{
		get: func(r *frame.Row) int64 { return int64(r.Flags) },
		set: func(r *frame.Row, n int64) { r.Flags = sdk.Flags(n) },
	},
}

// rowRef is a row together with its frame, so that one batch can be made from several frames without a copy.
type rowRef struct {
	*frame.Row
	frame *frame.Frame
	// source is the index of the row's source in the roll. The encoder sets it.
	source int64
}

// indexFunc returns the index of a source in the roll of a segment or a page.
type indexFunc func(*sdk.Source) int64

// batchEncoder makes batches, which have no sequence numbers or checksums yet. It keeps its buffers for the next ones.
type batchEncoder struct {
	// batches are those that were made since reset. Their data is in compressed.
	batches    []batch
	compressed []byte

	plain codec.Encoder
	// cursors has the values that are yet to be written of each row that has any.
	cursors []valueCursor
}

// valueCursor is the values [next, end) of a row.
type valueCursor struct {
	values    *frame.Values
	next, end int
}

// reset drops the batches. Their data is overwritten by the next ones.
func (e *batchEncoder) reset() {
	e.batches = e.batches[:0]
	e.compressed = e.compressed[:0]
}

// addOutages makes batches of outages, in their order.
func (e *batchEncoder) addOutages(outages []*sdk.Outage, indexOf indexFunc) {
	for chunk := range slices.Chunk(outages, maxBatchRecords) {
		b := newBatch(kindOutages)
		for _, o := range chunk {
			source := indexOf(o.Source)
			b.include(source, o.From.UnixNano(), o.To.UnixNano()-1)
			e.plain.Int(source)
			e.plain.Int(o.From.UnixNano())
			e.plain.Int(o.To.UnixNano())
			e.plain.Int(int64(o.Quality))
			e.plain.Text(o.Reason)
		}
		e.finish(b, e.plain.Bytes())
	}
}

// addRowsBySlot sorts rows by slot and source, and makes batches of them.
func (e *batchEncoder) addRowsBySlot(rows []rowRef, indexOf indexFunc) {
	for i := range rows {
		rows[i].source = indexOf(rows[i].Source)
	}
	slices.SortStableFunc(rows, func(a, b rowRef) int {
		return cmp.Or(cmp.Compare(a.Slot, b.Slot), cmp.Compare(a.source, b.source))
	})
	for len(rows) > 0 {
		count := countForBatch(rows)
		e.addBatchOfRows(rows[:count])
		rows = rows[count:]
	}
}

// countForBatch returns how many of the first rows make one batch. Each row counts by its own size, so that one large
// device does not make the batches of all the small ones short.
func countForBatch(rows []rowRef) int {
	bytes := 0
	for i, row := range rows {
		if isBatchFull(i, bytes) {
			return i
		}
		bytes += row.frame.ValueBytes(row.Row)
	}
	return len(rows)
}

func isBatchFull(records, bytes int) bool {
	return records >= maxBatchRecords || bytes >= maxBatchBytes
}

// addBatchOfRows makes one batch of rows whose sources have their indexes.
func (e *batchEncoder) addBatchOfRows(rows []rowRef) {
	b := newBatch(kindReadings)
	var lastSource int64
	for _, row := range rows {
		b.include(row.source, row.Slot, row.Slot)
		b.revision = max(b.revision, int64(row.Revision))
		e.plain.Delta(&lastSource, row.source)
	}
	for _, column := range intColumns {
		var last int64
		for _, row := range rows {
			e.plain.Delta(&last, column.get(row.Row))
		}
	}
	valuesStart := len(e.plain.Bytes())
	e.writeValues(rows)
	valuesEnd := len(e.plain.Bytes())
	e.writeProblems(rows)

	plain := e.plain.Bytes()
	if valuesEnd-valuesStart < minSeparateBytes {
		e.finish(b, plain)
		return
	}
	e.finish(b, plain[:valuesStart], plain[valuesStart:valuesEnd], plain[valuesEnd:])
}

// writeValues writes a column for each point. A row drops out after its last point.
func (e *batchEncoder) writeValues(rows []rowRef) {
	cursors := e.cursors[:0]
	for _, row := range rows {
		if row.Points() > 0 {
			cursors = append(cursors, valueCursor{values: &row.frame.Values, next: row.Start, end: row.End})
		}
	}
	e.cursors = cursors
	defer clear(e.cursors)

	for len(cursors) > 0 {
		var column codec.Column
		someEnded := false
		for i := range cursors {
			c := &cursors[i]
			e.plain.ValueAt(&column, c.values, c.next)
			c.next++
			someEnded = someEnded || c.next == c.end
		}
		if someEnded {
			cursors = slices.DeleteFunc(cursors, func(c valueCursor) bool { return c.next == c.end })
		}
	}
}

func (e *batchEncoder) writeProblems(rows []rowRef) {
	for _, row := range rows {
		e.plain.Int(int64(len(row.Problems)))
		for _, problem := range row.Problems {
			e.plain.Int(int64(problem.Point + 1)) // sdk.AllPoints becomes 0.
			e.plain.Int(codec.QualityAndFlags(problem))
			e.plain.Text(problem.Reason)
			e.plain.Value(&codec.Column{}, problem.Suspect)
		}
	}
}

// finish compresses what has been written as the data of a batch, with a zstd frame for each part of it.
func (e *batchEncoder) finish(b batch, parts ...[]byte) {
	start := len(e.compressed)
	for _, part := range parts {
		e.compressed = compressor().EncodeAll(part, e.compressed)
	}
	b.data = slices.Clip(e.compressed[start:])
	e.batches = append(e.batches, b)
	e.plain.Reset()
}
