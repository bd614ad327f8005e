package sequence

import "time"

const (
	// maxHaltLoss is how many frames a halt can cost, where the index is so narrow
	// that it may have gone round. A wider gap is more likely a long loss.
	maxHaltLoss = 2
	// backlogTime is how long after a silence frames may still be old ones. A machine
	// that was frozen first reads what its socket kept, and only then meets the gap.
	backlogTime = 500 * time.Millisecond
)

// Sequel is what a frame that comes after a silence says about the run.
type Sequel int

const (
	// InTurn is the very frame that the run awaits.
	InTurn Sequel = iota
	// AfterLoss goes on with the run, after a hole.
	AfterLoss
	// StartsAgain belongs to a new pass.
	StartsAgain
	// Lapped has an index that may have gone round unseen.
	Lapped
	// Repeat is a frame that the run has stored already.
	Repeat
)

// LappedReason is why a run ends whose index may have gone round unseen.
const LappedReason = "more frames may be missing than the sensor's index can count"

// Classify says what a frame after a silence means, and changes nothing.
// The sequencer must have stored a frame.
func (s *Sequencer) Classify(a Arrival) Sequel {
	if s.rules.Bits == 0 {
		return InTurn
	}
	p := s.place(a)
	gap := p.from - s.next
	sinceStart := p.from & (s.turn - 1)
	if s.rules.FreeRunning {
		sinceStart = int64(a.Index) & (s.turn - 1)
	}
	smallLoss := maxHaltLoss * s.width

	switch {
	case sinceStart == 0 && !s.rules.FreeRunning:
		// A narrow index may only have wrapped, but to join two passes is worse than to split one.
		return StartsAgain
	case gap == 0:
		return InTurn
	case s.passed(a.At.Sub(s.heard)) >= float64(s.turn/2):
		if gap > 0 && gap <= smallLoss+s.width && sinceStart > 0 {
			return AfterLoss
		}
		if sinceStart <= smallLoss+s.width {
			return StartsAgain
		}
		return Lapped
	case gap > 0 && sinceStart < gap && sinceStart <= s.reach(p) && gap > s.reach(p):
		// Late in the index's turn, a return to its start looks like a step forward.
		return StartsAgain
	case gap > 0:
		return AfterLoss
	case sinceStart > s.reach(p) && s.history.judge(p.span) == same:
		return Repeat
	}
	return StartsAgain
}

// Neighbours reports whether two frames are different ones of the same stretch of rope.
func (s *Sequencer) Neighbours(a, b Arrival) bool {
	if s.rules.Bits == 0 {
		return true
	}
	apart := int64(a.Index-b.Index) & (s.turn - 1)
	apart = min(apart, s.turn-apart)
	return apart > 0 && apart <= s.reach(s.place(a))
}

// OpenPass reports whether two frames are the first and the second of a pass.
func (s *Sequencer) OpenPass(first, second Arrival) bool {
	if s.rules.Bits == 0 || s.rules.FreeRunning || first.Index != s.rules.First {
		return false
	}
	return (s.place(second).from-s.place(first).to)&(s.turn-1) == 0
}

// Resume tells that the run goes on after a silence. The silence is left out of
// the sensor's pace, which a long halt would otherwise bring close to 0.
func (s *Sequencer) Resume(at time.Time) {
	s.silence = max(at.Sub(s.moved), 0)
	s.began = s.began.Add(s.silence)
	s.moved = at
	s.heard = at
	s.resumed = at
}

// recentSilence returns the silence that may account for a gap before p.
func (s *Sequencer) recentSilence(p placed) time.Duration {
	if s.silence == 0 || p.At.Sub(s.resumed) > backlogTime {
		return 0
	}
	return s.silence
}

// lappedInSilence reports whether the gap before p may be the rest of whole turns
// that were lost in the last silence.
func (s *Sequencer) lappedInSilence(p placed) bool {
	if s.passed(s.recentSilence(p)) < float64(s.turn/2) {
		return false
	}
	newest := s.next
	if len(s.ahead) > 0 {
		newest = s.ahead[len(s.ahead)-1].to
	}
	smallLoss := (maxHaltLoss + 1) * s.width
	return p.from > newest+smallLoss || p.from < s.next-smallLoss && s.history.judge(p.span) == differs
}
