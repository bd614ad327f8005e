// Package ropemodel makes the signals of a synthetic wire rope, as a magnetic
// flux leakage sensor sees it. A sample depends on the rope and on its index
// alone, so any stretch can be made again to check what was stored.
//
// Start with [Rope] and [Rope.Fill]. [Random] makes a rope from a seed.
package ropemodel

import "math"

// Channels is the number of values in a sample: local fault, then loss of metallic area.
const Channels = 2

// The places of the two channels in a sample.
const (
	FaultChannel = 0
	AreaChannel  = 1
)

// CountsPerPercent is how far the loss-of-area channel rises for each percent of area lost. It reads 0 on undamaged
// rope.
const CountsPerPercent = 500

// Rope is one inspection of a rope. Heights are in counts of the converter. A
// copy with another NoiseSeed is a second inspection of the same rope.
type Rope struct {
	// Without slip and standstills, sample n is at StartMM + n × SpacingMM.
	// SpacingMM can be negative.
	StartMM, SpacingMM float64
	// Slip is the error of the measuring wheel, as a share: the rope truly
	// travels SpacingMM × (1 + Slip) for each sample. It is more than -1.
	Slip float64

	Seed      uint64 // decides the phase and the fading of the strand wave
	NoiseSeed uint64 // decides the noise and the drift

	Noise         float64 // standard deviation, on both channels
	Drift         float64 // the furthest that the local-fault baseline strays from 0
	DriftLengthMM float64 // the typical distance over which the drift changes direction
	Strand        Strand

	// The damage is listed by its true place on the rope. A receiver that is not told of
	// slip, a standstill, an offset or a reversal finds it at the sample that [Rope.SampleAt] gives.
	Breaks []Break
	Losses []Loss

	Standstills []Standstill   // in any order, but not overlapping
	Faults      []ChannelFault // where two overlap, the later one counts
}

// Strand is the periodic wave that the lay of the strands causes in the signal of an undamaged rope.
type Strand struct {
	PeriodMM float64
	Height   float64 // the wave never exceeds it
	// Harmonics are the second and the third, as shares of the fundamental.
	Harmonics [2]float64
	// Variation is the share of Height by which the wave fades here and there.
	Variation float64
}

// Break is a broken wire: a pulse on the local-fault channel.
type Break struct {
	PositionMM float64 // of its middle
	LengthMM   float64 // of all its lobes together
	Height     float64 // of its highest lobe, of either sign
	Lobes      int     // 1, 2 or 3, of alternating sign
}

// Loss is a stretch of lost metallic area, which fades in and out over lossEdgeMM.
type Loss struct {
	PositionMM float64 // of its middle
	LengthMM   float64 // between the points of half depth
	Percent    float64
}

const (
	lossEdgeMM = 40
	// The signal without its noise is computed this far apart, and joined by straight lines.
	knotMM         = 0.125
	maxKnotSamples = 1024
	// The loss-of-area coil sees this share of the drift and of the strand wave.
	areaShare = 0.03
	// The strand wave's height moves to a new random level once in this many periods.
	fadePeriods = 40
)

// Fill writes len(dst)/Channels samples, from the one numbered first, which is
// not negative. It is safe for concurrent use.
func (r *Rope) Fill(first int64, dst []int16) {
	r.fillHealthy(first, dst)
	for _, fault := range r.Faults {
		r.applyFault(fault, first, dst)
	}
}

// fillHealthy is Fill for a sensor that has no faults.
func (r *Rope) fillHealthy(first int64, dst []int16) {
	for len(dst) >= Channels {
		count, standing := r.stretchAt(first)
		count = min(count, int64(len(dst)/Channels))
		if standing {
			r.fillStanding(first, dst[:count*Channels])
		} else {
			r.fillMoving(first, dst[:count*Channels])
		}
		first += count
		dst = dst[count*Channels:]
	}
}

