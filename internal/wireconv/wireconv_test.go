package wireconv

import (
	"errors"
	"reflect"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestValuesComeBack(t *testing.T) {
	values := []sdk.Value{
		sdk.FloatValue(1.5), {}, sdk.IntValue(-2), sdk.UintValue(3), sdk.BoolValue(true), sdk.StringValue("on"),
	}
	got, err := UnpackValues(wire.Append(nil, values...))
	wantEqual(t, err, nil)
	wantEqual(t, got, values)
}

func TestValuesThatDoNotAgreeWithTheirTypesAreMalformed(t *testing.T) {
	for _, types := range [][]byte{{byte(wire.Type_FLOAT)}, {byte(wire.Type_STRING) + 1}} {
		if _, err := UnpackValues(&wire.Values{Types: types}); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("the types %v with no values give %v", types, err)
		}
	}
}

func TestALayoutComesBack(t *testing.T) {
	points := []sdk.Point{{Name: "energy", Type: sdk.Uint, Unit: "kWh", Counter: true}, {Name: "state", Type: sdk.String}}
	declared := []sdk.Metering{{Ratio: sdk.RatioCT, Scale: 0.1, Offset: 2, Rollover: 1e6, Resets: true, MaxPerHour: 50}, {}}
	for _, metering := range [][]sdk.Metering{declared, nil} {
		layout := PackLayout(points, metering)
		wantEqual(t, UnpackPoints(layout), points)
		wantEqual(t, UnpackMetering(layout), metering)
	}
}

func TestEmptyMeteringDeclaresNothing(t *testing.T) {
	layout := &wire.Layout{Points: []*wire.Point{{Name: "energy", Metering: &wire.Metering{}}}}
	wantEqual(t, UnpackMetering(layout), nil)
}

func TestAProblemComesBack(t *testing.T) {
	for _, problem := range []sdk.Problem{
		{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "no answer"},
		{Point: 2, Quality: sdk.Uncertain, Reason: "above 85", Suspect: sdk.FloatValue(120)},
	} {
		packed := PackProblem(7, problem)
		wantEqual(t, packed.Index, 7)
		got, err := UnpackProblem(packed)
		wantEqual(t, err, nil)
		wantEqual(t, got, problem)
	}
}

func TestAShapeComesBack(t *testing.T) {
	shape := sdk.Shape{
		Axis:             sdk.Axis{Name: "distance", Unit: "mm", Start: 100, Step: -0.1},
		Encoding:         sdk.Int16,
		Channels:         []sdk.Channel{{Name: "lf", Unit: "mV", Scale: 2, Offset: 1}},
		LossUndetectable: true,
	}
	wantEqual(t, UnpackShape(PackShape(shape)), shape)
	wantEqual(t, UnpackShape(nil), sdk.Shape{})
}
