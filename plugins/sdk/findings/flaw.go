package findings

import "github.com/rollcall-agent/rollcall/plugins/sdk"

// Kind is a kind of flaw.
type Kind string

// The kinds of flaw.
const (
	LocalFault Kind = "local_fault"
	LossOfArea Kind = "loss_of_area"
)

// Grade says how bad a flaw is.
type Grade string

// The grades. A severe flaw raises an alert.
const (
	Minor    Grade = "minor"
	Moderate Grade = "moderate"
	Severe   Grade = "severe"
)

// Rank orders the grades, from 1 for minor to 3 for severe. Any other has rank 0.
func (g Grade) Rank() int {
	switch g {
	case Minor:
		return 1
	case Moderate:
		return 2
	case Severe:
		return 3
	}
	return 0
}

// Flaw is damage that was found.
type Flaw struct {
	Place
	Kind  Kind
	Grade Grade
	// Peak is in the channel's scaled units, or for a loss of area in percent.
	Peak float64
	// Clipped means that the converter was at its limit, and Partial that the flaw
	// touches rope that was not seen. With either it may be larger than was measured.
	Clipped, Partial bool

	// For a local fault, these applied at its place.
	Threshold, Background float64
	// For a loss of area, these are the limit that decided its grade, with its
	// window in rope diameters, and the average loss over that window.
	LimitWindow, LimitPercent, WindowPercent float64
}

// Finding returns the flaw as an analyzer reports it.
func (f Flaw) Finding() sdk.Finding {
	found := f.finding(TypeFlaw)
	fields := found.Fields
	fields["flaw_kind"] = sdk.StringValue(string(f.Kind))
	fields["grade"] = sdk.StringValue(string(f.Grade))
	fields["peak"] = sdk.FloatValue(f.Peak)
	fields["clipped"] = sdk.BoolValue(f.Clipped)
	fields["partial"] = sdk.BoolValue(f.Partial)
	if f.Kind == LossOfArea {
		fields["limit_window"] = sdk.FloatValue(f.LimitWindow)
		fields["limit_percent"] = sdk.FloatValue(f.LimitPercent)
		fields["window_percent"] = sdk.FloatValue(f.WindowPercent)
	} else {
		fields["threshold"] = sdk.FloatValue(f.Threshold)
		fields["background"] = sdk.FloatValue(f.Background)
	}
	return found
}

// ParseFlaw reads the fields of a flaw. A missing field reads as zero.
func ParseFlaw(fields map[string]sdk.Value) Flaw {
	return Flaw{
		Place:         parsePlace(fields),
		Kind:          Kind(fields["flaw_kind"].String()),
		Grade:         Grade(fields["grade"].String()),
		Peak:          numberOrZero(fields["peak"]),
		Clipped:       isTrue(fields["clipped"]),
		Partial:       isTrue(fields["partial"]),
		Threshold:     numberOrZero(fields["threshold"]),
		Background:    numberOrZero(fields["background"]),
		LimitWindow:   numberOrZero(fields["limit_window"]),
		LimitPercent:  numberOrZero(fields["limit_percent"]),
		WindowPercent: numberOrZero(fields["window_percent"]),
	}
}
