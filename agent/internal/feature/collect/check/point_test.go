package check

import (
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestValuesUnderAnotherRatioAreNoBaseline(t *testing.T) {
	points := []sdk.Point{{Name: "amps", Type: sdk.Float}, {Name: "volts", Type: sdk.Float}}
	metering := []sdk.Metering{{Ratio: sdk.RatioCT}, {Ratio: sdk.RatioPT}}
	before := &sdk.Source{Points: points}
	after := &sdk.Source{Points: points, Meter: &sdk.Meter{CT: 40, Points: metering}}
	amps := PointIn(before, after, 0)
	volts := PointIn(before, after, 1)
	if amps != -1 || volts != 1 {
		t.Errorf("the current is at %d and the voltage at %d, want -1 and 1", amps, volts)
	}

	scaled := func(scale float64) *sdk.Source {
		return &sdk.Source{Points: points[:1], Meter: &sdk.Meter{Points: []sdk.Metering{{Scale: scale}}}}
	}
	// A scale that was not recorded is no other scale.
	changed := PointIn(scaled(0.1), scaled(0.01), 0)
	unrecorded := PointIn(before, scaled(0.01), 0)
	if changed != -1 || unrecorded != 0 {
		t.Errorf("under another scale the point is at %d, and under none at %d, want -1 and 0", changed, unrecorded)
	}
}
