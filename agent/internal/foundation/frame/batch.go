package frame

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Batch is records of every kind in one order, as an output gets them. Its readings are the rows of a frame.
// The zero value is empty and ready to use.
type Batch struct {
	// Kinds has the kind of each record. The record is the next unused one of Readings.Rows, or of Others.
	Kinds    []sdk.Kind
	Readings Frame
	Others   []sdk.Record
}

// BatchOf returns a batch of records.
func BatchOf(records ...sdk.Record) *Batch {
	b := &Batch{}
	for _, record := range records {
		b.Add(record)
	}
	return b
}

// Len returns the number of records.
func (b *Batch) Len() int { return len(b.Kinds) }

// Add appends a record of any kind.
func (b *Batch) Add(record sdk.Record) {
	b.Kinds = append(b.Kinds, record.Kind())
	if reading, ok := record.(*sdk.Reading); ok {
		b.Readings.AddReading(reading)
		return
	}
	b.Others = append(b.Others, record)
}

// AddRow appends a copy of a frame's row. The two rows share their Problems.
func (b *Batch) AddRow(f *Frame, row *Row) {
	b.Kinds = append(b.Kinds, sdk.KindReading)
	b.Readings.AddFrom(f, row)
}

// Records returns the records in their order, with a copy of each row as a reading.
func (b *Batch) Records() []sdk.Record {
	readings := b.Readings.Records()
	others := b.Others
	records := make([]sdk.Record, len(b.Kinds))
	for i, kind := range b.Kinds {
		if kind == sdk.KindReading {
			records[i] = readings[0]
			readings = readings[1:]
		} else {
			records[i] = others[0]
			others = others[1:]
		}
	}
	return records
}

// Reset empties the batch, and keeps its memory for the next records.
func (b *Batch) Reset() {
	b.Kinds = b.Kinds[:0]
	b.Readings.Reset()
	b.Others = slices.Delete(b.Others, 0, len(b.Others))
}
