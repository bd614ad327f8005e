package flaws

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/x448/float16"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// testRope has a wave 500 high, and a break of 2,500 at each position.
func testRope(positions ...float64) ropemodel.Rope {
	r := ropemodel.Rope{
		SpacingMM: 0.1, Seed: 1, NoiseSeed: 2, Noise: 50, Drift: 2000, DriftLengthMM: 2000,
		Strand: ropemodel.Strand{PeriodMM: 33.3, Height: 500, Harmonics: [2]float64{0.2, 0.1}, Variation: 0.2},
	}
	for i, mm := range positions {
		r.Breaks = append(r.Breaks, ropemodel.Break{PositionMM: mm, LengthMM: 20, Height: 2500, Lobes: 1 + i%3})
	}
	return r
}

func TestCutsChangeNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, spacing := range []float64{0.006, 0.13, 1} {
		s := record(ropemodel.Random(5, ropemodel.Plan{LengthMM: 4000, SpacingMM: spacing, Breaks: 9, Losses: 2}), 4000)
		blocks := s.blocks(700, 703, 2100, 2400)
		want := inspect(t, areaConfig, s, blocks)
		if len(want.flaws) < 8 {
			t.Fatalf("only %d flaws to compare", len(want.flaws))
		}
		for _, longest := range []int64{5, 3000} {
			var cut []*sdk.Block
			for _, b := range blocks {
				for at := b.First; at < b.End(); at = cut[len(cut)-1].End() {
					cut = append(cut, s.block(at, min(b.End(), at+1+rng.Int64N(longest))))
				}
			}
			if got := inspect(t, areaConfig, s, cut); !reflect.DeepEqual(got.byKey, want.byKey) {
				t.Errorf("spacing %v, blocks up to %d:\n got %v\nwant %v", spacing, longest, got.byKey, want.byKey)
			}
		}
	}
}

func TestFieldsAndSummary(t *testing.T) {
	r := testRope(500, 1000, 1500, 2000, 2500, 3000)
	for i, height := range []float64{1500, -9000, 2600, 7000, 3000, 1200} {
		r.Breaks[i].Height = height
	}

	s := record(r, 3500.3)
	got := inspect(t, `{}`, s, s.blocks())
	got.expectFlaws(t, 500, 1000, 1500, 2000, 2500, 3000)
	f := got.flawAt(1000)
	expectNear(t, f, "peak", 9000*testScale, 200*testScale)
	expectNear(t, f, "width_mm", 18, 3)
	expectNear(t, f, "sample", 10_000, 5)
	for mm, want := range map[float64]string{500: "minor", 1500: "moderate", 1000: "severe"} {
		f := got.flawAt(mm)
		if f["grade"].String() != want || f["channel"].String() != "lf" || f["partial"].Bool() || f["clipped"].Bool() {
			t.Errorf("want a whole %s flaw on lf, got %v", want, f)
		}
	}

	for name, want := range map[string]float64{
		"length_mm":       3500.3,
		"coverage":        1,
		"interrupted":     0,
		"loss_detectable": 1,
		"rough_mm":        0,
		"flat_mm":         0,
	} {
		expectNear(t, got.summary, name, want, 0)
	}
	if got.summary["local_fault_channels"].String() != "lf" || !got.summary["loss_of_area_channels"].IsZero() {
		t.Errorf("the summary's channels are wrong: %v", got.summary)
	}

	for i, mm := range []float64{1000, 2000, 2500, 1500, 500} {
		for _, name := range []string{"position_mm", "channel", "peak", "grade"} {
			key := fmt.Sprintf("worst%d_%s", i+1, name)
			if got.summary[key] != got.flawAt(mm)[name] {
				t.Errorf("%s is %v, want that of the flaw at %v", key, got.summary[key], mm)
			}
		}
	}
}

func TestEndsHolesAndNeighbours(t *testing.T) {
	positions := []float64{15, 985, 1040, 1700, 1735, 2480, 3020, 3500, 4985}
	s := record(testRope(positions...), 5000)
	got := inspect(t, `{}`, s, s.blocks(1000, 1025, 2500, 3000, 3499, 3501))
	got.expectFlaws(t, positions...)
	expectNear(t, got.summary, "coverage", 1-532.0/5000, 0.001)
	// The long holes have their own events. The short one lies in a break, and could hide a worse one.
	got.expectStretches(t, 1, stretch{channel: "lf", reason: "beside_hole", from: 3496, to: 3504})
	if !got.flawAt(3500)["partial"].Bool() {
		t.Error("a flaw with a hole in it is not partial")
	}
}

