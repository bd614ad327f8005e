package backfill

import (
	"fmt"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestARevisionHasTheRatiosOfTheReadingThatItRevises(t *testing.T) {
	points := []sdk.Point{{Name: "energy", Type: sdk.Float}, {Name: "amps", Type: sdk.Int}, {Name: "added", Type: sdk.Float}}
	metering := []sdk.Metering{{Ratio: sdk.RatioCTPT}, {Ratio: sdk.RatioCT}, {Ratio: sdk.RatioCT}}
	then := &sdk.Source{Points: points[:2], Meter: &sdk.Meter{CT: 40, Points: metering[:2]}}
	now := &sdk.Source{Points: points, Meter: &sdk.Meter{CT: 60, Points: metering}}
	standing := &sdk.Reading{Source: then, Values: make([]sdk.Value, 2), Problems: []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout}}}
	offer := &sdk.Reading{Source: now, Values: []sdk.Value{sdk.FloatValue(740.4), sdk.IntValue(180), sdk.FloatValue(6)}}

	useRatiosOf(then, offer)
	next := settle(standing, []*sdk.Reading{offer}, BestQuality, &Tally{})
	if got := fmt.Sprint(next.Values); got != "[493.6 120 4.0]" {
		t.Errorf("got %s", got)
	}
	if !next.Source.Meter.Equal(&sdk.Meter{CT: 40, Points: metering}) || len(then.Meter.Points) != 2 {
		t.Errorf("the revision has %+v, and the stored reading %+v", next.Source.Meter, then.Meter)
	}
}
