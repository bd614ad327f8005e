package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// The shortest break that is surely found.
	shortestFlawMM = 5
	// A hole up to this long is shorter than any break, which must show beside it.
	// It covers one lost frame of 360 samples at 0.006 mm.
	bridgedMM = 2.2
)

// shortestFlaw returns the length of the shortest break that is surely found. It
// takes five samples for one of them to fall near a lobe's peak.
func shortestFlaw(run *sdk.Run) float64 {
	return shortestFlawMM * max(1, math.Abs(run.Axis.Step))
}

// findGaps returns the stretches that short holes have left without values, and
// marks each as a place where a break can hide until clearGaps shows that none does.
func (v *view) findGaps() []span {
	// A hole also takes the thin cell at each of its ends.
	longest := int(bridgedMM/v.mm + 1.5)
	var short []span
	for _, gap := range runs(v.all(), v.isInHole) {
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
	return !known(c.value) && (c.reason == "" || c.reason == findings.BesideHole)
}

// clearGaps looks beside each gap in a filtered piece for the flanks of a break of
// this height, which is the lowest that must be found.
func (f *faultFinder) clearGaps(piece span, height, threshold float64) {
	shortest := shortestFlaw(f.run)
	for _, gap := range f.gaps {
		around := gap.widened(f.count(shortest / 3))
		if around.within(piece) != around {
			continue
		}
		// The break that shows least is the shortest, shaped as a bell, in the middle of the gap.
		deviations := float64(gap.length()+1) * f.mm / 2 / (shortest / 6)
		flank := height * math.Exp(-deviations*deviations/2)
		quiet := min(flank-f.filter.noise, flank*2/3, threshold*2/3)

		rest := f.filter.rest[around.from-piece.from : around.to-piece.from]
		edgesSeen := known(rest[gap.from-1-around.from]) && known(rest[gap.to-around.from])
		if edgesSeen && highest(rest) < quiet {
			clear(f.reasons[gap.from:gap.to])
		} else {
			f.mark(gap.widened(f.count(shortest/2)).within(piece), findings.BesideHole)
		}
	}
}
