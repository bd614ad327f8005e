package flaws

import (
	"math"
	"slices"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

func TestTheSignatureShowsTheWavesHeightAtItsPlace(t *testing.T) {
	for _, spacing := range []float64{0.3, -0.3} {
		rope := ropemodel.Rope{
			StartMM:       5000 - math.Copysign(15_000, spacing),
			SpacingMM:     spacing,
			Noise:         10,
			Drift:         1000,
			DriftLengthMM: 3000,
			Strand:        ropemodel.Strand{PeriodMM: 40, Height: 1000},
			Faults:        []ropemodel.ChannelFault{{Kind: ropemodel.Lifted, FromMM: 15_000, ToMM: 20_000, Gain: 0.8}},
		}
		s := record(rope, 30_000)
		// The hole is so long that the detector jumps over it.
		holeFrom := rope.StartMM + math.Copysign(2000, spacing)
		holeTo := holeFrom + math.Copysign(21_000, spacing)
		var count int
		for _, fields := range inspect(t, "", s, s.blocks(holeFrom, holeTo)).byKey {
			part := findings.ParseSignature(fields)
			for i, level := range part.Levels {
				position := part.Start + float64(i)*part.Step
				want := 1000 / math.Sqrt2
				if position > 15_000 {
					want *= 0.8
				}
				if math.Abs(position-15_000) > 200 && !(math.Abs(level/want-1) < 0.02) {
					t.Errorf("spacing %v: the level at %v is %v, want %v", spacing, position, level, want)
				}
				count++
			}
		}
		if count < 75 {
			t.Errorf("spacing %v: 9 m of rope gave %d levels", spacing, count)
		}
	}
}

func withoutSignatures(found []sdk.Finding) []sdk.Finding {
	return slices.DeleteFunc(found, func(f sdk.Finding) bool { return f.Type == findings.TypeSignature })
}
