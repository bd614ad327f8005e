package encoder

import "bytes"

const (
	// reversalMM is how far the rope must move back to count as returning, and not just as sagging or
	// swinging.
	reversalMM = 500
	// startMM is how far the rope must move forward to begin a run, after the previous pass was complete.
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
	reported int64   // the value of next when Advanced last returned true

	mayBeReset bool  // the count has gone well back during a silence
	resetAt    int64 // the value of next when that first happened

	hole       int64 // slots before next that the output has not been told of
	holeReason string
	scratch    []byte

	holding  bool    // the output is held back until the rope has really started
	startAt  float64 // the travel which shows that it has
	returned bool    // the rope has gone back meanwhile, so the axis begins where it turns
	held     []chunk // the output that is held back
}

// chunk is samples, or a hole.
type chunk struct {
	status  uint32
	samples []byte
	hole    int64
	reason  string
}

func (a *axis) backwards() bool { return a.position*a.spacingMM < -reversalMM }

// noteSilence notes whether the count fell so far during a silence that the encoder may have been reset.
func (a *axis) noteSilence(travel float64) {
	if !a.mayBeReset && travel*a.spacingMM < -sagMM {
		a.mayBeReset = true
		a.resetAt = a.next
	}
}

// watchForStart releases the held output once the rope has started, and drops it if the rope turns back first.
func (a *axis) watchForStart() {
	if !a.holding {
		return
	}
	if a.backwards() {
		a.returned = true
		a.startAt = startMM / a.spacingMM
	}

	switch {
	case a.returned && a.position < 0:
		for _, c := range a.held {
			a.countStanding(len(c.samples) / a.sampleSize)
		}
		a.held = nil
		a.position = 0
		a.next = 0
		a.reported = 0
		a.hole = 0
	case float64(a.next) >= a.startAt:
		a.holding = false
		for _, c := range a.held {
			a.put(c)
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
	switch {
	case behind >= 1:
		// The first samples are of rope that is stored already.
		a.countStanding(int(min(behind/speed, float64(to-from))))
	case end <= a.next && speed < slowestSpeed:
		// The count has only jittered.
		a.countStanding(to - from)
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
			a.put(chunk{status: frame.status, samples: a.scratch})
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

// skipUnknown is skip for travel that is only a guess. It leaves a hole even if the rope seems to be on a
// stretch that is stored already, since every later position is uncertain.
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
		hole := chunk{hole: a.hole, reason: a.holeReason}
		a.hole = 0
		a.put(hole)
	}
}

// put gives a chunk to the output, or keeps a copy of it while the output is held back.
func (a *axis) put(c chunk) {
	switch {
	case a.holding:
		c.samples = bytes.Clone(c.samples)
		a.held = append(a.held, c)
	case c.hole > 0:
		a.out.Skip(c.hole, c.reason)
	default:
		a.out.Append(c.status, c.samples)
	}
}

func (a *axis) countStanding(samples int) {
	if samples > 0 {
		a.out.Count(Standing, int64(samples))
	}
}
