package readinglog

import (
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// decode replaces a frame's records with the batch's, in the order of their positions. wanted, unless it is nil, has an
// element for each source, and the readings of a source whose element is false are left out. Outages are never left
// out. After an error the frame is empty.
func (b *batch) decode(into *frame.Frame, sources []*sdk.Source, wanted []bool) error {
	into.Reset()
	if b.lastSource >= int64(len(sources)) {
		return errUnknownDevice
	}
	var err error
	switch b.kind {
	case kindReadings, kindRepacked, kindOutages:
		err = b.decodePlain(into, sources, wanted)
	default:
		err = codec.ErrMalformed
	}
	if err != nil {
		into.Reset()
	}
	return err
}

var batchDecoders = sync.Pool{New: func() any { return &batchDecoder{} }}

// decodePlain decodes a batch that a [batchEncoder] has made.
func (b *batch) decodePlain(into *frame.Frame, sources []*sdk.Source, wanted []bool) error {
	d := batchDecoders.Get().(*batchDecoder)
	defer batchDecoders.Put(d)
	if err := d.begin(b.data); err != nil {
		return err
	}
	if b.kind == kindOutages {
		d.readOutages(into, int(b.count), sources)
	} else {
		d.readRows(into, int(b.count), sources, wanted)
	}
	if d.Err() != nil || d.Remaining() > 0 {
		return codec.ErrMalformed
	}
	return nil
}

// decodeSlots is [batch.decode] for a caller that needs no values. It leaves them out where that is quicker.
func (b *batch) decodeSlots(into *frame.Frame, sources []*sdk.Source) error {
	if !b.hasRows() || b.lastSource >= int64(len(sources)) {
		return b.decode(into, sources, nil)
	}
	slots, problems, ok := withoutValues(b.data)
	if !ok {
		return b.decode(into, sources, nil)
	}

	into.Reset()
	d := batchDecoders.Get().(*batchDecoder)
	defer batchDecoders.Put(d)
	if err := d.begin(slots, problems); err != nil {
		return err
	}
	d.readSources(into, int(b.count), sources, nil)
	d.readIntColumns(into)
	d.readProblems(into)
	if d.Err() != nil || d.Remaining() > 0 {
		into.Reset()
		return codec.ErrMalformed
	}
	return nil
}

// withoutValues returns the zstd frames before and after that of a batch's values, if they have one of their own.
func withoutValues(data []byte) (slots, problems []byte, ok bool) {
	slots, rest, err := codec.CutFrame(data)
	if err != nil || len(rest) == 0 {
		return nil, nil, false
	}
	_, problems, err = codec.CutFrame(rest)
	return slots, problems, err == nil
}

// batchDecoder reads one batch after another, and keeps its buffers.
type batchDecoder struct {
	codec.Decoder
	plain []byte
	// rows has every row of the batch, and unfinished those with values that are yet to be read.
	rows, unfinished []decodedRow
}

// decodedRow is one row of a batch that is being decoded.
type decodedRow struct {
	points int
	// index is the row's place among the frame's rows, or notWanted. start is that of its first value.
	index, start int
}

const notWanted = -1

// begin decompresses the parts of a batch, and goes to the start of the first.
func (d *batchDecoder) begin(parts ...[]byte) (err error) {
	d.plain = d.plain[:0]
	for _, part := range parts {
		d.plain, err = codec.Decompress(part, d.plain)
		if err != nil {
			return err
		}
	}
	d.Decoder = *codec.NewDecoder(d.plain)
	return nil
}

// readRows adds the rows whose sources are wanted, or all if wanted is nil.
func (d *batchDecoder) readRows(into *frame.Frame, count int, sources []*sdk.Source, wanted []bool) {
	d.readSources(into, count, sources, wanted)
	d.readIntColumns(into)

	end := 0
	for i, row := range d.rows {
		if row.index != notWanted {
			d.rows[i].start = end
			into.Rows[row.index].Start = end
			end += row.points
			into.Rows[row.index].End = end
		}
	}
	into.Values.Extend(end)
	d.readValues(&into.Values)
	d.readProblems(into)
}

// readSources adds the wanted rows, with no points yet.
func (d *batchDecoder) readSources(into *frame.Frame, count int, sources []*sdk.Source, wanted []bool) {
	d.rows = d.rows[:0]
	var lastSource int64
	for range count {
		source := d.Index(d.Delta(&lastSource), len(sources))
		if d.Err() != nil {
			return
		}
		row := decodedRow{points: len(sources[source].Points), index: notWanted}
		if wanted == nil || wanted[source] {
			row.index = len(into.Rows)
			into.Rows = append(into.Rows, frame.Row{Source: sources[source]})
		}
		d.rows = append(d.rows, row)
	}
}

func (d *batchDecoder) readIntColumns(into *frame.Frame) {
	for _, column := range intColumns {
		var value int64
		rowsRead := 0
		for i, row := range d.rows {
			if row.index != notWanted {
				value += d.Sum(i + 1 - rowsRead)
				rowsRead = i + 1
				column.set(&into.Rows[row.index], value)
			}
		}
		d.Sum(len(d.rows) - rowsRead)
	}
}

// readValues reads a column for each point. A row drops out after its last point.
func (d *batchDecoder) readValues(values *frame.Values) {
	d.unfinished = append(d.unfinished[:0], d.rows...)
	rows := d.unfinished
	point := 0
	for {
		rows = slices.DeleteFunc(rows, func(row decodedRow) bool { return row.points == point })
		if len(rows) == 0 {
			return
		}
		shortest := slices.MinFunc(rows, func(a, b decodedRow) int { return a.points - b.points })
		for ; point < shortest.points; point++ {
			d.readColumn(values, rows, point)
		}
	}
}

func (d *batchDecoder) readColumn(values *frame.Values, rows []decodedRow, point int) {
	var column codec.Column
	for _, row := range rows {
		if row.index == notWanted {
			d.SkipValue(&column)
		} else {
			d.ValueInto(&column, values, row.start+point)
		}
	}
}

func (d *batchDecoder) readProblems(into *frame.Frame) {
	for _, row := range d.rows {
		for range d.Length() {
			var problem sdk.Problem
			problem.Point = d.Index(d.Int(), row.points+1) - 1
			qualityAndFlags := d.Int()
			problem.Reason = d.Text()
			problem.Suspect = d.Value(&codec.Column{})
			if row.index != notWanted {
				decoded := &into.Rows[row.index]
				decoded.Problems = append(decoded.Problems, codec.WithQualityAndFlags(problem, qualityAndFlags))
			}
		}
	}
}

func (d *batchDecoder) readOutages(into *frame.Frame, count int, sources []*sdk.Source) {
	for range count {
		outage := &sdk.Outage{}
		outage.Source = sources[d.Index(d.Int(), len(sources))]
		outage.From = wire.Time(d.Int())
		outage.To = wire.Time(d.Int())
		outage.Quality = sdk.Quality(d.Int())
		outage.Reason = d.Text()
		into.Outages = append(into.Outages, outage)
	}
}
