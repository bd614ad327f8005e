package rope

import "math"

// A sensor that reboots during a halt sends the same frames as one that begins the
// next pass. This file judges by the lengths of the runs whether a run began at the
// rope's end. If it may not have, it gets the counter restarts.

// maxGuessedMM is the longest hole at a run's start that needs no encoder's count
// to measure it. The starts of two passes differ by this much anyway.
const maxGuessedMM = 300

// unfinishedPass is what a run that fell short leaves for the next one.
type unfinishedPass struct {
	// leftMM is the rope that had not passed. It is 0 if the hoist is not expected to go on.
	leftMM float64
}

// travelledMM returns the length of the latest run, with its holes.
func (r *runs) travelledMM() float64 { return float64(r.extent) * math.Abs(r.axis.Step) }

// markUnplaced says that the open run's distances may not be those of the rope.
func (r *runs) markUnplaced() {
	if !r.unplaced {
		r.unplaced = true
		r.sink.Count(restarts, 1)
	}
}

// checkOriginAtEnd doubts a run that falls short, if it may be the rest of
// the pass before, or its encoder may have been reset.
func (r *runs) checkOriginAtEnd() {
	if r.extent == 0 || r.covered() {
		return
	}
	if r.unfinished != nil || r.resampler != nil && r.resampler.MayBeShifted() {
		r.markUnplaced()
	}
}

// checkOriginAtHalt doubts a run that halts where the rope of an unfinished pass can have
// ended. With no encoder, the way back from there would be counted as the rest of its length.
func (r *runs) checkOriginAtHalt() {
	if r.unfinished == nil || r.unfinished.leftMM == 0 || r.resampler != nil {
		return
	}
	if r.travelledMM() <= r.unfinished.leftMM+r.toleranceMM() {
		r.checkOriginAtEnd()
	}
}

// checkOriginAtHole doubts a run with an encoder that has missed much of its start.
// The rope may have stood for any part of those samples.
func (r *runs) checkOriginAtHole(samples int64) {
	if r.resampler != nil && !r.fed && float64(samples)*math.Abs(r.axis.Step) > maxGuessedMM {
		r.markUnplaced()
	}
}

// noteUnfinished remembers what the latest run, which has ended, has left of its pass.
func (r *runs) noteUnfinished() {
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
	// Neither a stray frame nor the last few mm of a pass are a reason to doubt every halt of the next.
	if min(leftMM, r.pass.Length-leftMM) <= r.toleranceMM() {
		leftMM = 0
	}
	r.unfinished = &unfinishedPass{leftMM: leftMM}
}

// giveUpOnRest tells that a halt has lasted so long that the next pass is more likely than the rest of this one.
func (r *runs) giveUpOnRest() {
	if r.unfinished != nil {
		r.unfinished.leftMM = 0
	}
}

func (r *runs) toleranceMM() float64 { return r.pass.Length * r.pass.Tolerance }
