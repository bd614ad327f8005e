package backfill

import (
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAPointThatARevisionAddsBringsItsMetering(t *testing.T) {
	points := []sdk.Point{{Name: "volts", Type: sdk.Float}, {Name: "energy", Type: sdk.Float, Counter: true}}
	metering := []sdk.Metering{{}, {Scale: 0.1, Rollover: 1000}}
	now := &sdk.Source{Points: points, Meter: &sdk.Meter{Points: metering}}
	for _, meter := range []*sdk.Meter{nil, {Parent: "main"}, {Points: metering[:1]}} {
		standing := &sdk.Reading{Source: &sdk.Source{Points: points[:1], Meter: meter}, Values: []sdk.Value{sdk.FloatValue(230)}}
		offer := &sdk.Reading{Source: now, Values: []sdk.Value{{}, sdk.FloatValue(6)}}
		revised := settle(standing, []*sdk.Reading{offer}, BestQuality, &Tally{}).Source.Meter
		if len(revised.Points) != 2 || revised.Point(1) != metering[1] || meter.Point(1) != (sdk.Metering{}) {
			t.Errorf("%+v became %+v", meter, revised)
		}
	}
}
