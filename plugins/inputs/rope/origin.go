package rope

import "math"

// A sensor that reboots during a halt sends the same frames as one that begins the
// next pass. This file tells by the lengths of the runs whether a run began at the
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
func (r *run) travelledMM() float64 { return float64(r.extent) * math.Abs(r.axis.Step) }

// markUnplaced says that the open run's distances may not be those of the rope.
func (r *run) markUnplaced() {
	if !r.unplaced {
		r.unplaced = true
		r.sink.Count(counterRestarts, 1)
	}
}

// checkOriginAtEnd marks a run as unplaced if it falls short and it may be the rest of
// the pass before, or its encoder may have been reset.
func (r *run) checkOriginAtEnd() {
	if r.extent == 0 || r.covered() {
		return
	}
	if r.unfinished != nil || r.resampler != nil && r.resampler.MayBeShifted() {
		r.markUnplaced()
	}
}

// checkOriginAtHalt checks a run that halts where the rope of an unfinished pass can have
// ended. With no encoder, the way back from there would be counted as the rest of its length.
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

// noteUnfinished remembers what the latest run, which has ended, has left of its pass.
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
	// Neither a stray frame nor the last few mm of a pass are a reason to suspect every halt of the next.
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
