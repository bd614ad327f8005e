package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// minFlawMM is the length of the shortest break that is always found.
	minFlawMM = 5
	// A hole up to this long is shorter than any break, so a break in the hole also shows beside it. The
	// length covers one lost frame of 360 samples at 0.006 mm.
	bridgedMM = 2.2
	// The shortest break is a bell that is this many standard deviations long.
	breakDeviations = 6
)

// minFlawLength returns the length of the shortest break that is surely found. It
// takes five samples for one of them to fall near a lobe's peak.
func minFlawLength(run *sdk.Run) float64 {
	return minFlawMM * max(1, math.Abs(run.Axis.Step))
}

// findGaps returns the stretches that short holes have left without values, and
// marks each as a place where a break can hide until clearGaps shows that none does.
func (v *view) findGaps() []span {
	// The cell at each end of a hole can have too few samples for a value, which lengthens the gap.
	const thinCells = 1.5
	longest := int(bridgedMM/v.cellMM + thinCells)
	var short []span
	for _, gap := range findSpans(v.all(), v.isInHole) {
		if gap.length() > longest {
			continue
		}
		short = append(short, gap)
		for i := gap.from; i < gap.to; i++ {
			v.reasons[i] = findings.BesideHole
		}
	}
	return short
}

func (v *view) isInHole(i int) bool {
	c := &v.cells[i]
	return !isKnown(c.value) && (c.reason == "" || c.reason == findings.BesideHole)
}

// clearGaps counts each gap in a filtered piece as searched if the rope beside it shows no flank of a break.
// height is that of the lowest break that must be found.
func (f *faultFinder) clearGaps(piece span, height, threshold float64) {
	shortest := minFlawLength(f.run)
	for _, gap := range f.gaps {
		around := gap.widened(f.cellsIn(shortest / 3))
		if around.within(piece) != around {
			continue
		}
		// The break that is hardest to see is the shortest one, shaped as a bell, in the middle of the gap.
		deviations := float64(gap.length()+1) * f.cellMM / 2 / (shortest / breakDeviations)
		flank := height * math.Exp(-deviations*deviations/2)
		// The rope beside the gap must stay well below both that flank and the threshold.
		quiet := min(flank-f.filter.noise, flank*2/3, threshold*2/3)

		rest := f.filter.rest[around.from-piece.from : around.to-piece.from]
		edgesSeen := isKnown(rest[gap.from-1-around.from]) && isKnown(rest[gap.to-around.from])
		if edgesSeen && maxMagnitude(rest) < quiet {
			clear(f.reasons[gap.from:gap.to])
		} else {
			f.markUnsearched(gap.widened(f.cellsIn(shortest/2)).within(piece), findings.BesideHole)
		}
	}
}
