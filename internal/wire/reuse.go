package wire

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// The protobuf library allocates every list of a message anew, even when it merges. This file decodes the few lists
// that are long into memory that is already there, and leaves all else to the library.

// These are the numbers of fields in rollcall.proto.
const (
	answersValuesField = 3

	typesField  = 1
	floatsField = 2
	intsField   = 3
)

const (
	floatBytes     = 8
	maxReusedBytes = 1 << 20
)

// Empty removes the values, and keeps their memory.
func (x *Values) Empty() {
	clear(x.Strings)
	*x = Values{
		Types:   x.Types[:0],
		Floats:  x.Floats[:0],
		Ints:    x.Ints[:0],
		Uints:   x.Uints[:0],
		Bools:   x.Bools[:0],
		Strings: x.Strings[:0],
	}
}

// UnmarshalAnswers is [proto.Unmarshal], but reuses the memory of m.Values, which is not nil afterwards.
func UnmarshalAnswers(data []byte, m *Answers) error {
	values := m.Values
	if values == nil {
		values = &Values{}
	}
	values.Empty()
	*m = Answers{Values: values}
	return mergeFields(data, m, func(number protowire.Number, content []byte) bool {
		return number == answersValuesField && mergeFields(content, values, values.mergeList) == nil
	})
}

// mergeFields merges encoded fields into a message. It first offers merge the content of each field that has a length.
// The library gets the fields that merge declines, and so reports those that are malformed.
func mergeFields(data []byte, m proto.Message, merge func(number protowire.Number, content []byte) bool) error {
	for len(data) > 0 {
		number, wireType, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		field := data[:size]
		data = data[size:]

		if wireType == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(field)
			content, _ := protowire.ConsumeBytes(field[tagSize:])
			if merge(number, content) {
				continue
			}
		}
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(field, m); err != nil {
			return err
		}
	}
	return nil
}

// mergeList decodes the content of one field. It reports false for another field, and for malformed content.
func (x *Values) mergeList(number protowire.Number, content []byte) bool {
	switch number {
	case typesField:
		x.Types = append(x.Types[:0], content...)
		return true
	case floatsField:
		x.Floats = slices.Grow(x.Floats, len(content)/floatBytes)
		for ; len(content) >= floatBytes; content = content[floatBytes:] {
			x.Floats = append(x.Floats, math.Float64frombits(binary.LittleEndian.Uint64(content)))
		}
		return len(content) == 0
	case intsField:
		// A huge list is left to the library, which counts it and so allocates only once.
		return len(content) <= maxReusedBytes && x.mergeInts(content)
	}
	return false
}

func (x *Values) mergeInts(content []byte) bool {
	for len(content) > 0 {
		zigzag, size := protowire.ConsumeVarint(content)
		if size < 0 {
			return false
		}
		x.Ints = append(x.Ints, protowire.DecodeZigZag(zigzag))
		content = content[size:]
	}
	return true
}
