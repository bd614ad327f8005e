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
func (s Shape) SampleSize() int { return 2 * len(s.Channels) }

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
	Status uint32    // the sensor's, for all these samples; 0 when well
	// Data holds, for each sample, a word for each channel.
	Data []byte
}

// Kind returns KindBlock.
func (*Block) Kind() Kind { return KindBlock }
func (*Block) record()    {}

// Count returns the number of samples.
func (k *Block) Count() int { return len(k.Data) / k.Run.SampleSize() }

// End returns the number of the sample after the last.
func (k *Block) End() int64 { return k.First + int64(k.Count()) }

// Values appends one channel's scaled values to dst. With Float16, one can be
// NaN or infinite.
func (k *Block) Values(channel int, dst []float64) []float64 {
	c, size := k.Run.Channels[channel], k.Run.SampleSize()
	scale := newLinear(c.Scale, c.Offset)
	encoding := k.Run.Encoding
	dst = slices.Grow(dst, k.Count())
	for at := 2 * channel; at+2 <= len(k.Data); at += size {
		var raw float64
		switch word := binary.LittleEndian.Uint16(k.Data[at:]); encoding {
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
func (k *Block) Positions(dst []float64) []float64 {
	axis := newLinear(k.Run.Axis.Step, k.Run.Axis.Start)
	dst = slices.Grow(dst, k.Count())
	for sample, end := k.First, k.End(); sample < end; sample++ {
		dst = append(dst, axis.at(float64(sample)))
	}
	return dst
}

// linear computes x × scale + offset in whole numbers and divides once, so that
// 219 × 0.1 is 21.9 and not 21.900000000000002.
type linear struct{ times, plus, over float64 }

func newLinear(scale, offset float64) linear {
	for over := 1.0; over <= 1e9; over *= 10 {
		if l := (linear{math.Round(scale * over), math.Round(offset * over), over}); l.times/over == scale && l.plus/over == offset {
			return l
		}
	}
	return linear{scale, offset, 1}
}

// The conversion keeps a compiler from fusing the two steps on some machines only.
func (l linear) at(x float64) float64 { return (float64(x*l.times) + l.plus) / l.over }