func TestHolesMakeNoFlaw(t *testing.T) {
	for seed := range uint64(10 * *ropeCount) {
		rng := rand.New(rand.NewPCG(seed, 3))
		s := record(ropemodel.Random(*firstSeed+seed, ropemodel.Plan{SpacingMM: []float64{0.1, 1}[seed%2]}), 4000)
		var holes []float64
		// From frames lost all along to a few long silences.
		size := 2 * math.Pow(300, rng.Float64())
		for at := 3 * size * rng.Float64(); at < 3999-size; at += 4 * size * rng.Float64() {
			holes = append(holes, at, at+size*rng.Float64())
			at = holes[len(holes)-1]
		}
		if got := inspect(t, `{}`, s, s.blocks(holes...)); len(got.flaws) > 0 {
			t.Errorf("seed %d, holes up to %.0f mm: %v", *firstSeed+seed, size, got.flaws)
		}
	}
}

func TestUnusableSamplesCountAgainstCoverage(t *testing.T) {
	fill := func(s signal, word uint16) {
		for n := s.sample(2000); n < s.sample(3000); n++ {
			s.set(n, word)
		}
	}
	for name, spoil := range map[string]func(signal, []*sdk.Block){
		"status": func(s signal, b []*sdk.Block) {
			s.set(25_000, 30_000)
			b[2].Status = 4
		},
		"saturated": func(s signal, _ []*sdk.Block) { fill(s, math.MaxInt16) },
		"stuck":     func(s signal, _ []*sdk.Block) { fill(s, 0) },
		"NaN": func(s signal, _ []*sdk.Block) {
			for n, v := range s.block(0, s.count()).Values(0, nil) {
				s.set(int64(n), float16.Fromfloat32(float32(v/1e6)).Bits())
			}
			s.run.Encoding = sdk.Float16
			fill(s, float16.NaN().Bits())
			s.set(25_000, float16.Inf(1).Bits())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := record(testRope(1950, 3050), 5000)
			blocks := s.blocks()
			spoil(s, blocks)
			got := inspect(t, `{}`, s, blocks)
			got.expectFlaws(t, 1950, 3050)
			expectNear(t, got.summary, "coverage", 0.8, 0.001)
			if len(got.unsearched) != 1 {
				t.Fatalf("unsearched: %v", got.unsearched)
			}
			expectNear(t, got.unsearched[0], "position_mm", 2500, 1)
			expectNear(t, got.unsearched[0], "width_mm", 1000, 1)
		})
	}
}

func TestLongHoleAndLostTail(t *testing.T) {
	s := record(testRope(500), 1000)
	s.run.LossUndetectable = true
	a := beginAnalyzer(t, areaConfig, s.run)
	const far = 1e12
	var found []sdk.Finding
	for _, first := range []int64{0, far} {
		more, err := a.Block(&sdk.Block{Run: s.run, First: first, Data: s.data})
		must(t, err)
		found = append(found, more...)
	}

	more, err := a.End(sdk.RunEnd{Extent: 2 * far, Interrupted: true})
	must(t, err)
	// There are two flaws, two baselines and the summary.
	found = withoutSignatures(append(found, more...))
	if len(found) != 5 {
		t.Fatalf("got %v", found)
	}

	expectNear(t, found[1].Fields, "position_mm", far/10+500, 1)
	expectNear(t, found[4].Fields, "coverage", 20_000/(2*far), 1e-10)
	expectNear(t, found[4].Fields, "interrupted", 1, 0)
	expectNear(t, found[4].Fields, "loss_detectable", 0, 0)
}

func TestDeadOrShortSignal(t *testing.T) {
	for name, s := range map[string]signal{
		"empty": record(testRope(), 0), "one sample": record(testRope(), 0.1), "short": record(testRope(50), 100),
		"flat":      record(ropemodel.Rope{SpacingMM: 1}, 5000),
		"saturated": record(ropemodel.Rope{SpacingMM: 1, Breaks: []ropemodel.Break{{LengthMM: 1e6, Height: 1e6}}}, 5000),
	} {
		t.Run(name, func(t *testing.T) {
			got := inspect(t, areaConfig, s, s.blocks())
			got.expectFlaws(t)
			expectNear(t, got.summary, "coverage", 0, 0)
		})
	}
}

