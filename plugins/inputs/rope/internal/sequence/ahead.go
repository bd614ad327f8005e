package sequence

import (
	"slices"
	"time"
)

// pushAhead keeps a frame that lies ahead of the next expected one.
func (s *Sequencer) pushAhead(f placedFrame) {
	i := len(s.ahead)
	for i > 0 && s.ahead[i-1].to > f.from {
		i--
	}
	switch {
	case i == len(s.ahead) || f.to <= s.ahead[i].from:
		s.discardBehind()
		s.ahead = slices.Insert(s.ahead, i, s.buffers.clone(f))
	case s.ahead[i].span == f.span:
		s.out.Count(Repeated, 1)
	default:
		// Two different frames overlap, and nothing says which is right, so both are dropped.
		s.out.Count(Bad, 1)
		s.discard(s.ahead[i], Bad)
		s.removeAhead(i)
	}
}

// releaseAhead stores the waiting frames that are next in order, or have waited long enough. A lone frame
// waits for a second frame or for the end of the run, unless it adjoins the frame just stored and arrived
// after it.
func (s *Sequencer) releaseAhead(now time.Time, closing bool) {
	var last placedFrame
	for len(s.ahead) > 0 {
		f := s.ahead[0]
		n := len(s.ahead)
		follows := last.Count > 0 && last.to == f.from && !f.At.Before(last.At)
		if n == 1 && !closing && !follows {
			return
		}
		confirmed := follows || n > 1 && s.ahead[1].from-f.to <= s.progress.reach(f)
		waited := min(now.Sub(f.At), now.Sub(s.progress.lastStoredAt))
		due := closing || n > s.rules.Window || waited >= s.rules.Wait || s.progress.crowdedBy(s.ahead)
		switch {
		case !due && (!confirmed || !s.progress.anchored || f.from != s.progress.next):
			return
		case !confirmed && !s.progress.explainsGap(f), closing && s.progress.jumpsToNewStart(f):
			s.removeAhead(0)
			s.discard(f, Bad)
		case s.progress.jumpsToNewStart(f):
			successors := s.ahead
			s.ahead = nil
			s.breakOff(s.progress.restartReason(f), successors)
		default:
			s.skipTo(f)
			s.removeAhead(0)
			s.store(f)
			s.buffers.release(f)
			last = f
			if n == 1 {
				s.progress.missed = 0
			}
		}
	}
}

// skipTo outputs the hole between the run's end and a frame, if there is one.
func (s *Sequencer) skipTo(f placedFrame) {
	samples := (f.from - s.progress.next) * int64(max(s.rules.PerFrame, 1))
	if samples == 0 || !s.progress.anchored && s.rules.FreeRunning {
		return
	}
	switch {
	case !s.progress.anchored:
		s.out.Skip(samples, "sent before the first frame that was received")
	case s.progress.missed > 0:
		s.out.Skip(samples, "frames were dropped on this machine")
	default:
		s.out.Skip(samples, "frames were lost or damaged")
	}
}

func (s *Sequencer) removeAhead(i int) { s.ahead = slices.Delete(s.ahead, i, i+1) }
