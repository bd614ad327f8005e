// Package encoder moves a sensor's samples to the places that its encoder shows,
// on an axis of even spacing. It does no I/O and reads no clock.
//
// A frame tells only where its first sample was taken, so its samples wait for
// the next count. They wait for one more, because the speeds before and after
// tell a wrong count from a true one, and show where in a frame the rope stopped.
//
// Lengths in this package are in slots of the axis, unless their name says mm.
// A speed is in slots for each sample, so the nominal speed is 1.
package encoder

import "math"

// Standing is the counter of samples that were taken while the rope stood or rolled back.
const Standing = "standing"

const (
	// safeGapMM is how far apart two samples may lie without hiding a broken wire.
	safeGapMM = 1
	// slipAllowance keeps a little slip from making holes where the spacing is wider than that.
	slipAllowance = 1.25
	// maxSpeedChange is the most by which a segment can be faster than both its neighbours.
	maxSpeedChange = 1.5
	// slowestSpeed is the least at which one unchanged count is taken for travel.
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

// countsBetween returns the step from one count to another. Of all the steps
// that wrap to it, that is the one nearest to the expected one.
func (r Rules) countsBetween(from, to uint32, expected int64) int64 {
	turn := int64(1) << r.Bits
	return expected + (int64(to)-int64(from)-expected+turn/2)&(turn-1) - turn/2
}

// segment is the samples between two counts.
type segment struct {
	samples []byte
	frames  []frameEnd
	lost    int64 // the samples that were lost after these
	reason  string
	paused  bool    // the sensor was silent after these
	travel  float64 // known once the segment is closed
}

// frameEnd is a frame's status, and the number in its segment of the sample after its last.
type frameEnd struct {
	status uint32
	end    int
}

func (s *segment) len() int {
	if len(s.frames) == 0 {
		return 0
	}
	return s.frames[len(s.frames)-1].end
}

// duration is the number of samples that the sensor took in the segment.
func (s *segment) duration() float64 { return float64(s.len()) + float64(s.lost) }

func (s *segment) speed() float64 { return s.travel / max(s.duration(), 1) }

func (s *segment) reset() { *s = segment{samples: s.samples[:0], frames: s.frames[:0]} }

// Resampler places the samples of one pass.
type Resampler struct {
	rules    Rules
	perCount float64 // the travel for each count, positive in the run's direction
	safeGap  float64
	margin   float64 // travel that may be no more than jitter

	anchored bool    // a count has come
	count    uint32  // at the start of open
	open     segment // still gathers samples
	closed   segment // waits for the speed after it
	waiting  bool    // closed holds a segment
	carry    float64 // travel that the encoder has shown and no segment has taken yet

	speed   float64 // at the end of the last segment that was placed
	braking float64 // the speed that it lost against the one before
	axis    axis
	stuck   stuckWatch
}

// New returns a resampler whose first sample is the axis's first.
func New(rules Rules, out Output) *Resampler {
	spacing := math.Abs(rules.SpacingMM)
	r := &Resampler{
		rules:    rules,
		perCount: rules.CountMM / rules.SpacingMM,
		safeGap:  max(safeGapMM/spacing, slipAllowance),
		speed:    1,
		axis:     axis{out: out, sampleSize: rules.SampleSize, spacingMM: spacing},
	}
	r.margin = max(r.safeGap, 2*r.resolution())
	r.stuck = newStuckWatch(rules, r.margin)
	return r
}

func (r *Resampler) resolution() float64 { return math.Abs(r.perCount) }

// Push takes the next frame, with the count at its first sample. It copies the samples.
func (r *Resampler) Push(status, count uint32, samples []byte) {
	if r.anchored && !r.withinOneCount(count) {
		r.closeSegment(count)
	}
	r.anchored = true
	r.count = count
	r.open.samples = append(r.open.samples, samples...)
	r.open.frames = append(r.open.frames, frameEnd{status, len(r.open.samples) / r.rules.SampleSize})
}

// withinOneCount reports whether the rope may be moving although the count is
// the same, as it is with a coarse encoder.
func (r *Resampler) withinOneCount(count uint32) bool {
	return count == r.count && r.open.lost == 0 && !r.open.paused &&
		float64(r.open.len())*slowestSpeed < r.resolution() && len(r.open.samples) < maxWaitingBytes
}

// Lose tells of samples that were lost after the last frame.
func (r *Resampler) Lose(samples int64, reason string) {
	if !r.anchored {
		// No count shows their travel, so they get the nominal spacing.
		r.axis.skip(float64(samples), reason)
		r.axis.flushHole()
		return
	}
	r.open.lost += samples
	r.open.reason = reason
}

// Pause tells that the sensor has fallen silent. Its last frame waits for the next count.
func (r *Resampler) Pause() {
	if r.waiting {
		r.place(&r.closed, r.speed)
		r.waiting = false
	}
	r.open.paused = true
	r.axis.flushHole()
}

// Flush places all that waits, at the end of a run. No count follows the last
// frame, so its travel is a guess.
func (r *Resampler) Flush() {
	wasPaused := r.open.paused
	r.Pause()
	travel := r.guessLastTravel()
	r.axis.spread(&r.open, 0, r.open.len(), travel)
	r.carry -= travel
	r.open.reset()
	r.open.paused = wasPaused
	r.axis.watchForStart()
}

// guessLastTravel returns the travel of the open segment, if the rope keeps its speed or goes on braking.
func (r *Resampler) guessLastTravel() float64 {
	samples := r.open.len()
	return max(0, r.lastSpeedOver(samples)-r.braking*float64(samples))
}

// Pending returns how many slots a Flush after a Pause would add to the output.
func (r *Resampler) Pending() int64 {
	return r.axis.hole + max(0, nearest(r.axis.position+r.guessLastTravel())-r.axis.next)
}

// Advanced reports whether new rope has come since it last said so. Jitter does not count.
func (r *Resampler) Advanced() bool {
	if float64(r.axis.next-r.axis.reported) < r.margin {
		return false
	}
	r.axis.reported = r.axis.next
	return true
}

// closeSegment ends the open segment at a count, and places the one before it.
func (r *Resampler) closeSegment(count uint32) {
	r.open.travel = r.measure(count)
	if r.open.duration() == 0 && math.Abs(r.open.travel) <= r.margin {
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
		r.place(&r.closed, r.open.speed())
	}
	r.closed, r.open = r.open, r.closed
	r.waiting = true
	r.open.reset()
}

// measure returns the travel of the open segment, which ends at this count.
func (r *Resampler) measure(count uint32) float64 {
	expected := nearest(r.speed * float64(r.open.lost) / r.perCount)
	counts := r.rules.countsBetween(r.count, count, expected)
	travel := float64(counts)*r.perCount + r.carry
	r.carry = 0
	turnTravel := math.Ldexp(r.resolution(), r.rules.Bits)
	if travel < -r.margin && r.speed >= 0 && float64(r.open.lost) >= turnTravel/2 {
		// The rope may have started during the loss, and a needless hole is the lesser evil.
		travel += turnTravel
	}

	// Rope at the nominal speed is copied as it came, however its counts were rounded.
	nominal := r.open.duration()
	if counts != 0 && travel > 0 && math.Abs(travel-nominal) <= r.resolution() {
		r.carry = travel - nominal
		return nominal
	}
	return travel
}

// isJump reports whether rope near this speed cannot travel so far in so many samples.
func (r *Resampler) isJump(travel, duration, speed float64) bool {
	return math.Abs(travel) > maxSpeedChange*math.Abs(speed)*duration+r.margin
}

// isSpike reports whether the count between the closed and the open segment is wild.
func (r *Resampler) isSpike() bool {
	first := &r.closed
	second := &r.open
	if first.travel*second.travel >= 0 || first.lost > 0 || first.paused {
		return false
	}
	wild := r.isJump(first.travel, first.duration(), r.speed) || r.isJump(second.travel, second.duration(), r.speed)
	// The bound ends a series of wild counts, which would otherwise gather without limit.
	if !wild || len(first.samples) >= maxWaitingBytes {
		return false
	}
	// Without that count, the rope must have kept its speed.
	expected := r.speed * (first.duration() + second.duration())
	return math.Abs(first.travel+second.travel-expected) <= (maxSpeedChange-1)*math.Abs(expected)+r.margin
}

// dropSpike joins the open segment to the closed one.
func (r *Resampler) dropSpike() {
	before := r.closed.len()
	for _, f := range r.open.frames {
		r.closed.frames = append(r.closed.frames, frameEnd{f.status, before + f.end})
	}
	r.closed.samples = append(r.closed.samples, r.open.samples...)
	r.closed.travel += r.open.travel
	r.closed.lost = r.open.lost
	r.closed.reason = r.open.reason
	r.closed.paused = r.open.paused
	r.open.reset()
}

func nearest(x float64) int64 { return int64(math.Floor(x + 0.5)) }