func TestPulsesOnAFlatLine(t *testing.T) {
	r := ropemodel.Rope{SpacingMM: 0.1, Breaks: testRope(400, 1500, 2900).Breaks}
	r.Breaks[0].Height = 50_000
	s := record(r, 3000)
	got := inspect(t, `{}`, s, s.blocks())
	got.expectFlaws(t, 400, 1500, 2900)
	if !got.flawAt(400)["clipped"].Bool() {
		t.Error("a peak beyond the converter's range is not clipped")
	}
}

func TestABreakBeyondTheConvertersRangeIsOneFlaw(t *testing.T) {
	for _, spacing := range []float64{0.02, 0.1, 1} {
		r := testRope(500, 1500, 2500)
		r.SpacingMM = spacing
		for i := range r.Breaks {
			r.Breaks[i].LengthMM = 40
			r.Breaks[i].Height = 150_000
		}
		s := record(r, 3000)
		got := inspect(t, `{}`, s, s.blocks())
		got.expectFlaws(t, 500, 1500, 2500)
		got.expectStretches(t, 0)
		if f := got.flawAt(500); !f["clipped"].Bool() || f["grade"].String() != "severe" {
			t.Errorf("at %v mm, got %v", spacing, f)
		}
	}
}

func TestLongDamageDoesNotHideInSilence(t *testing.T) {
	for name, c := range map[string]struct{ from, apart, jitter float64 }{
		"dense": {4000, 15, 10}, "on every strand": {4000, 33.3, 0}, "from the start": {0, 15, 10},
	} {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(4, 4))
			r := testRope()
			for mm := c.from; mm < c.from+4000; mm += c.apart + c.jitter*rng.Float64() {
				r.Breaks = append(r.Breaks, ropemodel.Break{PositionMM: mm, LengthMM: 15, Height: 1500, Lobes: 2})
			}
			s := record(r, 12_000)
			got := inspect(t, `{}`, s, s.blocks())
			expectNear(t, got.summary, "rough_mm", 4000, 1000)
			if c.from > 0 {
				if len(got.rough) != 1 {
					t.Fatalf("got %v", got.rough)
				}
				expectNear(t, got.rough[0], "position_mm", 6000, 500)
			}
		})
	}
}

func TestEvenlySpacedBreaksAreNoWave(t *testing.T) {
	for _, height := range []float64{0, 500} {
		r := testRope()
		r.Strand.Height = height
		var positions []float64
		for mm := 200.0; mm < 4000; mm += 200 {
			positions = append(positions, mm)
			r.Breaks = append(r.Breaks, ropemodel.Break{PositionMM: mm, LengthMM: 30, Height: 1500, Lobes: 1})
		}
		s := record(r, 4000)
		inspect(t, `{}`, s, s.blocks()).expectFlaws(t, positions...)
	}
}

func TestReportsSoonInFlatMemory(t *testing.T) {
	// The coarsest spacing makes the length cheap, and memory depends on cells alone.
	r := testRope()
	r.SpacingMM = 5
	for mm := 5000.0; mm < 1_500_000; mm += 10_300 {
		r.Breaks = append(r.Breaks, ropemodel.Break{PositionMM: mm, LengthMM: 40, Height: 5000, Lobes: 1})
	}

	s := record(r, 1_500_000)
	a := beginAnalyzer(t, areaConfig, s.run)
	var heap []int64
	count := 0
	for at := int64(0); at < s.count(); at += 10 {
		found, err := a.Block(s.block(at, at+10))
		must(t, err)
		for _, f := range withoutSignatures(found) {
			count++
			expectNear(t, f.Fields, "position_mm", r.Position(at), 1600)
		}
		if at == 10_000 || at+10 == s.count() {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			heap = append(heap, int64(m.HeapAlloc))
		}
	}

	runtime.KeepAlive(a)
	if count != len(r.Breaks) || heap[1]-heap[0] > 200_000 {
		t.Errorf("%d findings for %d breaks; the heap went %v", count, len(r.Breaks), heap)
	}
}

