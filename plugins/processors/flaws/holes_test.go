package flaws

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// withoutFrames cuts the signal into frames that are as long as a bridged hole can
// be, and leaves out those that are lost. No two that follow each other are.
func (s signal) withoutFrames(lost func(from, to int64) bool) []*sdk.Block {
	size := int64(bridgedMM / math.Abs(s.run.Axis.Step))
	var blocks []*sdk.Block
	previousLost := true
	for from := int64(0); from < s.count(); from += size {
		to := min(from+size, s.count())
		previousLost = !previousLost && to < s.count() && lost(from, to)
		if !previousLost {
			blocks = append(blocks, s.block(from, to))
		}
	}
	return blocks
}

func TestShortHolesHideNoBreak(t *testing.T) {
	var planted, found int
	forEachRope(20, func(r ropemodel.Rope) {
		// These are the shortest and lowest that must be found, and each loses its middle.
		for i := range r.Breaks {
			r.Breaks[i].LengthMM = minFlawMM
			r.Breaks[i].Height = math.Copysign(3*r.Strand.Height, r.Breaks[i].Height)
		}
		s := record(r, testRopeMM)
		whole := inspect(t, `{}`, s, s.blocks())
		rng := rand.New(rand.NewPCG(r.Seed, 4))
		share := rng.Float64() * rng.Float64()
		got := inspect(t, `{}`, s, s.withoutFrames(func(from, to int64) bool {
			for _, brk := range r.Breaks {
				if middle := s.sample(brk.PositionMM); middle >= from && middle < to {
					return true
				}
			}
			return rng.Float64() < share
		}))
		for _, brk := range r.Breaks {
			planted++
			if got.flawAt(brk.PositionMM) != nil {
				found++
				continue
			}
			if whole.flawAt(brk.PositionMM) != nil && !got.covers("lf", brk.PositionMM, brk.LengthMM/2) {
				t.Errorf("seed %d at %v mm: %+v is missed", r.Seed, r.SpacingMM, brk)
			}
		}
	})
	t.Logf("%d of %d breaks are found", found, planted)
}

func TestALostFrameIsSeenAcross(t *testing.T) {
	r := testRope(700)
	r.SpacingMM = 0.006
	s := record(r, 2000)
	got := inspect(t, areaConfig, s, s.blocks(300, 302.16, 1111.1, 1113.26, 1700.3, 1702.46))
	got.expectFlaws(t, 700)
	got.expectStretches(t, 0)
	expectNear(t, got.summary, "bridged_mm", 2.2, 0)
}

func TestALossThatIsPartlyUnseenIsDoubted(t *testing.T) {
	r := testRope()
	r.Losses = []ropemodel.Loss{{PositionMM: 3000, LengthMM: 1300, Percent: 3.2}}
	r.Faults = []ropemodel.ChannelFault{
		{Channel: ropemodel.AreaChannel, Kind: ropemodel.Stuck, FromMM: 3400, ToMM: 3650},
	}
	s := record(r, 6000)
	got := inspect(t, areaConfig, s, s.blocks())
	got.expectFlaws(t)
	if !got.covers("lma", 3000, 0) {
		t.Errorf("the loss is in none of the stretches %v", got.stretches())
	}
}
