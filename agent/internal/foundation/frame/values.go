package frame

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	bytesPerValue = 9  // a type and 64 bits
	bytesPerText  = 16 // a string's header
)

// Values is a list of values that takes nine bytes for each. The garbage collector need not look at its numbers.
type Values struct {
	// Types has the type of each value, or 0 where there is no value.
	Types []sdk.Type
	// Bits has the IEEE 754 bits of a Float, an Int or a Uint itself, 0 or 1 for a Bool, and for a String its index
	// in Texts.
	Bits  []uint64
	Texts []string
}

// Len returns the number of values, counting the places that have none.
func (v *Values) Len() int { return len(v.Types) }

// At returns the value at an index.
func (v *Values) At(i int) sdk.Value {
	if v.Types[i] == sdk.String {
		return sdk.StringValue(v.Texts[v.Bits[i]])
	}
	return ValueOf(v.Types[i], v.Bits[i])
}

// ValueOf returns the value with a type and bits, which must not be a String.
func ValueOf(t sdk.Type, bits uint64) sdk.Value {
	switch t {
	case sdk.Float:
		return sdk.FloatValue(math.Float64frombits(bits))
	case sdk.Int:
		return sdk.IntValue(int64(bits))
	case sdk.Uint:
		return sdk.UintValue(bits)
	case sdk.Bool:
		return sdk.BoolValue(bits != 0)
	}
	return sdk.Value{}
}

// Set replaces the value at an index.
func (v *Values) Set(i int, value sdk.Value) {
	v.Types[i] = value.Type()
	if value.Type() == sdk.String {
		v.Bits[i] = v.addText(value.String())
		return
	}
	v.Bits[i] = BitsOf(value)
}

// BitsOf returns the bits of a value that is not a String.
func BitsOf(value sdk.Value) uint64 {
	switch value.Type() {
	case sdk.Float:
		return math.Float64bits(value.Float())
	case sdk.Int:
		return uint64(value.Int()) //nolint:forbidigo // its type is checked above
	case sdk.Uint:
		return value.Uint() //nolint:forbidigo // its type is checked above
	case sdk.Bool:
		return uint64(value.Float())
	}
	return 0
}

func (v *Values) addText(text string) (index uint64) {
	v.Texts = append(v.Texts, text)
	return uint64(len(v.Texts) - 1)
}

// Extend appends n places that have no value.
func (v *Values) Extend(n int) {
	start := v.Len()
	v.Types = slices.Grow(v.Types, n)[:start+n]
	v.Bits = slices.Grow(v.Bits, n)[:start+n]
	clear(v.Types[start:])
	clear(v.Bits[start:])
}

// AppendRange appends the values [start, end) of another list.
func (v *Values) AppendRange(other *Values, start, end int) {
	first := v.Len()
	v.Types = append(v.Types, other.Types[start:end]...)
	v.Bits = append(v.Bits, other.Bits[start:end]...)
	if len(other.Texts) == 0 {
		return
	}

	for i := first; i < v.Len(); i++ {
		if v.Types[i] == sdk.String {
			v.Bits[i] = v.addText(other.Texts[v.Bits[i]])
		}
	}
}

// Bytes returns about how much memory the values take.
func (v *Values) Bytes() int {
	total := v.Len() * bytesPerValue
	for _, text := range v.Texts {
		total += bytesPerText + len(text)
	}
	return total
}

// Reset empties the list, and keeps its memory.
func (v *Values) Reset() {
	clear(v.Texts)
	v.Types = v.Types[:0]
	v.Bits = v.Bits[:0]
	v.Texts = v.Texts[:0]
}
