package readinglog

import (
	"fmt"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestARollKeepsEachMeterAndWhatTheyShareOnce(t *testing.T) {
	points := []sdk.Point{{Name: "energy", Type: sdk.Float, Counter: true}, {Name: "amps", Type: sdk.Float}}
	metering := []sdk.Metering{{Ratio: sdk.RatioCTPT, Scale: 0.01, Offset: -3, Rollover: 42949672.96, Resets: true, MaxPerHour: 7}, {}}
	meters := []*sdk.Meter{nil, {}, {Parent: "main", ParentInput: "other"}, {Multiplier: 40, Points: []sdk.Metering{{Scale: 1}, {}}}}
	for range 2000 {
		meters = append(meters, &sdk.Meter{CT: 120, PT: 100.0 / 3, Points: metering})
	}
	var roll []ledger.Enrollment
	for i, meter := range meters {
		roll = append(roll, ledger.Enrollment{Source: &sdk.Source{Device: fmt.Sprint(i), Points: points, Meter: meter}})
	}
	data, err := encodeRoll(roll)
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := decodeRoll(data)
	if err != nil {
		t.Fatal(err)
	}
	for i, meter := range meters {
		if got := decoded[i].Source.Meter; !got.Equal(meter) {
			t.Fatalf("device %d has %+v, want %+v", i, got, meter)
		}
	}
	if &decoded[10].Source.Meter.Points[0] != &decoded[2000].Source.Meter.Points[0] || len(data) > 4*len(roll) {
		t.Errorf("alike devices do not share their points; the roll has %d bytes", len(data))
	}
	t.Logf("%d bytes for %d devices", len(data), len(roll))
}

func TestARollFromBeforeMetersDecodes(t *testing.T) {
	const old = `{"layouts":[[{"name":"energy","type":1,"counter":true}]],"devices":[{"site":"s","input":"i","device":"d","layout":0,"interval":1000000000}]}`
	roll, err := decodeRoll(compressor().EncodeAll([]byte(old), nil))
	if err != nil || roll[0].Source.Meter != nil || !roll[0].Source.Points[0].Counter {
		t.Errorf("got %+v, %v", roll, err)
	}
}
