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
	ropeCount = flag.Int("ropes", 1, "ropes of each kind and spacing in the accuracy tests")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first")
)

const testRopeMM = 6000

var spacings = []float64{0.006, 0.05, -0.2, 0.37, 0.7, 1}

// recorder records a rope. The plain ones take only sizes and places from it, and
// share no code with ropemodel's signal.
type recorder struct {
	name   string
	record func(ropemodel.Rope) signal
}

var recorders = []recorder{
	{"model", func(r ropemodel.Rope) signal { return record(r, testRopeMM) }},
	{"plain", func(r ropemodel.Rope) signal { return recordPlain(r, 0) }},
	{"uneven period", func(r ropemodel.Rope) signal { return recordPlain(r, 0.02) }},
	{"no wave", func(r ropemodel.Rope) signal {
		r.Strand.Height = 0
		return recordPlain(r, 0)
	}},
	{"no noise", func(r ropemodel.Rope) signal {
		r.Noise = 0
		return recordPlain(r, 0)
	}},
	{"only drift", func(r ropemodel.Rope) signal {
		r.Strand.Height = 0
		r.Noise = 0
		return recordPlain(r, 0)
	}},
}

// recordPlain makes a sine, whose period wavers by a share every 3 m, on a slower
// sine, with normal noise and textbook pulses.
func recordPlain(r ropemodel.Rope, waver float64) signal {
	rng := rand.New(rand.NewPCG(r.NoiseSeed, 1))
	areaRNG := rand.New(rand.NewPCG(r.NoiseSeed, 2))
	s := signal{run: newRun(r.StartMM, r.SpacingMM), data: make([]byte, 4*int(testRopeMM/math.Abs(r.SpacingMM)))}
	values := make([]float64, s.count())
	for _, brk := range r.Breaks {
		a := s.sample(brk.PositionMM - brk.LengthMM)
		b := s.sample(brk.PositionMM + brk.LengthMM)
		for n := max(min(a, b), 0); n < min(max(a, b), s.count()); n++ {
			u := (r.Position(n) - brk.PositionMM) / brk.LengthMM
			z := 6 * u
			switch {
			case brk.Lobes == 1:
				values[n] += brk.Height * math.Exp(-z*z/2)
			case brk.Lobes == 2:
				values[n] += brk.Height * z * math.Exp((1-z*z)/2)
			case math.Abs(u) < 0.5:
				values[n] += brk.Height * math.Sin(2*math.Pi*u)
			}
		}
	}

	var smooth float64
	hold := int64(max(1, 0.05/math.Abs(r.SpacingMM))) // spares most of the sines at a fine spacing
	for n := range s.count() {
		if n%hold == 0 {
			mm := r.Position(n) + float64(r.Seed%1000)*77
			along := mm + waver*3000/(2*math.Pi)*math.Sin(2*math.Pi*mm/3000)
			wave := r.Strand.Height * math.Sin(2*math.Pi*along/r.Strand.PeriodMM)
			smooth = 5000 + wave + r.Drift*math.Sin(math.Pi*mm/r.DriftLengthMM)
		}
		s.set(n, uint16(int16(math.Round(values[n]+smooth+r.Noise*rng.NormFloat64()))))
		s.setArea(n, uint16(int16(math.Round(r.Noise*areaRNG.NormFloat64()))))
	}
	return s
}

// forEachRope gives every spacing its own seeds. The finest, which costs the most, gets a third as many.
func forEachRope(breaks int, yield func(ropemodel.Rope)) {
	seed := *firstSeed
	for _, spacing := range spacings {
		count := *ropeCount
		if spacing == spacings[0] {
			count = (count + 2) / 3
		}
		for range count {
			yield(ropemodel.Random(seed, ropemodel.Plan{LengthMM: testRopeMM, SpacingMM: spacing, Breaks: breaks}))
			seed++
		}
	}
}

