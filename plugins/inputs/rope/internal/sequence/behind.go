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

// pushBehind keeps a frame whose place has passed, since it may turn out to be
// among the first of a sensor that restarted.
func (s *Sequencer) pushBehind(p placed) {
	p.verdict = s.history.judge(p.span)
	seconded := p.verdict == differs && slices.ContainsFunc(s.behind, func(q placed) bool {
		return q.verdict == differs && q.from != p.from && max(p.from-q.from, q.from-p.from) <= s.reach(p)
	})
	s.behind = append(s.behind, s.keep(p))
	if seconded {
		s.restart(s.behind)
	}
}

// followsNewStart catches a restart after one frame, where there is no second to differ.
func (s *Sequencer) followsNewStart(p placed) bool {
	n := len(s.behind)
	return n > 0 && s.behind[n-1].verdict == differs && s.behind[n-1].from == 0 && s.behind[n-1].to == p.from
}

// restart ends the run on the evidence of frames that differ from what it
// stored. What came before the first of them may still be the old run's.
func (s *Sequencer) restart(frames []placed) {
	var heirs []placed
	s.behind = nil
	for _, p := range frames {
		if p.verdict == differs || len(heirs) > 0 && p.verdict != same {
			heirs = append(heirs, p)
		} else {
			s.behind = append(s.behind, p)
		}
	}
	s.breakOff(s.restarted(heirs[0]), heirs)
}

// judgeBehind finds a restart where samples cannot be compared, or do not differ.
func (s *Sequencer) judgeBehind(now time.Time) {
	n := len(s.behind)
	if n < minStreak || n < maxStreak && now.Sub(s.behind[0].At) < s.rules.Wait {
		return
	}
	rising := 1
	fromStart := s.behind[0].from == 0
	for i, p := range s.behind[1:] {
		fromStart = fromStart || p.from == 0
		if p.from > s.behind[i].from && (p.verdict != same || fromStart) {
			rising++
		}
	}
	if rising >= minStreak {
		heirs := s.behind
		s.behind = nil
		s.breakOff(s.restarted(heirs[0]), heirs)
	} else if n >= maxStreak {
		s.forgetBehind()
	}
}

// forgetBehind counts the old frames, now that they have led to nothing.
func (s *Sequencer) forgetBehind() {
	for _, p := range s.behind {
		s.discard(p, [...]string{unseen: Late, same: Repeated, differs: Bad}[p.verdict])
	}
	s.behind = s.behind[:0]
}
