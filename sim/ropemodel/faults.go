package ropemodel

import "math"

// ConverterNoise is the standard deviation, in counts, of what the converter
// reads with nothing at its input.
const ConverterNoise = 2

// FaultKind says how a channel fails.
type FaultKind int

const (
	// Dead reads 0, with the converter's noise.
	Dead FaultKind = iota
	// Stuck repeats what a healthy channel reads at the fault's first sample.
	Stuck
	// Saturated reads the converter's upper limit.
	Saturated
	// Weak has its signal and its noise multiplied by Gain, as a failing
	// amplifier does, and the converter's noise added.
	Weak
	// Lifted has its signal multiplied by Gain and its noise as it was, as a
	// sensor does that is lifted off the rope.
	Lifted
)

// ChannelFault is a failure of one channel over a stretch of the rope.
type ChannelFault struct {
	Channel int // FaultChannel or AreaChannel
	Kind    FaultKind
	// FromMM and ToMM are true places on the rope, and both belong to the stretch.
	// FromMM is the lesser, whichever way the pass goes. They may be infinite.
	FromMM, ToMM float64
	Gain         float64 // for Weak and Lifted
}

// applyFault overwrites the values in dst that lie within the fault.
func (r *Rope) applyFault(f ChannelFault, first int64, dst []int16) {
	end := first + int64(len(dst)/Channels)
	near := r.withDamageBetween(r.Position(first), r.Position(end))
	var stuck int16
	if f.Kind == Stuck {
		stuck = r.valueAtStartOf(f)
	}
	for n := first; n < end; n++ {
		mm := r.Position(n)
		if mm < f.FromMM || mm > f.ToMM {
			continue
		}
		noise := r.Noise * unitNoise(r.NoiseSeed, n, f.Channel)
		converterNoise := ConverterNoise * unitNoise(^r.NoiseSeed, n, f.Channel)
		var value int16
		switch f.Kind {
		case Dead:
			value = quantize(converterNoise)
		case Stuck:
			value = stuck
		case Saturated:
			value = math.MaxInt16
		case Weak:
			value = quantize(f.Gain*(near.cleanChannel(mm, f.Channel)+noise) + converterNoise)
		case Lifted:
			value = quantize(f.Gain*near.cleanChannel(mm, f.Channel) + noise)
		}
		dst[int(n-first)*Channels+f.Channel] = value
	}
}

// valueAtStartOf returns what a healthy channel reads where the pass meets the fault.
func (r *Rope) valueAtStartOf(f ChannelFault) int16 {
	startMM := f.FromMM
	if r.SpacingMM < 0 {
		startMM = f.ToMM
	}
	var sample [Channels]int16
	r.fillHealthy(r.SampleAt(startMM), sample[:])
	return sample[f.Channel]
}

// cleanChannel returns one channel at a position, without noise.
func (r *Rope) cleanChannel(mm float64, channel int) float64 {
	fault, area := r.cleanSignal(mm)
	if channel == AreaChannel {
		return area
	}
	return fault
}
