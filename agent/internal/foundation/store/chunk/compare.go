package chunk

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// SameRow reports whether a row of one frame and a row of another are the same to the bit.
func SameRow(a *frame.Frame, rowA *frame.Row, b *frame.Frame, rowB *frame.Row) bool {
	sameFields := rowA.Source == rowB.Source &&
		rowA.Slot == rowB.Slot &&
		rowA.CollectedAt == rowB.CollectedAt &&
		rowA.DeviceTime == rowB.DeviceTime &&
		rowA.Revision == rowB.Revision &&
		rowA.Flags == rowB.Flags &&
		slices.EqualFunc(rowA.Problems, rowB.Problems, sameProblem)
	types := a.Values.Types[rowA.Start:rowA.End]
	if !sameFields || !slices.Equal(types, b.Values.Types[rowB.Start:rowB.End]) {
		return false
	}

	bitsA := a.Values.Bits[rowA.Start:rowA.End]
	bitsB := b.Values.Bits[rowB.Start:rowB.End]
	for point, t := range types {
		if t == sdk.String {
			if a.Values.Texts[bitsA[point]] != b.Values.Texts[bitsB[point]] {
				return false
			}
		} else if t != 0 && bitsA[point] != bitsB[point] {
			return false
		}
	}
	return true
}

func sameProblem(a, b sdk.Problem) bool {
	if a.Suspect.Type() == sdk.Float && b.Suspect.Type() == sdk.Float {
		if math.Float64bits(a.Suspect.Float()) != math.Float64bits(b.Suspect.Float()) {
			return false
		}
		b.Suspect = sdk.Value{}
		a.Suspect = sdk.Value{}
	}
	return a == b
}
