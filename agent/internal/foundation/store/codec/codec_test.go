package codec

import (
	"errors"
	"math"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var sampleValues = []sdk.Value{
	{},
	sdk.BoolValue(true),
	sdk.BoolValue(false),
	sdk.StringValue("温度"),
	sdk.IntValue(math.MinInt64),
	sdk.UintValue(math.MaxUint64),
	sdk.FloatValue(21.5),
	sdk.FloatValue(math.Copysign(0, -1)),
	sdk.FloatValue(math.Pi),
}

func encodeSamples() []byte {
	var e Encoder
	var column Column
	for _, value := range sampleValues {
		e.Value(&column, value)
	}
	return e.Bytes()
}

func TestAValueComesBackExactlyWhetherOrNotThoseBeforeItAreSkipped(t *testing.T) {
	for i, want := range sampleValues {
		d := NewDecoder(encodeSamples())
		var column Column
		for range i {
			d.SkipValue(&column)
		}
		if got := d.Value(&column); got != want || d.Err() != nil {
			t.Errorf("value %d is %v, %v; want %v", i, got, d.Err(), want)
		}
	}
}

func TestInputThatIsCutShortIsAnError(t *testing.T) {
	data := encodeSamples()
	for length := range len(data) {
		d := NewDecoder(data[:length])
		var column Column
		for range sampleValues {
			d.Value(&column)
		}
		if !errors.Is(d.Err(), ErrMalformed) || d.Remaining() != 0 {
			t.Errorf("%d of %d bytes give %v, with %d left", length, len(data), d.Err(), d.Remaining())
		}
	}
}
