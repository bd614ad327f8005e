package frame

import (
	"slices"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Of returns a frame with the readings and outages among records.
func Of(records ...sdk.Record) *Frame {
	f := &Frame{}
	for _, record := range records {
		switch r := record.(type) {
		case *sdk.Reading:
			f.AddReading(r)
		case *sdk.Outage:
			f.Outages = append(f.Outages, r)
		}
	}
	return f
}

// AddReading appends a copy of a reading. The pointer is valid until the next row is added.
func (f *Frame) AddReading(r *sdk.Reading) *Row {
	row := f.Add(Row{
		Source:      r.Source,
		Slot:        r.Slot.UnixNano(),
		CollectedAt: wire.Nanos(r.CollectedAt),
		DeviceTime:  wire.Nanos(r.DeviceTime),
		Revision:    r.Revision,
		Flags:       r.Flags,
		Problems:    slices.Clone(r.Problems),
	}, len(r.Values))
	for point, value := range r.Values {
		f.Values.Set(row.Start+point, value)
	}
	return row
}

// Reading returns a copy of a row as a reading, with its times in UTC.
func (f *Frame) Reading(row *Row) *sdk.Reading {
	reading := f.readingWith(row, make([]sdk.Value, row.Points()))
	return &reading
}

// Records returns the outages, and then a copy of each row as a reading.
func (f *Frame) Records() []sdk.Record {
	records := make([]sdk.Record, 0, f.Len())
	for _, outage := range f.Outages {
		records = append(records, outage)
	}

	readings := make([]sdk.Reading, len(f.Rows))
	values := make([]sdk.Value, f.Values.Len())
	for i := range f.Rows {
		row := &f.Rows[i]
		readings[i] = f.readingWith(row, values[row.Start:row.End:row.End])
		records = append(records, &readings[i])
	}
	return records
}

// readingWith returns a row as a reading whose values are in the given slice.
func (f *Frame) readingWith(row *Row, values []sdk.Value) sdk.Reading {
	for point := range values {
		values[point] = f.Value(row, point)
	}
	return sdk.Reading{
		Source:      row.Source,
		Slot:        wire.Time(row.Slot),
		CollectedAt: wire.OptionalTime(row.CollectedAt),
		DeviceTime:  wire.OptionalTime(row.DeviceTime),
		Revision:    row.Revision,
		Flags:       row.Flags,
		Values:      values,
		Problems:    slices.Clone(row.Problems),
	}
}
