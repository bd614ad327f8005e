package findings

import (
	"reflect"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func assertEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestFindingsAreReadAsTheyWereMade(t *testing.T) {
	place := Place{Channel: "lf", Sample: 7, Position: -1.5, Width: 12}
	fault := Flaw{Place: place, Kind: LocalFault, Grade: Severe, Peak: 9, Clipped: true, Threshold: 2, Background: 1}
	assertEqual(t, ParseFlaw(fault.Finding().Fields), fault)
	loss := Flaw{
		Place:         place,
		Kind:          LossOfArea,
		Grade:         Minor,
		Peak:          9,
		Partial:       true,
		LimitWindow:   6,
		LimitPercent:  5,
		WindowPercent: 8,
	}
	assertEqual(t, ParseFlaw(loss.Finding().Fields), loss)
	rough := Rough{Place: place, Background: 5, Usual: 2}
	assertEqual(t, ParseRough(rough.Finding().Fields), rough)
	unsearched := Unsearched{Place: place, Reason: Dead}
	assertEqual(t, ParseUnsearched(unsearched.Finding().Fields), unsearched)
	summary := Summary{
		LocalFaultChannels: []string{"a", "b"},
		LossOfAreaChannels: []string{"c"},
		AreaLimits:         "6 %",
		ThresholdMin:       1,
		ThresholdMax:       2,
		ShortestFlaw:       3,
		Length:             4,
		Samples:            5,
		Coverage:           0.5,
		RoughLength:        6,
		FlatLength:         7,
		Interrupted:        true,
		LossDetectable:     true,
		SignalChecked:      true,
		MotionChecked:      true,
		Bridged:            8,
		Flaws:              9,
		Stretches:          10,
	}
	assertEqual(t, ParseSummary(summary.Finding().Fields), summary)
}

func TestFieldsOfAnotherTypePromiseNothing(t *testing.T) {
	text := sdk.StringValue("true")
	got := ParseSummary(map[string]sdk.Value{"signal_checked": text, "bridged_mm": text, "coverage": text})
	assertEqual(t, got, Summary{Coverage: 1})
}
