package sdk

import (
	"math"
	"strconv"
	"strings"
)

// Type is the type of a point's values. A point keeps one type.
type Type uint8

// The types. The zero Type belongs to the zero [Value], which is no value.
const (
	Float Type = iota + 1
	Int
	Uint
	Bool
	String
)

// String returns the name in small letters, such as "float".
func (t Type) String() string {
	if t > String {
		t = 0
	}
	return [...]string{"none", "float", "int", "uint", "bool", "string"}[t]
}

// Numeric reports whether t is Float, Int or Uint.
func (t Type) Numeric() bool { return t == Float || t == Int || t == Uint }

// Value is one measured value. The zero Value is no value. Values compare with ==.
type Value struct {
	text string
	bits uint64
	typ  Type
}

// FloatValue returns a Value of type Float.
func FloatValue(v float64) Value { return Value{typ: Float, bits: math.Float64bits(v)} }

// IntValue returns a Value of type Int.
func IntValue(v int64) Value { return Value{typ: Int, bits: uint64(v)} }

// UintValue returns a Value of type Uint.
func UintValue(v uint64) Value { return Value{typ: Uint, bits: v} }

// BoolValue returns a Value of type Bool.
func BoolValue(v bool) Value {
	if v {
		return Value{typ: Bool, bits: 1}
	}
	return Value{typ: Bool}
}

// StringValue returns a Value of type String. Invalid UTF-8 becomes U+FFFD.
func StringValue(v string) Value { return Value{typ: String, text: validText(v)} }

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// Type returns the value's type, which is 0 for no value.
func (v Value) Type() Type { return v.typ }

// IsZero reports whether v is no value. A measured 0 is a value.
func (v Value) IsZero() bool { return v.typ == 0 }

// Float returns any number as a float64, a Bool as 0 or 1, and NaN otherwise.
func (v Value) Float() float64 {
	switch v.typ {
	case Float:
		return math.Float64frombits(v.bits)
	case Int:
		return float64(int64(v.bits))
	case Uint, Bool:
		return float64(v.bits)
	}
	return math.NaN()
}

// Int returns the value of an Int, and panics for another type.
func (v Value) Int() int64 { return int64(v.bitsAs(Int)) }

// Uint returns the value of a Uint, and panics for another type.
func (v Value) Uint() uint64 { return v.bitsAs(Uint) }

// Bool returns the value of a Bool, and panics for another type.
func (v Value) Bool() bool { return v.bitsAs(Bool) != 0 }

func (v Value) bitsAs(t Type) uint64 {
	if v.typ != t {
		panic("sdk: a value of type " + v.typ.String() + " was used as " + t.String())
	}
	return v.bits
}

// String returns the text of a String, any other value as JSON spells it, and
// "" for no value.
func (v Value) String() string {
	if v.typ == String || v.typ == 0 {
		return v.text
	}
	return string(v.appendJSON(nil))
}

// MarshalJSON writes a Float with a decimal point or an exponent, so that a
// reader can tell it from an integer.
func (v Value) MarshalJSON() ([]byte, error) { return v.appendJSON(nil), nil }

func (v Value) appendJSON(b []byte) []byte {
	switch v.typ {
	case Float:
		return appendFloat(b, v.Float())
	case Int:
		return strconv.AppendInt(b, v.Int(), 10)
	case Uint:
		return strconv.AppendUint(b, v.Uint(), 10)
	case Bool:
		return strconv.AppendBool(b, v.Bool())
	case String:
		return appendString(b, v.text)
	}
	return append(b, "null"...)
}

// appendFloat writes null for what JSON cannot hold, and an exponent only where package json would.
func appendFloat(b []byte, f float64) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(b, "null"...)
	}
	if size := math.Abs(f); size >= 1e21 || (size != 0 && size < 1e-6) {
		return strconv.AppendFloat(b, f, 'e', -1, 64)
	}
	b = strconv.AppendFloat(b, f, 'f', -1, 64)
	if f == math.Trunc(f) {
		return append(b, ".0"...)
	}
	return b
}
