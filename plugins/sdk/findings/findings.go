// Package findings has the findings that the agent understands when it evaluates the
// inspection of a rope. An analyzer makes them with the Finding methods, and the
// agent reads them with the Parse functions, so their fields are named only here.
//
// Start with [Flaw] and [Summary]. Distances are in millimetres along the run's axis. Name the fields when you
// fill these structs, since more can be added.
package findings

import (
	"fmt"
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The types of finding.
const (
	TypeFlaw       = "flaw"
	TypeRough      = "rough"
	TypeUnsearched = "unsearched"
	TypeSummary    = "summary"
)

// Place is a stretch of rope on one channel.
type Place struct {
	Channel string
	// Sample and Position are its centre.
	Sample   int64
	Position float64
	Width    float64
}

// finding starts a finding about the place. The channel and the centre make its key,
// so two findings of one type must differ in one of them.
func (p Place) finding(findingType string) sdk.Finding {
	return sdk.Finding{
		Type: findingType,
		Key:  fmt.Sprintf("%s-%d", p.Channel, p.Sample),
		Fields: map[string]sdk.Value{
			"channel":     sdk.StringValue(p.Channel),
			"sample":      sdk.IntValue(p.Sample),
			"position_mm": sdk.FloatValue(p.Position),
			"width_mm":    millimetres(p.Width),
		},
	}
}

func parsePlace(fields map[string]sdk.Value) Place {
	return Place{
		Channel:  fields["channel"].String(),
		Sample:   int64(numberOrZero(fields["sample"])),
		Position: numberOrZero(fields["position_mm"]),
		Width:    numberOrZero(fields["width_mm"]),
	}
}

// millimetres rounds a length to a micrometre.
func millimetres(mm float64) sdk.Value {
	const micrometresPerMM = 1000
	return sdk.FloatValue(math.Round(mm*micrometresPerMM) / micrometresPerMM)
}

// numberOrZero returns a field's value, or 0 if it is absent or is no number.
func numberOrZero(v sdk.Value) float64 {
	if n := v.Float(); !math.IsNaN(n) {
		return n
	}
	return 0
}

func isTrue(v sdk.Value) bool { return v == sdk.BoolValue(true) }
