package chunk

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Encoder makes chunks, and keeps its memory from one to the next. The zero value is ready to use.
type Encoder struct {
	streams             streamWriter
	keys, times, values columnWriter
	// texts has each different text once, and details the content of the problems.
	texts, details codec.Encoder
	textIndexes    map[string]int64

	rows, previousRows       rowColumns
	offsets, previousOffsets []int64
	firsts                   firsts
	starts                   []int // of the values of the device's rows that have any
	types, numbers           []int64
	wholes, differences      []int64
}

// firsts has the first number of each column of the previous device.
type firsts struct {
	offset int64
	rows   [7]int64
	points []int64
}

func (f *firsts) reset() { *f = firsts{points: f.points[:0]} }

func (f *firsts) ofPoint(point int) *int64 {
	if point == len(f.points) {
		f.points = append(f.points, 0)
	}
	return &f.points[point]
}

// Append appends to data a chunk with the rows that keys name. The keys are in the order of their sources, and within
// [MaxRows] and [MaxValues]. The rows of one source have the same number of points.
func (e *Encoder) Append(data []byte, f *frame.Frame, keys []Key) []byte {
	e.reset()
	e.keys.putNumber(int64(len(keys)))
	var previousSource int32
	for len(keys) > 0 {
		count := 1
		for count < len(keys) && keys[count].Source == keys[0].Source {
			count++
		}
		e.keys.putNumber(int64(keys[0].Source - previousSource))
		e.keys.putNumber(int64(count))
		e.putDevice(f, keys[:count])
		previousSource = keys[0].Source
		keys = keys[count:]
	}

	data = e.streams.append(data, e.keys.section[:]...)
	data = e.streams.append(data, e.times.section[:]...)
	data = e.streams.append(data, e.values.section[:]...)
	return e.streams.append(data, e.texts.Bytes(), e.details.Bytes())
}

func (e *Encoder) reset() {
	e.keys.reset()
	e.times.reset()
	e.values.reset()
	e.texts = codec.Encoder{}
	e.details = codec.Encoder{}
	e.textIndexes = map[string]int64{}
	e.firsts.reset()
	e.previousOffsets = e.previousOffsets[:0]
	e.previousRows.slots = e.previousRows.slots[:0]
	e.previousRows.collected = e.previousRows.collected[:0]
}

func (e *Encoder) putDevice(f *frame.Frame, keys []Key) {
	e.gatherRows(f, keys)
	e.putRelative(&e.keys, column{values: &e.offsets, bases: [2]*[]int64{&e.previousOffsets}}, &e.firsts.offset)
	for i, c := range e.rows.list(&e.previousRows) {
		e.putRelative(&e.times, c, &e.firsts.rows[i])
	}
	e.previousOffsets = append(e.previousOffsets[:0], e.offsets...)
	e.previousRows.slots = append(e.previousRows.slots[:0], e.rows.slots...)
	e.previousRows.collected = append(e.previousRows.collected[:0], e.rows.collected...)

	if len(e.starts) == 0 {
		return
	}
	for point := range f.Rows[keys[0].Row].Points() {
		e.putPoint(&f.Values, point)
	}
}

// gatherRows fills the columns of a device's rows, and writes their problems.
func (e *Encoder) gatherRows(f *frame.Frame, keys []Key) {
	c := &e.rows
	for _, listed := range c.list(&e.previousRows) {
		*listed.values = resize(*listed.values, len(keys))
	}
	e.offsets = resize(e.offsets, len(keys))
	e.starts = e.starts[:0]

	for i, key := range keys {
		row := &f.Rows[key.Row]
		e.offsets[i] = int64(key.Offset)
		c.slots[i] = row.Slot
		c.collected[i] = row.CollectedAt
		c.deviceTimes[i] = row.DeviceTime
		c.revisions[i] = int64(row.Revision)
		c.flags[i] = int64(row.Flags)
		c.problems[i] = int64(len(row.Problems))
		c.empty[i] = 1
		if slices.ContainsFunc(f.Values.Types[row.Start:row.End], func(t sdk.Type) bool { return t != 0 }) {
			c.empty[i] = 0
			e.starts = append(e.starts, row.Start)
		}
		for _, problem := range row.Problems {
			e.details.Int(int64(problem.Point + 1)) // sdk.AllPoints becomes 0.
			e.details.Int(int64(problem.Quality))
			e.details.Int(int64(problem.Flags))
			e.details.Int(e.textIndex(problem.Reason))
			e.details.Value(&codec.Column{}, problem.Suspect)
		}
	}
}

