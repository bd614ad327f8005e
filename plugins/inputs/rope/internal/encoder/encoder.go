// Package encoder moves a sensor's samples to the positions that its encoder shows, on an axis of even
// spacing. It does no I/O and reads no clock.
//
// A frame's encoder count gives the position of its first sample only, so its samples wait for the next count.
// They then wait for one more, because the speeds before and after reveal a wrong count, and show where in a
// frame the rope stopped.
//
// Lengths in this package are in slots of the axis, unless their name says mm.
// A speed is in slots for each sample, so the nominal speed is 1.
//
// Start with [Resampler.Push], which cuts the samples into segments between two counts. The
// placer decides where each segment lies, and the axis fills the slots. The stuckDetector
// finds travel that the encoder has missed.
package encoder

import "math"

// Standing is the counter of samples that were taken while the rope stood or rolled back.
const Standing = "standing"

const (
	// safeGapMM is how far apart two samples may lie without hiding a broken wire.
	safeGapMM = 1
	// slipAllowance is the smallest safe gap, in slots. It keeps slight slip from making holes when the
	// spacing is wider than safeGapMM.
	slipAllowance = 1.25
	// jitterCounts is how far the count of a standing rope can move.
	jitterCounts = 2
	// maxSpeedChange is the largest factor by which a segment can be faster than both its neighbours.
	maxSpeedChange = 1.5
	// slowestSpeed is the lowest speed at which rope counts as moving while the count does not change.
	slowestSpeed = 1.0 / 16
	// maxWaitingBytes bounds the samples that wait for the count to change.
	maxWaitingBytes = 4 << 20
)

// The reasons for holes that the encoder shows.
const (
	reasonJump     = "the encoder jumped ahead of the samples"
	reasonJumpBack = "the encoder jumped back"
	reasonSparse   = "the rope moved too far between two samples"
	reasonCoarse   = "the encoder is too coarse to show where the rope stood"
	reasonStuck    = "the encoder missed some of the rope's travel"
)

// Output takes the samples of the axis in order.
type Output interface {
	Append(status uint32, samples []byte)
	Skip(samples int64, reason string)
	Count(name string, n int64)
}

// Rules describe an encoder, and the axis of a run.
type Rules struct {
	Bits       int     // of the count, at most 32
	CountMM    float64 // the travel for each count, negative if it counts down
	SpacingMM  float64 // of the axis, negative for a run backwards
	SampleSize int
	// Value decodes one channel of a sample.
	Value func(word uint16) float64
}

// countsBetween returns the change from one count to another. The count wraps, so several changes are
// possible, and it returns the one nearest to expected.
func (r Rules) countsBetween(from, to uint32, expected int64) int64 {
	countRange := int64(1) << r.Bits
	return expected + (int64(to)-int64(from)-expected+countRange/2)&(countRange-1) - countRange/2
}

// Resampler places the samples of one pass.
type Resampler struct {
	rules    Rules
	perCount float64 // the travel for each count, positive in the run's direction
	placer   placer

	anchored bool    // the first count has arrived
	count    uint32  // at the start of open
	open     segment // still gathers samples
	closed   segment // waits for the speed after it
	waiting  bool    // closed holds a segment
	carry    float64 // travel that the encoder has shown and no segment has taken yet

}

// New returns a resampler whose first sample is the axis's first.
func New(rules Rules, out Output) *Resampler {
	return &Resampler{rules: rules, perCount: rules.CountMM / rules.SpacingMM, placer: newPlacer(rules, out)}
}

// Push takes the next frame, with the count at its first sample. It copies the samples.
func (r *Resampler) Push(status, count uint32, samples []byte) {
	if r.anchored && !r.withinOneCount(count) {
		r.closeSegment(count)
	}
	r.anchored = true
	r.count = count
	r.open.samples = append(r.open.samples, samples...)
	end := len(r.open.samples) / r.rules.SampleSize
	r.open.frames = append(r.open.frames, frameEnd{status: status, end: end})
}

// withinOneCount reports whether the rope may be moving although the count is
// the same, as it is with a coarse encoder.
func (r *Resampler) withinOneCount(count uint32) bool {
	return count == r.count && r.open.lost == 0 && !r.open.paused &&
		float64(r.open.sampleCount())*slowestSpeed < r.placer.resolution && len(r.open.samples) < maxWaitingBytes
}

// Skip notes samples that were lost after the last frame.
func (r *Resampler) Skip(samples int64, reason string) {
	if !r.anchored {
		// No count shows their travel, so they get the nominal spacing.
		r.placer.axis.skip(float64(samples), reason)
		r.placer.axis.flushHole()
		return
	}
	r.open.lost += samples
	r.open.reason = reason
}

// Pause notes that the sensor has fallen silent. Its last frame waits for the next count.
func (r *Resampler) Pause() {
	if r.waiting {
		r.placer.place(&r.closed, r.placer.speed)
		r.waiting = false
	}
	r.open.paused = true
	r.placer.axis.flushHole()
}

// Flush places all waiting samples, at the end of a run. No count follows the last frame, so its travel is a
// guess.
func (r *Resampler) Flush() {
	wasPaused := r.open.paused
	r.Pause()
	travel := r.placer.guessTravel(r.open.sampleCount())
	r.placer.axis.spread(&r.open, 0, r.open.sampleCount(), travel)
	r.carry -= travel
	r.open.reset()
	r.open.paused = wasPaused
	r.placer.axis.watchForStart()
}

