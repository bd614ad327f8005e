package flaws

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

var (
	ropes     = flag.Int("ropes", 1, "ropes of each kind and spacing in the accuracy tests")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first")
)

const testRopeMM = 6000

var spacings = []float64{0.006, 0.05, -0.2, 0.37, 0.7, 1}

// maker records a rope. The plain ones take only sizes and places from it, and
// share no code with ropemodel's signal.
type maker struct {
	name string
	make func(ropemodel.Rope) signal
}

var makers = []maker{
	{"model", func(r ropemodel.Rope) signal { return record(r, testRopeMM) }},
	{"plain", func(r ropemodel.Rope) signal { return plain(r, 0) }},
	{"uneven period", func(r ropemodel.Rope) signal { return plain(r, 0.02) }},
	{"no wave", func(r ropemodel.Rope) signal {
		r.Strand.Height = 0
		return plain(r, 0)
	}},
	{"no noise", func(r ropemodel.Rope) signal {
		r.Noise = 0
		return plain(r, 0)
	}},
	{"only drift", func(r ropemodel.Rope) signal {
		r.Strand.Height = 0
		r.Noise = 0
		return plain(r, 0)
	}},
}

// plain makes a sine, whose period wavers by a share every 3 m, on a slower
// sine, with normal noise and textbook pulses.
func plain(r ropemodel.Rope, waver float64) signal {
	rng := rand.New(rand.NewPCG(r.NoiseSeed, 1))
	areaRNG := rand.New(rand.NewPCG(r.NoiseSeed, 2))
	s := signal{newRun(r.StartMM, r.SpacingMM), make([]byte, 4*int(testRopeMM/math.Abs(r.SpacingMM)))}
	values := make([]float64, s.count())
	for _, k := range r.Breaks {
		a := s.sample(k.PositionMM - k.LengthMM)
		b := s.sample(k.PositionMM + k.LengthMM)
		for n := max(min(a, b), 0); n < min(max(a, b), s.count()); n++ {
			u := (r.Position(n) - k.PositionMM) / k.LengthMM
			switch z := 6 * u; {
			case k.Lobes == 1:
				values[n] += k.Height * math.Exp(-z*z/2)
			case k.Lobes == 2:
				values[n] += k.Height * z * math.Exp((1-z*z)/2)
			case math.Abs(u) < 0.5:
				values[n] += k.Height * math.Sin(2*math.Pi*u)
			}
		}
	}
	var smooth float64
	hold := int64(max(1, 0.05/math.Abs(r.SpacingMM))) // spares most of the sines at a fine spacing
	for n := range s.count() {
		if n%hold == 0 {
			mm := r.Position(n) + float64(r.Seed%1000)*77
			along := mm + waver*3000/(2*math.Pi)*math.Sin(2*math.Pi*mm/3000)
			smooth = 5000 + r.Strand.Height*math.Sin(2*math.Pi*along/r.Strand.PeriodMM) + r.Drift*math.Sin(math.Pi*mm/r.DriftLengthMM)
		}
		s.set(n, uint16(int16(math.Round(values[n]+smooth+r.Noise*rng.NormFloat64()))))
		s.setArea(n, uint16(int16(math.Round(r.Noise*areaRNG.NormFloat64()))))
	}
	return s
}

// eachRope gives every spacing its own seeds. The finest, which costs the most, gets a third as many.
func eachRope(breaks int, visit func(ropemodel.Rope)) {
	seed := *firstSeed
	for _, spacing := range spacings {
		count := *ropes
		if spacing == spacings[0] {
			count = (count + 2) / 3
		}
		for range count {
			visit(ropemodel.Random(seed, ropemodel.Plan{LengthMM: testRopeMM, SpacingMM: spacing, Breaks: breaks}))
			seed++
		}
	}
}

func spread(v []float64) string {
	slices.Sort(v)
	return fmt.Sprintf("median %.1f, 99th percentile %.1f, worst %.1f", v[len(v)/2], v[len(v)*99/100], v[len(v)-1])
}

