package inspection

import (
	"fmt"
	"slices"
	"strings"
)

// Doubt is a reason not to rely on a run.
type Doubt struct {
	Kind string
	Note string
	// Blocks means that the run is not complete because of it.
	Blocks bool
}

// findDoubts returns the reasons to doubt a run. Those that make it incomplete come first.
func findDoubts(r *Run) []Doubt {
	c := &runChecker{run: r}
	c.checkLength()
	c.checkStretches()
	c.checkDistances()
	c.checkAnalysis()
	c.checkOtherRuns()
	return append(c.blocking, c.warnings...)
}

// runChecker collects the doubts about one run.
type runChecker struct {
	run                *Run
	blocking, warnings []Doubt
}

// block adds a doubt that makes the run incomplete.
func (c *runChecker) block(kind, format string, args ...any) {
	c.blocking = append(c.blocking, Doubt{Kind: kind, Note: fmt.Sprintf(format, args...), Blocks: true})
}

// warn adds a doubt that leaves the run complete.
func (c *runChecker) warn(kind, format string, args ...any) {
	c.warnings = append(c.warnings, Doubt{Kind: kind, Note: fmt.Sprintf(format, args...)})
}

// blockIf adds a doubt in either case. It makes the run incomplete only if blocks is true.
func (c *runChecker) blockIf(blocks bool, kind, format string, args ...any) {
	if blocks {
		c.block(kind, format, args...)
	} else {
		c.warn(kind, format, args...)
	}
}

// checkLength checks that the whole rope has passed the sensor.
func (c *runChecker) checkLength() {
	r := c.run
	switch {
	case r.Ended.IsZero():
		c.block("not_ended", "not ended")
	case r.Length > 0 && !r.coverage.coversRope():
		c.block("short", "the run ended after %s of the rope's %s", r.Distance(r.Measured()), r.Distance(r.Length))
	}
	if r.Interrupted {
		c.blockIf(!r.coverage.coversRope(), "interrupted", "interrupted: %s", r.Reason)
	}
	if r.Length == 0 {
		c.block("length_unknown",
			"the rope's length is not known, so nothing shows that all of it passed the sensor; set length_mm")
	}

	// Until the run has been searched, samples of rope cannot be told from samples that the sensor sent after its end.
	if r.Length > 0 && r.Searched() && r.coverage.liveEnd() > r.coverage.maxTravel() {
		// Where a standing rope goes unnoticed, the extra length can be a halt in a pass that stopped short.
		c.blockIf(!r.Summaries.motionChecked(), "long",
			"the run goes on for %s, though the rope is %s long, so the length or the distances are wrong",
			r.Distance(r.coverage.liveEnd()), r.Distance(r.Length))
	}
}

// checkStretches sums up the rope that passed the sensor and was not inspected.
func (c *runChecker) checkStretches() {
	r := c.run
	var holes, rough, unsearched []Stretch
	for _, s := range r.Uninspected {
		switch s.Cause {
		case CauseHole:
			holes = append(holes, s)
		case CauseRough:
			rough = append(rough, s)
		case CauseNotReached, CauseRemoved, CauseStood, CauseUnplaced:
			// The other checks report these.
		default:
			unsearched = append(unsearched, s)
		}
	}

	if len(holes) > 0 {
		c.blockIf(c.beginsWithinRope(holes), "holes",
			"%s was not seen, in holes long enough to hide a flaw", r.Distance(coveredLength(holes)))
	}
	if len(unsearched) > 0 && r.Searched() {
		c.blockIf(c.beginsWithinRope(unsearched), "unsearched",
			"%s could not be searched (%s)", r.Distance(coveredLength(unsearched)), listCauses(unsearched))
	}
	roughLength := max(r.Summaries.roughLength(), coveredLength(rough))
	if roughLength > 0 {
		blocks := len(rough) == 0 || c.beginsWithinRope(rough)
		c.blockIf(blocks, "rough", "%s is rough and can hide flaws", r.Distance(roughLength))
	}
}

