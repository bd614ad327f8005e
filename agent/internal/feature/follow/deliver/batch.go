package deliver

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/consumer"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxScanned and maxScannedBytes end a batch for an output that selects little, so that its cursor moves.
	maxScanned      = 200_000
	maxScannedBytes = 64 << 20
)

// batch is the records that an output selects between its cursor and an end.
type batch struct {
	records   frame.Batch
	positions []store.Position
	// sentAhead has the ids of the events that the batch leaves out, because they were sent before they were stored.
	sentAhead []string
	end       store.Positions
	size      recordsSize
	// scanned and scannedBytes count the records that the batch spans, selected or not.
	scanned, scannedBytes int
	// full is set if the batch has reached a limit, so that more records are waiting in the store.
	full bool

	// read is the store's batch from which records are being taken.
	read frame.Frame
	// probe stands for each row when the output is asked whether it selects that.
	probe sdk.Reading
}

// reset begins a new batch in the memory of the last.
func (b *batch) reset(from store.Positions) {
	b.records.Reset()
	*b = batch{records: b.records, positions: b.positions[:0], end: from, read: b.read}
}

// pass moves the end of a series past one record.
func (b *batch) pass(series store.Series, bytes int) {
	b.end[series] = b.end[series].Add(1)
	b.scanned++
	b.scannedBytes += bytes
}

// batchLimit reports whether a batch must take no more records of a series.
type batchLimit func(b *batch, series store.Series) bool

// nextBatch gathers what the output is to get next.
func (d *Delivery) nextBatch() (*batch, error) {
	// A batch has one lineage, so it ends where the next begins.
	lineage, lineageEnd := d.store.LineageAt(d.consumer.Position(store.Readings))
	d.setLineage(lineage)
	isFull := func(b *batch, series store.Series) bool {
		if series == store.Readings && b.end[series].Compare(lineageEnd) >= 0 {
			return true
		}
		return d.size.isReachedBy(b.size) || b.scanned >= maxScanned || b.scannedBytes >= maxScannedBytes
	}

	for {
		b, err := d.gather(isFull)
		if err != nil {
			return nil, err
		}
		// The batch is gathered again if the disk limit may have taken some of it meanwhile.
		intact := d.cursor.Sending(b.end)
		if intact {
			return b, nil
		}
	}
}

// gather reads each series from the cursor until the batch is full or the series ends.
// The batch is valid until the next call.
func (d *Delivery) gather(isFull batchLimit) (*batch, error) {
	b := &d.batch
	b.reset(d.cursor.At)
	g := gatherer{batch: b, isFull: isFull, selects: d.selects, takenAhead: d.ahead.taken}
	ends, _ := d.store.Ends()
	all := d.cursor.Series
	for i := range all {
		series := all[(d.order.first+i)%len(all)]
		if err := g.scan(d.consumer.Reader(), series, ends[series]); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// gatherer fills one batch.
type gatherer struct {
	*batch
	isFull     batchLimit
	selects    func(sdk.Record) bool
	takenAhead map[string]bool
}

func (g gatherer) scan(reader *store.Reader, series store.Series, limit store.Position) error {
	var end store.Position
	var err error
	if series == store.Readings {
		end, err = consumer.ScanFrames(reader, g.end[series], limit, &g.read, g.takeFrame)
	} else {
		end, err = consumer.Scan(reader, series, g.end[series], limit, func(at store.Position, records []sdk.Record) (int, error) {
			g.end[series] = at
			for i, record := range records {
				if !g.takeRecord(series, record) {
					return i, nil
				}
			}
			return len(records), nil
		})
	}
	g.end[series] = end
	return err
}

// takeFrame extends the batch over a frame that begins at a position, and returns how many records it had room for.
func (g gatherer) takeFrame(at store.Position, f *frame.Frame) (int, error) {
	g.end[store.Readings] = at
	for i, outage := range f.Outages {
		if !g.takeRecord(store.Readings, outage) {
			return i, nil
		}
	}
	for i := range f.Rows {
		if !g.takeRow(f, &f.Rows[i]) {
			return len(f.Outages) + i, nil
		}
	}
	return f.Len(), nil
}

// hasRoom notes that the batch is full, if it is.
func (g gatherer) hasRoom(series store.Series) bool {
	if g.isFull(g.batch, series) {
		g.full = true
		return false
	}
	return true
}

// takeRow extends the batch over the reading at its end, unless it is full.
func (g gatherer) takeRow(f *frame.Frame, row *frame.Row) bool {
	if !g.hasRoom(store.Readings) {
		return false
	}
	bytes := recordBytes + f.ValueBytes(row) + problemBytes*len(row.Problems)
	g.probe.Source = row.Source
	g.probe.Slot = time.Unix(0, row.Slot)
	if g.selects(&g.probe) {
		g.records.AddRow(f, row)
		g.positions = append(g.positions, g.end[store.Readings])
		g.size.add(sdk.KindReading, bytes)
	}
	g.pass(store.Readings, bytes)
	return true
}

// takeRecord is takeRow for the other kinds of record.
func (g gatherer) takeRecord(series store.Series, record sdk.Record) bool {
	if !g.hasRoom(series) {
		return false
	}
	bytes := estimateBytes(record)
	event, isEvent := record.(*sdk.Event)
	switch {
	case isEvent && g.takenAhead[event.ID]:
		g.sentAhead = append(g.sentAhead, event.ID)
	case g.selects(record):
		g.records.Add(record)
		g.positions = append(g.positions, g.end[series])
		g.size.add(record.Kind(), bytes)
	}
	g.pass(series, bytes)
	return true
}
