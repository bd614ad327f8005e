package frame

import (
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// newReading returns a reading with a value of each type, and one point that has a problem.
func newReading(text string) *sdk.Reading {
	slot := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	return &sdk.Reading{
		Source:      &sdk.Source{Device: text},
		Slot:        slot,
		CollectedAt: slot.Add(time.Millisecond),
		Revision:    2,
		Flags:       sdk.Imported,
		Values: []sdk.Value{
			sdk.FloatValue(-21.5), sdk.IntValue(math.MinInt64), sdk.UintValue(math.MaxUint64),
			{}, sdk.BoolValue(true), sdk.StringValue(text),
		},
		Problems: []sdk.Problem{{Point: 3, Quality: sdk.BadSensorFailure, Reason: "open circuit"}},
	}
}

func TestRecordsComeBackAsTheyWere(t *testing.T) {
	want := []sdk.Record{&sdk.Outage{Reason: "stopped"}, newReading("first"), newReading("second")}
	if got := Of(want...).Records(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestACopiedRowKeepsItsOwnText(t *testing.T) {
	f := Of(newReading("first"))
	other := Of(newReading("second"), newReading("third"))

	row := f.AddFrom(other, &other.Rows[1])
	other.Reset()

	if got := f.Reading(row); !reflect.DeepEqual(got, newReading("third")) {
		t.Errorf("got %v", got)
	}
}

func TestAReusedFrameHasNoOldValues(t *testing.T) {
	f := Of(newReading("first"))
	f.Reset()

	row := f.Add(Row{}, 6)
	for point := range row.Points() {
		if value := f.Value(row, point); !value.IsZero() {
			t.Errorf("point %d has the value %v", point, value)
		}
	}
}

func TestAProblemIsSetAsInAReading(t *testing.T) {
	want := newReading("first")
	f := Of(want)
	for _, point := range []int{5, 0, 3} {
		want.SetProblem(point, sdk.Uncertain, "doubtful")
		f.SetProblem(&f.Rows[0], point, sdk.Uncertain, "doubtful")
	}

	if got := f.Reading(&f.Rows[0]); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestValuesCrossTheWireAsTheSDKPacksThem(t *testing.T) {
	reading := newReading("first")
	want := wire.Append(nil, reading.Values...)

	var values Values
	if err := values.AppendPacked(want); err != nil {
		t.Fatal(err)
	}
	for i, value := range reading.Values {
		if values.At(i) != value {
			t.Errorf("value %d is %v, want %v", i, values.At(i), value)
		}
	}

	got := &wire.Values{}
	values.Pack(got, 0, values.Len())
	if got.String() != want.String() {
		t.Errorf("packed %v, want %v", got, want)
	}
}

func TestListsThatDisagreeAreRefused(t *testing.T) {
	messages := map[string]*wire.Values{
		"a value is missing":  {Types: []byte{byte(sdk.Float)}},
		"a value is too many": {Ints: []int64{1}},
		"a type is unknown":   {Types: []byte{byte(sdk.String) + 1}},
	}
	for name, packed := range messages {
		var values Values
		err := values.AppendPacked(packed)
		if !errors.Is(err, wire.ErrMalformed) || values.Len() != 0 {
			t.Errorf("%s: got %d values and the error %v", name, values.Len(), err)
		}
	}
}
