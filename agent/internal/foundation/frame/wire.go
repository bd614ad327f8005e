package frame

import (
	"math"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// AppendPacked appends the values of a plugin's message. If its lists do not agree with each other,
// it returns [wire.ErrMalformed] and appends nothing.
func (v *Values) AppendPacked(packed *wire.Values) error {
	if !packed.ListsAgree() {
		return wire.ErrMalformed
	}

	start := v.Len()
	v.Extend(len(packed.GetTypes()))
	types := v.Types[start:]
	bits := v.Bits[start:]
	var floats, ints, uints, bools, texts int // how many of each list are used
	for i, t := range packed.GetTypes() {
		types[i] = sdk.Type(t)
		switch sdk.Type(t) {
		case sdk.Float:
			bits[i] = math.Float64bits(packed.Floats[floats])
			floats++
		case sdk.Int:
			bits[i] = uint64(packed.Ints[ints])
			ints++
		case sdk.Uint:
			bits[i] = packed.Uints[uints]
			uints++
		case sdk.Bool:
			v.Set(start+i, sdk.BoolValue(packed.Bools[bools]))
			bools++
		case sdk.String:
			v.Set(start+i, sdk.StringValue(packed.Strings[texts]))
			texts++
		}
	}
	return nil
}

// Pack appends the values [start, end) to a message for a plugin.
func (v *Values) Pack(packed *wire.Values, start, end int) {
	bits := v.Bits[start:end]
	for i, t := range v.Types[start:end] {
		packed.Types = append(packed.Types, byte(t))
		switch t {
		case sdk.Float:
			packed.Floats = append(packed.Floats, math.Float64frombits(bits[i]))
		case sdk.Int:
			packed.Ints = append(packed.Ints, int64(bits[i]))
		case sdk.Uint:
			packed.Uints = append(packed.Uints, bits[i])
		case sdk.Bool:
			packed.Bools = append(packed.Bools, bits[i] != 0)
		case sdk.String:
			packed.Strings = append(packed.Strings, v.Texts[bits[i]])
		}
	}
}