// Pending returns how many slots a Flush after a Pause would add to the output.
func (r *Resampler) Pending() int64 {
	a := &r.placer.axis
	end := nearest(a.position + r.placer.guessTravel(r.open.sampleCount()))
	return a.hole + max(0, end-a.next)
}

// Advanced reports whether new rope has passed since it last returned true. Jitter does not count.
func (r *Resampler) Advanced() bool {
	if float64(r.placer.axis.next-r.placer.axis.reported) < r.placer.margin {
		return false
	}
	r.placer.axis.reported = r.placer.axis.next
	return true
}

// closeSegment ends the open segment at a count, and places the one before it.
func (r *Resampler) closeSegment(count uint32) {
	r.open.travel = r.measure(count)
	if r.open.duration() == 0 && math.Abs(r.open.travel) <= r.placer.margin {
		// A Flush has placed the segment, and guessed its travel well.
		r.carry += r.open.travel
		r.open.reset()
		return
	}
	if r.waiting && r.isSpike() {
		r.dropSpike()
		return
	}
	if r.waiting {
		r.placer.place(&r.closed, r.open.speed())
	}
	r.closed, r.open = r.open, r.closed
	r.waiting = true
	r.open.reset()
}

// measure returns the travel of the open segment, which ends at this count.
func (r *Resampler) measure(count uint32) float64 {
	expected := nearest(r.placer.speed * float64(r.open.lost) / r.perCount)
	counts := r.rules.countsBetween(r.count, count, expected)
	travel := float64(counts)*r.perCount + r.carry
	r.carry = 0
	wrapTravel := math.Ldexp(r.placer.resolution, r.rules.Bits)
	if travel < -r.placer.margin && r.placer.speed >= 0 && float64(r.open.lost) >= wrapTravel/2 {
		// The rope may have started during the loss and wrapped the count. A needless hole does less harm than
		// new rope that is discarded as already stored.
		travel += wrapTravel
	}

	// Rope at the nominal speed is copied as it came, however its counts were rounded.
	nominal := r.open.duration()
	if counts != 0 && travel > 0 && math.Abs(travel-nominal) <= r.placer.resolution {
		r.carry = travel - nominal
		return nominal
	}
	return travel
}

// isSpike reports whether the count between the closed and the open segment is an outlier.
func (r *Resampler) isSpike() bool {
	first := &r.closed
	second := &r.open
	if first.travel*second.travel >= 0 || first.lost > 0 || first.paused {
		return false
	}
	hasJump := r.placer.isJump(first.travel, first.duration(), r.placer.speed) ||
		r.placer.isJump(second.travel, second.duration(), r.placer.speed)
	// The size bound ends a series of outliers, whose samples would otherwise accumulate without limit.
	if !hasJump || len(first.samples) >= maxWaitingBytes {
		return false
	}
	// Without that count, the rope must have kept its speed.
	expected := r.placer.speed * (first.duration() + second.duration())
	return math.Abs(first.travel+second.travel-expected) <= (maxSpeedChange-1)*math.Abs(expected)+r.placer.margin
}

// dropSpike joins the open segment to the closed one.
func (r *Resampler) dropSpike() {
	before := r.closed.sampleCount()
	for _, f := range r.open.frames {
		r.closed.frames = append(r.closed.frames, frameEnd{status: f.status, end: before + f.end})
	}
	r.closed.samples = append(r.closed.samples, r.open.samples...)
	r.closed.travel += r.open.travel
	r.closed.lost = r.open.lost
	r.closed.reason = r.open.reason
	r.closed.paused = r.open.paused
	r.open.reset()
}

func nearest(x float64) int64 { return int64(math.Floor(x + 0.5)) }

// Backwards reports whether the rope has gone well back behind the axis's first sample.
func (r *Resampler) Backwards() bool { return r.placer.axis.backwards() }

// Behind reports whether the rope stands still, or the sensor is over rope that is stored already.
func (r *Resampler) Behind() bool {
	// MayBeShifted reports whether rope has been stored since the count fell far back during a silence. If the
	// encoder was reset and the rope did not roll back, then new rope was discarded as already stored, and all
	// later distances are too small.
	return r.placer.speed <= 0 || float64(r.placer.axis.next)-r.placer.axis.position > r.placer.margin
}

// MayBeShifted reports whether rope has been stored since the count went well back during a
// silence. If that was a reset and no rollback, rope was passed over, and later places are short.
func (r *Resampler) MayBeShifted() bool {
	return r.placer.axis.mayBeReset && float64(r.placer.axis.next-r.placer.axis.resetAt) > r.placer.margin
}

// AwaitRest starts a new axis where the last one ended, after a Flush. Nothing is output until the rope moves
// on from there, or goes back and then forward again. whole says that the pass was complete, in which case the
// rope must move further than it can swing.
func (r *Resampler) AwaitRest(whole bool) {
	a := &r.placer.axis
	a.startAt = r.placer.margin
	if whole {
		a.startAt = startMM / a.spacingMM
	}
	a.position -= float64(a.next)
	a.next = 0
	a.reported = 0
	a.holding = true
	a.returned = false
	a.mayBeReset = false
}

// AwaitPass outputs nothing until the rope moves forward. The new axis begins where it does so.
func (r *Resampler) AwaitPass() {
	r.AwaitRest(true)
	r.placer.axis.returned = true
}

// Returned reports whether the axis begins a new pass, and not the rest of the last.
func (r *Resampler) Returned() bool { return r.placer.axis.returned }
