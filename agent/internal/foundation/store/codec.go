package store

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A batch is written column by column, as differences from the row before,
// because that is what compresses. docs/store.md has the layout.

// A value starts with one of these tags.
const (
	tagNone = iota
	tagFloat
	tagInt
	tagUint
	tagFalse
	tagTrue
	tagString
	// tagDecimal + n is a float that is a whole number divided by 10ⁿ, as
	// scaled registers are. It takes a byte or two in place of eight.
	tagDecimal = 16
	maxPlaces  = 12
)

var errGarbled = errors.New("its bytes do not decode")

// column is what the next value is written as a difference from.
type column struct {
	places int
	last   int64
}

type encoder struct{ b []byte }

func (e *encoder) number(n int64) { e.b = binary.AppendVarint(e.b, n) }

func (e *encoder) delta(last *int64, n int64) {
	e.number(n - *last) // wraps, and the decoder wraps back
	*last = n
}

func (e *encoder) text(s string) {
	e.number(int64(len(s)))
	e.b = append(e.b, s...)
}

func (e *encoder) tag(tag int) { e.b = append(e.b, byte(tag)) }

func (e *encoder) value(c *column, v sdk.Value) {
	switch v.Type() {
	case sdk.Float:
		e.float(c, v.Float())
	case sdk.Int:
		e.tag(tagInt)
		e.delta(&c.last, v.Int()) //nolint:forbidigo // its type is checked above
	case sdk.Uint:
		e.tag(tagUint)
		e.delta(&c.last, int64(v.Uint())) //nolint:forbidigo // its type is checked above
	case sdk.Bool:
		e.tag(tagFalse + int(v.Float()))
	case sdk.String:
		e.tag(tagString)
		e.text(v.String())
	default:
		e.tag(tagNone)
	}
}

func (e *encoder) float(c *column, f float64) {
	for i := range maxPlaces + 1 {
		places := (c.places + i) % (maxPlaces + 1) // the column's last is the likeliest
		scaled := math.Round(f * math.Pow10(places))
		if math.Abs(scaled) < 1<<53 && math.Float64bits(decimal(int64(scaled), places)) == math.Float64bits(f) {
			c.places = places
			e.tag(tagDecimal + places)
			e.delta(&c.last, int64(scaled))
			return
		}
	}
	e.tag(tagFloat)
	e.b = binary.LittleEndian.AppendUint64(e.b, math.Float64bits(f))
}

func decimal(digits int64, places int) float64 { return float64(digits) / math.Pow10(places) }

// decoder yields zeros after its first error.
type decoder struct {
	b   []byte
	at  int
	err error
}

func (d *decoder) left() int { return len(d.b) - d.at }
func (d *decoder) fail() {
	d.at = len(d.b)
	d.err = errGarbled
}

func (d *decoder) take(n int) []byte {
	if n > d.left() {
		d.fail()
		return make([]byte, n)
	}
	d.at += n
	return d.b[d.at-n : d.at]
}

func (d *decoder) number() int64 { return d.sum(1) }

// sum adds up the next so many numbers.
func (d *decoder) sum(count int) (sum int64) {
	b := d.b
	at := d.at
	for range count {
		if at < len(b) && b[at] < 0x80 { // as nearly all differences are
			zigzag := int64(b[at])
			sum = sum + (zigzag>>1 ^ -(zigzag & 1))
			at = at + 1
			continue
		}
		n, size := binary.Varint(b[at:])
		if size <= 0 {
			d.fail()
			return 0
		}
		sum = sum + n
		at = at + size
	}
	d.at = at
	return sum
}

func (d *decoder) delta(last *int64) int64 {
	*last += d.number()
	return *last
}

// within returns n if it is in [0, limit), and otherwise fails and returns 0.
func (d *decoder) within(n int64, limit int) int {
	if n < 0 || n >= int64(limit) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) length() int  { return d.within(d.number(), d.left()+1) }
func (d *decoder) text() string { return string(d.take(d.length())) }

func isDecimal(tag int) bool { return tag >= tagDecimal && tag <= tagDecimal+maxPlaces }

// pass reads past a value, and spares a decimal its division.
func (d *decoder) pass(c *column) {
	if d.left() == 0 || !isDecimal(int(d.b[d.at])) {
		d.value(c)
		return
	}
	d.at++
	d.delta(&c.last)
}

func (d *decoder) value(c *column) sdk.Value {
	switch tag := int(d.take(1)[0]); {
	case isDecimal(tag):
		return sdk.FloatValue(decimal(d.delta(&c.last), tag-tagDecimal))
	case tag == tagFloat:
		return sdk.FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(d.take(8))))
	case tag == tagInt:
		return sdk.IntValue(d.delta(&c.last))
	case tag == tagUint:
		return sdk.UintValue(uint64(d.delta(&c.last)))
	case tag == tagFalse, tag == tagTrue:
		return sdk.BoolValue(tag == tagTrue)
	case tag == tagString:
		return sdk.StringValue(d.text())
	case tag != tagNone:
		d.fail()
	}
	return sdk.Value{}
}

