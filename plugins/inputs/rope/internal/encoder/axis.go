package encoder

import "bytes"

const (
	// reversalMM is how far rope must go back to be on its way back, and not just to sag or swing.
	reversalMM = 500
	// startMM is how far it must go forward to begin a run, where no rope was left to come.
	startMM = 100
	// sagMM is how far rope may settle back during a halt.
	sagMM = 100
)

// axis fills the slots of a run, each once and in order.
type axis struct {
	out        Output
	sampleSize int
	spacingMM  float64

	position float64 // where the rope is
	next     int64   // the first slot that is neither filled nor a hole
	reported int64   // next, when the rope was last said to have advanced

	mayBeReset bool  // the count has gone well back during a silence
	resetAt    int64 // next, when it first did

	hole       int64 // slots before next that the output has not been told of
	holeReason string
	scratch    []byte

	awaiting bool    // the output is held back until the rope has really started
	startAt  float64 // the travel which shows that it has
	returned bool    // the rope has gone back meanwhile, so the axis begins where it turns
	held     []piece // the output that is held back
}

// piece is samples, or a hole.
type piece struct {
	status  uint32
	samples []byte
	hole    int64
	reason  string
}

// Backwards reports whether the rope has gone well back behind the axis's first sample.
func (r *Resampler) Backwards() bool { return r.axis.backwards() }

// Behind reports whether the rope stands, or is on rope that is stored already.
func (r *Resampler) Behind() bool {
	return r.speed <= 0 || float64(r.axis.next)-r.axis.position > r.margin
}

// MayBeShifted reports whether rope has been stored since the count went well back during a
// silence. If that was a reset and no rollback, rope was passed over, and later places are short.
func (r *Resampler) MayBeShifted() bool {
	return r.axis.mayBeReset && float64(r.axis.next-r.axis.resetAt) > r.margin
}

// AwaitRest begins the axis anew where it has ended, after a Flush. Nothing is put
// out until the rope goes on from there, or goes back and then comes forward again.
// After a whole pass it must go further than a swing takes it.
func (r *Resampler) AwaitRest(whole bool) {
	a := &r.axis
	a.startAt = r.margin
	if whole {
		a.startAt = startMM / a.spacingMM
	}
	a.position -= float64(a.next)
	a.next = 0
	a.reported = 0
	a.awaiting = true
	a.returned = false
	a.mayBeReset = false
}

// AwaitPass puts nothing out until the rope goes forward. The axis begins where it does so.
func (r *Resampler) AwaitPass() {
	r.AwaitRest(true)
	r.axis.returned = true
}

// Returned reports whether the axis begins a new pass, and not the rest of the last.
func (r *Resampler) Returned() bool { return r.axis.returned }

func (a *axis) backwards() bool { return a.position*a.spacingMM < -reversalMM }

// noteSilence takes the travel of a segment that ended in a silence.
func (a *axis) noteSilence(travel float64) {
	if !a.mayBeReset && travel*a.spacingMM < -sagMM {
		a.mayBeReset = true
		a.resetAt = a.next
	}
}

// watchForStart lets the held output go once the rope has started, and drops it
// if the rope turns back first.
func (a *axis) watchForStart() {
	if !a.awaiting {
		return
	}
	if a.backwards() {
		a.returned = true
		a.startAt = startMM / a.spacingMM
	}
	switch {
	case a.returned && a.position < 0:
		for _, p := range a.held {
			a.countStanding(len(p.samples) / a.sampleSize)
		}
		a.held = nil
		a.position = 0
		a.next = 0
		a.reported = 0
		a.hole = 0
	case float64(a.next) >= a.startAt:
		a.awaiting = false
		for _, p := range a.held {
			a.put(p)
		}
		a.held = nil
	}
}

// spread moves the rope by travel, with the samples [from, to) of a segment spread evenly over that.
func (a *axis) spread(s *segment, from, to int, travel float64) {
	start := a.position
	a.position += travel
	if travel <= 0 || from == to {
		a.countStanding(to - from)
		return
	}
	speed := travel / float64(to-from)
	end := nearest(a.position)
	behind := float64(a.next) - start
	if behind >= 1 {
		a.countStanding(int(min(behind/speed, float64(to-from))))
	} else if end <= a.next && speed < slowestSpeed {
		a.countStanding(to - from) // the count has only jittered
	}

	for _, frame := range s.frames {
		a.scratch = a.scratch[:0]
		slot := a.next
		for ; slot < end; slot++ {
			sample := from + int(nearest((float64(slot)-start)/speed))
			sample = min(max(sample, from), to-1)
			if sample >= frame.end {
				break
			}
			a.scratch = append(a.scratch, s.samples[sample*a.sampleSize:][:a.sampleSize]...)
		}
		if slot > a.next {
			a.flushHole()
			a.put(piece{status: frame.status, samples: a.scratch})
			a.next = slot
		}
	}
}

// skip moves the rope by travel that no sample shows. Holes that adjoin and
// have one reason are put out as one.
func (a *axis) skip(travel float64, reason string) {
	a.position += travel
	end := nearest(a.position)
	if end <= a.next {
		return
	}
	if reason != a.holeReason {
		a.flushHole()
	}
	a.hole += end - a.next
	a.holeReason = reason
	a.next = end
}

// skipUnknown is skip for travel that is only a guess. It leaves a hole even on
// rope that is stored already, since every later place is in doubt.
func (a *axis) skipUnknown(travel float64, reason string) {
	if travel <= 0 {
		return
	}
	if a.position+travel/2 < float64(a.next) {
		a.position = float64(a.next)
	}
	a.skip(travel, reason)
}

func (a *axis) flushHole() {
	if a.hole > 0 {
		hole := piece{hole: a.hole, reason: a.holeReason}
		a.hole = 0
		a.put(hole)
	}
}

func (a *axis) put(p piece) {
	switch {
	case a.awaiting:
		p.samples = bytes.Clone(p.samples)
		a.held = append(a.held, p)
	case p.hole > 0:
		a.out.Skip(p.hole, p.reason)
	default:
		a.out.Append(p.status, p.samples)
	}
}

func (a *axis) countStanding(samples int) {
	if samples > 0 {
		a.out.Count(Standing, int64(samples))
	}
}
