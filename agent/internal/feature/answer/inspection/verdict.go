package inspection

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// Doubt is a reason not to rely on a run.
type Doubt struct {
	Kind string
	Note string
	// Blocks means that the run is not complete because of it.
	Blocks bool
}

// Complete reports whether the whole of the rope was searched on a live signal.
// Only then does a run with no flaws say that the rope has none.
func (r *Run) Complete() bool {
	return !slices.ContainsFunc(r.Doubts, func(d Doubt) bool { return d.Blocks })
}

// Notes returns the doubts in words.
func (r *Run) Notes() []string {
	notes := []string{}
	for _, d := range r.Doubts {
		notes = append(notes, d.Note)
	}
	return notes
}

// doubtList gathers doubts.
type doubtList []Doubt

func (l *doubtList) add(kind string, blocks bool, format string, args ...any) {
	*l = append(*l, Doubt{Kind: kind, Note: fmt.Sprintf(format, args...), Blocks: blocks})
}

// block adds a doubt that makes the run incomplete.
func (l *doubtList) block(kind, format string, args ...any) { l.add(kind, true, format, args...) }

func (r *Run) findDoubts() []Doubt {
	var all doubtList
	r.doubtLength(&all)
	r.doubtStretches(&all)
	r.doubtDistances(&all)
	r.doubtAnalysis(&all)
	r.doubtByOtherRuns(&all)

	var blocking, others []Doubt
	for _, d := range all {
		if d.Blocks {
			blocking = append(blocking, d)
		} else {
			others = append(others, d)
		}
	}
	return append(blocking, others...)
}

// doubtLength asks whether the whole rope has passed the sensor.
func (r *Run) doubtLength(doubts *doubtList) {
	switch {
	case r.Ended.IsZero():
		doubts.block("not_ended", "not ended")
	case r.Length > 0 && !r.covered():
		doubts.block("short", "the run ended after %s of the rope's %s", r.Distance(r.Measured()), r.Distance(r.Length))
	}
	if r.Interrupted {
		doubts.add("interrupted", !r.covered(), "interrupted: %s", r.Reason)
	}
	if r.Length == 0 {
		doubts.block("length_unknown", "the rope's length is not known, so nothing shows that all of it passed the sensor; set length_mm")
	}
	// Until the run has been searched, nothing tells rope from a sensor that sends on after it.
	if r.Length > 0 && r.Searched() && r.liveEnd() > r.longest() {
		// Where a standing rope goes unnoticed, the extra length can be a halt in a pass that stopped short.
		doubts.add("long", !r.motionChecked(), "the run goes on for %s, though the rope is %s long, so the length or the distances are wrong",
			r.Distance(r.liveEnd()), r.Distance(r.Length))
	}
}

// doubtStretches sums up the rope that passed the sensor and was not inspected.
func (r *Run) doubtStretches(doubts *doubtList) {
	holes := filter(r.Uninspected, func(s Stretch) bool { return s.Cause == CauseHole })
	if len(holes) > 0 {
		doubts.add("holes", r.withinRope(holes), "%s was not seen, in holes long enough to hide a flaw", r.Distance(totalLength(merge(holes))))
	}
	unsearched := filter(r.Uninspected, func(s Stretch) bool {
		return !slices.Contains([]Cause{CauseHole, CauseNotReached, CauseRemoved, CauseRough, CauseStood, CauseUnplaced}, s.Cause) && r.Searched()
	})
	if len(unsearched) > 0 {
		doubts.add("unsearched", r.withinRope(unsearched), "%s could not be searched (%s)", r.Distance(totalLength(merge(unsearched))), listCauses(unsearched))
	}
	rough := filter(r.Uninspected, func(s Stretch) bool { return s.Cause == CauseRough })
	if length := max(r.roughLength(), totalLength(merge(rough))); length > 0 {
		doubts.add("rough", len(rough) == 0 || r.withinRope(rough), "%s is rough and can hide flaws", r.Distance(length))
	}
}