// beginsWithinRope reports whether the first of some stretches begins within the rope's length.
func (c *runChecker) beginsWithinRope(sorted []Stretch) bool {
	return c.run.Length == 0 || sorted[0].from < c.run.Length
}

// coveredLength returns the travel that sorted stretches cover, with none counted twice.
func coveredLength(sorted []Stretch) float64 { return totalLength(mergeStretches(sorted)) }

// listCauses names each channel and cause once, as in "lf: dead, lma: stuck".
func listCauses(stretches []Stretch) string {
	var causes []string
	for _, s := range stretches {
		cause := strings.ReplaceAll(string(s.Cause), "_", " ")
		if s.Channel != "" {
			cause = s.Channel + ": " + cause
		}
		if !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	return strings.Join(causes, ", ")
}

// checkDistances checks that the run's positions are those of the rope.
func (c *runChecker) checkDistances() {
	r := c.run
	end, hasTail := r.coverage.tailStart()
	if hasTail {
		c.warn("after_end",
			"the last %s had no live signal, and is taken to follow the rope's end; if it was rope, it was not inspected",
			r.Distance(r.Measured()-end))
	}

	standstills := r.coverage.standstills
	if len(standstills) > 0 && standstills[0].from < end-joinMM {
		// The stretch has a doubt of its own, which decides whether the run is complete.
		c.warn("standing",
			"the rope may have stood still from %s while the sensor went on sending; if so, later distances are wrong by up to %s",
			r.Distance(r.axis.positionAt(standstills[0].from)), r.Distance(totalLength(standstills)))
	}

	if r.restarted() {
		c.block("restarted",
			"began when the sensor restarted or its index was lost track of, so its distances may be shifted")
	}
	if earlier := r.Follows; earlier != nil {
		c.block("continued",
			"seems to go on from run %s, which started at %v and stepped by %v %s; if so, the distances here are wrong",
			earlier.ID, earlier.Axis.Start, earlier.Axis.Step, earlier.Axis.Unit)
	}
	if r.LossUndetectable {
		c.block("loss_undetectable", "loss cannot be detected")
	}
}

// checkAnalysis checks that the run was searched, and that all that was found is still there.
func (c *runChecker) checkAnalysis() {
	r := c.run
	for _, reason := range r.Failures {
		c.block("analysis_failed", "analysis failed: %s", reason)
	}
	for _, channel := range r.Channels {
		if !r.Summaries.sought(channel.Name, anyKind) {
			c.warn("channel_unsearched", "channel %s was not searched", channel.Name)
		}
	}
	if r.Ended.IsZero() {
		return
	}

	if len(r.Failures) == 0 && !r.Searched() {
		c.block("not_analyzed", "not analyzed")
	}
	if r.Searched() && !r.Summaries.allSignalsChecked() {
		c.block("signal_unchecked", "its analysis did not check that the signal was live")
	}
	if r.Searched() && r.Summaries.allSignalsChecked() && !r.Summaries.motionChecked() {
		c.warn("motion_unchecked",
			"unless the frames carry an encoder's position, a rope that stood still would have passed for sound rope")
	}

	if r.findingsLost() {
		c.block("findings_lost", "the store has lost some of its findings")
	}
	if r.samplesUnsearched() {
		c.block("samples_unsearched", "some samples had left the store before they were searched")
	}
	if r.Samples < r.Extent-r.Lost {
		c.warn("samples_removed", "samples removed by retention or the disk limit, or lost to damage")
	}
}

// checkOtherRuns checks whether another run has seen what this one lacks.
func (c *runChecker) checkOtherRuns() {
	r := c.run
	if sequel := r.Sequel; sequel != nil {
		c.blockIf(r.sequelHasFlaw(), "went_on",
			"the pass went on after this run had ended, in run %s; flaws found there: %d", sequel.ID, len(sequel.Flaws))
	}
	if r.SevereIn != "" {
		c.warn("severe_before",
			"run %s of this rope had a severe flaw, and a flaw does not heal; compare the two", r.SevereIn)
	}
}