func TestRecallAndPrecision(t *testing.T) {
	for _, m := range makers {
		t.Run(m.name, func(t *testing.T) {
			var planted, reported, rough int
			var offsets, peaks []float64
			eachRope(12, func(r ropemodel.Rope) {
				s := m.make(r)
				got := inspect(t, `{}`, s, s.blocks())
				planted = planted + len(r.Breaks)
				reported = reported + len(got.flaws)
				rough = rough + len(got.rough)
				for _, k := range r.Breaks {
					if f := got.at(k.PositionMM); f != nil {
						offsets = append(offsets, math.Abs(f["position_mm"].Float()-k.PositionMM))
						peaks = append(peaks, 100*math.Abs(f["peak"].Float()/scale/math.Abs(k.Height)-1))
					}
				}
			})
			recall := 100 * float64(len(offsets)) / float64(planted)
			precision := 100 * float64(len(offsets)) / float64(reported)
			if !(recall >= 97 && precision >= 97) {
				t.Errorf("recall and precision must both reach 97 %%")
			}
			t.Logf("%d breaks, %d rough: recall %.2f %%, precision %.2f %%\nposition, mm: %s\npeak, %%: %s",
				planted, rough, recall, precision, spread(offsets), spread(peaks))
		})
	}
}

func TestSoundRopeHasNoFlaw(t *testing.T) {
	for _, m := range makers {
		t.Run(m.name, func(t *testing.T) {
			var metres, rough float64
			eachRope(0, func(r ropemodel.Rope) {
				s := m.make(r)
				got := inspect(t, `{}`, s, s.blocks())
				if len(got.flaws) > 0 {
					t.Errorf("seed %d at %v mm gives %v", r.Seed, r.SpacingMM, got.flaws)
				}
				metres = metres + testRopeMM/1000
				rough = rough + got.summary["rough_mm"].Float()/1000
			})
			t.Logf("%.0f m, of which %.0f m rough", metres, rough)
		})
	}
}

func TestSecondInspectionAgrees(t *testing.T) {
	var offsets, peaks []float64
	var agree, planted int
	eachRope(12, func(r ropemodel.Rope) {
		s := record(r, testRopeMM)
		first := inspect(t, `{}`, s, s.blocks())
		// It also starts elsewhere, so that samples and cells fall differently.
		r.NoiseSeed = r.NoiseSeed + 1
		r.StartMM = r.StartMM + 12.3
		s = record(r, testRopeMM)
		second := inspect(t, `{}`, s, s.blocks())
		for _, k := range r.Breaks {
			planted++
			if a, b := first.at(k.PositionMM), second.at(k.PositionMM); a != nil && b != nil {
				offset := math.Abs(a["position_mm"].Float() - b["position_mm"].Float())
				change := 100 * math.Abs(b["peak"].Float()/a["peak"].Float()-1)
				offsets = append(offsets, offset)
				peaks = append(peaks, change)
				if offset <= 3 && change <= 20 {
					agree++
				}
			}
		}
	})
	if agree*100 < planted*97 {
		t.Errorf("%d of %d breaks agree within 3 mm and 20 %%", agree, planted)
	}
	t.Logf("position, mm: %s\npeak, %%: %s", spread(offsets), spread(peaks))
}

func TestCloseBreaksDoNotHideEachOther(t *testing.T) {
	for _, apart := range []float64{80, 110} {
		var planted, found int
		eachRope(0, func(r ropemodel.Rope) {
			rng := rand.New(rand.NewPCG(r.Seed, 5))
			for mm := 100.0; mm < testRopeMM-100; mm += apart * (0.8 + 0.4*rng.Float64()) {
				height := r.Strand.Height * (3 + 9*rng.Float64()*rng.Float64()) * float64(1-2*rng.IntN(2))
				r.Breaks = append(r.Breaks, ropemodel.Break{PositionMM: math.Copysign(mm, r.SpacingMM) + r.StartMM, LengthMM: 5 + 35*rng.Float64(), Height: height, Lobes: 1 + rng.IntN(3)})
			}
			s := plain(r, 0)
			got := inspect(t, `{}`, s, s.blocks())
			for _, k := range r.Breaks {
				planted++
				if got.at(k.PositionMM) != nil {
					found++
				}
			}
		})
		t.Logf("about %v mm apart: %d of %d found", apart, found, planted)
		if found*100 < planted*90 {
			t.Error("too few")
		}
	}
}
