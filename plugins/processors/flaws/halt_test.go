package flaws

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// withHalts cuts the signal up, and puts a halt before each of some rising samples.
func (s signal) withHalts(samples ...int64) []*sdk.Block {
	var blocks []*sdk.Block
	var from int64
	for _, to := range samples {
		blocks = append(blocks, s.block(from, to), haltBlock)
		from = to
	}
	return append(blocks, s.block(from, s.count()))
}

func TestAHaltReportsWhatWasHeldBack(t *testing.T) {
	r := testRope(1200)
	r.Losses = []ropemodel.Loss{{PositionMM: 900, LengthMM: 300, Percent: 8}}
	s := record(r, 1300)
	a := beginAnalyzer(t, areaConfig, s.run)
	before, err := a.Block(s.block(0, s.count()))
	must(t, err)
	found, err := a.Halt()
	must(t, err)
	if len(before) != 0 || len(found) != 2 {
		t.Fatalf("got %v before the halt, and %v at it", before, found)
	}
	expectNear(t, found[0].Fields, "position_mm", 1200, 2)
	expectNear(t, found[1].Fields, "position_mm", 900, 10)
}

func TestHaltsLoseNoFlawAndAddNone(t *testing.T) {
	forEachRope(20, func(r ropemodel.Rope) {
		r.Losses = ropemodel.Random(r.Seed, ropemodel.Plan{LengthMM: testRopeMM, Losses: 3}).Losses
		s := record(r, testRopeMM)
		want := inspect(t, areaConfig, s, s.blocks())

		// The hoist halts on a break, on a loss, and anywhere.
		rng := rand.New(rand.NewPCG(r.Seed, 6))
		halts := []int64{s.sample(r.Breaks[rng.IntN(20)].PositionMM), s.sample(r.Losses[rng.IntN(3)].PositionMM)}
		for range 6 {
			halts = append(halts, rng.Int64N(s.count()))
		}
		slices.Sort(halts)
		got := inspect(t, areaConfig, s, s.withHalts(halts...))
		if len(got.stretches()) > len(want.stretches()) {
			t.Errorf("seed %d at %v mm: the halts make the stretches %v", r.Seed, r.SpacingMM, got.stretches())
		}
		// Two close losses can be one flaw without a halt between them, so flaws are not counted.
		for i, f := range got.flaws {
			flaw := findings.ParseFlaw(f)
			repeated := slices.ContainsFunc(got.flaws[:i], func(earlier fields) bool {
				return earlier["channel"].String() == flaw.Channel &&
					math.Abs(earlier["position_mm"].Float()-flaw.Position) < 20
			})
			if repeated || !want.hasFlawOver(flaw) {
				t.Errorf("seed %d at %v mm: %+v is added", r.Seed, r.SpacingMM, flaw)
			}
		}
		for _, f := range want.flaws {
			if flaw := findings.ParseFlaw(f); !got.hasFlawOver(flaw) {
				t.Errorf("seed %d at %v mm: %+v is missed", r.Seed, r.SpacingMM, flaw)
			}
		}
	})
}
