package sequence

import "time"

const (
	// maxHaltLoss is how many frames may be lost at a halt, if the index is so narrow that it may have
	// wrapped. A wider gap is more likely a long loss.
	maxHaltLoss = 2
	// backlogTime is how long after a silence the frames may still be from before it. A machine that was
	// frozen first reads the frames that its socket kept, and reaches the gap only after them.
	backlogTime = 500 * time.Millisecond
)

// Continuation is what a frame that comes after a silence says about the run.
type Continuation int

// The continuations, from the best fit to the run to the worst.
const (
	// InTurn is the very frame that the run awaits.
	InTurn Continuation = iota
	// AfterLoss goes on with the run, after a hole.
	AfterLoss
	// StartsAgain belongs to a new pass.
	StartsAgain
	// Lapped has an index that may have wrapped around unnoticed.
	Lapped
	// Repeat is a frame that the run has stored already.
	Repeat
)

// LappedReason is the reason for ending a run whose index may have wrapped around unnoticed.
const LappedReason = "more frames may be missing than the sensor's index can count"

// Classify says what a frame after a silence means, and changes nothing.
// The sequencer must have stored a frame.
func (s *Sequencer) Classify(a Arrival) Continuation {
	if s.rules.Bits == 0 {
		return InTurn
	}
	f := s.place(a)
	gap := f.from - s.progress.next
	sinceStart := f.from & (s.progress.indexRange - 1)
	if s.rules.FreeRunning {
		sinceStart = int64(a.Index) & (s.progress.indexRange - 1)
	}
	smallLoss := maxHaltLoss * s.progress.width

	switch {
	case sinceStart == 0 && !s.rules.FreeRunning:
		// A narrow index may only have wrapped, but joining two passes is worse than splitting one.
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
		// Near the end of the index's range, a restart at 0 looks like a step forward.
		return StartsAgain
	case gap > 0:
		return AfterLoss
	case sinceStart > s.progress.reach(f) && s.progress.history.compare(f.span) == sameAsStored:
		return Repeat
	}
	return StartsAgain
}

// Neighbours reports whether two frames have different indexes that lie close together.
func (s *Sequencer) Neighbours(a, b Arrival) bool {
	if s.rules.Bits == 0 {
		return true
	}
	apart := int64(a.Index-b.Index) & (s.progress.indexRange - 1)
	apart = min(apart, s.progress.indexRange-apart)
	return apart > 0 && apart <= s.progress.reach(s.place(a))
}

// AreFirstOfPass reports whether two frames are the first and the second of a pass.
func (s *Sequencer) AreFirstOfPass(first, second Arrival) bool {
	if s.rules.Bits == 0 || s.rules.FreeRunning || first.Index != s.rules.First {
		return false
	}
	gap := s.place(second).from - s.place(first).to
	return gap&(s.progress.indexRange-1) == 0
}

// Resume notes that the run continues after a silence. The silence is left out of the sensor's pace, which a
// long halt would otherwise bring close to 0.
func (s *Sequencer) Resume(at time.Time) { s.progress.resume(at) }
