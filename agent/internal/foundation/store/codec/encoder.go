// Package codec writes and reads the numbers, texts and values in the store's files. Batches of
// readings, events and summaries are all made of them. docs/store.md has the layout.
//
// Start with [Encoder]. A [Decoder] reads back the same things in the same order.
package codec

import (
	"encoding/binary"
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A value starts with one of these tags.
const (
	tagNone = iota
	tagFloat
	tagInt
	tagUint
	tagFalse
	tagTrue
	tagString

	// tagDecimal + n is a float that is a whole number divided by 10ⁿ, as scaled registers are.
	// It takes a byte or two in place of eight.
	tagDecimal = 16
	maxPlaces  = 12
)

// maxExactInt is the limit below which a float64 holds every whole number.
const maxExactInt = 1 << 53

// Column is the state of a sequence of values, each of which is written as a difference from the one before.
// The zero Column begins a sequence.
type Column struct {
	places int
	last   int64
}

// Encoder appends to a buffer. The zero Encoder is ready for use.
type Encoder struct{ buf []byte }

// Bytes returns all that has been written.
func (e *Encoder) Bytes() []byte { return e.buf }

// Int writes a zig-zag varint.
func (e *Encoder) Int(n int64) { e.buf = binary.AppendVarint(e.buf, n) }

// Delta writes n as its difference from *last, and then sets *last to n.
func (e *Encoder) Delta(last *int64, n int64) {
	e.Int(n - *last) // This can overflow, and then the decoder's sum overflows back.
	*last = n
}

// Float writes the eight bytes of a float, little-endian.
func (e *Encoder) Float(f float64) {
	e.buf = binary.LittleEndian.AppendUint64(e.buf, math.Float64bits(f))
}

// Text writes a string's length and its bytes.
func (e *Encoder) Text(s string) {
	e.Int(int64(len(s)))
	e.buf = append(e.buf, s...)
}

// Value writes a value of any type as the next of a column.
func (e *Encoder) Value(c *Column, v sdk.Value) {
	switch v.Type() {
	case sdk.Float:
		e.floatValue(c, v.Float())
	case sdk.Int:
		e.tag(tagInt)
		e.Delta(&c.last, v.Int()) //nolint:forbidigo // its type is checked above
	case sdk.Uint:
		e.tag(tagUint)
		e.Delta(&c.last, int64(v.Uint())) //nolint:forbidigo // its type is checked above
	case sdk.Bool:
		e.tag(tagFalse + int(v.Float()))
	case sdk.String:
		e.tag(tagString)
		e.Text(v.String())
	default:
		e.tag(tagNone)
	}
}

func (e *Encoder) tag(tag int) { e.buf = append(e.buf, byte(tag)) }

// floatValue writes a decimal if that gives back the very same bits, and otherwise the float itself.
func (e *Encoder) floatValue(c *Column, f float64) {
	for i := range maxPlaces + 1 {
		places := (c.places + i) % (maxPlaces + 1) // The column's last number of places is the likeliest.
		scaled := math.Round(f * math.Pow10(places))
		if math.Abs(scaled) < maxExactInt && math.Float64bits(decimal(int64(scaled), places)) == math.Float64bits(f) {
			c.places = places
			e.tag(tagDecimal + places)
			e.Delta(&c.last, int64(scaled))
			return
		}
	}
	e.tag(tagFloat)
	e.Float(f)
}

func decimal(digits int64, places int) float64 { return float64(digits) / math.Pow10(places) }
