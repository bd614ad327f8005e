// Package codec writes and reads the numbers, texts and values in the store's files. Batches of
// readings, events and summaries are all made of them. docs/store.md has the layout.
//
// Start with [Encoder]. A [Decoder] reads back the same things in the same order.
package codec

import (
	"encoding/binary"
	"math"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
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

// maxDigits bounds the whole number of a decimal. Below it, rounding errors cannot hide that a float is a decimal.
// A larger one would save nothing anyway.
const maxDigits = 1 << 50

// powersOfTen are exact as floats.
var powersOfTen = [maxPlaces + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12}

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

// Reset empties the buffer, and keeps its memory.
func (e *Encoder) Reset() { e.buf = e.buf[:0] }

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
	if v.Type() == sdk.String {
		e.textValue(v.String())
		return
	}
	e.number(c, v.Type(), frame.BitsOf(v))
}

// ValueAt is [Encoder.Value] for the value at an index of a list.
func (e *Encoder) ValueAt(c *Column, values *frame.Values, i int) {
	switch t := values.Types[i]; t {
	case sdk.Float:
		e.floatValue(c, math.Float64frombits(values.Bits[i]))
	case sdk.String:
		e.textValue(values.Texts[values.Bits[i]])
	default:
		e.number(c, t, values.Bits[i])
	}
}

func (e *Encoder) textValue(s string) {
	e.tag(tagString)
	e.Text(s)
}

// number writes a value that is not a text, from its bits in a frame.
func (e *Encoder) number(c *Column, t sdk.Type, bits uint64) {
	switch t {
	case sdk.Float:
		e.floatValue(c, math.Float64frombits(bits))
	case sdk.Int:
		e.tag(tagInt)
		e.Delta(&c.last, int64(bits))
	case sdk.Uint:
		e.tag(tagUint)
		e.Delta(&c.last, int64(bits))
	case sdk.Bool:
		e.tag(tagFalse + int(bits))
	default:
		e.tag(tagNone)
	}
}

func (e *Encoder) tag(tag int) { e.buf = append(e.buf, byte(tag)) }

// floatValue writes a decimal if that gives back the very same bits, and otherwise the float itself.
func (e *Encoder) floatValue(c *Column, f float64) {
	digits, ok := digitsOf(f, c.places) // The column's last number of places is the likeliest.
	if !ok {
		digits, ok = c.findPlaces(f)
	}
	if !ok {
		e.tag(tagFloat)
		e.Float(f)
		return
	}
	e.tag(tagDecimal + c.places)
	e.Delta(&c.last, digits)
}

// findPlaces changes the column to the fewest places with which f is a decimal, if it is one, and returns its digits.
func (c *Column) findPlaces(f float64) (digits int64, ok bool) {
	// A decimal is one with more places too. So one try with the most that fit rules out a float that is none.
	most := maxPlaces
	for most > 0 && math.Abs(f)*powersOfTen[most] >= maxDigits {
		most--
	}
	if _, ok := digitsOf(f, most); !ok {
		return 0, false
	}
	for c.places = 0; ; c.places++ {
		if digits, ok := digitsOf(f, c.places); ok {
			return digits, true
		}
	}
}

// digitsOf returns f times 10 to the power of places, and whether that whole number gives back the very same bits.
func digitsOf(f float64, places int) (digits int64, ok bool) {
	scaled := math.RoundToEven(f * powersOfTen[places])
	digits = int64(scaled)
	return digits, math.Abs(scaled) < maxDigits && math.Float64bits(decimal(digits, places)) == math.Float64bits(f)
}

func decimal(digits int64, places int) float64 { return float64(digits) / powersOfTen[places] }
