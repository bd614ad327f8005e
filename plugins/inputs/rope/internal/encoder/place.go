package encoder

import (
	"cmp"
	"math"
)

// stillShare is the share of a segment's speed below which its neighbour counts as standing.
const stillShare = 0.25

// place puts a segment on the axis. After is the speed of the segment that follows.
func (r *Resampler) place(s *segment, after float64) {
	jump := !s.paused && s.len() > 0 && r.isJump(s.travel, s.duration(), max(math.Abs(r.speed), math.Abs(after)))
	movedInSilence := s.paused && s.travel > max(r.speed, 0)*s.duration()+r.margin
	r.braking = 0
	if s.paused {
		r.axis.noteSilence(s.travel)
	}

	switch {
	case jump && s.travel < 0:
		r.placeJumpBack(s, after)
	case s.travel <= 0:
		r.placeStanding(s)
	case s.lost > 0 && !jump:
		r.axis.skip(r.placeBeforeHole(s), s.reason)
	case jump:
		r.axis.skipUnknown(r.placeBeforeHole(s), cmp.Or(s.reason, reasonJump))
	case movedInSilence || s.len() == 0:
		r.axis.skip(r.placeBeforeHole(s), reasonJump)
	default:
		r.placeMoving(s, after)
	}
	r.axis.watchForStart()
}

// placeJumpBack leaves a hole for a segment in which the count was reset. To believe
// the count would pass over new rope as if it were stored already.
func (r *Resampler) placeJumpBack(s *segment, after float64) {
	r.axis.skipUnknown(r.stuck.interrupt(), reasonStuck)
	speed := r.speed
	if speed <= 0 {
		speed = after
	}
	r.axis.skip(speed*s.duration(), reasonJumpBack)
}

func (r *Resampler) placeStanding(s *segment) {
	r.axis.skipUnknown(r.stuck.add(s), reasonStuck)
	r.axis.spread(s, 0, s.len(), s.travel)
	r.axis.flushHole()
	r.speed = s.speed()
}

// placeBeforeHole places a segment whose travel is more than its samples show.
// They keep the speed that the rope had. It returns the rest, which is a hole.
func (r *Resampler) placeBeforeHole(s *segment) (rest float64) {
	var missed float64
	if s.travel > r.margin {
		missed = r.stuck.interrupt()
	} else {
		missed = r.stuck.add(s)
	}
	// An encoder that catches up shows the missed travel itself.
	if s.travel < missed/2 {
		r.axis.skipUnknown(missed, reasonStuck)
	}
	seen := r.lastSpeedOver(s.len())
	if seen >= s.travel {
		seen = s.speed() * float64(s.len())
	}
	r.axis.spread(s, 0, s.len(), seen)
	return s.travel - seen
}

// placeMoving places a segment whose samples cover its travel.
func (r *Resampler) placeMoving(s *segment, after float64) {
	before := r.speed
	speed := s.speed()
	r.speed = speed
	r.braking = max(0, before-speed)

	// Rope that stops or starts in a frame does not spread evenly over it.
	from := 0
	to := s.len()
	if s.travel > r.safeGap {
		if before > speed && math.Abs(after) < stillShare*speed {
			to = max(1, int(nearest(s.travel/before)))
			r.speed = 0
		} else if after > speed && after <= r.safeGap && math.Abs(before) < stillShare*speed {
			from = to - max(1, int(nearest(s.travel/after)))
			r.speed = after
		}
	}
	moving := float64(to - from)

	r.axis.skipUnknown(r.stuck.add(s), reasonStuck)
	r.axis.spread(s, 0, from, 0)
	switch {
	case (s.travel-r.resolution())/moving > r.safeGap:
		r.axis.skip(s.travel, reasonSparse)
	case before <= 0 && r.resolution() > r.safeGap:
		r.axis.skip(s.travel, reasonCoarse)
	default:
		r.axis.spread(s, from, to, s.travel)
	}
	r.axis.spread(s, to, s.len(), 0)
}

// lastSpeedOver returns the travel that so many samples cover at the rope's last
// speed, or 0 if at that speed they cover no new rope safely.
func (r *Resampler) lastSpeedOver(samples int) float64 {
	if r.speed <= 0 || r.speed > r.safeGap {
		return 0
	}
	return r.speed * float64(samples)
}
