package deliver

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/consumer"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxBatchBytes is well under the largest message that a plugin takes.
	maxBatchBytes = 8 << 20
	// maxScanned ends a batch for an output that selects little, so that its cursor moves.
	maxScanned = 200_000
)

// batch is the records that an output selects between its cursor and an end.
type batch struct {
	records   []sdk.Record
	positions []store.Position
	// sentAhead has the ids of the events that the batch leaves out, because they were sent before they were stored.
	sentAhead []string
	end       store.Positions
	bytes     int
	// scanned counts the records that the batch spans, selected or not.
	scanned int
	// full is set if the batch has reached a limit, so that more records are waiting in the store.
	full bool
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
		return len(b.records) >= d.size.limit() || b.bytes >= maxBatchBytes || b.scanned >= maxScanned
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
func (d *Delivery) gather(isFull batchLimit) (*batch, error) {
	b := &batch{end: d.cursor.At}
	ends, _ := d.store.Ends()
	all := d.cursor.Series
	for i := range all {
		series := all[(d.order.first+i)%len(all)]
		visit := func(at store.Position, records []sdk.Record) (int, error) {
			b.end[series] = at
			return d.fill(b, series, records, isFull), nil
		}
		end, err := consumer.Scan(d.consumer.Reader(), series, b.end[series], ends[series], visit)
		if err != nil {
			return nil, err
		}
		b.end[series] = end
	}
	return b, nil
}

// fill extends a batch over the records that begin at its end, and returns how many it had room for.
func (d *Delivery) fill(b *batch, series store.Series, records []sdk.Record, isFull batchLimit) int {
	for i, record := range records {
		if isFull(b, series) {
			b.full = true
			return i
		}
		event, isEvent := record.(*sdk.Event)
		switch {
		case isEvent && d.ahead.taken[event.ID]:
			b.sentAhead = append(b.sentAhead, event.ID)
		case d.selects(record):
			b.records = append(b.records, record)
			b.positions = append(b.positions, b.end[series])
			b.bytes += estimateBytes(record)
		}
		b.end[series] = b.end[series].Add(1)
		b.scanned++
	}
	return len(records)
}

// These are rough sizes on the way to an output.
const (
	recordBytes  = 64
	valueBytes   = 10
	problemBytes = 32
	// An output may write a block's samples as text, which makes them about sampleExpansion times larger.
	sampleExpansion = 4
)

// estimateBytes returns the approximate size of a record as it is sent to an output.
func estimateBytes(record sdk.Record) int {
	bytes := recordBytes
	switch r := record.(type) {
	case *sdk.Block:
		bytes += sampleExpansion * len(r.Data)
	case *sdk.Event:
		for name, value := range r.Fields {
			bytes += len(name) + len(value.String())
		}
	case *sdk.Reading:
		for _, value := range r.Values {
			bytes += valueBytes
			if value.Type() == sdk.String {
				bytes += len(value.String())
			}
		}
		for _, p := range r.Problems {
			bytes += problemBytes + len(p.Reason) + len(p.Suspect.String())
		}
	}
	return bytes
}
