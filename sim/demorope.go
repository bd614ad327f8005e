package sim

import (
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// growingBreak is the index of the break in the demo's rope that gets worse.
const growingBreak = 2

// useDemo inspects a short rope again and again, at 3 m/s and coarsely enough
// to be left running. Every fourth run loses frames, so that both a complete
// and an incomplete run are on show.
func (r *ropeOptions) useDemo(seed uint64) {
	*r = ropeOptions{metres: 48, spacing: 0.2, startOn: "auto", faultsEvery: 4}
	r.config = plant.RopeConfig{
		Samples:      240_000,
		Rate:         15_000,
		Runs:         -1,
		Change:       wearRope,
		ChangeFaults: r.faultsOfRun,
		// The delay lets the agent start. With a shorter pause, the runs' alerts would make a storm.
		Delay:  2 * time.Second,
		Pause:  16 * time.Second,
		Faults: plant.RopeFaults{Seed: seed, Drop: 0.01},
		Rope: ropemodel.Rope{
			SpacingMM:     r.spacing,
			Seed:          seed,
			NoiseSeed:     seed,
			Noise:         40,
			Drift:         800,
			DriftLengthMM: 4000,
			Strand:        ropemodel.Strand{PeriodMM: 35, Height: 400, Variation: 0.2, Harmonics: [2]float64{0.2, -0.1}},
			Breaks: []ropemodel.Break{
				{PositionMM: 1400, LengthMM: 18, Height: 2600, Lobes: 2},
				{PositionMM: 3100, LengthMM: 12, Height: -1800, Lobes: 1},
				{PositionMM: 7300, LengthMM: 22, Height: 1700, Lobes: 3},
				{PositionMM: 15_800, LengthMM: 30, Height: -4200, Lobes: 2},
				{PositionMM: 29_500, LengthMM: 16, Height: 2000, Lobes: 2},
				{PositionMM: 41_200, LengthMM: 14, Height: -1500, Lobes: 1},
			},
			Losses: []ropemodel.Loss{{PositionMM: 10_000, LengthMM: 600, Percent: 7}},
		},
	}
}

// wearRope makes one break grow with each run, staying below the converter's limit, and adds another break from the
// third run on.
func wearRope(run int, r ropemodel.Rope) ropemodel.Rope {
	for range min(run, 6) {
		r.Breaks[growingBreak].Height *= 1.4
	}
	if run >= 2 {
		r.Breaks = append(r.Breaks, ropemodel.Break{PositionMM: 12_600, LengthMM: 15, Height: 2200, Lobes: 2})
	}
	return inspectAgain(run, r)
}