func (e *Encoder) textIndex(text string) int64 {
	index, ok := e.textIndexes[text]
	if !ok {
		index = int64(len(e.textIndexes))
		e.textIndexes[text] = index
		e.texts.Text(text)
	}
	return index
}

// putRelative writes a column as it is, or as its difference from one of its bases if that is smaller.
func (e *Encoder) putRelative(w *columnWriter, c column, first *int64) {
	numbers := *c.values
	best := 0
	lowest := math.MaxInt
	if c.bases[0] != nil {
		lowest = estimateBits(numbers)
	}
	for i, base := range c.bases {
		if base == nil || len(*base) != len(numbers) || lowest == 0 {
			continue
		}
		if bits := estimateBits(e.subtract(numbers, *base)); bits < lowest {
			best = i + 1
			lowest = bits
		}
	}

	w.putByte(byte(best))
	if best == 0 {
		w.putColumn(numbers, first)
		return
	}
	w.putColumn(e.subtract(numbers, *c.bases[best-1]), new(int64))
}

// estimateBits returns about how many bits the residuals of a column take.
func estimateBits(numbers []int64) int {
	step := commonStep(numbers)
	if step == 0 {
		return 0
	}
	_, bits := bestPrediction(numbers[1:], numbers[0])
	return bits
}

func (e *Encoder) subtract(numbers, base []int64) []int64 {
	e.differences = resize(e.differences, len(numbers))
	for i, n := range numbers {
		e.differences[i] = n - base[i]
	}
	return e.differences
}

// putPoint writes the series of one point.
func (e *Encoder) putPoint(values *frame.Values, point int) {
	columnType := values.Types[e.starts[0]+point]
	onlyFloats := true
	numbers := e.numbers[:0]
	for _, start := range e.starts {
		t := values.Types[start+point]
		if t != columnType {
			columnType = mixedTypes
		}
		switch t {
		case 0:
		case sdk.Float:
			numbers = append(numbers, int64(values.Bits[start+point]))
		case sdk.String:
			onlyFloats = false
			numbers = append(numbers, e.textIndex(values.Texts[values.Bits[start+point]]))
		default:
			onlyFloats = false
			numbers = append(numbers, int64(values.Bits[start+point]))
		}
	}
	e.numbers = numbers

	first := e.firsts.ofPoint(point)
	e.values.putByte(byte(columnType))
	if columnType == mixedTypes {
		e.putTypes(values, point)
	}
	switch {
	case len(numbers) == 0:
	case onlyFloats:
		e.putFloats(numbers, first)
	default:
		e.values.putByte(byte(bits64))
		e.values.putColumn(numbers, first)
	}
}

func (e *Encoder) putTypes(values *frame.Values, point int) {
	e.types = resize(e.types, len(e.starts))
	for i, start := range e.starts {
		e.types[i] = int64(values.Types[start+point])
	}
	e.values.putColumn(e.types, new(int64))
}

func (e *Encoder) putFloats(floats []int64, first *int64) {
	e.wholes = resize(e.wholes, len(floats))
	f, exact := chooseForm(floats, e.wholes)
	if exact {
		e.values.putByte(byte(f))
		e.values.putColumn(e.wholes, first)
		return
	}

	e.values.putByte(byte(f) | hasCorrections)
	e.values.putColumn(e.wholes, first)
	for i, whole := range e.wholes {
		floats[i] -= f.bits(whole)
	}
	e.values.putColumn(floats, new(int64))
}
