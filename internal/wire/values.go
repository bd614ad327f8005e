package wire

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"time"
)

// scalar stands for the SDK's Value, which this package cannot name because the SDK imports it.
type scalar[T ~uint8] interface {
	Type() T
	Float() float64
	Int() int64
	Uint() uint64
	Bool() bool
	String() string
}

// Append adds values to packed, which may be nil, and returns it.
func Append[T ~uint8, V scalar[T]](packed *Values, values ...V) *Values {
	if packed == nil {
		packed = &Values{}
	}
	for _, v := range values {
		t := v.Type()
		packed.Types = append(packed.Types, byte(t))
		switch Type(t) {
		case Type_FLOAT:
			packed.Floats = append(packed.Floats, v.Float())
		case Type_INT:
			packed.Ints = append(packed.Ints, v.Int())
		case Type_UINT:
			packed.Uints = append(packed.Uints, v.Uint())
		case Type_BOOL:
			packed.Bools = append(packed.Bools, v.Bool())
		case Type_STRING:
			packed.Strings = append(packed.Strings, v.String())
		}
	}
	return packed
}

// maxReservedValues bounds what [Room] allocates on a guess.
const maxReservedValues = 1 << 16

// Room returns empty lists with the capacity for n times these values, so that [Append] need not grow them.
func Room[T ~uint8, V scalar[T]](n int, like []V) *Values {
	var counts [Type_STRING + 1]int
	n = min(n, maxReservedValues/(len(like)+1))
	for _, v := range like {
		counts[v.Type()] += n
	}
	return &Values{
		Types:  make([]byte, 0, n*len(like)),
		Floats: make([]float64, 0, counts[Type_FLOAT]),
		Ints:   make([]int64, 0, counts[Type_INT]),
		Uints:  make([]uint64, 0, counts[Type_UINT]),
	}
}

// ErrMalformed reports a message whose lists do not agree with each other.
var ErrMalformed = errors.New("malformed message")

// ListsAgree reports whether every type is known, and the list of each type is as long as the types say.
func (x *Values) ListsAgree() bool {
	// Count is many times faster than a loop over the types.
	count := func(t Type) int { return bytes.Count(x.GetTypes(), []byte{byte(t)}) }
	values := len(x.GetFloats()) + len(x.GetInts()) + len(x.GetUints()) + len(x.GetBools()) + len(x.GetStrings())
	return count(Type_FLOAT) == len(x.GetFloats()) &&
		count(Type_INT) == len(x.GetInts()) &&
		count(Type_UINT) == len(x.GetUints()) &&
		count(Type_BOOL) == len(x.GetBools()) &&
		count(Type_STRING) == len(x.GetStrings()) &&
		count(Type_TYPE_UNSET) == len(x.GetTypes())-values
}

// SetFields gives an event its fields, in the order of their names.
func SetFields[T ~uint8, V scalar[T]](e *Event, fields map[string]V) *Event {
	e.Names = slices.Sorted(maps.Keys(fields))
	for _, name := range e.Names {
		e.Values = Append(e.Values, fields[name])
	}
	return e
}

// Fields undoes [SetFields].
func Fields[V any](e *Event, unpack func(*Values) ([]V, error)) (map[string]V, error) {
	values, err := unpack(e.Values)
	if err != nil || len(values) != len(e.Names) {
		return nil, ErrMalformed
	}
	fields := make(map[string]V, len(values))
	for i, name := range e.Names {
		fields[name] = values[i]
	}
	return fields, nil
}

// Nanos encodes a time for the wire. A time that does not fit is clamped to the first or the last that does, since an
// overflow could make it look recent.
func Nanos(t time.Time) int64 {
	const lastSecond = math.MaxInt64 / int64(time.Second)
	switch {
	case t.IsZero():
		return 0
	case t.Unix() >= lastSecond:
		return math.MaxInt64
	case t.Unix() < -lastSecond:
		return math.MinInt64
	}
	return t.UnixNano()
}

// OptionalTime undoes [Nanos].
func OptionalTime(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return Time(nanos)
}

// Time decodes a time that is never absent, so 0 means the Unix epoch.
func Time(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }
