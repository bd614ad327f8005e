package rangecheck

import (
	"math"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestCheck(t *testing.T) {
	room := check{Min: new(-40.0), Max: new(85.0)}
	wide := check{Min: new(float64(-1 << 53)), Max: new(float64(1 << 53))}
	for _, tt := range []struct {
		check  check
		value  sdk.Value
		reason string
	}{
		{room, sdk.FloatValue(21.9), ""},
		{room, sdk.FloatValue(85), ""},
		{room, sdk.IntValue(-40), ""},
		{room, sdk.UintValue(85), ""},
		{room, sdk.FloatValue(math.Nextafter(85, 86)), "above 85"},
		{room, sdk.FloatValue(math.Inf(-1)), "below -40"},
		{room, sdk.IntValue(-41), "below -40"},
		{room, sdk.UintValue(math.MaxUint64), "above 85"},
		{check{Min: new(0.0)}, sdk.FloatValue(1e300), ""},
		{check{Min: new(0.0)}, sdk.FloatValue(math.Copysign(0, -1)), ""},
		{check{Min: new(0.5)}, sdk.IntValue(0), "below 0.5"},
		{check{Max: new(0.0)}, sdk.FloatValue(-1e300), ""},
		{check{Max: new(1e6)}, sdk.IntValue(1e6 + 1), "above 1000000"},
		{check{Max: new(1e30)}, sdk.FloatValue(2e30), "above 1e+30"},
		{wide, sdk.IntValue(1 << 53), ""},
		{wide, sdk.IntValue(1<<53 + 1), "above 9007199254740992"},
		{wide, sdk.UintValue(1<<53 + 1), "above 9007199254740992"},
		{wide, sdk.IntValue(-1<<53 - 1), "below -9007199254740992"},
		{check{Min: new(float64(1 << 63))}, sdk.IntValue(math.MaxInt64), "below 9223372036854775808"},
		{check{Min: new(5.0)}, sdk.BoolValue(true), ""},
		{check{Min: new(5.0)}, sdk.StringValue("1"), ""},
	} {
		err := tt.check.CheckPoint(0, &sdk.Observation{Value: tt.value})
		if tt.reason == "" && err == nil {
			continue
		}
		if sdk.QualityOf(err) != sdk.UncertainEngineeringUnitsExceeded || err.Error() != tt.reason {
			t.Errorf("%v: got %v (%v), want %q", tt.value, err, sdk.QualityOf(err), tt.reason)
		}
	}
}

func TestNaNIsInNoRange(t *testing.T) {
	c := check{Max: new(85.0)}
	if got := sdk.QualityOf(c.CheckPoint(0, &sdk.Observation{Value: sdk.FloatValue(math.NaN())})); got != sdk.BadSensorFailure {
		t.Errorf("got %v", got)
	}
}

func TestValidate(t *testing.T) {
	for _, tt := range []struct {
		check check
		want  string
	}{
		{check{Min: new(0.0)}, ""},
		{check{Max: new(0.0)}, ""},
		{check{Min: new(1.0), Max: new(1.0)}, ""},
		{check{}, "needs min, max or both"},
		{check{Min: new(85.0), Max: new(-40.0)}, "min: 85 is above max, which is -40"},
	} {
		err := tt.check.Validate()
		if (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %q", err, tt.want)
		}
	}
}
