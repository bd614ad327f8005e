package inspection

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// findBlind returns the stretches of a run in which a flaw would have gone undetected, in the order of the pass.
func findBlind(r *Run) []Stretch {
	blind := longHoles(r.axis, r.Holes, r.Summaries.bridgedLength())
	for _, unsearched := range r.Unsearched {
		cause := cmp.Or(Cause(unsearched.Reason), CauseUnsearched)
		blind = append(blind, r.axis.stretchAt(unsearched.Place, cause))
	}
	for _, rough := range r.Rough {
		blind = append(blind, r.axis.stretchAt(rough.Place, CauseRough))
	}
	if r.samplesUnsearched() {
		for _, samples := range removedSamples(r.Stored, r.Holes, r.Extent) {
			blind = append(blind, r.axis.stretchOnAllChannels(r.axis.travelOf(samples), CauseRemoved))
		}
	}
	if len(r.Failures) > 0 || r.Analyzed && len(r.Summaries) == 0 {
		whole := span{from: 0, to: r.Measured()}
		blind = append(blind, r.axis.stretch(whole, "", CauseUnsearched, "no analysis has searched it to its end"))
	}

	slices.SortStableFunc(blind, byTravel)
	return joinAlike(r.axis, blind)
}

// longHoles returns the holes that are longer than the analyzers can bridge, and so can hide a flaw.
// Holes with no sample between them count as one.
func longHoles(axis travelAxis, holes []Hole, bridged float64) []Stretch {
	var joined []Hole
	for _, hole := range holes {
		last := len(joined) - 1
		if last >= 0 && joined[last].stretch().End == hole.First {
			joined[last].Samples += hole.Samples
		} else {
			joined = append(joined, hole)
		}
	}

	var long []Stretch
	for _, hole := range joined {
		if axis.travelAt(hole.Samples) > bridged {
			long = append(long, axis.stretch(axis.travelOf(hole.stretch()), "", CauseHole, "not seen: "+hole.Reason))
		}
	}
	return long
}

// removedSamples returns the samples of a run that were seen, and that the store no longer has.
func removedSamples(stored []store.Stretch, holes []Hole, extent int64) []store.Stretch {
	accounted := slices.Clone(stored)
	for _, hole := range holes {
		accounted = append(accounted, hole.stretch())
	}
	accounted = append(accounted, store.Stretch{First: extent, End: extent})
	slices.SortFunc(accounted, func(a, b store.Stretch) int { return cmp.Compare(a.First, b.First) })

	var removed []store.Stretch
	var reached int64
	for _, s := range accounted {
		if s.First > reached {
			removed = append(removed, store.Stretch{First: reached, End: s.First})
		}
		reached = max(reached, s.End)
	}
	return removed
}
