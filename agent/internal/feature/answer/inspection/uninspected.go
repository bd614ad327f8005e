package inspection

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// findUninspected returns the blind stretches that are rope, and the rope that the run did not reach.
func (r *Run) findUninspected() []Stretch {
	uninspected := r.coverage.blindBeforeTail()
	if !r.Ended.IsZero() {
		uninspected = append(uninspected, r.notReached()...)
	}
	slices.SortStableFunc(uninspected, byTravel)
	return uninspected
}

// notReached returns the rope that may never have passed the sensor during a run that has ended.
func (r *Run) notReached() []Stretch {
	ropeEnd := cmp.Or(r.Length, math.Inf(1))
	if r.BeganMidPass() {
		return []Stretch{r.axis.stretchOnAllChannels(span{from: 0, to: ropeEnd}, CauseUnplaced)}
	}

	var stretches []Stretch
	standing := totalLength(r.coverage.standstills)
	moved := r.Measured() - standing
	if standing > 0 && (r.Length == 0 || moved < r.coverage.minTravel()) {
		travel := span{from: moved, to: min(r.Measured(), ropeEnd)}
		stretches = append(stretches, r.axis.stretchOnAllChannels(travel, CauseStood))
	}
	if r.coverage.coversRope() && (r.Measured() >= r.Length || !r.sequelHasFlaw()) {
		return stretches
	}

	text := "the run ended before it: " + r.Reason
	if r.Length == 0 {
		text = "nothing shows that the rope ends where the run did: " + r.Reason
	}
	return append(stretches, r.axis.stretch(span{from: r.Measured(), to: ropeEnd}, "", CauseNotReached, text))
}

// sequelHasFlaw reports whether the rest of the pass, in another run, has a flaw within the
// rope's length. The tolerance on the length does not excuse a flaw that is known.
func (r *Run) sequelHasFlaw() bool {
	if r.Sequel == nil {
		return false
	}
	return slices.ContainsFunc(r.Sequel.Flaws, func(f findings.Flaw) bool {
		return r.axis.travelTo(f.Position)-f.Width/2 < r.Length
	})
}