// readingColumns are the whole numbers of a reading, after its source.
var readingColumns = []struct {
	get func(*sdk.Reading) int64
	set func(*sdk.Reading, int64)
}{
	{func(r *sdk.Reading) int64 { return r.Slot.UnixNano() }, func(r *sdk.Reading, n int64) { r.Slot = wire.Time(n) }},
	{func(r *sdk.Reading) int64 { return wire.Nanos(r.CollectedAt) / 1e6 }, func(r *sdk.Reading, n int64) { r.CollectedAt = wire.OptionalTime(n * 1e6) }},
	{func(r *sdk.Reading) int64 { return wire.Nanos(r.DeviceTime) }, func(r *sdk.Reading, n int64) { r.DeviceTime = wire.OptionalTime(n) }},
	{func(r *sdk.Reading) int64 { return int64(r.Revision) }, func(r *sdk.Reading, n int64) { r.Revision = int(n) }},
	{func(r *sdk.Reading) int64 { return int64(r.Flags) }, func(r *sdk.Reading, n int64) { r.Flags = sdk.Flags(n) }},
}

// numbered is a record with the index of its source in the segment's roll.
type numbered[R any] struct {
	source int64
	record R
}

func encodeReadings(readings []numbered[*sdk.Reading]) []byte {
	var e encoder
	var last int64
	width := 0
	for _, r := range readings {
		e.delta(&last, r.source)
		width = max(width, len(r.record.Values))
	}
	for _, c := range readingColumns {
		last = 0
		for _, r := range readings {
			e.delta(&last, c.get(r.record))
		}
	}
	for point := range width {
		var c column
		for _, r := range readings {
			if point < len(r.record.Values) {
				e.value(&c, r.record.Values[point])
			}
		}
	}
	for _, r := range readings {
		e.number(int64(len(r.record.Problems)))
		for _, p := range r.record.Problems {
			e.number(int64(p.Point + 1))
			e.number(codec.QualityAndFlags(p))
			e.text(p.Reason)
			e.value(&column{}, p.Suspect)
		}
	}
	return e.b
}

// decodeReadings builds only the readings whose sources are wanted, or with nil
// all. Building them costs more than reading past them.
func decodeReadings(d *decoder, count int, sources []*sdk.Source, wanted []bool) []sdk.Record {
	type row struct {
		*sdk.Reading // nil if it is not wanted
		source       int
		points       int
	}
	rows := slices.Grow(make([]row, 0, batchRecords), count)[:count] // on the stack
	var last int64
	width := 0
	kept := make([]int, 0, batchRecords)
	total := 0
	for i := range rows {
		source := d.within(d.delta(&last), len(sources))
		rows[i] = row{source: source, points: len(sources[source].Points)}
		width = max(width, rows[i].points)
		if wanted == nil || wanted[source] {
			kept = append(kept, i)
			total = total + rows[i].points
		}
	}
	readings := make([]sdk.Reading, len(kept))
	values := make([]sdk.Value, total)
	records := make([]sdk.Record, len(kept))
	for i, at := range kept {
		r := &rows[at]
		r.Reading = &readings[i]
		records[i] = &readings[i]
		r.Source = sources[r.source]
		r.Values = values[:r.points:r.points]
		values = values[r.points:]
	}
	for _, c := range readingColumns {
		last := int64(0)
		next := 0
		for i, at := range kept {
			last = last + d.sum(at+1-next)
			next = at + 1
			c.set(&readings[i], last)
		}
		d.sum(count - next)
	}
	for point := range width {
		var c column
		for _, r := range rows {
			switch {
			case point >= r.points:
			case r.Reading == nil:
				d.pass(&c)
			default:
				r.Values[point] = d.value(&c)
			}
		}
	}
	for _, r := range rows {
		for range d.length() {
			p := sdk.Problem{Point: d.within(d.number(), r.points+1) - 1}
			qualityAndFlags := d.number()
			p.Reason = d.text()
			p.Suspect = d.value(&column{})
			if r.Reading != nil {
				r.Problems = append(r.Problems, codec.WithQualityAndFlags(p, qualityAndFlags))
			}
		}
	}
	return records
}

func encodeOutages(outages []numbered[*sdk.Outage]) []byte {
	var e encoder
	for _, n := range outages {
		o := n.record
		for _, number := range []int64{n.source, o.From.UnixNano(), o.To.UnixNano(), int64(o.Quality)} {
			e.number(number)
		}
		e.text(o.Reason)
	}
	return e.b
}

func decodeOutages(d *decoder, count int, sources []*sdk.Source) []sdk.Record {
	records := make([]sdk.Record, count)
	for i := range records {
		source := sources[d.within(d.number(), len(sources))]
		records[i] = &sdk.Outage{
			Source:  source,
			From:    wire.Time(d.number()),
			To:      wire.Time(d.number()),
			Quality: sdk.Quality(d.number()),
			Reason:  d.text(),
		}
	}
	return records
}
