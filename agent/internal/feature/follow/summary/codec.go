package summary

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
)

var errDamaged = errors.New("it is damaged")

const (
	windowBytes        = 64 << 10
	maxDayBytes        = 256 << 20
	decoderConcurrency = 4

	// factsMarker is the first number of an encoded day that has facts. An older day without facts begins with a time,
	// which is never negative.
	factsMarker = -1
	// endOfFacts ends the list of facts. It is written where the next cell's index would be.
	endOfFacts = -1
	// minSampleBytes is the least encoded size of a sample: one byte for the slot's number, and eight for the value.
	minSampleBytes = 9
)

// dayCodec packs and unpacks days. Each book has its own, so that the agent holds no buffers between updates.
type dayCodec struct {
	compressor   *zstd.Encoder
	decompressor *zstd.Decoder
}

func newDayCodec() dayCodec {
	// The options are constants, so neither constructor can fail.
	compressor, _ := zstd.NewWriter(nil,
		zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(windowBytes))
	decompressor, _ := zstd.NewReader(nil,
		zstd.WithDecoderConcurrency(decoderConcurrency),
		zstd.WithDecoderMaxMemory(maxDayBytes))
	return dayCodec{compressor: compressor, decompressor: decompressor}
}

// checksum covers the series and the day too, so that it fails for undamaged bytes in the wrong row.
func checksum(s Series, start int64, data []byte) uint32 {
	key := []byte(s.Site + "\x00" + s.Input + "\x00" + s.Device + "\x00" + s.Point)
	key = binary.LittleEndian.AppendUint64(key, uint64(start))
	return codec.CRC(key, data)
}

// encode packs the cells of the day that begins at start. Times are
// differences from what a healthy device would have, so nearly all are zero.
func (dc dayCodec) encode(s Series, start int64, cells []Cell) []byte {
	var e codec.Encoder
	encodeFactsChanges(&e, cells)

	isCoarse := slices.ContainsFunc(cells, func(c Cell) bool { return c.Grain != Fine })
	next := start
	var interval int64
	for i := range cells {
		c := &cells[i]
		e.Int(c.First - next)
		e.Delta(&interval, c.Interval)
		e.Int(c.Count)
		if isCoarse {
			e.Int(c.Holes)
			e.Int(int64(c.Grain))
		}
		next = c.Last() + c.Interval
		if s.Counter {
			encodeSamples(&e, c)
			continue
		}
		e.Float(c.Min)
		e.Float(c.Max)
		e.Float(c.Sum)
	}

	data := dc.compressor.EncodeAll(e.Bytes(), nil)
	sum := checksum(s, start, data)
	if isCoarse {
		// A member that does not know coarse cells must refuse them, since it would count their holes as values.
		sum = ^sum
	}
	return binary.LittleEndian.AppendUint32(data, sum)
}

func encodeFactsChanges(e *codec.Encoder, cells []Cell) {
	e.Int(factsMarker)
	for i := range cells {
		if i == 0 || cells[i].Facts != cells[i-1].Facts {
			e.Int(int64(i))
			e.Text(cells[i].Facts)
		}
	}
	// The origins pose as the facts of a cell after the last, which a reader that does not know them passes over.
	if origins := encodeOrigins(cells); origins != "" {
		e.Int(int64(len(cells)))
		e.Text(origins)
	}
	e.Int(endOfFacts)
}

func encodeSamples(e *codec.Encoder, c *Cell) {
	e.Int(int64(len(c.Samples)))
	for _, s := range c.Samples {
		e.Int((s.At - c.First) / c.Interval)
		e.Float(s.Value)
	}
}

var dayBuffers = sync.Pool{New: func() any { return new([]byte) }}

// decode appends the cells of the day that begins at start.
func (dc dayCodec) decode(cells []Cell, s Series, start int64, data []byte) ([]Cell, error) {
	end := len(data) - crc32.Size
	if end < 0 {
		return nil, errDamaged
	}
	stored := binary.LittleEndian.Uint32(data[end:])
	sum := checksum(s, start, data[:end])
	isCoarse := stored == ^sum
	if stored != sum && !isCoarse {
		return nil, errDamaged
	}

	buffer := dayBuffers.Get().(*[]byte)
	defer dayBuffers.Put(buffer)
	plain, err := dc.decompressor.DecodeAll(data[:end], (*buffer)[:0])
	if err != nil {
		return nil, errDamaged
	}
	*buffer = plain
	return decodeCells(cells, s.Counter, isCoarse, start, plain)
}

func decodeCells(cells []Cell, counter, isCoarse bool, start int64, plain []byte) ([]Cell, error) {
	d := codec.NewDecoder(plain)
	var changes []factsChange
	if hasFacts(plain) {
		changes = decodeFactsChanges(d)
	}
	var samples []Sample // The day's cells share one allocation.
	if counter {
		samples = make([]Sample, 0, len(plain)/minSampleBytes)
	}

	first := len(cells)
	facts := ""
	next := start
	var interval int64
	for index := int64(0); d.Remaining() > 0; index++ {
		if len(changes) > 0 && changes[0].cell == index {
			facts = shareFacts(cells, changes[0].facts)
			changes = changes[1:]
		}
		c := Cell{Facts: facts}
		c.First = next + d.Int()
		c.Interval = d.Delta(&interval)
		c.Count = d.Int()
		if isCoarse {
			c.Holes = d.Int()
			c.Grain = Grain(d.Int())
		}
		next = c.Last() + c.Interval
		if counter {
			samples = decodeSamples(d, &c, samples)
		} else {
			c.Min = d.Float()
			c.Max = d.Float()
			c.Sum = d.Float()
		}
		cells = append(cells, c)
	}
	if d.Err() != nil {
		return nil, errDamaged
	}
	if len(changes) == 0 {
		return cells, nil
	}
	return cells, decodeOrigins(cells[first:], changes[0].facts)
}

// decodeSamples appends a cell's samples, and gives the cell its part of the list.
func decodeSamples(d *codec.Decoder, c *Cell, samples []Sample) []Sample {
	first := len(samples)
	var previous int64
	for range d.Length() {
		slot := d.Int()
		value := d.Float()
		samples = append(samples, Sample{At: c.First + slot*c.Interval, Value: value, Climbed: slot > previous+1})
		previous = slot
	}
	c.Samples = samples[first:len(samples):len(samples)]
	return samples
}

// factsChange gives the facts of the cells from an index on.
type factsChange struct {
	cell  int64
	facts string
}

func hasFacts(plain []byte) bool {
	first, _ := binary.Varint(plain)
	return first == factsMarker
}

func decodeFactsChanges(d *codec.Decoder) []factsChange {
	d.Int() // This is the marker.
	var changes []factsChange
	for {
		index := d.Int()
		if index < 0 || d.Err() != nil {
			return changes
		}
		changes = append(changes, factsChange{cell: index, facts: d.Text()})
	}
}

// shareFacts returns the last cell's text if it equals facts, because strings that share their bytes compare at once.
func shareFacts(cells []Cell, facts string) string {
	if len(cells) > 0 && cells[len(cells)-1].Facts == facts {
		return cells[len(cells)-1].Facts
	}
	return facts
}
