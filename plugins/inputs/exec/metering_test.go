package exec

import (
	"slices"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestPointsDeclareTheirMetering(t *testing.T) {
	d := newDevice(t, keys{"points": []keys{
		{"name": "energy", "counter": true, "ratio": "ct_pt", "rollover": 1e6, "resets": true, "max_per_hour": 40},
		{"name": "state", "type": "string"},
	}})
	want := []sdk.Metering{{Ratio: sdk.RatioCTPT, Rollover: 1e6, Resets: true, MaxPerHour: 40}, {}}
	if got := d.DescribeMetering(); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}

	_, _, err := describe(keys{
		"points": []keys{{"name": "power", "resets": true}, {"name": "state", "type": "string", "ratio": "ct"}},
	})
	var paths []string
	for _, m := range settings.Mistakes(err) {
		paths = append(paths, m.Path)
	}
	if !slices.Equal(paths, []string{"points[0].resets", "points[1].ratio"}) {
		t.Errorf("got %v", err)
	}
}
