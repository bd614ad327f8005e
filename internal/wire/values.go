package wire

import (
	"errors"
	"maps"
	"math"
	"slices"
	"time"
)

// The SDK imports this package, so its Value type is named here by its shape.
type scalar[T ~uint8] interface {
	Type() T
	Float() float64
	Int() int64
	Uint() uint64
	Bool() bool
	String() string
}

// Append adds values to vs, which may be nil, and returns it.
func Append[T ~uint8, V scalar[T]](vs *Values, values ...V) *Values {
	if vs == nil {
		vs = &Values{}
	}
	for _, v := range values {
		t := v.Type()
		vs.Types = append(vs.Types, byte(t))
		switch Type(t) {
		case Type_FLOAT:
			vs.Floats = append(vs.Floats, v.Float())
		case Type_INT:
			vs.Ints = append(vs.Ints, v.Int())
		case Type_UINT:
			vs.Uints = append(vs.Uints, v.Uint())
		case Type_BOOL:
			vs.Bools = append(vs.Bools, v.Bool())
		case Type_STRING:
			vs.Strings = append(vs.Strings, v.String())
		}
	}
	return vs
}

// Room returns empty lists with room for n times these values, within reason.
func Room[T ~uint8, V scalar[T]](n int, like []V) *Values {
	var counts [Type_STRING + 1]int
	n = min(n, 1<<16/(len(like)+1))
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

// Nanos is a time as it crosses the wire. One that does not fit becomes the
// first or the last that does, since wrapping round could make it look recent.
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

// Time reads a time that is always there, so that 0 is the epoch.
func Time(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }
