package flaws

import (
	"math"
	"math/rand/v2"
	"testing"
)

// swelling returns a height, as a share of the usual one, that varies smoothly by 25 % rms.
func swelling(seed uint64) curve {
	rng := rand.New(rand.NewPCG(seed, 12))
	height := constant(1)
	for range 8 {
		swell := sine(0.125, 500+3500*rng.Float64())
		offset := 10_000 * rng.Float64()
		height = height.plus(func(mm float64) float64 { return swell(mm + offset) })
	}
	return height
}

func (c curve) times(other curve) curve {
	return func(mm float64) float64 { return c(mm) * other(mm) }
}

func (c curve) lowest(from, to float64) float64 {
	low := c(from)
	for mm := from; mm < to; mm += 10 {
		low = min(low, c(mm))
	}
	return low
}

func TestAWaveThatSwellsIsWhollySearched(t *testing.T) {
	var runs, incomplete int
	for n := range uint64(6 * *ropeCount) {
		seed := *firstSeed + n
		height := swelling(seed)
		if height.lowest(0, 10_300) < 0.35 {
			continue // so deep a fade can rightly be weak
		}
		wave := strands.times(height)
		var got result
		for pass := range uint64(2) {
			shifted := func(mm float64) float64 { return wave(mm + 300*float64(pass)) }
			got = sineRope{lf: shifted}.inspect(t, seed+pass, got.baselines...)
			runs++
			if len(got.stretches()) > 0 {
				incomplete++
				t.Logf("seed %d, pass %d: %v", seed, pass, got.stretches())
			}
		}
	}

	t.Logf("%d of %d runs have a stretch that is unsearched or rough", incomplete, runs)
	if incomplete*20 > runs {
		t.Error("more than 5 % is too many")
	}
}

func TestALiftedStretchOfAWaveThatSwellsIsNoticed(t *testing.T) {
	for n := range uint64(6 * *ropeCount) {
		seed := *firstSeed + n
		rng := rand.New(rand.NewPCG(seed, 13))
		from := 7500 * rng.Float64()
		to := from + 400 + 2000*rng.Float64()
		gain := constant(1).between(from, to, constant(0.3))
		got := sineRope{lf: strands.times(swelling(seed)).times(gain)}.inspect(t, seed)
		// Where the wave swells, a part of the lifted stretch can be as high as on undamaged rope.
		if middle := (from + to) / 2; !got.covers("lf", middle, (to-from)/4) {
			t.Errorf("seed %d, lifted from %.0f to %.0f: %v", seed, from, to, got.stretches())
		}
	}
}

func TestAGentleLiftIsNoFade(t *testing.T) {
	lift := func(depth, widthMM float64) curve {
		return func(mm float64) float64 { return 1 - depth*math.Exp(-math.Pow((mm-5000)/widthMM, 4)) }
	}
	for name, height := range map[string]curve{
		"on a steady wave": lift(0.6, 700),
		"deep":             lift(0.8, 700).times(swelling(4)),
		"long":             lift(0.6, 2200).times(swelling(4)),
	} {
		got := sineRope{lf: strands.times(height)}.inspect(t, 1)
		if !got.covers("lf", 5000, 0) {
			t.Errorf("%s: got the stretches %v", name, got.stretches())
		}
	}
}