// withinRope reports whether the first of some stretches begins within the rope's length.
func (r *Run) withinRope(sorted []Stretch) bool {
	return r.Length == 0 || sorted[0].from < r.Length
}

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

// doubtDistances asks whether the run's positions are those of the rope.
func (r *Run) doubtDistances(doubts *doubtList) {
	end, hasTail := r.tailStart()
	if hasTail {
		doubts.add("after_end", false, "the last %s had no live signal, and is taken to follow the rope's end; if it was rope, it was not inspected",
			r.Distance(r.Measured()-end))
	}
	if len(r.standstills) > 0 && r.standstills[0].from < end-joinMM {
		first := r.standstills[0]
		// The stretch has a doubt of its own, which decides whether the run is complete.
		doubts.add("standing", false, "the rope may have stood still from %s while the sensor went on sending; if so, later distances are wrong by up to %s",
			r.Distance(r.positionAt(first.from)), r.Distance(totalLength(r.standstills)))
	}
	if r.restarted() {
		doubts.block("restarted", "began when the sensor restarted or its index was lost track of, so its distances may be shifted")
	}
	if earlier := r.Follows; earlier != nil {
		doubts.block("continued", "seems to go on from run %s, which started at %v and stepped by %v %s; if so, the distances here are wrong",
			earlier.ID, earlier.Axis.Start, earlier.Axis.Step, earlier.Axis.Unit)
	}
	if r.LossUndetectable {
		doubts.block("loss_undetectable", "loss cannot be detected")
	}
}

// doubtAnalysis asks whether the run was searched, and whether all that was found is still there.
func (r *Run) doubtAnalysis(doubts *doubtList) {
	for _, reason := range r.Failures {
		doubts.block("analysis_failed", "analysis failed: %s", reason)
	}
	for _, c := range r.Channels {
		if !r.Sought(c.Name, "") {
			doubts.add("channel_unsearched", false, "channel %s was not searched", c.Name)
		}
	}
	if r.Ended.IsZero() {
		return
	}
	if len(r.Failures) == 0 && !r.Searched() {
		doubts.block("not_analyzed", "not analyzed")
	}
	if r.Searched() && !r.allSignalsChecked() {
		doubts.block("signal_unchecked", "its analysis did not check that the signal was live")
	}
	if r.Searched() && r.allSignalsChecked() && !r.motionChecked() {
		doubts.add("motion_unchecked", false, "unless the frames carry an encoder's position, a rope that stood still would have passed for sound rope")
	}
	if r.findingsLost() {
		doubts.block("findings_lost", "the store has lost some of its findings")
	}
	if r.samplesUnsearched() {
		doubts.block("samples_unsearched", "some samples had left the store before they were searched")
	}
	if r.Samples < r.Extent-r.Lost {
		doubts.add("samples_removed", false, "samples removed by retention or the disk limit, or lost to damage")
	}
}

// doubtByOtherRuns asks whether another run has seen what this one lacks.
func (r *Run) doubtByOtherRuns(doubts *doubtList) {
	if sequel := r.Sequel; sequel != nil {
		doubts.add("went_on", r.sequelHasFlaw(), "the pass went on after this run had ended, in run %s; flaws found there: %d", sequel.ID, len(sequel.Flaws))
	}
	if r.SevereIn != "" {
		doubts.add("severe_before", false, "run %s of this rope had a severe flaw, and a flaw does not heal; compare the two", r.SevereIn)
	}
}

// Distance prints a distance on the run's axis, with its unit. A rope's is in metres, to a millimetre.
func (r *Run) Distance(d float64) string {
	if r.Axis.Unit != "mm" {
		return humanize.Commaf(d) + " " + r.Axis.Unit
	}
	return metres(d)
}

func metres(mm float64) string {
	if math.Abs(mm) < 0.5 {
		return "0 m" // and not -0
	}
	return humanize.Commaf(math.Round(mm)/1000) + " m"
}
