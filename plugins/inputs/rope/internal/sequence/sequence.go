// Package sequence puts the frames of one run in their places, and notices when
// the sensor's numbers no longer belong to that run. It does no I/O and reads no clock.
//
// A place is a sensor's index after unwrapping. A frame is in its turn if it is at the next expected place.
// Only such a frame is trusted by itself: it takes two frames to open a hole, and two to end the run.
//
// Start with [Sequencer.Push]. A frame that is not in its turn waits either ahead of the
// run's end (ahead.go) or behind it (behind.go). The first frames after a silence are in halt.go.
package sequence

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/frame"
)

// The counters of frames that are not stored.
const (
	Bad      = "bad_frames"
	Repeated = "repeated"
	Late     = "late"
)

// Output takes a run's samples in order.
type Output interface {
	Append(status, position uint32, samples []byte)
	Skip(samples int64, reason string)
	Count(name string, n int64)
}

// Rules say how a sensor numbers its frames, and how long a missing one is awaited.
type Rules struct {
	Bits        int    // of the index; 0 if there is none
	PerFrame    int    // if the index counts frames, the samples in each; otherwise 0
	First       uint64 // the index at which a run starts
	FreeRunning bool   // a run starts at any index
	Window      int    // the most frames that wait; at least 2
	Wait        time.Duration
}

// IndexRestarts reports whether the index starts again with each pass, and so shows that a pass is new.
func (r Rules) IndexRestarts() bool { return r.Bits > 0 && !r.FreeRunning }

// Arrival is a frame and when it came.
type Arrival struct {
	frame.Frame
	At time.Time
}

// placedFrame is a frame with the places that it takes.
type placedFrame struct {
	Arrival
	span
	comparison comparison // set only for a frame that is behind
}

// Sequencer orders one run.
type Sequencer struct {
	rules    Rules
	out      Output
	progress progress

	ahead   []placedFrame // in the order of their places
	behind  []placedFrame // in the order of arrival, since the run last went on
	buffers bufferPool

	brokenReason string
	successors   []Arrival
}

// New returns a sequencer for a run that has had no frame.
func New(rules Rules, out Output) *Sequencer {
	return &Sequencer{
		rules:    rules,
		out:      out,
		progress: progress{rules: rules, indexRange: 1 << min(rules.Bits, maxIndexBits), base: rules.First},
	}
}

// Broken returns why the run cannot continue, or "" if it can, and the frames that belong to the next run. A
// broken sequencer must not be given any more frames.
func (s *Sequencer) Broken() (reason string, successors []Arrival) {
	return s.brokenReason, s.successors
}

// Missed notes datagrams that this machine has just dropped.
func (s *Sequencer) Missed(datagrams int64) { s.progress.missed += datagrams }

// Push takes a frame, and copies what it keeps of it.
func (s *Sequencer) Push(a Arrival) {
	if s.rules.Bits == 0 {
		s.out.Append(a.Status, a.Position, a.Samples)
		return
	}

	f := s.place(a)
	lapped := s.progress.mayHaveLapped(f, s.ahead)
	s.progress.lastHeardAt = a.At
	switch {
	case lapped:
		s.breakOff(LappedReason, []placedFrame{s.buffers.clone(f)})
	case s.progress.anchored && f.from < s.progress.next:
		s.pushBehind(f)
	case followsNewStart(f, s.behind):
		s.restart(append(s.behind, s.buffers.clone(f)))
	case f.from == s.progress.next && (s.progress.anchored || !s.rules.FreeRunning):
		s.discardBehind()
		s.pushInTurn(f)
	default:
		s.pushAhead(f)
	}
	s.Tick(a.At)
}

// Tick gives up on what has been awaited for long enough.
func (s *Sequencer) Tick(now time.Time) {
	if s.brokenReason == "" {
		s.releaseAhead(now, false)
	}
	if s.brokenReason == "" {
		s.checkBehind(now)
	}
}

// Close stores or counts every frame that still waits. Later frames can still follow.
func (s *Sequencer) Close() {
	s.discardBehind()
	s.releaseAhead(s.progress.lastHeardAt, true)
}

// TakeStrays removes and returns the waiting frames that arrived since the given time and do not fit the run.
func (s *Sequencer) TakeStrays(since time.Time) []Arrival {
	var strays []Arrival
	take := func(f placedFrame) bool {
		gap := f.from - s.progress.next
		fits := s.progress.anchored && gap >= 0 && gap <= s.progress.reach(f)
		if fits || f.At.Before(since) {
			return false
		}
		strays = append(strays, f.Arrival)
		return true
	}
	s.behind = slices.DeleteFunc(s.behind, take)
	s.ahead = slices.DeleteFunc(s.ahead, take)
	return strays
}

// place gives a frame its place. A free-running index is counted from the first frame that is kept.
func (s *Sequencer) place(a Arrival) placedFrame {
	if s.rules.FreeRunning && !s.progress.anchored && len(s.ahead) == 0 {
		s.progress.base = a.Index
	}
	return s.progress.place(a)
}

// pushInTurn stores the frame that the run awaits, and discards the waiting frames whose index it shows to be
// wrong.
func (s *Sequencer) pushInTurn(f placedFrame) {
	s.store(f)

	alone := len(s.ahead) == 1
	s.ahead = slices.DeleteFunc(s.ahead, func(waiting placedFrame) bool {
		gap := waiting.from - s.progress.next
		overtaken := gap < 0
		// A frame is stale if the run has continued for a while without coming near it.
		stale := f.At.Sub(waiting.At) > s.rules.Wait && (gap > s.progress.reach(waiting) || alone && gap > 0)
		if !overtaken && !stale {
			return false
		}
		if waiting.span == f.span {
			s.discard(waiting, Repeated)
		} else {
			s.discard(waiting, Bad)
		}
		return true
	})
	if len(s.ahead) == 0 {
		s.progress.missed = 0
	}
}

func (s *Sequencer) store(f placedFrame) {
	s.progress.advance(f)
	s.out.Append(f.Status, f.Position, f.Samples)
}

// breakOff ends the run. The successors are the frames that belong to the next run.
func (s *Sequencer) breakOff(reason string, successors []placedFrame) {
	s.Close()
	s.brokenReason = reason
	for _, f := range successors {
		s.successors = append(s.successors, f.Arrival)
	}
}

func (s *Sequencer) discard(f placedFrame, counter string) {
	s.out.Count(counter, 1)
	s.buffers.release(f)
}
