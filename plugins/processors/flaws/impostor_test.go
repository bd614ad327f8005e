package flaws

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// These tests spoil a plain rope of 10 m in ways that can pass for a healthy signal.

// One percent is 200 counts, and the window is 240 mm.
const sineConfig = `{"area":{"per_percent":20000,"diameter_mm":40,"limits":[{"window":6,"percent":6}]}}`

// curve gives a channel's counts at a position.
type curve func(mm float64) float64

func sine(height, periodMM float64) curve {
	return func(mm float64) float64 { return height * math.Sin(2*math.Pi*mm/periodMM) }
}

func constant(counts float64) curve { return func(float64) float64 { return counts } }

var strands = sine(200, 40)

// between returns a curve that is replaced by another from one position to the next.
func (c curve) between(from, to float64, other curve) curve {
	return func(mm float64) float64 {
		if mm >= from && mm < to {
			return other(mm)
		}
		return c(mm)
	}
}

func (c curve) plus(other curve) curve {
	return func(mm float64) float64 { return c(mm) + other(mm) }
}

// sineRope is a healthy pass, but for the curves that are set.
type sineRope struct{ lf, lfNoise, lma, lmaNoise curve }

func (r sineRope) record(seed uint64) signal {
	at := func(c curve, mm, healthy float64) float64 {
		if c == nil {
			return healthy
		}
		return c(mm)
	}
	rng := rand.New(rand.NewPCG(seed, 11))
	s := signal{run: newRun(0, 0.5), data: make([]byte, 4*20_000)}
	for n := range s.count() {
		mm := float64(n) / 2
		s.add(n, 0, at(r.lf, mm, strands(mm))+at(r.lfNoise, mm, 15)*rng.NormFloat64())
		s.add(n, 1, at(r.lma, mm, 0)+at(r.lmaNoise, mm, 20)*rng.NormFloat64())
	}
	return s
}

func (r sineRope) inspect(t *testing.T, seed uint64, baselines ...sdk.Finding) result {
	t.Helper()
	s := r.record(seed)
	return inspect(t, sineConfig, s, s.blocks(), baselines...)
}

// sway is the signal of a rope that stands at 5 m and swings.
func sway(heightMM, periodMM float64) curve {
	return func(mm float64) float64 { return strands(5000 + sine(heightMM, periodMM)(mm-5000)) }
}

func TestAWaveWithAnotherPeriodIsNotTheRopes(t *testing.T) {
	baselines := sineRope{}.inspect(t, 1).baselines
	for name, wave := range map[string]curve{
		"hum at a harmonic": sine(150, 20), "hum at 30 mm": sine(150, 30), "hum at 50 mm": sine(150, 50),
		"hum at twice the period": sine(200, 80), "a slow pass": sine(200, 40/0.6),
		"sway": sway(5, 63), "wide sway": sway(10, 63), "slow sway": sway(5, 200), "wide and slow sway": sway(20, 500),
	} {
		t.Run(name, func(t *testing.T) {
			for _, spoiled := range [][2]float64{{5000, 10_000}, {5330, 10_000}, {3200, 4400}} {
				for _, earlier := range [][]sdk.Finding{nil, baselines} {
					got := sineRope{lf: strands.between(spoiled[0], spoiled[1], wave)}.inspect(t, 2, earlier...)
					for mm := 0.0; mm < 10_000; mm += 50 {
						inside := mm >= spoiled[0] && mm < spoiled[1]
						far := mm < spoiled[0]-1000 || mm > spoiled[1]+1000
						if covered := got.covers("lf", mm, 0); inside && !covered || far && covered {
							t.Fatalf("spoiled over %v, and wrong at %v mm: %v", spoiled, mm, got.stretches())
						}
					}
					sineRope{}.inspect(t, 3, got.baselines...).expectStretches(t, 0)
				}
			}
			got := sineRope{lf: wave}.inspect(t, 2, baselines...)
			got.expectStretches(t, 1, stretch{channel: "lf", reason: "wrong_period", from: 0, to: 10_000})
		})
	}
}

func TestHumOnAFirstRun(t *testing.T) {
	hum := sineRope{lf: sine(150, 20)}.record(1)
	inspect(t, `{"strand_period_mm":20.5}`, hum, hum.blocks()).expectStretches(t, 0)
	inspect(t, `{"strand_period_mm":40}`, hum, hum.blocks()).
		expectStretches(t, 1, stretch{channel: "lf", reason: "wrong_period", from: 0, to: 10_000})

	sineRope{lf: sine(5, 20), lfNoise: constant(2)}.inspect(t, 1).expectStretches(t, 1,
		stretch{channel: "lf", reason: "dead", from: 0, to: 10_000})

	// Nothing tells which of the two waves is the rope's, so neither becomes the baseline.
	got := sineRope{lf: strands.between(0, 2000, sine(150, 20))}.inspect(t, 1)
	got.expectStretches(t, 1, stretch{channel: "lf", reason: "wrong_period", from: 0, to: 10_000})
	got = sineRope{lf: strands.between(0, 6000, sine(150, 20))}.inspect(t, 1)
	sineRope{}.inspect(t, 2, got.baselines...).expectStretches(t, 0)
}

