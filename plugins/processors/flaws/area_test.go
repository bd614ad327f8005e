package flaws

import (
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// The windows are 240 and 1,200 mm.
const areaConfig = `{"area":{"per_percent":50000,"diameter_mm":40,"limits":[
	{"window":6,"percent":6},{"window":30,"percent":3,"grade":"moderate"}]}}`

func recordWorn(losses ...ropemodel.Loss) signal {
	r := testRope()
	r.Drift = 0
	r.Losses = losses
	return record(r, 6000)
}

func TestAreaLimits(t *testing.T) {
	for name, c := range map[string]struct {
		at, length, percent float64
		grade               string // none if it passes
		window              float64
	}{
		"deep but short":       {3000, 100, 10, "", 0},
		"long but shallow":     {3000, 3000, 2.8, "", 0},
		"over the short limit": {3000, 300, 7, "severe", 6},
		"over the long limit":  {3000, 2000, 3.2, "moderate", 30},
		"over both":            {3000, 2000, 8, "severe", 6},
		"at the start":         {170, 300, 7, "severe", 6},
		"at the end":           {5830, 300, 7, "severe", 6},
	} {
		t.Run(name, func(t *testing.T) {
			s := recordWorn(ropemodel.Loss{PositionMM: c.at, LengthMM: c.length, Percent: c.percent})
			got := inspect(t, areaConfig, s, s.blocks())
			if c.grade == "" {
				got.expectFlaws(t)
				return
			}
			got.expectFlaws(t, c.at)
			f := got.flaws[0]
			expectNear(t, f, "peak", c.percent, 0.05)
			expectNear(t, f, "limit_window", c.window, 0)
			if f["grade"].String() != c.grade || f["channel"].String() != "lma" {
				t.Errorf("got %v", f)
			}
			expectNear(t, got.summary, "coverage", 1, 0)
			if got.summary["loss_of_area_channels"].String() != "lma" ||
				!strings.HasPrefix(got.summary["area_limits"].String(), "6 % over 240 mm: severe") {
				t.Errorf("the summary's limits are wrong: %v", got.summary)
			}
		})
	}
}

func TestAreaBesideAHole(t *testing.T) {
	// Only the deep part of the first is seen, which must not pass for the whole window.
	s := recordWorn(ropemodel.Loss{PositionMM: 1000, LengthMM: 100, Percent: 10},
		ropemodel.Loss{PositionMM: 4000, LengthMM: 400, Percent: 9})
	got := inspect(t, areaConfig, s, s.blocks(1050, 1500, 3988, 4012))
	got.expectFlaws(t, 4000)
	if !got.flaws[0]["partial"].Bool() {
		t.Error("a loss with a hole in it is not partial")
	}
}

func TestAreaCalibration(t *testing.T) {
	s := recordWorn(ropemodel.Loss{PositionMM: 3000, LengthMM: 500, Percent: 8})
	s.run.Channels[1].Scale = -0.002
	s.run.Channels[1].Offset = 100
	const config = `{"area":{"zero":100,"per_percent":-1,"diameter_mm":40,"limits":[{"window":6,"percent":6}]}}`
	got := inspect(t, config, s, s.blocks())
	got.expectFlaws(t, 3000)
	expectNear(t, got.flaws[0], "peak", 8, 0.05)
}