func describeSpread(v []float64) string {
	slices.Sort(v)
	return fmt.Sprintf("median %.1f, 99th percentile %.1f, worst %.1f", v[len(v)/2], v[len(v)*99/100], v[len(v)-1])
}

func TestRecallAndPrecision(t *testing.T) {
	for _, m := range recorders {
		t.Run(m.name, func(t *testing.T) {
			var planted, reported, rough int
			var offsets, peaks []float64
			forEachRope(12, func(r ropemodel.Rope) {
				s := m.record(r)
				got := inspect(t, `{}`, s, s.blocks())
				planted += len(r.Breaks)
				reported += len(got.flaws)
				rough += len(got.rough)
				for _, brk := range r.Breaks {
					if f := got.flawAt(brk.PositionMM); f != nil {
						offsets = append(offsets, math.Abs(f["position_mm"].Float()-brk.PositionMM))
						peaks = append(peaks, 100*math.Abs(f["peak"].Float()/testScale/math.Abs(brk.Height)-1))
					}
				}
			})
			recall := 100 * float64(len(offsets)) / float64(planted)
			precision := 100 * float64(len(offsets)) / float64(reported)
			if !(recall >= 97 && precision >= 97) {
				t.Errorf("recall and precision must both reach 97 %%")
			}
			t.Logf("%d breaks, %d rough: recall %.2f %%, precision %.2f %%\nposition, mm: %s\npeak, %%: %s",
				planted, rough, recall, precision, describeSpread(offsets), describeSpread(peaks))
		})
	}
}

func TestSoundRopeHasNoFlaw(t *testing.T) {
	for _, m := range recorders {
		t.Run(m.name, func(t *testing.T) {
			var metres, rough float64
			forEachRope(0, func(r ropemodel.Rope) {
				s := m.record(r)
				got := inspect(t, `{}`, s, s.blocks())
				if len(got.flaws) > 0 {
					t.Errorf("seed %d at %v mm gives %v", r.Seed, r.SpacingMM, got.flaws)
				}
				metres += testRopeMM / 1000
				rough += got.summary["rough_mm"].Float() / 1000
			})
			t.Logf("%.0f m, of which %.0f m rough", metres, rough)
		})
	}
}

func TestSecondInspectionAgrees(t *testing.T) {
	var offsets, peaks []float64
	var agree, planted int
	forEachRope(12, func(r ropemodel.Rope) {
		s := record(r, testRopeMM)
		first := inspect(t, `{}`, s, s.blocks())
		// It also starts elsewhere, so that samples and cells fall differently.
		r.NoiseSeed++
		r.StartMM += 12.3
		s = record(r, testRopeMM)
		second := inspect(t, `{}`, s, s.blocks())
		for _, brk := range r.Breaks {
			planted++
			a := first.flawAt(brk.PositionMM)
			b := second.flawAt(brk.PositionMM)
			if a != nil && b != nil {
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
	t.Logf("position, mm: %s\npeak, %%: %s", describeSpread(offsets), describeSpread(peaks))
}

func TestCloseBreaksDoNotHideEachOther(t *testing.T) {
	for _, apart := range []float64{80, 110} {
		var planted, found int
		forEachRope(0, func(r ropemodel.Rope) {
			rng := rand.New(rand.NewPCG(r.Seed, 5))
			for mm := 100.0; mm < testRopeMM-100; mm += apart * (0.8 + 0.4*rng.Float64()) {
				height := r.Strand.Height * (3 + 9*rng.Float64()*rng.Float64()) * float64(1-2*rng.IntN(2))
				r.Breaks = append(r.Breaks,
					ropemodel.Break{
						PositionMM: math.Copysign(mm, r.SpacingMM) + r.StartMM,
						LengthMM:   5 + 35*rng.Float64(),
						Height:     height,
						Lobes:      1 + rng.IntN(3),
					})
			}
			s := recordPlain(r, 0)
			got := inspect(t, `{}`, s, s.blocks())
			for _, brk := range r.Breaks {
				planted++
				if got.flawAt(brk.PositionMM) != nil {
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
