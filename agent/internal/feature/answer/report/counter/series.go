package counter

import (
	"math"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// series is a counter's samples with what has been declared about them.
// Step i is the one from sample i-1 to sample i.
type series struct {
	samples []Sample
	// levels has each sample's level: its value times the factor of the scale corrections at its time.
	levels []float64
	// frames has each sample's frame.
	frames []*frame
	// decisions has the accept and dismiss corrections, by the end time of the step that each is about.
	decisions map[int64]*correction.Correction
}

// frame is consecutive samples whose levels can be compared with each other.
// A declared change begins a new one.
type frame struct {
	factor fraction
	// unit is the size in levels of one count of the device, relative to the first frame. Dividing by it makes the
	// rates before a change of ratio comparable with those after it.
	unit float64
	// carry converts a value of the previous frame to a level of this frame.
	carry carryFunc
	// text says what was declared, and correction is the id of the correction that did, if any.
	text, correction string
	// exchange is set if the frame is a new meter's.
	exchange *correction.Correction
}

type carryFunc func(value decimal.Decimal) decimal.Decimal

// beginsFrame reports whether step i crosses into a new frame.
func (s *series) beginsFrame(i int) bool { return s.frames[i] != s.frames[i-1] }

// rise returns the change in level of step i, or 0 for a step that does not exist or begins a frame.
func (s *series) rise(i int) float64 {
	if i < 1 || i >= len(s.samples) || s.beginsFrame(i) {
		return 0
	}
	return s.levels[i] - s.levels[i-1]
}

// rate returns the rise of step i per nanosecond.
func (s *series) rate(i int) float64 {
	rise := s.rise(i)
	if rise == 0 {
		return 0
	}
	return rise / s.duration(i)
}

func (s *series) duration(i int) float64 { return float64(s.samples[i].At - s.samples[i-1].At) }

// spacing returns the usual time between values around step i. It is the interval,
// unless rows were imported at a wider spacing than the slots and so have a gap in every step.
func (s *series) spacing(i int) float64 {
	shortest := math.Inf(1)
	for j := max(1, i-fewSteps); j <= min(len(s.samples)-1, i+fewSteps); j++ {
		if !s.samples[j].Gap {
			return float64(s.samples[i].Interval)
		}
		shortest = min(shortest, s.duration(j))
	}
	return shortest
}

// skipsValues reports whether values are missing in step i that its spacing would have had.
func (s *series) skipsValues(i int) bool {
	return s.samples[i].Gap && s.duration(i) > usualMargin*s.spacing(i)
}

// keepsSpacing reports whether step i is as long as the steps beside it,
// as in a logger's rows and unlike readings by hand.
func (s *series) keepsSpacing(i int) bool {
	isAsLong := func(other int) bool {
		return other < 1 || other >= len(s.samples) || areAlike(s.duration(other), s.duration(i), usualMargin)
	}
	return len(s.samples) > 2 && isAsLong(i-1) && isAsLong(i+1)
}

func (s *series) exactLevel(i int) decimal.Decimal {
	return s.frames[i].factor.apply(ratio.ToDecimal(s.samples[i].Value))
}

func (s *series) isDismissed(i int) bool {
	if len(s.decisions) == 0 {
		return false
	}
	decision := s.decisions[s.samples[i].At]
	return decision != nil && decision.Kind == correction.Dismiss
}

// rollovers returns the sizes at which the counter is declared to run over at sample i, in levels.
func (s *series) rollovers(i int) []decimal.Decimal {
	var sizes []decimal.Decimal
	for _, size := range s.samples[i].Facts.Rollovers {
		sizes = append(sizes, s.frames[i].factor.apply(ratio.ToDecimal(size)).Abs())
	}
	return sizes
}

// noise returns by how much a level can waver because a device keeps it in a float32.
func noise(level float64) float64 {
	const float32Error = 0x1p-22
	return math.Abs(level) * float32Error
}

// areAlike reports whether two positive numbers are within a factor of each other.
func areAlike(a, b, factor float64) bool {
	return a > 0 && b > 0 && a <= b*factor && b <= a*factor
}
