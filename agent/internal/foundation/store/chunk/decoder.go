package chunk

import (
	"math"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Selection says which rows of a chunk to decode.
type Selection struct {
	// The rows' offsets are in [From, End).
	From, End int32
	// Wanted, unless it is nil, says for each source whether to decode its rows.
	Wanted []bool
	// SlotsOnly leaves out the values, so that the rows have no points.
	SlotsOnly bool
}

// Points returns how many points a decoded row of a source has.
func (s Selection) Points(source *sdk.Source) int {
	if s.SlotsOnly {
		return 0
	}
	return len(source.Points)
}

// All selects every row.
var All = Selection{End: math.MaxInt32}

// Wants reports whether the rows of a source are selected.
func (s Selection) Wants(source int) bool {
	return s.Wanted == nil || source < len(s.Wanted) && s.Wanted[source]
}

// Decoder reads chunks, and keeps its memory from one to the next. The zero value is ready to use.
type Decoder struct {
	streams       streamReader
	times, values columnReader
	texts         []string
	details       *codec.Decoder

	keys                     []Key
	rows, previousRows       rowColumns
	offsets, previousOffsets []int64
	firsts                   firsts
	// filled counts the device's rows that have values, and targets lists those of them that are selected.
	filled                      int
	targets                     []target
	types, numbers, corrections []int64
}

// target says where the values of a row go.
type target struct {
	index int // among the device's rows that have values
	start int // in the frame's values
}

// Keys returns the keys of all rows of a chunk, without Row. They are valid until the next call of the decoder.
func (d *Decoder) Keys(data []byte) ([]Key, error) {
	d.streams.reset(data)
	d.firsts.reset()
	d.keys = d.keys[:0]
	d.previousOffsets = d.previousOffsets[:0]

	r := d.streams.nextSection()
	total := r.index(r.number(), MaxRows+1)
	var source int64
	for len(d.keys) < total {
		step := r.number()
		source += step
		count := r.index(r.number(), total-len(d.keys)+1)
		if count == 0 || step == 0 && len(d.keys) > 0 {
			return nil, codec.ErrMalformed
		}
		d.offsets = resize(d.offsets, count)
		readRelative(&r, column{values: &d.offsets, bases: [2]*[]int64{&d.previousOffsets}}, &d.firsts.offset)
		d.previousOffsets = append(d.previousOffsets[:0], d.offsets...)
		for _, offset := range d.offsets {
			key := Key{Source: int32(r.index(source, math.MaxInt32)), Offset: int32(r.index(offset, math.MaxInt32))}
			d.keys = append(d.keys, key)
		}
	}
	if !r.isFinished() {
		return nil, codec.ErrMalformed
	}
	return d.keys, nil
}

// Decode appends the selected rows of a chunk to a frame, and their keys to keys. sources is the segment's roll.
// After an error it returns keys as they were, and the frame may have rows that must not be used.
func (d *Decoder) Decode(keys []Key, f *frame.Frame, data []byte, sources []*sdk.Source, s Selection) ([]Key, error) {
	rest, err := d.Keys(data)
	if err != nil {
		return keys, err
	}
	if err := d.openRest(); err != nil {
		return keys, err
	}

	added := keys
	values := 0
	for len(rest) > 0 {
		source := int(rest[0].Source)
		count := 1
		for count < len(rest) && rest[count].Source == rest[0].Source {
			count++
		}
		if source >= len(sources) {
			return keys, codec.ErrMalformed
		}
		values += count * len(sources[source].Points)
		if values > MaxValues || d.times.failed || d.values.failed {
			return keys, codec.ErrMalformed
		}
		added = d.readRows(added, f, rest[:count], sources[source], s)
		for point := 0; d.filled > 0 && point < s.Points(sources[source]); point++ {
			d.readPoint(&f.Values, point)
		}
		rest = rest[count:]
	}

	hasAllValues := s.SlotsOnly || d.values.isFinished()
	if !d.times.isFinished() || !hasAllValues || d.details.Err() != nil || d.details.Remaining() > 0 {
		return keys, codec.ErrMalformed
	}
	return added, nil
}

// openRest decompresses all that follows the keys.
func (d *Decoder) openRest() error {
	d.times = d.streams.nextSection()
	d.values = d.streams.nextSection()
	texts := codec.NewDecoder(d.streams.next())
	d.details = codec.NewDecoder(d.streams.next())
	d.texts = d.texts[:0]
	for texts.Remaining() > 0 {
		d.texts = append(d.texts, texts.Text())
	}
	d.previousRows.slots = d.previousRows.slots[:0]
	d.previousRows.collected = d.previousRows.collected[:0]
	if d.streams.failed || len(d.streams.data) > 0 {
		return codec.ErrMalformed
	}
	return texts.Err()
}

func readRelative(r *columnReader, c column, first *int64) {
	numbers := *c.values
	choice := r.index(int64(r.byte()), len(c.bases)+1)
	if choice == 0 {
		r.column(numbers, first)
		return
	}

	r.column(numbers, new(int64))
	base := c.bases[choice-1]
	if base == nil || len(*base) != len(numbers) {
		r.failed = true
		return
	}
	for i, n := range *base {
		numbers[i] += n
	}
}

// readRows appends the selected rows of one device, without their values.
func (d *Decoder) readRows(added []Key, f *frame.Frame, keys []Key, source *sdk.Source, s Selection) []Key {
	c := &d.rows
	for i, listed := range c.list(&d.previousRows) {
		*listed.values = resize(*listed.values, len(keys))
		readRelative(&d.times, listed, &d.firsts.rows[i])
	}
	d.previousRows.slots = append(d.previousRows.slots[:0], c.slots...)
	d.previousRows.collected = append(d.previousRows.collected[:0], c.collected...)

	wanted := s.Wants(int(keys[0].Source))
	d.filled = 0
	d.targets = d.targets[:0]
	for i, key := range keys {
		selected := wanted && key.Offset >= s.From && key.Offset < s.End
		problems := d.readProblems(c.problems[i], len(source.Points), selected)
		if selected {
			key.Row = int32(len(f.Rows))
			added = append(added, key)
			row := f.Add(frame.Row{
				Source:      source,
				Slot:        c.slots[i],
				CollectedAt: c.collected[i],
				DeviceTime:  c.deviceTimes[i],
				Revision:    int(c.revisions[i]),
				Flags:       sdk.Flags(c.flags[i]),
				Problems:    problems,
			}, s.Points(source))
			if c.empty[i] == 0 {
				d.targets = append(d.targets, target{index: d.filled, start: row.Start})
			}
		}
		if c.empty[i] == 0 {
			d.filled++
		}
	}
	return added
}

func (d *Decoder) readProblems(count int64, points int, keep bool) []sdk.Problem {
	var problems []sdk.Problem
	for range d.times.index(count, d.details.Remaining()+1) {
		var problem sdk.Problem
		problem.Point = d.details.Index(d.details.Int(), points+1) - 1
		problem.Quality = sdk.Quality(d.details.Int())
		problem.Flags = sdk.ProblemFlags(d.details.Int())
		problem.Reason = d.text(d.details.Int())
		problem.Suspect = d.details.Value(&codec.Column{})
		if keep {
			problems = append(problems, problem)
		}
	}
	return problems
}

func (d *Decoder) text(index int64) string {
	if index < 0 || index >= int64(len(d.texts)) {
		d.values.failed = true
		return ""
	}
	return d.texts[index]
}

// readPoint reads the series of one point, and sets the values of the selected rows.
func (d *Decoder) readPoint(values *frame.Values, point int) {
	r := &d.values
	first := d.firsts.ofPoint(point)
	columnType := sdk.Type(r.index(int64(r.byte()), int(mixedTypes)+1))
	switch columnType {
	case 0:
	case mixedTypes:
		d.readMixedPoint(values, point, first)
	default:
		f := d.readNumbers(d.filled, first)
		for _, t := range d.targets {
			d.set(values, t.start+point, columnType, d.bitsAt(f, t.index))
		}
	}
}

func (d *Decoder) readMixedPoint(values *frame.Values, point int, first *int64) {
	d.types = resize(d.types, d.filled)
	d.values.column(d.types, new(int64))
	present := 0
	for i, t := range d.types {
		d.types[i] = int64(d.values.index(t, int(mixedTypes)))
		if d.types[i] != 0 {
			present++
		}
	}
	if present == 0 {
		d.values.failed = true
		return
	}

	f := d.readNumbers(present, first)
	targets := d.targets
	next := 0
	for i, t := range d.types {
		if len(targets) > 0 && targets[0].index == i {
			if t != 0 {
				d.set(values, targets[0].start+point, sdk.Type(t), d.bitsAt(f, next))
			}
			targets = targets[1:]
		}
		if t != 0 {
			next++
		}
	}
}

// readNumbers reads the whole numbers of a series and their corrections, and returns their form.
func (d *Decoder) readNumbers(count int, first *int64) form {
	head := d.values.byte()
	d.numbers = resize(d.numbers, count)
	d.values.column(d.numbers, first)
	d.corrections = d.corrections[:0]
	if head&hasCorrections != 0 {
		d.corrections = resize(d.corrections, count)
		d.values.column(d.corrections, new(int64))
	}
	return form(d.values.index(int64(head&^hasCorrections), int(bits64)+1))
}

func (d *Decoder) bitsAt(f form, index int) int64 {
	bits := f.bits(d.numbers[index])
	if len(d.corrections) > 0 {
		bits += d.corrections[index]
	}
	return bits
}

func (d *Decoder) set(values *frame.Values, at int, t sdk.Type, bits int64) {
	if t == sdk.String {
		values.Set(at, sdk.StringValue(d.text(bits)))
		return
	}
	values.Types[at] = t
	values.Bits[at] = uint64(bits)
}
