package report

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"
)

var errDamaged = errors.New("it is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// codec packs and unpacks days. Each book has its own, so the agent holds no buffers between updates.
type codec struct {
	compressor   *zstd.Encoder
	decompressor *zstd.Decoder
}

// The options are constants, so neither constructor can fail.
func newCodec() (z codec) {
	z.compressor, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<16))
	z.decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(4), zstd.WithDecoderMaxMemory(1<<28))
	return z
}

// checksum covers the key too, so that bytes in the wrong place do not pass.
func checksum(k Series, start int64, data []byte) uint32 {
	key := binary.LittleEndian.AppendUint64([]byte(k.Site+"\x00"+k.Input+"\x00"+k.Device+"\x00"+k.Point), uint64(start))
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, data)
}

// withFacts begins a day that has facts. A day without them begins with a time, which is never negative.
const withFacts = -1

// encode packs the cells of the day that begins at start. Times are
// differences from what a healthy device would have, so nearly all are zero.
func (z codec) encode(k Series, start int64, cells []cell) []byte {
	var b []byte
	number := func(n int64) { b = binary.AppendVarint(b, n) }
	float := func(f float64) { b = binary.LittleEndian.AppendUint64(b, math.Float64bits(f)) }

	number(withFacts)
	for i, c := range cells {
		if i == 0 || c.facts != cells[i-1].facts {
			number(int64(i))
			number(int64(len(c.facts)))
			b = append(b, c.facts...)
		}
	}
	number(-1)

	next := start
	interval := int64(0)
	for _, c := range cells {
		number(c.first - next)
		number(c.interval - interval)
		number(c.count)
		next = c.last() + c.interval
		interval = c.interval
		if !k.Counter {
			float(c.min)
			float(c.max)
			float(c.sum)
			continue
		}
		number(int64(len(c.samples)))
		for _, s := range c.samples {
			number((s.at - c.first) / c.interval)
			float(s.value)
		}
	}
	data := z.compressor.EncodeAll(b, nil)
	return binary.LittleEndian.AppendUint32(data, checksum(k, start, data))
}

type decoder struct {
	b   []byte
	at  int
	bad bool
}

func (d *decoder) number() int64 {
	if d.at < len(d.b) && d.b[d.at] == 0 {
		d.at++
		return 0
	}
	n, size := binary.Varint(d.b[d.at:])
	if size <= 0 {
		d.bad = true
		return 0
	}
	d.at += size
	return n
}

func (d *decoder) float() float64 {
	if len(d.b) < d.at+8 {
		d.bad = true
		return 0
	}
	d.at += 8
	return math.Float64frombits(binary.LittleEndian.Uint64(d.b[d.at-8:]))
}

func (d *decoder) text() string {
	size := d.number()
	if size < 0 || size > int64(len(d.b)-d.at) {
		d.bad = true
		return ""
	}
	d.at += int(size)
	return string(d.b[d.at-int(size) : d.at])
}

// factsChange gives the facts of the cells from an index on.
type factsChange struct {
	cell  int64
	facts string
}

func (d *decoder) factsChanges() (changes []factsChange) {
	if len(d.b) == 0 || d.number() != withFacts {
		d.at = 0
		return nil
	}
	for index := d.number(); index >= 0 && !d.bad; index = d.number() {
		changes = append(changes, factsChange{index, d.text()})
	}
	return changes
}

var daySpace = sync.Pool{New: func() any { return new([]byte) }}

// decode appends a day's cells.
func (z codec) decode(cells []cell, k Series, start int64, data []byte) ([]cell, error) {
	end := len(data) - 4
	if end < 0 || binary.LittleEndian.Uint32(data[end:]) != checksum(k, start, data[:end]) {
		return nil, errDamaged
	}
	space := daySpace.Get().(*[]byte)
	defer daySpace.Put(space)
	plain, err := z.decompressor.DecodeAll(data[:end], (*space)[:0])
	if err != nil {
		return nil, errDamaged
	}
	*space = plain
	d := decoder{b: plain}
	var samples []sample
	if k.Counter {
		samples = make([]sample, 0, len(plain)/9)
	}
	changes := d.factsChanges()
	facts := ""
	next := start
	interval := int64(0)
	for index := int64(0); d.at < len(d.b) && !d.bad; index++ {
		if len(changes) > 0 && changes[0].cell == index {
			facts = changes[0].facts
			changes = changes[1:]
			// Equal texts are quickly compared if they are the very same.
			if n := len(cells); n > 0 && cells[n-1].facts == facts {
				facts = cells[n-1].facts
			}
		}
		c := cell{first: next + d.number(), interval: interval + d.number(), count: d.number(), facts: facts}
		next = c.last() + c.interval
		interval = c.interval
		if k.Counter {
			first := len(samples)
			var previous int64
			for n := d.number(); n > 0 && !d.bad; n-- {
				slot := d.number()
				samples = append(samples, sample{
					at:      c.first + slot*c.interval,
					value:   d.float(),
					climbed: slot > previous+1,
				})
				previous = slot
			}
			c.samples = samples[first:len(samples):len(samples)]
		} else {
			c.min = d.float()
			c.max = d.float()
			c.sum = d.float()
		}
		cells = append(cells, c)
	}
	if d.bad {
		return nil, errDamaged
	}
	return cells, nil
}
