package findings

import "github.com/rollcall-agent/rollcall/plugins/sdk"

// Rough is rope whose background is high enough to hide flaws.
type Rough struct {
	Place
	// Background is the highest background level in the stretch, and Usual is the level of the run's quiet rope. Both
	// are in scaled units.
	Background, Usual float64
}

// Finding returns the stretch as an analyzer reports it.
func (r Rough) Finding() sdk.Finding {
	found := r.finding(TypeRough)
	found.Fields["background"] = sdk.FloatValue(r.Background)
	found.Fields["usual_background"] = sdk.FloatValue(r.Usual)
	return found
}

// ParseRough reads the fields of a rough stretch.
func ParseRough(fields map[string]sdk.Value) Rough {
	return Rough{
		Place:      parsePlace(fields),
		Background: numberOrZero(fields["background"]),
		Usual:      numberOrZero(fields["usual_background"]),
	}
}

// Reason says why rope could not be searched.
type Reason string

// The reasons.
const (
	// Dead is a channel that shows only the converter's noise.
	Dead Reason = "dead"
	// Stuck is a channel that keeps exactly one value.
	Stuck Reason = "stuck"
	// Saturated is a channel at the end of the converter's range.
	Saturated Reason = "saturated"
	// NoSignal is noise with no sign of passing rope, as when the rope stands still.
	NoSignal Reason = "no_signal"
	// Weak is a signal much weaker than this rope has given before.
	Weak Reason = "weak"
	// WrongPeriod is a signal that repeats, but not as this rope's strand wave does.
	WrongPeriod Reason = "wrong_period"
	// OffZero is a loss-of-area channel on which the rope seems to gain area.
	OffZero Reason = "off_zero"
	// SensorFault is samples for which the sensor's status was not 0.
	SensorFault Reason = "sensor_fault"
	// NotANumber is samples that are NaN or infinite.
	NotANumber Reason = "not_a_number"
	// TooShort is a piece between holes in which a flaw cannot be told from the rope's own signal.
	TooShort Reason = "too_short"
	// BesideHole is rope in which a flaw could be missed because some close to it was not searched.
	BesideHole Reason = "beside_hole"
)

// Unsearched is rope that is stored, and in which a flaw would not have been found.
type Unsearched struct {
	Place
	Reason Reason
}

// Finding returns the stretch as an analyzer reports it.
func (u Unsearched) Finding() sdk.Finding {
	found := u.finding(TypeUnsearched)
	found.Fields["reason"] = sdk.StringValue(string(u.Reason))
	return found
}

// ParseUnsearched reads the fields of an unsearched stretch.
func ParseUnsearched(fields map[string]sdk.Value) Unsearched {
	return Unsearched{Place: parsePlace(fields), Reason: Reason(fields["reason"].String())}
}
