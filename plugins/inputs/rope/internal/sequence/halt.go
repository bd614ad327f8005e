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

// Continuation is what a frame that comes after a silence says about the run.
type Continuation int

// The continuations. The lower one is, the better the frame fits the run.
const (
	// InTurn is the very frame that the run awaits.
	InTurn Continuation = iota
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
func (s *Sequencer) Classify(a Arrival) Continuation {
	if s.rules.Bits == 0 {
		return InTurn
	}
	f := s.place(a)
	gap := f.from - s.progress.next
	sinceStart := f.from & (s.progress.turn - 1)
	if s.rules.FreeRunning {
		sinceStart = int64(a.Index) & (s.progress.turn - 1)
	}
	smallLoss := maxHaltLoss * s.progress.width

	switch {
	case sinceStart == 0 && !s.rules.FreeRunning:
		// A narrow index may only have wrapped, but to join two passes is worse than to split one.
		return StartsAgain
	case gap == 0:
		return InTurn
	case s.progress.canLapIn(a.At.Sub(s.progress.lastHeardAt)):
		if gap > 0 && gap <= smallLoss+s.progress.width && sinceStart > 0 {
			return AfterLoss
		}
		if sinceStart <= smallLoss+s.progress.width {
			return StartsAgain
		}
		return Lapped
	case gap > 0 && sinceStart < gap && sinceStart <= s.progress.reach(f) && gap > s.progress.reach(f):
		// Late in the index's turn, a return to its start looks like a step forward.
		return StartsAgain
	case gap > 0:
		return AfterLoss
	case sinceStart > s.progress.reach(f) && s.progress.history.compare(f.span) == sameAsStored:
		return Repeat
	}
	return StartsAgain
}

// Neighbours reports whether two frames are different ones of the same stretch of rope.
func (s *Sequencer) Neighbours(a, b Arrival) bool {
	if s.rules.Bits == 0 {
		return true
	}
	apart := int64(a.Index-b.Index) & (s.progress.turn - 1)
	apart = min(apart, s.progress.turn-apart)
	return apart > 0 && apart <= s.progress.reach(s.place(a))
}

// AreFirstOfPass reports whether two frames are the first and the second of a pass.
func (s *Sequencer) AreFirstOfPass(first, second Arrival) bool {
	if s.rules.Bits == 0 || s.rules.FreeRunning || first.Index != s.rules.First {
		return false
	}
	gap := s.place(second).from - s.place(first).to
	return gap&(s.progress.turn-1) == 0
}

// Resume tells that the run goes on after a silence. The silence is left out of
// the sensor's pace, which a long halt would otherwise bring close to 0.
func (s *Sequencer) Resume(at time.Time) { s.progress.resume(at) }
