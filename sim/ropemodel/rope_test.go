package ropemodel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func samples(r Rope, count int64) []int16 {
	all := make([]int16, count*Channels)
	r.Fill(0, all)
	return all
}

func TestCutsChangeNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, spacing := range []float64{0.006, -0.05, 1} {
		plan := Plan{LengthMM: 1500, SpacingMM: spacing, Breaks: 6, Losses: 2}
		r := Random(7, plan)
		if !slices.Equal(samples(r, plan.Samples()), samplesInPieces(r, plan.Samples(), rng)) {
			t.Errorf("at a spacing of %v, the pieces differ from the whole", spacing)
		}
	}
}

func TestDamageHasItsSizeAndPlace(t *testing.T) {
	for lobes := 1; lobes <= 3; lobes++ {
		rope := Rope{
			SpacingMM: 0.1,
			Breaks:    []Break{{PositionMM: 100, LengthMM: 20, Height: -3000, Lobes: lobes}},
			Losses:    []Loss{{PositionMM: 300, LengthMM: 100, Percent: 4}},
		}
		all := samples(rope, 5000)
		var peak, sign, seen int
		for n := range 5000 {
			v := int(all[n*Channels])
			if v != 0 && (n < 900 || n > 1100) {
				t.Fatalf("%d lobes: sample %d is %d, outside the break", lobes, n, v)
			}
			if v != 0 && v*sign <= 0 {
				sign = v
				seen++
			}
			peak = max(peak, v, -v)
		}
		if seen != lobes || peak < 2995 || peak > 3000 {
			t.Errorf("%d lobes: got %d, with a peak of %d", lobes, seen, peak)
		}
		for n, want := range map[int]int16{2000: 0, 2500: 2 * CountsPerPercent, 3000: 4 * CountsPerPercent} {
			if got := all[n*Channels+1]; got != want {
				t.Errorf("loss of area at sample %d is %d, want %d", n, got, want)
			}
		}
	}
}

func TestSecondInspectionDiffersByNoise(t *testing.T) {
	r := Random(3, Plan{LengthMM: 5000, SpacingMM: 0.1, Breaks: 5})
	r.Drift = 0
	first := samples(r, 50_000)
	r.NoiseSeed++
	var squares float64
	for i, v := range samples(r, 50_000) {
		squares += float64(v-first[i]) * float64(v-first[i])
	}
	if got := math.Sqrt(squares / float64(len(first)) / 2); math.Abs(got/r.Noise-1) > 0.02 {
		t.Errorf("the noise is %v, want %v", got, r.Noise)
	}
}

func TestSaturates(t *testing.T) {
	breaks := []Break{
		{PositionMM: 10, LengthMM: 10, Height: 1e6, Lobes: 1},
		{PositionMM: 30, LengthMM: 10, Height: -1e6, Lobes: 1},
	}
	all := samples(Rope{SpacingMM: 1, Breaks: breaks}, 40)
	high := all[10*Channels]
	low := all[30*Channels]
	if high != math.MaxInt16 || low != math.MinInt16 {
		t.Errorf("got %d and %d", high, low)
	}
}

func BenchmarkFill(b *testing.B) {
	r := Random(1, Plan{LengthMM: 1_500_000, SpacingMM: 0.006, Breaks: 100, Losses: 10})
	frame := make([]int16, 250*Channels)
	var first int64
	for b.Loop() {
		r.Fill(first, frame)
		first += 250
	}
	b.ReportMetric(float64(first)/b.Elapsed().Seconds(), "samples/s")
}

// samplesInPieces is like samples, but fills them in pieces of random length.
func samplesInPieces(r Rope, count int64, rng *rand.Rand) []int16 {
	raw := make([]int16, Channels*count)
	for at := 0; at < len(raw); {
		end := min(len(raw), at+Channels*rng.IntN(300))
		r.Fill(int64(at/Channels), raw[at:end])
		at = end
	}
	return raw
}
