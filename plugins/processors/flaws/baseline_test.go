package flaws

import (
	"math"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// pass is one of a rope's runs. Its zero value is a healthy one.
type pass struct {
	lfGain, lmaGain float64 // 0 stands for 1, and a negative gain for a dead channel
	noise           float64 // in place of the rope's own
	scale           float64
	config          string
	// The reasons for which the whole of each channel is unsearched.
	lf, lma string
}

func (p pass) record(seed uint64) signal {
	r := testRope(1500)
	r.SpacingMM = 0.5
	r.NoiseSeed = seed
	if p.noise != 0 {
		r.Noise = p.noise
	}

	for channel, gain := range []float64{p.lfGain, p.lmaGain} {
		if gain != 0 {
			r.Faults = append(r.Faults,
				ropemodel.ChannelFault{Channel: channel, Kind: ropemodel.Weak, ToMM: math.Inf(1), Gain: max(gain, 0)})
		}
	}

	s := record(r, 3000)
	if p.scale != 0 {
		s.run.Channels[0].Scale = p.scale
		s.run.Channels[1].Scale = p.scale
	}
	return s
}

func TestRunsAreComparedWithEarlierOnes(t *testing.T) {
	recalibrated := `{"calibration":"new head",` + areaConfig[1:]
	for name, passes := range map[string][]pass{
		"weak":                    {{}, {lfGain: 0.45, lf: "weak"}, {lmaGain: 0.45, lma: "weak"}, {}},
		"a little weaker":         {{}, {lfGain: 0.75, lmaGain: 0.75}},
		"weak again and again":    {{}, {lfGain: 0.3, lf: "weak"}, {lfGain: 0.3, lf: "weak"}, {lfGain: 0.3, lf: "weak"}},
		"a slow fade":             {{}, {lfGain: 0.85}, {lfGain: 0.7}, {lfGain: 0.5, lf: "weak"}},
		"one amplifier for both":  {{}, {lfGain: 0.3, lmaGain: 0.3, lf: "weak", lma: "weak"}},
		"dead between":            {{}, {lfGain: -1, lmaGain: -1, lf: "dead", lma: "dead"}, {lfGain: 0.3, lmaGain: 0.3, lf: "weak", lma: "weak"}, {}},
		"dead at first":           {{lfGain: -1, lmaGain: -1, lf: "dead"}, {}, {lmaGain: -1, lma: "dead"}},
		"too strong once":         {{}, {lfGain: 3, lmaGain: 3}, {}},
		"weak at first":           {{lfGain: 0.3}, {}, {}, {lfGain: 0.3, lf: "weak"}},
		"interference at first":   {{noise: 150}, {}, {}, {lmaGain: 0.4, lma: "weak"}},
		"only the scale changes":  {{}, {scale: 1}, {scale: -100}},
		"a scale that hides it":   {{scale: 25}, {lfGain: 0.25, scale: 100, lf: "weak"}},
		"another sensor is named": {{}, {lfGain: 0.3, config: recalibrated}, {lfGain: 0.15, config: recalibrated, lf: "weak"}},
		"no wave is expected":     {{config: lockedCoilConfig}, {lfGain: 0.4, config: lockedCoilConfig, lf: "weak"}},
	} {
		t.Run(name, func(t *testing.T) {
			var baselines []sdk.Finding
			for i, p := range passes {
				if p.config == "" {
					p.config = areaConfig
				}
				s := p.record(uint64(i))
				got := inspect(t, p.config, s, s.blocks(), baselines...)
				baselines = got.baselines
				var want []stretch
				for _, whole := range []stretch{{"lf", p.lf, 0, 3000}, {"lma", p.lma, 0, 3000}} {
					if whole.reason != "" {
						want = append(want, whole)
					}
				}
				t.Logf("run %d", i+1)
				got.expectStretches(t, 1, want...)
			}
		})
	}
}

func TestInterferenceOnBothChannelsMakesNoRopeWeak(t *testing.T) {
	r := testRope(1500)
	r.Noise = 15
	s := record(r, 6000)
	r.Noise = 60
	copy(s.data, record(r, 2300).data)
	inspect(t, areaConfig, s, s.blocks()).expectStretches(t, 0)
}

func TestBaselinesThatMakeNoSenseAreIgnored(t *testing.T) {
	s := pass{}.record(1)
	for _, level := range []sdk.Value{{}, sdk.StringValue("high"), sdk.FloatValue(-1), sdk.FloatValue(math.Inf(1))} {
		baseline := sdk.Finding{
			Type:   sdk.TypeBaseline,
			Fields: fields{"channel": sdk.StringValue("lf"), "measure": sdk.StringValue("wave"), "level": level},
		}
		inspect(t, areaConfig, s, s.blocks(), baseline).expectStretches(t, 0)
	}
}
