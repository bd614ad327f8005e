package readinglog

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A batch is written column by column, as differences from the row before,
// because that is what compresses. docs/store.md has the layout.

const nanosPerMilli = int64(time.Millisecond)

// intColumns are the whole numbers of a reading, which follow its source.
var intColumns = []struct {
	get func(*sdk.Reading) int64
	set func(*sdk.Reading, int64)
}{
	{
		get: func(r *sdk.Reading) int64 { return r.Slot.UnixNano() },
		set: func(r *sdk.Reading, n int64) { r.Slot = wire.Time(n) },
	},
	{
		get: func(r *sdk.Reading) int64 { return wire.Nanos(r.CollectedAt) / nanosPerMilli },
		set: func(r *sdk.Reading, n int64) { r.CollectedAt = wire.OptionalTime(n * nanosPerMilli) },
	},
	{
		get: func(r *sdk.Reading) int64 { return wire.Nanos(r.DeviceTime) },
		set: func(r *sdk.Reading, n int64) { r.DeviceTime = wire.OptionalTime(n) },
	},
	{
		get: func(r *sdk.Reading) int64 { return int64(r.Revision) },
		set: func(r *sdk.Reading, n int64) { r.Revision = int(n) },
	},
	{
		get: func(r *sdk.Reading) int64 { return int64(r.Flags) },
		set: func(r *sdk.Reading, n int64) { r.Flags = sdk.Flags(n) },
	},
}

// numbered is a record with the index of its source in the segment's roll.
type numbered[R any] struct {
	source int64
	record R
}

func encodeReadings(readings []numbered[*sdk.Reading]) []byte {
	var e codec.Encoder
	var lastSource int64
	maxPoints := 0
	for _, r := range readings {
		e.Delta(&lastSource, r.source)
		maxPoints = max(maxPoints, len(r.record.Values))
	}

	for _, column := range intColumns {
		var last int64
		for _, r := range readings {
			e.Delta(&last, column.get(r.record))
		}
	}

	for point := range maxPoints {
		var column codec.Column
		for _, r := range readings {
			if point < len(r.record.Values) {
				e.Value(&column, r.record.Values[point])
			}
		}
	}

	for _, r := range readings {
		e.Int(int64(len(r.record.Problems)))
		for _, problem := range r.record.Problems {
			e.Int(int64(problem.Point + 1)) // sdk.AllPoints becomes 0.
			e.Int(codec.QualityAndFlags(problem))
			e.Text(problem.Reason)
			e.Value(&codec.Column{}, problem.Suspect)
		}
	}
	return e.Bytes()
}

// readingRow is one row of a batch that is being decoded.
type readingRow struct {
	reading *sdk.Reading // nil if it is not wanted
	source  int
	points  int
}

// decodeReadings builds only the readings whose sources are wanted, or all if wanted is nil. Skipping a reading is
// cheaper than building it.
func decodeReadings(d *codec.Decoder, count int, sources []*sdk.Source, wanted []bool) []sdk.Record {
	// With a constant capacity, these two stay on the stack.
	rows := slices.Grow(make([]readingRow, 0, maxBatchRecords), count)[:count]
	kept := make([]int, 0, maxBatchRecords) // the indexes of the wanted rows

	var lastSource int64
	maxPoints := 0
	keptPoints := 0
	for i := range rows {
		source := d.Index(d.Delta(&lastSource), len(sources))
		points := len(sources[source].Points)
		rows[i] = readingRow{source: source, points: points}
		maxPoints = max(maxPoints, points)
		if wanted == nil || wanted[source] {
			kept = append(kept, i)
			keptPoints += points
		}
	}

	// The whole batch takes three allocations.
	readings := make([]sdk.Reading, len(kept))
	values := make([]sdk.Value, keptPoints)
	records := make([]sdk.Record, len(kept))
	for i, index := range kept {
		row := &rows[index]
		row.reading = &readings[i]
		row.reading.Source = sources[row.source]
		row.reading.Values = values[:row.points:row.points]
		values = values[row.points:]
		records[i] = row.reading
	}

	decodeIntColumns(d, count, kept, readings)
	decodeValues(d, rows, maxPoints)
	decodeProblems(d, rows)
	return records
}

func decodeIntColumns(d *codec.Decoder, count int, kept []int, readings []sdk.Reading) {
	for _, column := range intColumns {
		var value int64
		rowsRead := 0
		for i, index := range kept {
			value += d.Sum(index + 1 - rowsRead)
			rowsRead = index + 1
			column.set(&readings[i], value)
		}
		d.Sum(count - rowsRead)
	}
}

func decodeValues(d *codec.Decoder, rows []readingRow, maxPoints int) {
	for point := range maxPoints {
		var column codec.Column
		for _, row := range rows {
			if point >= row.points {
				continue
			}
			if row.reading == nil {
				d.SkipValue(&column)
			} else {
				row.reading.Values[point] = d.Value(&column)
			}
		}
	}
}

func decodeProblems(d *codec.Decoder, rows []readingRow) {
	for _, row := range rows {
		for range d.Length() {
			var problem sdk.Problem
			problem.Point = d.Index(d.Int(), row.points+1) - 1
			qualityAndFlags := d.Int()
			problem.Reason = d.Text()
			problem.Suspect = d.Value(&codec.Column{})
			if row.reading != nil {
				row.reading.Problems = append(row.reading.Problems, codec.WithQualityAndFlags(problem, qualityAndFlags))
			}
		}
	}
}

func encodeOutages(outages []numbered[*sdk.Outage]) []byte {
	var e codec.Encoder
	for _, o := range outages {
		e.Int(o.source)
		e.Int(o.record.From.UnixNano())
		e.Int(o.record.To.UnixNano())
		e.Int(int64(o.record.Quality))
		e.Text(o.record.Reason)
	}
	return e.Bytes()
}

func decodeOutages(d *codec.Decoder, count int, sources []*sdk.Source) []sdk.Record {
	records := make([]sdk.Record, count)
	for i := range records {
		outage := &sdk.Outage{}
		outage.Source = sources[d.Index(d.Int(), len(sources))]
		outage.From = wire.Time(d.Int())
		outage.To = wire.Time(d.Int())
		outage.Quality = sdk.Quality(d.Int())
		outage.Reason = d.Text()
		records[i] = outage
	}
	return records
}
