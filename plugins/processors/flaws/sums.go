package flaws

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// A bend is the second difference of three samples, in which a smooth signal hardly
// shows. Normal noise has a mean bend of this many standard deviations.
const bendPerDeviation = 1.954

// maxBends is how many bends are enough to measure a cell's noise. The cell's other samples are only summed,
// which is much faster.
const maxBends = 16

const int16SignBit = 0x8000

// cellSums sums the samples of one cell. It is the only code that runs for each sample.
type cellSums struct {
	sum     float64
	samples int64 // the usable ones
	stored  int64
	bendSum float64 // of magnitudes
	bends   int64
	changed bool // a sample differs from the one before
	clipped bool
	faulty  bool // the sensor's status was not 0
}

// trail is the end of a series of consecutive samples: the last value and slope, from which the next bend is
// measured.
type trail struct {
	value, slope float64
	length       int // counted up to 2
}

// add sums the first two bytes of each sample. The samples are size bytes apart.
func (s *cellSums) add(data []byte, size int, encoding sdk.Encoding, t *trail) {
	if encoding == sdk.Float16 {
		s.addFloats(data, size, t)
		return
	}

	// With its sign bit flipped, an int16 is a uint16 that is 32768 too high.
	var flip uint16
	if encoding == sdk.Int16 {
		flip = int16SignBit
	}

	at := 0
	for ; at < len(data) && t.length < 2; at += size {
		word := binary.LittleEndian.Uint16(data[at:]) ^ flip
		s.clipped = s.clipped || word == 0 || word == math.MaxUint16
		s.addOne(float64(word)-float64(flip), t)
	}

	if at >= len(data) {
		return
	}
	data = data[at:]
	bendBytes := min(len(data), size*int(maxBends-s.bends))
	bendSum, bends := sumBends(data[:bendBytes], size, flip, *t)
	s.bendSum += float64(bendSum)
	s.bends += bends
	s.addWords(data, size, flip, t)
}

// sumBends sums the magnitudes of the bends of the samples that follow a trail.
func sumBends(data []byte, size int, flip uint16, t trail) (sum, count int64) {
	last := int64(t.value) + int64(flip)
	slope := int64(t.slope)
	for at := 0; at < len(data); at += size {
		word := int64(binary.LittleEndian.Uint16(data[at:]) ^ flip)
		step := word - last
		sum += max(step-slope, slope-step)
		count++
		last = word
		slope = step
	}
	return sum, count
}

// addWords does what addOne does for each sample, except that it measures no bends.
func (s *cellSums) addWords(data []byte, size int, flip uint16, t *trail) {
	sum, varies, clipped := sumWords(data, size, flip)
	count := (len(data) + size - 1) / size
	value := func(i int) float64 {
		return float64(binary.LittleEndian.Uint16(data[i*size:])^flip) - float64(flip)
	}
	s.sum += float64(sum - int64(count)*int64(flip))
	s.samples += int64(count)
	s.changed = s.changed || varies || value(0) != t.value
	s.clipped = s.clipped || clipped

	if count > 1 {
		t.value = value(count - 2)
	}
	t.slope = value(count-1) - t.value
	t.value = value(count - 1)
}

// sumWords is where most of the time goes at a fine spacing. It is not inlined,
// so that its variables stay in registers.
//
//go:noinline
func sumWords(data []byte, size int, flip uint16) (sum int64, varies, clipped bool) {
	first := binary.LittleEndian.Uint16(data) ^ flip
	var differences uint16
	for at := 1; uint(at) < uint(len(data)); at += size {
		word := (uint16(data[at-1]) | uint16(data[at])<<8) ^ flip
		sum += int64(word)
		differences |= word ^ first
		if word == 0 || word == math.MaxUint16 {
			clipped = true
		}
	}
	return sum, differences != 0, clipped
}

func (s *cellSums) addFloats(data []byte, size int, t *trail) {
	for at := 0; at < len(data); at += size {
		v := float16.Frombits(binary.LittleEndian.Uint16(data[at:]))
		if v.IsFinite() {
			s.addOne(float64(v.Float32()), t)
		}
	}
}

func (s *cellSums) addOne(value float64, t *trail) {
	step := value - t.value
	if t.length > 0 && step != 0 {
		s.changed = true
	}
	if t.length == 2 {
		s.bendSum += math.Abs(step - t.slope)
		s.bends++
	} else {
		t.length++
	}
	s.sum += value
	s.samples++
	t.value = value
	t.slope = step
}

// cell returns the cell of these samples, which has a value if it has at least minSamples.
func (s *cellSums) cell(minSamples int64) cell {
	if s.samples >= minSamples {
		return cell{
			value:   s.sum / float64(s.samples),
			noise:   s.bendSum / (bendPerDeviation * float64(s.bends)),
			samples: s.samples,
			clipped: s.clipped,
			flat:    !s.changed,
		}
	}

	c := cell{value: math.NaN(), noise: math.NaN()}
	switch {
	case s.faulty:
		c.reason = findings.SensorFault
	case s.stored > s.samples:
		c.reason = findings.NotANumber
	case s.stored > 0:
		c.reason = findings.BesideHole
	}
	return c
}
