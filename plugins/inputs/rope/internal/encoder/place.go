package encoder

import (
	"cmp"
	"math"
)

// stillShare is the share of a segment's speed below which its neighbour counts as standing.
const stillShare = 0.25

// placer puts closed segments on the axis. From the speeds around a segment it decides
// which of its samples were taken on moving rope, and which of its travel is a hole.
// Its lengths are in slots.
type placer struct {
	resolution float64 // the travel for one count
	safeGap    float64 // the widest gap between two samples that hides no broken wire
	margin     float64 // travel that may be no more than jitter

	speed   float64 // at the end of the last segment that was placed
	braking float64 // how much slower that segment was than the one before it
	axis    axis
	stuck   stuckDetector
}

func newPlacer(rules Rules, out Output) placer {
	spacing := math.Abs(rules.SpacingMM)
	resolution := math.Abs(rules.CountMM / rules.SpacingMM)
	safeGap := max(safeGapMM/spacing, slipAllowance)
	margin := max(safeGap, jitterCounts*resolution)
	return placer{
		resolution: resolution,
		safeGap:    safeGap,
		margin:     margin,
		speed:      1,
		axis:       axis{out: out, sampleSize: rules.SampleSize, spacingMM: spacing},
		stuck:      newStuckDetector(rules, margin),
	}
}

// place puts a segment on the axis. after is the speed of the segment that follows.
func (p *placer) place(s *segment, after float64) {
	fastest := max(math.Abs(p.speed), math.Abs(after))
	jump := !s.paused && s.sampleCount() > 0 && p.isJump(s.travel, s.duration(), fastest)
	movedInSilence := s.paused && s.travel > max(p.speed, 0)*s.duration()+p.margin
	p.braking = 0
	if s.paused {
		p.axis.noteSilence(s.travel)
	}

	switch {
	case jump && s.travel < 0:
		p.placeJumpBack(s, after)
	case s.travel <= 0:
		p.placeStanding(s)
	case s.lost > 0 && !jump:
		hole := p.placeBeforeHole(s)
		p.axis.skip(hole, s.reason)
	case jump:
		hole := p.placeBeforeHole(s)
		p.axis.skipUnknown(hole, cmp.Or(s.reason, reasonJump))
	case movedInSilence || s.sampleCount() == 0:
		hole := p.placeBeforeHole(s)
		p.axis.skip(hole, reasonJump)
	default:
		p.placeMoving(s, after)
	}
	p.axis.watchForStart()
}

// placeJumpBack leaves a hole for a segment in which the count was reset. Trusting the count would discard new
// rope as if it were stored already.
func (p *placer) placeJumpBack(s *segment, after float64) {
	missed := p.stuck.interrupt()
	p.axis.skipUnknown(missed, reasonStuck)
	speed := p.speed
	if speed <= 0 {
		speed = after
	}
	p.axis.skip(speed*s.duration(), reasonJumpBack)
}

func (p *placer) placeStanding(s *segment) {
	missed := p.stuck.add(s)
	p.axis.skipUnknown(missed, reasonStuck)
	p.axis.spread(s, 0, s.sampleCount(), s.travel)
	p.axis.flushHole()
	p.speed = s.speed()
}

// placeBeforeHole places a segment that travelled further than its samples cover. The samples are spaced at
// the rope's previous speed. It returns the remaining travel, which is a hole.
func (p *placer) placeBeforeHole(s *segment) (rest float64) {
	var missed float64
	if s.travel > p.margin {
		missed = p.stuck.interrupt()
	} else {
		missed = p.stuck.add(s)
	}
	// An encoder that catches up shows the missed travel itself.
	if s.travel < missed/2 {
		p.axis.skipUnknown(missed, reasonStuck)
	}
	seen := p.lastSpeedOver(s.sampleCount())
	if seen >= s.travel {
		seen = s.speed() * float64(s.sampleCount())
	}
	p.axis.spread(s, 0, s.sampleCount(), seen)
	return s.travel - seen
}

// placeMoving places a segment whose samples cover its travel.
func (p *placer) placeMoving(s *segment, after float64) {
	before := p.speed
	speed := s.speed()
	p.speed = speed
	p.braking = max(0, before-speed)

	// Rope that stops or starts in a frame does not spread evenly over it.
	from := 0
	to := s.sampleCount()
	if s.travel > p.safeGap {
		stops := before > speed && math.Abs(after) < stillShare*speed
		starts := after > speed && after <= p.safeGap && math.Abs(before) < stillShare*speed
		switch {
		case stops:
			to = max(1, int(nearest(s.travel/before)))
			p.speed = 0
		case starts:
			from = to - max(1, int(nearest(s.travel/after)))
			p.speed = after
		}
	}
	moving := float64(to - from)

	missed := p.stuck.add(s)
	p.axis.skipUnknown(missed, reasonStuck)
	p.axis.spread(s, 0, from, 0)
	switch {
	case (s.travel-p.resolution)/moving > p.safeGap:
		p.axis.skip(s.travel, reasonSparse)
	case before <= 0 && p.resolution > p.safeGap:
		p.axis.skip(s.travel, reasonCoarse)
	default:
		p.axis.spread(s, from, to, s.travel)
	}
	p.axis.spread(s, to, s.sampleCount(), 0)
}

// lastSpeedOver returns the travel that some samples cover at the rope's last
// speed, or 0 if at that speed they cover no new rope safely.
func (p *placer) lastSpeedOver(samples int) float64 {
	if p.speed <= 0 || p.speed > p.safeGap {
		return 0
	}
	return p.speed * float64(samples)
}

// isJump reports whether the travel is too long for rope near this speed. The duration is in samples.
func (p *placer) isJump(travel, duration, speed float64) bool {
	return math.Abs(travel) > maxSpeedChange*math.Abs(speed)*duration+p.margin
}

// guessTravel returns the travel over some samples, if the rope keeps its speed or goes on braking.
func (p *placer) guessTravel(samples int) float64 {
	return max(0, p.lastSpeedOver(samples)-p.braking*float64(samples))
}
