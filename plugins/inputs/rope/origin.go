package rope

import "math"

// A sensor that reboots during a halt sends the same frames as a sensor that begins the next pass. This file
// uses the lengths of the runs to decide whether a run began at the rope's end. If it may not have, the run is
// unplaced, and its counter "restarts" is increased.

// maxGuessedMM is the longest hole at a run's start whose length may be guessed without an encoder's count.
// The starts of two passes differ by this much anyway.
const maxGuessedMM = 300

// unfinishedPass describes the rope that remains after a run that fell short of its length.
type unfinishedPass struct {
	// leftMM is the rope that had not passed. It is 0 if the hoist is not expected to go on.
	leftMM float64
}

// travelledMM returns the length of the latest run, with its holes.
func (r *run) travelledMM() float64 { return float64(r.extent) * math.Abs(r.axis.Step) }

// markUnplaced records that the open run's distances may not be measured from the rope's end.
func (r *run) markUnplaced() {
	if !r.unplaced {
		r.unplaced = true
		r.sink.Count(counterRestarts, 1)
	}
}

// checkOriginAtEnd marks a run that falls short as unplaced, if it may be the rest of the previous pass or its
// encoder may have been reset.
func (r *run) checkOriginAtEnd() {
	if r.extent == 0 || r.covered() {
		return
	}
	if r.unfinished != nil || r.resampler != nil && r.resampler.MayBeShifted() {
		r.markUnplaced()
	}
}

// checkOriginAtHalt checks a run that halts at about the length that an unfinished pass had left, since it may
// have reached the rope's end. Without an encoder, the return trip would then be counted toward the run's
// length, and make it look complete.
func (r *run) checkOriginAtHalt() {
	if r.unfinished == nil || r.unfinished.leftMM == 0 || r.resampler != nil {
		return
	}
	if r.travelledMM() <= r.unfinished.leftMM+r.toleranceMM() {
		r.checkOriginAtEnd()
	}
}

// checkOriginAtHole marks a run with an encoder as unplaced if it has missed much of its start.
// The rope may have stood for any part of those samples.
func (r *run) checkOriginAtHole(samples int64) {
	if r.resampler != nil && !r.hasFrames && float64(samples)*math.Abs(r.axis.Step) > maxGuessedMM {
		r.markUnplaced()
	}
}

// noteUnfinished remembers how much of its pass the latest run, which has ended, did not cover.
func (r *run) noteUnfinished() {
	if r.extent == 0 {
		return
	}
	if r.pass.Length == 0 || r.covered() {
		r.unfinished = nil
		return
	}
	leftMM := r.pass.Length - r.travelledMM()
	if r.unfinished != nil && r.travelledMM() <= r.unfinished.leftMM+r.toleranceMM() {
		leftMM = r.unfinished.leftMM - r.travelledMM()
	}
	// If the run covered almost none of its pass, as with a stray frame, or almost all of it, the halts of the
	// next run are not checked.
	if min(leftMM, r.pass.Length-leftMM) <= r.toleranceMM() {
		leftMM = 0
	}
	r.unfinished = &unfinishedPass{leftMM: leftMM}
}

// giveUpOnRest is called when a halt has lasted so long that the next pass is more likely than the rest of this one.
func (r *run) giveUpOnRest() {
	if r.unfinished != nil {
		r.unfinished.leftMM = 0
	}
}

func (r *run) toleranceMM() float64 { return r.pass.Length * r.pass.Tolerance }
