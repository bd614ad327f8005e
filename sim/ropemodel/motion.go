package ropemodel

import "math"

// Standstill is a halt of the rope during which the sensor keeps sending. Its
// samples show the signal of that one place, with fresh noise. The rope goes on
// from there afterwards, so a pass needs that many more samples to reach its end.
type Standstill struct {
	// AtSample is the first sample of the halt. It counts every sample that is
	// sent, so it includes those of earlier standstills.
	AtSample int64
	Samples  int64
}

// Position returns the true place of a sample on the rope, with standstills and slip.
func (r *Rope) Position(sample int64) float64 {
	return r.afterSteps(sample - r.stoodBefore(sample))
}

// Reversed returns the pass that begins lengthMM further on and comes back.
// The damage and the channel faults keep their places on the rope.
func (r Rope) Reversed(lengthMM float64) Rope {
	r = r.Offset(lengthMM)
	r.SpacingMM = -r.SpacingMM
	return r
}

// Offset returns the pass that begins mm further on in its own direction, and
// so meets everything that much sooner.
func (r Rope) Offset(mm float64) Rope {
	r.StartMM += mm * math.Copysign(1, r.SpacingMM)
	return r
}

// afterSteps returns the place that the rope reaches by moving for so many samples.
func (r *Rope) afterSteps(steps int64) float64 {
	// The outer conversion forbids a fused multiply-add, which rounds differently.
	return r.StartMM + float64(float64(steps)*(r.SpacingMM*(1+r.Slip)))
}

// stoodBefore counts the earlier samples that were taken while the rope stood.
func (r *Rope) stoodBefore(sample int64) int64 {
	var stood int64
	for _, s := range r.Standstills {
		stood += max(0, min(sample-s.AtSample, s.Samples))
	}
	return stood
}

// stretchAt reports whether the rope is standing still at a sample, and for how many samples from there it keeps
// standing or moving.
func (r *Rope) stretchAt(sample int64) (count int64, standing bool) {
	count = math.MaxInt64
	for _, s := range r.Standstills {
		since := sample - s.AtSample
		switch {
		case since < 0:
			count = min(count, -since)
		case since < s.Samples:
			return s.Samples - since, true
		}
	}
	return count, false
}

// SampleAt returns the first sample that is at a place or beyond it.
func (r *Rope) SampleAt(mm float64) int64 {
	direction := math.Copysign(1, r.SpacingMM)
	// Package sort searches over int, which has only 32 bits on some systems.
	low := int64(0)
	high := int64(1 << 53)
	for low < high {
		middle := (low + high) / 2
		if direction*r.Position(middle) >= direction*mm {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}
