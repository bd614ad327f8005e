package encoder

import (
	"encoding/binary"
	"math"
)

const (
	// A window of signal is measured by about windowPoints of its samples, and never by fewer than minPoints.
	windowPoints = 256
	minPoints    = 64
	// A channel has a wave if its variance is this many times that of its noise.
	waveToNoise = 2.5
	// A channel has become quiet if its variance has fallen to this share.
	quietShare = 0.1
	// channelBytes is the size of one channel's value in a sample.
	channelBytes = 2
)

// signal summarizes some samples, channel by channel.
type signal struct {
	channels []moments
	points   int
}

// moments are the sums that give a channel's variance and its noise.
type moments struct {
	sum, squares float64
	differences  float64 // squared, between neighbouring samples
}

func newSignal(rules Rules) signal {
	return signal{channels: make([]moments, rules.SampleSize/channelBytes)}
}

func (s *signal) reset() {
	clear(s.channels)
	s.points = 0
}

func (s *signal) merge(other signal) {
	for i, m := range other.channels {
		s.channels[i].sum += m.sum
		s.channels[i].squares += m.squares
		s.channels[i].differences += m.differences
	}
	s.points += other.points
}

func (s *signal) variances() []float64 {
	variances := make([]float64, len(s.channels))
	for i, m := range s.channels {
		mean := m.sum / float64(s.points)
		variances[i] = m.squares/float64(s.points) - mean*mean
	}
	return variances
}

// hasWave reports whether some channel shows more than noise.
func (s *signal) hasWave() bool {
	for i, variance := range s.variances() {
		noise := s.channels[i].differences / 2 / float64(s.points)
		if noise > 0 && variance > waveToNoise*noise {
			return true
		}
	}
	return false
}

// quieterThan reports whether some channel is much quieter than in every one of these windows. The quietest
// window is the reference, so that a flaw in one window does not raise it.
func (s *signal) quieterThan(windows [][]float64) bool {
	for i, variance := range s.variances() {
		quietest := math.Inf(1)
		for _, variances := range windows {
			quietest = min(quietest, variances[i])
		}
		if variance < quietShare*quietest {
			return true
		}
	}
	return false
}

// sampler picks the samples that a signal is measured by, since all of them would cost too much.
type sampler struct {
	rules  Rules
	stride int    // the samples from one that is picked to the next
	skip   int    // the samples before the next of those
	last   []byte // the last sample of the segment before
}

func newSampler(rules Rules) sampler {
	stride := windowMM / math.Abs(rules.SpacingMM) / windowPoints
	return sampler{rules: rules, stride: int(max(1, min(stride, math.MaxInt32))), skip: 1}
}

// addTo adds the next samples to a signal.
func (s *sampler) addTo(into *signal, samples []byte) {
	size := s.rules.SampleSize
	count := len(samples) / size
	if count == 0 {
		return
	}

	i := s.skip
	for ; i < count; i += s.stride {
		previous := s.last
		if i > 0 {
			previous = samples[(i-1)*size:]
		}
		for channel := range into.channels {
			value := s.value(samples[i*size:], channel)
			difference := value - s.value(previous, channel)
			m := &into.channels[channel]
			m.sum += value
			m.squares += value * value
			m.differences += difference * difference
		}
		into.points++
	}
	s.skip = i - count
	s.last = append(s.last[:0], samples[(count-1)*size:]...)
}

func (s *sampler) value(sample []byte, channel int) float64 {
	return s.rules.Value(binary.LittleEndian.Uint16(sample[channelBytes*channel:]))
}
