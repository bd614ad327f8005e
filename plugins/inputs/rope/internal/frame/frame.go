// Package frame says what the bytes of a rope sensor's datagram mean. Start with [Layout.Parse].
package frame

import (
	"encoding/binary"
	"errors"
)

// Field is an unsigned number in a frame. With no Size it is absent, and reads as 0.
type Field struct {
	At, Size int
	Little   bool
}

func (f Field) within(b []byte) bool { return f.Size == 0 || f.At+f.Size <= len(b) }

func (f Field) read(b []byte) (n uint64) {
	for i := range f.Size {
		n |= uint64(b[f.At+i]) << f.shift(i)
	}
	return n
}

func (f Field) append(b []byte, n uint64) []byte {
	for i := range f.Size {
		b = append(b, byte(n>>f.shift(i)))
	}
	return b
}

// shift returns the position in the number of the field's byte i, in bits.
func (f Field) shift(i int) int {
	if f.Little {
		return 8 * i
	}
	return 8 * (f.Size - 1 - i)
}

// Layout says where a frame's fields and samples are. Every field ends at or before SamplesAt.
type Layout struct {
	Address, Function, Status, Index, Count, Position Field

	DataFunction  uint64
	SamplesAt     int
	SampleSize    int // two bytes for each channel
	LittleSamples bool
	FixedCount    int // the samples in every frame, or 0 if that varies
	Padding       int // the bytes between the samples and the checksum

	Checksum       Checksum // ends the frame
	ChecksumFrom   int      // the first byte that it covers
	LittleChecksum bool
}

// Frame is a valid frame of samples.
type Frame struct {
	Address, Index uint64
	Status         uint32
	Position       uint32 // the encoder's count at the first sample
	Count          int
	Samples        []byte // little-endian
}

// The reasons for which a datagram yields no samples. ErrNotData is the only one that does not mean damage.
var (
	ErrChecksum = errors.New("its checksum is wrong")
	ErrLength   = errors.New("its length does not fit the layout and the number of samples")
	ErrNotData  = errors.New("it is not a frame of samples")
)

// Parse reads a datagram. The frame's samples share the datagram's memory, and are converted to little-endian
// in place.
func (l *Layout) Parse(datagram []byte) (Frame, error) {
	end := len(datagram) - l.Checksum.Size
	if end <= l.ChecksumFrom {
		return Frame{}, ErrLength
	}

	body := datagram[:end]
	checksum := l.checksumAt(end)
	if checksum.Size > 0 && checksum.read(datagram) != l.Checksum.sum(body[l.ChecksumFrom:]) {
		return Frame{}, ErrChecksum
	}
	if l.Function.Size > 0 && l.Function.within(body) && l.Function.read(body) != l.DataFunction {
		return Frame{}, ErrNotData
	}

	size := end - l.Padding - l.SamplesAt
	count := size / l.SampleSize
	switch {
	case size < 0, size%l.SampleSize != 0, l.Count.Size > 0 && l.Count.read(body) != uint64(count):
		return Frame{}, ErrLength
	case count == 0:
		return Frame{}, ErrNotData
	case l.FixedCount > 0 && count != l.FixedCount:
		return Frame{}, ErrLength
	}

	samples := body[l.SamplesAt:][:size]
	if !l.LittleSamples {
		swapBytes(samples)
	}

	return Frame{
		Address:  l.Address.read(body),
		Index:    l.Index.read(body),
		Status:   uint32(l.Status.read(body)),
		Position: uint32(l.Position.read(body)),
		Count:    count,
		Samples:  samples,
	}, nil
}

// swapBytes exchanges the two bytes of each word, four words at a time.
func swapBytes(words []byte) {
	const evenBytes = 0x00FF00FF00FF00FF
	for ; len(words) >= 8; words = words[8:] {
		four := binary.LittleEndian.Uint64(words)
		binary.LittleEndian.PutUint64(words, four&evenBytes<<8|four>>8&evenBytes)
	}
	for ; len(words) >= 2; words = words[2:] {
		words[0], words[1] = words[1], words[0]
	}
}

// Command returns the datagram of an address, a function and their checksum.
func (l *Layout) Command(address, function uint64) []byte {
	code := Field{Size: max(l.Function.Size, 1), Little: l.Function.Little}
	b := l.Address.append(nil, address)
	b = code.append(b, function)
	if l.Checksum.Size == 0 {
		return b
	}
	return l.checksumAt(len(b)).append(b, l.Checksum.sum(b))
}

func (l *Layout) checksumAt(at int) Field {
	return Field{At: at, Size: l.Checksum.Size, Little: l.LittleChecksum}
}
