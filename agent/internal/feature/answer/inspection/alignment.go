package inspection

import (
	"cmp"
	"fmt"
	"math"
)

// Method says where an alignment comes from.
type Method string

// The methods.
const (
	BySignal Method = "signal"
	ByFlaws  Method = "flaws"
	Given    Method = "given"
	// NotAligned means that there was no clear evidence, so positions stay as they were recorded.
	NotAligned Method = "none"
)

// Alignment lays one run along the axis of another, the reference.
type Alignment struct {
	Method   Method  `json:"method"`
	Shift    float64 `json:"shift_mm"`
	Reversed bool    `json:"reversed"`
	Slip     float64 `json:"slip"`
	// Uncertainty is how far off it can be, at the worse end of the rope that both runs cover.
	Uncertainty float64 `json:"uncertainty_mm,omitempty"`
	// Gain is the run's strand wave as a multiple of the reference's, or 0 if they are alike or it is not known.
	Gain float64 `json:"gain,omitempty"`
	Text string  `json:"text"`

	// fit is what was measured, for the methods that measure.
	fit fit
}

// Shifted returns the alignment that a user has given.
func Shifted(shift float64) Alignment {
	return Alignment{Method: Given, Shift: shift, Text: "Shifted by " + millimetres(shift) + ", as given."}
}

func notAligned(reason string) Alignment {
	return Alignment{
		Method: NotAligned,
		Text:   "Not aligned: " + reason + ". Distances are as recorded, so one flaw can be listed twice, or two taken for one.",
	}
}

// The numbers of an alignment are rounded to these parts of 1.
const (
	shiftParts   = 10
	slipParts    = 1e9
	gainParts    = 100
	percentParts = 100
)

// measuredAlignment rounds a fit for people to read. The rounded numbers are also those that are applied.
func measuredAlignment(method Method, f fit, uncertainty float64) Alignment {
	a := Alignment{
		Method:      method,
		Shift:       roundTo(f.apply(0), shiftParts),
		Reversed:    f.scale < 0,
		Slip:        roundTo(math.Abs(f.scale)-1, slipParts),
		Uncertainty: math.Ceil(uncertainty),
		fit:         f,
	}
	shift := millimetres(roundTo(a.Shift, 1))
	details := fmt.Sprintf("shifted by %s, with %v %% of slip", shift, roundTo(100*a.Slip, percentParts))
	if a.Reversed {
		details = "reversed, " + details
	}
	a.Text = fmt.Sprintf("Aligned by the %s, to within %s: %s.", method, millimetres(a.Uncertainty), details)
	return a
}

// minGainChange is the factor from which a difference between two runs' strand waves is put down to the sensor's gain,
// and not to the rope.
const minGainChange = 1.3

// withGain adds how much stronger the moving run's signal is than the fixed one's.
func (a Alignment) withGain(fixed, moving *profile) Alignment {
	if fixed.strength == 0 || moving.strength == 0 {
		return a
	}
	gain := moving.strength / fixed.strength
	if max(gain, 1/gain) < minGainChange {
		return a
	}
	a.Gain = max(roundTo(gain, gainParts), 1.0/gainParts)
	a.Text += fmt.Sprintf(
		" The rope's own signal is %v times as high, so the sensor's gain may have changed, and the peaks with it.",
		a.Gain)
	return a
}

// gain returns Gain, or 1 if there is none.
func (a Alignment) gain() float64 { return cmp.Or(a.Gain, 1) }

// Unplaced returns a run that began in mid-pass if the two runs could not be aligned, and otherwise nil. Nothing then
// relates its distances to the rope, so it cannot be compared without a shift from the user.
func (a Alignment) Unplaced(earlier, later *Run) *Run {
	if a.Method != NotAligned {
		return nil
	}
	for _, run := range []*Run{earlier, later} {
		if run.BeganMidPass() {
			return run
		}
	}
	return nil
}

func (a Alignment) scale() float64 {
	if a.Reversed {
		return -(1 + a.Slip)
	}
	return 1 + a.Slip
}

// Apply returns where a position of the aligned run lies on the reference's axis.
func (a Alignment) Apply(recorded float64) float64 { return a.Shift + a.scale()*recorded }

// recorded is the inverse of Apply.
func (a Alignment) recorded(position float64) float64 { return (position - a.Shift) / a.scale() }

// measured reports whether the runs themselves are evidence for the alignment.
func (a Alignment) measured() bool { return a.Method == BySignal || a.Method == ByFlaws }

// marginAt returns how far off the alignment can be at a position on the reference's axis.
func (a Alignment) marginAt(position float64) float64 {
	if !a.measured() {
		return 0
	}
	return a.fit.marginAt(a.recorded(position))
}
