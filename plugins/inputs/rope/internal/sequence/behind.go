package sequence

import (
	"slices"
	"time"
)

const (
	// A stream of old indexes is a restart once it has this many frames and has
	// lasted for the reordering time, with nothing new among them.
	minStreak = 16
	// maxStreak frames are a restart however fast they come.
	maxStreak = 1024
)

// pushBehind keeps a frame that lies before the run's end, since it may turn out to be among the first frames
// of a sensor that restarted.
func (s *Sequencer) pushBehind(f placedFrame) {
	f.comparison = s.progress.history.compare(f.span)
	// Two neighbours that both differ from what is stored show a restart.
	confirmed := f.comparison == differsFromStored && slices.ContainsFunc(s.behind, func(other placedFrame) bool {
		distance := max(f.from-other.from, other.from-f.from)
		return other.comparison == differsFromStored && distance > 0 && distance <= s.progress.reach(f)
	})
	s.behind = append(s.behind, s.buffers.clone(f))
	if confirmed {
		s.restart(s.behind)
	}
}

// followsNewStart reports whether f adjoins the last frame in behind, and that frame is at place 0 and differs
// from what was stored there. This detects a restart when the run had only one frame, so that no second frame
// can differ.
func followsNewStart(f placedFrame, behind []placedFrame) bool {
	if len(behind) == 0 {
		return false
	}
	last := &behind[len(behind)-1]
	return last.comparison == differsFromStored && last.from == 0 && last.to == f.from
}

// restart ends the run because some frames differ from what it stored. Frames that arrived before the first
// differing one may still belong to the old run.
func (s *Sequencer) restart(frames []placedFrame) {
	var successors []placedFrame
	s.behind = nil
	for _, f := range frames {
		if f.comparison == differsFromStored || len(successors) > 0 && f.comparison != sameAsStored {
			successors = append(successors, f)
		} else {
			s.behind = append(s.behind, f)
		}
	}
	s.breakOff(s.progress.restartReason(successors[0]), successors)
}

// checkBehind finds a restart where samples cannot be compared, or do not differ.
func (s *Sequencer) checkBehind(now time.Time) {
	n := len(s.behind)
	if n < minStreak || n < maxStreak && now.Sub(s.behind[0].At) < s.rules.Wait {
		return
	}

	if countRising(s.behind) >= minStreak {
		successors := s.behind
		s.behind = nil
		s.breakOff(s.progress.restartReason(successors[0]), successors)
		return
	}
	if n >= maxStreak {
		s.discardBehind()
	}
}

// countRising counts the frames that go on from the one before, as those of a new pass would.
// Exact repeats count only after a frame at the run's start.
func countRising(frames []placedFrame) int {
	rising := 1
	fromStart := frames[0].from == 0
	for i, f := range frames[1:] {
		fromStart = fromStart || f.from == 0
		if f.from > frames[i].from && (f.comparison != sameAsStored || fromStart) {
			rising++
		}
	}
	return rising
}

// discardBehind counts and drops the frames in behind, which have turned out not to be a restart.
func (s *Sequencer) discardBehind() {
	for _, f := range s.behind {
		s.discard(f, f.comparison.counter())
	}
	s.behind = s.behind[:0]
}
