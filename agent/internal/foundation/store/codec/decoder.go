package codec

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// ErrMalformed reports bytes that no Encoder can have written.
var ErrMalformed = errors.New("its bytes do not decode")

const floatBytes = 8

// Decoder reads what an Encoder wrote. After its first error it returns only
// zeros, so a caller can read on and check Err once at the end.
type Decoder struct {
	buf    []byte
	offset int
	err    error
}

// NewDecoder returns a decoder at the start of data.
func NewDecoder(data []byte) *Decoder { return &Decoder{buf: data} }

// Err returns ErrMalformed if any read has failed.
func (d *Decoder) Err() error { return d.err }

// Remaining returns the number of bytes that are yet to be read. It is 0 after an error.
func (d *Decoder) Remaining() int { return len(d.buf) - d.offset }

func (d *Decoder) fail() {
	d.offset = len(d.buf)
	d.err = ErrMalformed
}

// take returns the next n bytes, or n zeros if there are too few.
func (d *Decoder) take(n int) []byte {
	if n > d.Remaining() {
		d.fail()
		return make([]byte, n)
	}
	d.offset += n
	return d.buf[d.offset-n : d.offset]
}

// Int reads a zig-zag varint.
func (d *Decoder) Int() int64 { return d.Sum(1) }

// Sum reads count varints and adds them up. That is the quick way past differences that are not needed one by one.
func (d *Decoder) Sum(count int) int64 {
	buf := d.buf
	offset := d.offset
	var sum int64
	for range count {
		// Nearly all differences take one byte, and this is much quicker for them than binary.Varint.
		if offset < len(buf) && buf[offset] < 0x80 {
			zigzag := int64(buf[offset])
			sum += zigzag>>1 ^ -(zigzag & 1)
			offset++
			continue
		}
		n, size := binary.Varint(buf[offset:])
		if size <= 0 {
			d.fail()
			return 0
		}
		sum += n
		offset += size
	}
	d.offset = offset
	return sum
}

// Delta reads a difference, adds it to *last and returns the sum.
func (d *Decoder) Delta(last *int64) int64 {
	*last += d.Int()
	return *last
}

// Index returns n if it is in [0, limit). Otherwise the decoder fails, and Index returns 0.
func (d *Decoder) Index(n int64, limit int) int {
	if n < 0 || n >= int64(limit) {
		d.fail()
		return 0
	}
	return int(n)
}

// Length reads the number of things that follow, each of which takes at least a byte.
func (d *Decoder) Length() int {
	n := d.Int()
	return d.Index(n, d.Remaining()+1)
}

// Float reads the eight bytes of a float.
func (d *Decoder) Float() float64 {
	if d.Remaining() < floatBytes {
		d.fail()
		return 0
	}
	d.offset += floatBytes
	return math.Float64frombits(binary.LittleEndian.Uint64(d.buf[d.offset-floatBytes:]))
}

// Text reads a string.
func (d *Decoder) Text() string { return string(d.take(d.Length())) }

// Value reads the next value of a column.
func (d *Decoder) Value(c *Column) sdk.Value {
	t, bits := d.typeAndBits(c)
	if t == sdk.String {
		return sdk.StringValue(d.Text())
	}
	return frame.ValueOf(t, bits)
}

// ValueInto is [Decoder.Value] for a value that belongs at an index of a list.
func (d *Decoder) ValueInto(c *Column, values *frame.Values, i int) {
	if tag, difference, ok := d.shortDecimal(); ok {
		c.last += difference
		values.Types[i] = sdk.Float
		values.Bits[i] = math.Float64bits(decimal(c.last, tag-tagDecimal))
		return
	}
	t, bits := d.typeAndBits(c)
	if t == sdk.String {
		values.Set(i, sdk.StringValue(d.Text()))
		return
	}
	values.Types[i] = t
	values.Bits[i] = bits
}

// shortDecimal reads the next value if it is a decimal whose difference takes one or two bytes, as most do.
func (d *Decoder) shortDecimal() (tag int, difference int64, ok bool) {
	const longest = 3
	next := d.buf[d.offset:]
	if len(next) < longest || !isDecimal(int(next[0])) || next[1]&next[2] >= 0x80 {
		return 0, 0, false
	}
	// Whether the second byte counts cannot be predicted, so this does without a branch.
	more := int64(next[1] >> 7)
	zigzag := int64(next[1]&0x7f) | more*int64(next[2])<<7
	d.offset += 2 + int(more)
	return int(next[0]), zigzag>>1 ^ -(zigzag & 1), true
}

// typeAndBits reads a value as a frame holds it. For a String, the text is yet to be read.
func (d *Decoder) typeAndBits(c *Column) (sdk.Type, uint64) {
	if d.Remaining() == 0 {
		d.fail()
		return 0, 0
	}
	tag := int(d.buf[d.offset])
	d.offset++
	switch {
	case isDecimal(tag):
		return sdk.Float, math.Float64bits(decimal(d.Delta(&c.last), tag-tagDecimal))
	case tag == tagFloat:
		return sdk.Float, math.Float64bits(d.Float())
	case tag == tagInt:
		return sdk.Int, uint64(d.Delta(&c.last))
	case tag == tagUint:
		return sdk.Uint, uint64(d.Delta(&c.last))
	case tag == tagFalse, tag == tagTrue:
		return sdk.Bool, uint64(tag - tagFalse)
	case tag == tagString:
		return sdk.String, 0
	case tag != tagNone:
		d.fail()
	}
	return 0, 0
}

// SkipValue reads past the next value of a column. It saves the division that a decimal would need.
func (d *Decoder) SkipValue(c *Column) {
	if _, difference, ok := d.shortDecimal(); ok {
		c.last += difference
		return
	}
	d.Value(c)
}

func isDecimal(tag int) bool { return tag >= tagDecimal && tag <= tagDecimal+maxPlaces }
