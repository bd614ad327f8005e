// Package chunk packs many readings of a few devices by series, which is how a closed segment keeps them. The values of
// one point follow each other as differences, and so take a fraction of the space that they take slot by slot.
//
// Start with [Encoder]. A [Decoder] gives back every bit. docs/store.md has the layout.
package chunk

import "github.com/rollcall-agent/rollcall/plugins/sdk"

// These bound what a chunk can hold, and so what malformed bytes can make a Decoder allocate.
const (
	MaxRows   = 1 << 16
	MaxValues = 1 << 22
)

// Key says which reading a row of a frame is.
type Key struct {
	// Source is the index of its device in the segment's roll.
	Source int32
	// Offset is its position, counted from one that the caller knows.
	Offset int32
	// Row is its index in the frame.
	Row int32
}

// The byte that begins the values of a point has their type, or mixedTypes.
const (
	mixedTypes = sdk.String + 1
	// hasCorrections is added to the byte of a form whose whole numbers do not give back every float by themselves.
	hasCorrections = 1 << 7
)

// rowColumns has the fields of one device's rows, other than their values and the content of their problems.
type rowColumns struct {
	slots, collected, deviceTimes []int64
	revisions, flags              []int64
	problems                      []int64 // how many
	empty                         []int64 // 1 for a row that has no value at all, as a failed poll has
}

// column is one of the rowColumns, with those of which it may be stored as the difference.
type column struct {
	values *[]int64
	bases  [2]*[]int64
}

// list returns the columns in their stored order. Devices are polled together, so the times of one are close to those
// of the previous one.
func (c *rowColumns) list(previous *rowColumns) [7]column {
	return [...]column{
		{values: &c.slots, bases: [2]*[]int64{&previous.slots}},
		{values: &c.collected, bases: [2]*[]int64{&c.slots, &previous.collected}},
		{values: &c.deviceTimes, bases: [2]*[]int64{&c.slots}},
		{values: &c.revisions},
		{values: &c.flags},
		{values: &c.problems},
		{values: &c.empty},
	}
}

// resize returns a list of a length, in the memory of an old one if that is large enough. Its content is undefined.
func resize[T any](list []T, length int) []T {
	if cap(list) < length {
		return make([]T, length, length+length/4)
	}
	return list[:length]
}
