package ledger

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestDowntimeLeavesOutANewPointWithItsMetering(t *testing.T) {
	l := &Ledger{devices: map[Key]*device{}}
	energy := sdk.Point{Name: "energy", Type: sdk.Float, Counter: true}
	start := time.Unix(600, 0)
	before := &sdk.Source{Points: []sdk.Point{energy}, Interval: time.Minute}
	l.SetRoll([]Enrollment{{Source: before, First: start}})
	if err := l.Add(&sdk.Reading{Source: before, Slot: start, Revision: 1}); err != nil {
		t.Fatal(err)
	}

	metering := []sdk.Metering{{Ratio: sdk.RatioPT}, {Rollover: 1000}}
	after := &sdk.Source{Points: []sdk.Point{{Name: "volts", Type: sdk.Float}, energy}, Interval: time.Minute, Meter: &sdk.Meter{PT: 100, Points: metering}}
	now := start.Add(time.Hour)
	outage, err := l.Downtime(Enrollment{Source: after, First: now}, now)
	if err != nil {
		t.Fatal(err)
	}
	if got := outage.Source; len(got.Points) != 1 || !got.Meter.Equal(&sdk.Meter{PT: 100, Points: metering[1:]}) || len(after.Meter.Points) != 2 {
		t.Errorf("the outage has %+v with %+v", got.Points, got.Meter)
	}
}