// fillMoving writes samples among which there is no standstill.
func (r *Rope) fillMoving(first int64, dst []int16) {
	// The signal follows the steps that the rope has moved, and the noise follows the samples.
	stood := r.stoodBefore(first)
	firstStep := first - stood
	seed := mix(r.NoiseSeed) + uint64(stood)*splitMixIncrement
	noise := r.Noise / approxNormalDeviation

	end := firstStep + int64(len(dst)/Channels)
	stride := int64(max(1, min(knotMM/math.Abs(r.SpacingMM), maxKnotSamples)))
	knot := firstStep - firstStep%stride
	near := r.withDamageBetween(r.afterSteps(knot), r.afterSteps(end+stride))

	fault, area := near.cleanSignal(r.afterSteps(knot))
	for n := firstStep; n < end; knot += stride {
		nextFault, nextArea := near.cleanSignal(r.afterSteps(knot + stride))
		faultSlope := (nextFault - fault) / float64(stride)
		areaSlope := (nextArea - area) / float64(stride)
		for stop := min(end, knot+stride); n < stop; n++ {
			bits := mix(seed + uint64(n)*splitMixIncrement)
			along := float64(n - knot)
			dst[0] = quantize(fault + faultSlope*along + noise*approxNormal(uint32(bits)))
			dst[1] = quantize(area + areaSlope*along + noise*approxNormal(uint32(bits>>32)))
			dst = dst[Channels:]
		}
		fault = nextFault
		area = nextArea
	}
}

// fillStanding writes samples that lie within one standstill.
func (r *Rope) fillStanding(first int64, dst []int16) {
	fault, area := r.cleanSignal(r.Position(first))
	for n := first; len(dst) > 0; n++ {
		dst[FaultChannel] = quantize(fault + r.Noise*unitNoise(r.NoiseSeed, n, FaultChannel))
		dst[AreaChannel] = quantize(area + r.Noise*unitNoise(r.NoiseSeed, n, AreaChannel))
		dst = dst[Channels:]
	}
}

// withDamageBetween returns the rope with only the damage that shows between two positions.
func (r *Rope) withDamageBetween(a, b float64) Rope {
	near := *r
	near.Breaks = nil
	near.Losses = nil
	middle := (a + b) / 2
	reach := math.Abs(b-a)/2 + 1
	for _, wireBreak := range r.Breaks {
		if math.Abs(wireBreak.PositionMM-middle) <= reach+wireBreak.LengthMM/2 {
			near.Breaks = append(near.Breaks, wireBreak)
		}
	}
	for _, l := range r.Losses {
		if math.Abs(l.PositionMM-middle) <= reach+l.LengthMM/2+lossEdgeMM {
			near.Losses = append(near.Losses, l)
		}
	}
	return near
}

// cleanSignal returns both channels at a position, without noise.
func (r *Rope) cleanSignal(mm float64) (fault, area float64) {
	fault = r.Strand.at(r.Seed, mm)
	if r.DriftLengthMM > 0 {
		fault += r.Drift * smoothNoise(^r.NoiseSeed, mm/r.DriftLengthMM)
	}
	area = areaShare * fault
	for _, wireBreak := range r.Breaks {
		fault += wireBreak.at(mm)
	}
	for _, l := range r.Losses {
		inside := (l.LengthMM/2-math.Abs(mm-l.PositionMM))/lossEdgeMM + 0.5
		area += l.Percent * CountsPerPercent * smoothStep(min(max(inside, 0), 1))
	}
	return fault, area
}

// at returns the strand wave at a position.
func (s Strand) at(seed uint64, mm float64) float64 {
	if s.PeriodMM <= 0 {
		return 0
	}
	turns := mm/s.PeriodMM + uniform(mix(seed))
	sin, cos := math.Sincos(2 * math.Pi * (turns - math.Floor(turns)))
	second := cos*cos - sin*sin
	third := sin * (3 - 4*sin*sin)
	peak := 1 + math.Abs(s.Harmonics[0]) + math.Abs(s.Harmonics[1])
	wave := (sin + s.Harmonics[0]*second + s.Harmonics[1]*third) / peak
	return s.Height * wave * (1 - s.Variation*(1+smoothNoise(seed, turns/fadePeriods))/2)
}

// at returns the break's pulse at a position.
func (b Break) at(mm float64) float64 {
	u := (mm - b.PositionMM) / b.LengthMM
	if !(math.Abs(u) < 0.5) { // u is NaN for a break without length
		return 0
	}
	sin, cos := math.Sincos(math.Pi * u)
	switch b.Lobes {
	case 2:
		return b.Height * sin * cos * cos * 3 * math.Sqrt(3) / 2
	case 3:
		return b.Height * cos * cos * (4*cos*cos - 3)
	}
	return b.Height * cos * cos
}

// quantize rounds and saturates, as a converter does.
func quantize(v float64) int16 {
	switch {
	case v >= math.MaxInt16:
		return math.MaxInt16
	case v <= math.MinInt16:
		return math.MinInt16
	}
	// The shift makes the number positive, so that truncation rounds it.
	return int16(int32(v+32768.5) - 32768)
}
