package sdk

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/x448/float16"
)

// MaxBlockSamples is the most samples in a block.
const MaxBlockSamples = 10_000

// wordBytes is the size of one channel of one sample, in every encoding.
const wordBytes = 2

// Encoding is how one channel of one sample is packed, in two little-endian bytes.
type Encoding uint8

// The encodings.
const (
	Int16 Encoding = iota + 1
	Uint16
	Float16
)

// String returns the name in small letters, such as "int16".
func (e Encoding) String() string {
	if e > Float16 {
		e = 0
	}
	return [...]string{"none", "int16", "uint16", "float16"}[e]
}

// Axis is what a stream's samples are placed along, such as distance in mm.
// Sample n is at Start + n × Step, and Step can be negative.
type Axis struct {
	Name, Unit  string
	Start, Step float64
}

// Position returns where a sample is, as the decimal that a person expects.
func (a Axis) Position(sample int64) float64 {
	return newLinear(a.Step, a.Start).at(float64(sample))
}

// Channel is one of the quantities in a sample. Its value is raw × Scale + Offset.
type Channel struct {
	Name, Unit    string
	Scale, Offset float64
}

// Shape says what a stream's samples are.
type Shape struct {
	Axis     Axis
	Encoding Encoding
	Channels []Channel
	// LossUndetectable is set when the source does not number its samples. A
	// lost one then leaves no hole, and shifts all that follow.
	LossUndetectable bool
}

// SampleSize returns the bytes that one sample takes.
func (s Shape) SampleSize() int { return wordBytes * len(s.Channels) }

// Run is one pass of a stream, such as one inspection of a rope. Its samples are
// numbered from 0. Many blocks share one Run, so it must not be changed.
type Run struct {
	Site, Input string
	ID          string // the UTC time of its start, in RFC 3339 with milliseconds
	Tags        map[string]string
	Shape
}

// Block is consecutive samples of a run, with no hole among them. Its key is
// the run's site, input and ID, and First.
type Block struct {
	Run    *Run
	First  int64
	Time   time.Time // when it reached the agent
	Status uint32    // the sensor's status for all these samples; 0 means healthy
	// Data holds, for each sample, a word for each channel.
	Data []byte
}

// Kind returns KindBlock.
func (*Block) Kind() Kind { return KindBlock }
func (*Block) record()    {}

// Count returns the number of samples.
func (b *Block) Count() int { return len(b.Data) / b.Run.SampleSize() }

// End returns the number of the sample after the last.
func (b *Block) End() int64 { return b.First + int64(b.Count()) }

// Values appends one channel's scaled values to dst. With Float16, one can be
// NaN or infinite.
func (b *Block) Values(channel int, dst []float64) []float64 {
	c := b.Run.Channels[channel]
	size := b.Run.SampleSize()
	scale := newLinear(c.Scale, c.Offset)
	encoding := b.Run.Encoding
	dst = slices.Grow(dst, b.Count())
	for at := wordBytes * channel; at+wordBytes <= len(b.Data); at += size {
		word := binary.LittleEndian.Uint16(b.Data[at:])
		var raw float64
		switch encoding {
		case Int16:
			raw = float64(int16(word))
		case Uint16:
			raw = float64(word)
		default:
			raw = float64(float16.Frombits(word).Float32())
		}
		dst = append(dst, scale.at(raw))
	}
	return dst
}

// Positions appends each sample's place on the axis to dst.
func (b *Block) Positions(dst []float64) []float64 {
	axis := newLinear(b.Run.Axis.Step, b.Run.Axis.Start)
	dst = slices.Grow(dst, b.Count())
	end := b.End()
	for sample := b.First; sample < end; sample++ {
		dst = append(dst, axis.at(float64(sample)))
	}
	return dst
}

// linear computes x × scale + offset in whole numbers and divides once, so that
// 219 × 0.1 is 21.9 and not 21.900000000000002.
type linear struct {
	multiplier float64
	addend     float64
	divisor    float64
}

// newLinear finds the least power of ten that makes both the scale and the offset whole.
func newLinear(scale, offset float64) linear {
	const maxDivisor = 1e9
	for divisor := 1.0; divisor <= maxDivisor; divisor *= 10 {
		multiplier := math.Round(scale * divisor)
		addend := math.Round(offset * divisor)
		if multiplier/divisor == scale && addend/divisor == offset {
			return linear{multiplier: multiplier, addend: addend, divisor: divisor}
		}
	}
	return linear{multiplier: scale, addend: offset, divisor: 1}
}

func (l linear) at(x float64) float64 {
	// Without the conversion, the compiler fuses the two steps on some machines, which then round differently.
	return (float64(x*l.multiplier) + l.addend) / l.divisor
}
