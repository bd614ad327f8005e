package encoder

import "math"

// stillShare is the share of a segment's speed below which its neighbour counts as standing.
const stillShare = 0.25

// place puts a segment on the axis. After is the speed of the segment that follows.
func (r *Resampler) place(s *segment, after float64) {
	jump := r.isJump(s.travel, s.duration(), max(math.Abs(r.speed), math.Abs(after)))
	movedInSilence := s.paused && s.travel > max(r.speed, 0)*s.duration()+r.margin

	switch {
	case jump && s.travel < 0 && !s.paused:
		// To believe it would pass over new rope as if it were stored already.
		r.axis.skip(r.speed*s.duration(), reasonJumpBack)
	case s.travel <= 0:
		r.placeStanding(s)
	case s.lost > 0:
		r.placeBeforeHole(s, s.reason)
	case jump || movedInSilence || s.len() == 0:
		r.placeBeforeHole(s, reasonJump)
	default:
		r.placeMoving(s, after)
	}
	r.axis.watchForStart()
}

func (r *Resampler) placeStanding(s *segment) {
	if s.travel == 0 {
		r.stuck.standing(s.samples, s.lost)
	} else {
		r.stuck.reset()
	}
	r.axis.spread(s, 0, s.len(), s.travel)
	r.axis.flushHole()
	r.speed = s.speed()
}

// placeBeforeHole places a segment whose travel is more than its samples show.
// They keep the speed that the rope had, and the rest is a hole.
func (r *Resampler) placeBeforeHole(s *segment, reason string) {
	// An encoder that catches up shows the stuck rope itself. After a loss, it may not have.
	unseen := r.stuck.reset()
	if s.travel < unseen/2 {
		r.axis.skip(unseen, reasonStuck)
	}
	seen := r.lastSpeedOver(s.len())
	if seen >= s.travel {
		seen = s.speed() * float64(s.len())
	}
	r.axis.spread(s, 0, s.len(), seen)
	r.axis.skip(s.travel-seen, reason)
}

// placeMoving places a segment whose samples cover its travel.
func (r *Resampler) placeMoving(s *segment, after float64) {
	before, speed := r.speed, s.speed()
	r.speed = speed

	// Rope that stops or starts in a frame does not spread evenly over it.
	from, to := 0, s.len()
	if s.travel > r.safeGap {
		if before > speed && math.Abs(after) < stillShare*speed {
			to = max(1, int(nearest(s.travel/before)))
			r.speed = 0
		} else if after > speed && after <= r.safeGap && math.Abs(before) < stillShare*speed {
			from = to - max(1, int(nearest(s.travel/after)))
			r.speed = after
		}
	}
	size := r.rules.SampleSize
	moving := float64(to - from)

	r.stuck.standing(s.samples[:from*size], 0)
	r.axis.skip(r.stuck.reset(), reasonStuck)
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
	r.stuck.moving(s.samples[from*size:to*size], s.travel/moving)
	r.stuck.standing(s.samples[to*size:], 0)
}

// lastSpeedOver returns the travel that so many samples cover at the rope's last
// speed, or 0 if at that speed they cover no new rope safely.
func (r *Resampler) lastSpeedOver(samples int) float64 {
	if r.speed <= 0 || r.speed > r.safeGap {
		return 0
	}
	return r.speed * float64(samples)
}