func TestUnusualRopesAreWhollySearched(t *testing.T) {
	for name, r := range map[string]sineRope{
		"short period":           {lf: sine(200, 4)},
		"long period":            {lf: sine(200, 240)},
		"low wave":               {lf: sine(10, 40), lfNoise: constant(1), lmaNoise: constant(1)},
		"noisy":                  {lfNoise: constant(100)},
		"no noise":               {lfNoise: constant(0)},
		"no noise, short period": {lf: sine(2000, 5), lfNoise: constant(0)},
		"strong harmonic":        {lf: strands.plus(sine(200, 20))},
		"strong lay":             {lf: strands.plus(sine(200, 260))},
		"wavering period":        {lf: func(mm float64) float64 { return strands(mm + sine(40, 5000)(mm)) }},
		"area channel drift":     {lma: sine(600, 7000)},
	} {
		t.Run(name, func(t *testing.T) {
			var got result
			for seed := range uint64(3) {
				got = r.inspect(t, seed, got.baselines...)
				got.expectStretches(t, 0)
			}
		})
	}
}

func TestAGainInAreaIsOffZero(t *testing.T) {
	worn := constant(0).between(6500, 7500, constant(2000))
	for name, c := range map[string]struct {
		lma      curve
		from, to float64
	}{
		"near a rail":             {worn.between(5000, 10_000, constant(-20_000)), 5000, 10_000},
		"for a while":             {constant(0).between(3000, 4000, constant(-1000)), 3000, 4000},
		"all along":               {worn.plus(constant(-1000)), 0, 10_000},
		"with a loss at each end": {constant(1000).between(2000, 8000, constant(-1000)), 0, 10_000},
		"drifting":                {worn.plus(func(mm float64) float64 { return -0.15 * mm }), 2670, 10_000},
	} {
		t.Run(name, func(t *testing.T) {
			got := sineRope{lma: c.lma}.inspect(t, 1)
			got.expectStretches(t, 130, stretch{channel: "lma", reason: "off_zero", from: c.from, to: c.to})
			expectNear(t, got.summary, "coverage", 1-(c.to-c.from)/10_000, 0.02)
		})
	}
}

func TestLoudNoiseMakesNoRopeWeak(t *testing.T) {
	baselines := sineRope{}.inspect(t, 1).baselines
	loud := func(from, to, noise float64) sineRope {
		return sineRope{lmaNoise: constant(20).between(from, to, constant(noise))}
	}
	loud(5000, 10_000, 200).inspect(t, 2, baselines...).expectStretches(t, 20,
		stretch{channel: "lma", reason: "rough", from: 5000, to: 10_000})
	loud(0, 10_000, 200).inspect(t, 2, baselines...).expectStretches(t, 20,
		stretch{channel: "lma", reason: "rough", from: 0, to: 10_000})
	loud(5000, 10_000, 50).inspect(t, 2, baselines...).expectStretches(t, 0)
	loud(0, 10_000, 6000).inspect(t, 2).expectStretches(t, 20, stretch{channel: "lma", reason: "rough", from: 0, to: 10_000})

	got := loud(4000, 6000, 100).inspect(t, 2)
	got.expectStretches(t, 20, stretch{channel: "lma", reason: "rough", from: 4000, to: 6000})
	sineRope{}.inspect(t, 3, got.baselines...).expectStretches(t, 0)
}

func TestABackgroundFarAboveTheBaselineIsRough(t *testing.T) {
	for _, hum := range []curve{sine(2000, 23), sine(600, 40)} {
		got := sineRope{}.inspect(t, 1)
		for seed := range uint64(3) {
			got = sineRope{lf: strands.plus(hum)}.inspect(t, seed, got.baselines...)
			got.expectStretches(t, 1, stretch{channel: "lf", reason: "rough", from: 0, to: 10_000})
		}
		sineRope{}.inspect(t, 4, got.baselines...).expectStretches(t, 0)
	}
}

func TestAFrozenBufferIsStuck(t *testing.T) {
	for _, spacing := range []float64{0.02, 0.5, 1} {
		r := testRope()
		r.SpacingMM = spacing
		s := record(r, 5000)
		for n := s.sample(2300); n < s.sample(4100); n++ {
			copy(s.data[4*n:], s.block(n-400, n-399).Data)
		}
		got := inspect(t, areaConfig, s, s.blocks())
		got.expectStretches(t, 10, stretch{channel: "lf", reason: "stuck", from: 2300, to: 4100},
			stretch{channel: "lma", reason: "stuck", from: 2300, to: 4100})
		got.expectFlaws(t)
	}
}