func TestSettingsTakeEffect(t *testing.T) {
	r := testRope(500, 1000, 1040, 2000)
	r.Breaks[0].Height = 380
	r.Breaks[3].Height = 6000
	s := record(r, 3000)
	for config, want := range map[string][]float64{
		`{}`:                        {1000, 1040, 2000},
		`{"sensitivity":2}`:         {500, 1000, 1040, 2000},
		`{"threshold":400000}`:      {2000},
		`{"merge_mm":40}`:           {1020, 2000},
		`{"strand_period_mm":33}`:   {1000, 1040, 2000},
		`{"channels":["lma"]}`:      nil,
		`{"channels":["lma","lf"]}`: {1000, 1040, 2000},
	} {
		t.Run(config, func(t *testing.T) { inspect(t, config, s, s.blocks()).expectFlaws(t, want...) })
	}

	got := inspect(t, `{"grades":{"moderate":300000,"severe":900000}}`, s, s.blocks())
	a := got.flawAt(1000)["grade"].String()
	b := got.flawAt(2000)["grade"].String()
	if a != "minor" || b != "moderate" {
		t.Errorf("the grades are %s and %s", a, b)
	}

	wrong := inspect(t, `{"strand_period_mm":50}`, s, s.blocks())
	if wrong.summary["threshold_min"].Float() <= got.summary["threshold_max"].Float() {
		t.Error("a wrong strand period leaves the threshold as it was")
	}
}

func TestDefaultChannelAndUint16(t *testing.T) {
	s := record(testRope(500), 1000)
	for at := 1; at < len(s.data); at += 2 {
		s.data[at] ^= 0x80
	}
	s.run.Encoding = sdk.Uint16
	s.run.Channels = []sdk.Channel{{Name: "a", Scale: -0.001, Offset: 7}, {Name: "b", Scale: 1}}
	got := inspect(t, `{}`, s, s.blocks())
	got.expectFlaws(t, 500)
	expectNear(t, got.flawAt(500), "peak", 2.5, 0.1)
	s.run.Channels[1].Name = "lf"
	inspect(t, `{}`, s, s.blocks()).expectFlaws(t)
}

func TestMistakes(t *testing.T) {
	const area = `"area":{"per_percent":1,"diameter_mm":40,"limits":[{"window":6,"percent":6}]`
	for _, c := range []struct {
		config, path string
		spacing      float64
	}{
		{`{"channels":["lf","hall"]}`, "channels[1]", 1},
		{`{"channels":["lf","lf"]}`, "channels[1]", 1},
		{`{"threshold":0}`, "threshold", 1},
		{`{"threshold":5,"sensitivity":1}`, "sensitivity", 1},
		{`{"grades":{"moderate":5,"severe":5}}`, "grades.severe", 1},
		{`{` + area + `,"channel":"x"}}`, "area.channel", 1},
		{`{` + area + `},"channels":["lma"]}`, "channels[0]", 1},
		{`{"area":{"per_percent":0,"diameter_mm":40,"limits":[{"window":6,"percent":6}]}}`, "area.per_percent", 1},
		{`{}`, "inputs", 0},
		{`{}`, "inputs", -20},
	} {
		a := &analyzer{}
		must(t, settings.Decode([]byte(c.config), a))
		err := errors.Join(a.Validate(), a.Begin(newRun(0, c.spacing)))
		if m, ok := errors.AsType[*settings.Mistake](err); !ok || m.Path != c.path {
			t.Errorf("%s at %v mm: got %v, want a mistake at %s", c.config, c.spacing, err, c.path)
		}
	}
}

func TestMedian(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for n := 1; n < 200; n++ {
		v := make([]float64, n)
		for i := range v {
			v[i] = float64(rng.IntN(n))
		}
		sorted := slices.Sorted(slices.Values(v))
		want := (sorted[n/2] + sorted[(n-1)/2]) / 2
		if got := median(v); got != want {
			t.Fatalf("the median of %v is %v, want %v", sorted, got, want)
		}
	}
}

func BenchmarkAnalyze(b *testing.B) {
	for name, spacing := range map[string]float64{"0.006mm": 0.006, "1mm": 1} {
		b.Run(name, func(b *testing.B) {
			r := ropemodel.Random(1, ropemodel.Plan{LengthMM: 10_000, SpacingMM: spacing, Breaks: 5, Losses: 1})
			s := record(r, 10_000)
			a := beginAnalyzer(b, areaConfig, s.run)
			blocks := s.blocks()
			b.ReportAllocs()
			for b.Loop() {
				for _, block := range blocks {
					if _, err := a.Block(block); err != nil {
						b.Fatal(err)
					}
					block.First += s.count()
				}
			}
			b.ReportMetric(float64(b.N)*float64(s.count())/b.Elapsed().Seconds(), "samples/s")
		})
	}
}
