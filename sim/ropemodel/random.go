package ropemodel

import (
	"math"
	"math/rand/v2"
)

// Plan says what [Random] is to make.
type Plan struct {
	LengthMM  float64 // the damage lies between 0 and this
	SpacingMM float64 // if negative, the run starts at LengthMM and goes back to 0
	Breaks    int
	Losses    int
}

// Samples returns the number of samples that cover the plan's length.
func (p Plan) Samples() int64 { return int64(math.Round(p.LengthMM / math.Abs(p.SpacingMM))) }

// Random returns the rope for a seed. Its Breaks and Losses list what is
// planted, by rising position, and do not depend on the spacing.
//
// The strand wave has a period of 10 to 80 mm. The noise is 2 to 25 % of its
// height, and the drift up to five times its height. Breaks are 5 to 40 mm long
// and 3 to 12 times as high as the wave. Losses are 200 to 1,000 mm long, if
// there is room, and 2 to 15 % deep.
func Random(seed uint64, p Plan) Rope {
	rng := rand.New(rand.NewPCG(seed, splitMixIncrement))
	between := func(low, high float64) float64 { return low + (high-low)*rng.Float64() }
	// Small values are the hard cases, so some values are drawn log-uniformly, which favours small ones.
	logBetween := func(low, high float64) float64 { return low * math.Pow(high/low, rng.Float64()) }

	height := between(200, 1000)
	r := Rope{
		SpacingMM:     p.SpacingMM,
		Seed:          seed,
		NoiseSeed:     mix(seed + splitMixIncrement),
		Noise:         height * between(0.02, 0.25),
		Drift:         height * between(0, 5),
		DriftLengthMM: logBetween(1000, 10_000),
		Strand: Strand{
			PeriodMM:  logBetween(10, 80),
			Height:    height,
			Variation: between(0, 0.4),
			Harmonics: [2]float64{between(-0.4, 0.4), between(-0.2, 0.2)},
		},
	}
	if p.SpacingMM < 0 {
		r.StartMM = p.LengthMM
	}
	// Each break or loss lies in its own section of the rope, away from the section's ends, so none overlap.
	for i := range p.Breaks {
		r.Breaks = append(r.Breaks, Break{
			PositionMM: p.LengthMM * (float64(i) + between(0.2, 0.8)) / float64(p.Breaks),
			LengthMM:   between(5, 40),
			Height:     height * logBetween(3, 12) * float64(1-2*rng.IntN(2)),
			Lobes:      1 + rng.IntN(3),
		})
	}
	for i := range p.Losses {
		share := p.LengthMM / float64(p.Losses)
		r.Losses = append(r.Losses, Loss{
			PositionMM: share * (float64(i) + between(0.3, 0.7)),
			LengthMM:   min(between(200, 1000), share/3),
			Percent:    between(2, 15),
		})
	}
	return r
}
