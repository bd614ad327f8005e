package pipeline

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAFractionalRatioMakesAPointAFloatOnEveryDevice(t *testing.T) {
	described := host.Device{
		Device:   sdk.Device{Points: []sdk.Point{{Name: "amps", Type: sdk.Int}, {Name: "volts", Type: sdk.Int}, {Name: "hertz", Type: sdk.Int}}},
		Metering: []sdk.Metering{{Ratio: sdk.RatioCT}, {Ratio: sdk.RatioPT}, {Scale: 10}},
	}
	whole := &config.Device{Meter: sdk.Meter{CT: 40, PT: 100}}
	none := &config.Device{}
	all := newLayouts(&config.Input{Devices: []*config.Device{whole, none}, Disabled: []*config.Device{{Meter: sdk.Meter{CT: 1.5}}}})
	l := all.layoutOf(whole, described)
	want := []sdk.Point{{Name: "amps", Type: sdk.Float}, {Name: "volts", Type: sdk.Int}, {Name: "hertz", Type: sdk.Int}}
	if diff := cmp.Diff(want, l.points); diff != "" || all.layoutOf(none, described) != l || !l.multiplies(l.meter(none)) {
		t.Errorf("the devices do not share the points (-want +got)\n%s", diff)
	}

	// With only the last point picked, nothing is declared and nothing is to be done.
	picking := &config.Device{Pick: config.Select("hertz")}
	l = all.layoutOf(picking, described)
	if meter := l.meter(picking); meter != nil || l.multiplies(meter) || !cmp.Equal(l.logged([]int{0, 2}), []int{0}) {
		t.Errorf("with pick, the meter is %v and the log has %v", meter, l.logged([]int{0, 2}))
	}
}
