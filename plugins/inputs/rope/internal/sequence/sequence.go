// Package sequence puts the frames of one run in their places, and notices when
// the sensor's numbers no longer belong to that run. It does no I/O and reads no clock.
//
// A place is an index that does not wrap. No single frame is believed unless it
// comes in its turn: it takes two to open a hole, and two to end the run.
package sequence

import (
	"fmt"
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

// Arrival is a frame and when it came.
type Arrival struct {
	frame.Frame
	At time.Time
}

type placed struct {
	Arrival
	span
	verdict verdict // of one that is behind
}

// Sequencer orders one run.
type Sequencer struct {
	rules Rules
	out   Output
	turn  int64 // the number of values that the index has

	anchored bool   // a frame has been stored
	base     uint64 // the index at place 0
	next     int64  // the place of the first sample that is neither stored nor lost
	width    int64  // the most places that one frame has taken
	missed   int64  // datagrams dropped on this machine since nothing was awaited

	first               int64 // the place of the first stored frame
	began, moved, heard time.Time

	silence time.Duration // the last one after which the run went on
	resumed time.Time     // when it did

	ahead   []placed // in the order of their places
	behind  []placed // in the order of arrival, since the run last went on
	history history
	spare   [][]byte

	broken string
	heirs  []Arrival
}

// New returns a sequencer for a run that has had no frame.
func New(r Rules, out Output) *Sequencer {
	// The low 48 bits of a wider index last for years, and keep sums far from overflow.
	return &Sequencer{rules: r, out: out, turn: 1 << min(r.Bits, 48), base: r.First}
}

// Broken returns why the run cannot go on, or "", and the frames that belong to
// what follows it. A broken sequencer takes nothing more.
func (s *Sequencer) Broken() (reason string, heirs []Arrival) { return s.broken, s.heirs }

// Missed tells of datagrams that this machine has just dropped.
func (s *Sequencer) Missed(datagrams int64) { s.missed += datagrams }

// Push takes a frame, and copies what it keeps of it.
func (s *Sequencer) Push(a Arrival) {
	if s.rules.Bits == 0 {
		s.out.Append(a.Status, a.Position, a.Samples)
		return
	}
	p := s.place(a)
	lapped := s.mayHaveLapped(p)
	s.heard = a.At
	switch {
	case lapped:
		s.breakOff(LappedReason, []placed{s.keep(p)})
	case s.anchored && p.from < s.next:
		s.pushBehind(p)
	case s.followsNewStart(p):
		s.restart(append(s.behind, s.keep(p)))
	case p.from == s.next && (s.anchored || !s.rules.FreeRunning):
		s.forgetBehind()
		s.pushInTurn(p)
	default:
		s.pushAhead(p)
	}
	s.Tick(a.At)
}

// Tick gives up on what has been awaited for long enough.
func (s *Sequencer) Tick(now time.Time) {
	if s.broken == "" {
		s.settle(now, false)
	}
	if s.broken == "" {
		s.judgeBehind(now)
	}
}

// Close stores or counts every frame that still waits. Later frames can still follow.
func (s *Sequencer) Close() {
	s.forgetBehind()
	s.settle(s.heard, true)
}

// Strays removes and returns the frames that came since a time and do not fit the run.
func (s *Sequencer) Strays(since time.Time) (strays []Arrival) {
	take := func(p placed) bool {
		stray := !p.At.Before(since) && (p.from < s.next || p.from-s.next > s.reach(p) || !s.anchored)
		if stray {
			strays = append(strays, p.Arrival)
		}
		return stray
	}
	s.behind, s.ahead = slices.DeleteFunc(s.behind, take), slices.DeleteFunc(s.ahead, take)
	return strays
}

// place finds the place, of all that have the frame's index, that is nearest to the run's end.
func (s *Sequencer) place(a Arrival) placed {
	if s.rules.FreeRunning && !s.anchored && len(s.ahead) == 0 {
		s.base = a.Index
	}
	offset := int64(a.Index-s.base-uint64(s.next)) & (s.turn - 1)
	if offset >= s.turn/2 && (s.anchored || s.rules.FreeRunning) {
		offset -= s.turn
	}
	from := s.next + offset
	width := int64(a.Count)
	if s.rules.PerFrame > 0 {
		width = 1
	}
	return placed{Arrival: a, span: span{from, from + width, fingerprint(a.Samples)}}
}

// reach is how far from each other two frames can be and still be neighbours.
func (s *Sequencer) reach(p placed) int64 {
	return min(int64(s.rules.Window)*max(s.width, p.to-p.from), s.turn/4)
}

// passed estimates how many places the sensor covers in so much time.
func (s *Sequencer) passed(d time.Duration) float64 {
	// A run's first burst says little about its pace.
	return float64(s.next-s.first) / max(s.moved.Sub(s.began), time.Second).Seconds() * d.Seconds()
}

// mayHaveLapped reports whether a narrow index has had time to come round unseen.
func (s *Sequencer) mayHaveLapped(p placed) bool {
	switch {
	case !s.anchored:
		return false
	case s.missed*s.width >= s.turn/2:
		return true
	case p.from == s.next:
		return false
	}
	return s.passed(p.At.Sub(s.heard)) >= float64(s.turn/2) || s.lappedInSilence(p)
}

// explained reports whether time, or drops on this machine, account for the gap before p.
func (s *Sequencer) explained(p placed) bool {
	unheard := max(p.At.Sub(s.moved), 0) + s.recentSilence(p)
	return s.anchored && float64(p.from-s.next-s.reach(p)) <= 2*(s.passed(unheard)+float64(s.missed*s.width))
}

func (s *Sequencer) pushInTurn(p placed) {
	s.store(p)
	alone := len(s.ahead) == 1
	s.ahead = slices.DeleteFunc(s.ahead, func(q placed) bool {
		// The run has gone over it, or goes on without coming near it.
		gap := q.from - s.next
		wild := gap < 0 || p.At.Sub(q.At) > s.rules.Wait && (gap > s.reach(q) || alone && gap > 0)
		if wild && q.span == p.span {
			s.discard(q, Repeated)
		} else if wild {
			s.discard(q, Bad)
		}
		return wild
	})
	if len(s.ahead) == 0 {
		s.missed = 0
	}
}

func (s *Sequencer) pushAhead(p placed) {
	i := len(s.ahead)
	for i > 0 && s.ahead[i-1].to > p.from {
		i--
	}
	switch {
	case i == len(s.ahead) || p.to <= s.ahead[i].from:
		s.forgetBehind()
		s.ahead = slices.Insert(s.ahead, i, s.keep(p))
	case s.ahead[i].span == p.span:
		s.out.Count(Repeated, 1)
	default: // Two frames claim one place, and nothing says which is right.
		s.out.Count(Bad, 1)
		s.discard(s.shift(i), Bad)
	}
}

// settle stores the waiting frames whose turn or time has come. One that is
// alone waits for a second or for the end of the run, unless it came right
// after the frame that it adjoins.
func (s *Sequencer) settle(now time.Time, closing bool) {
	var last placed
	for len(s.ahead) > 0 {
		p := s.ahead[0]
		n := len(s.ahead)
		follows := last.Count > 0 && last.to == p.from && !p.At.Before(last.At)
		if n == 1 && !closing && !follows {
			return
		}
		seconded := follows || n > 1 && s.ahead[1].from-p.to <= s.reach(p)
		due := closing || n > s.rules.Window || min(now.Sub(p.At), now.Sub(s.moved)) >= s.rules.Wait ||
			s.crowded()
		switch {
		case !due && (!seconded || !s.anchored || p.from != s.next):
			return
		case !seconded && !s.explained(p), closing && s.jumpsToNewStart(p):
			s.discard(s.shift(0), Bad)
		case s.jumpsToNewStart(p):
			heirs := s.ahead
			s.ahead = nil
			s.breakOff(s.restarted(p), heirs)
		default:
			s.skipTo(p)
			s.store(s.shift(0))
			s.spare = append(s.spare, p.Samples)
			last = p
			if n == 1 {
				s.missed = 0
			}
		}
	}
}

// crowded reports whether waiting frames span so much of a narrow index that
// later ones would soon seem to lie behind. The furthest may be wild.
func (s *Sequencer) crowded() bool {
	n := len(s.ahead)
	return s.anchored && s.rules.Bits <= 16 && n > 1 && s.ahead[n-2].to-s.next > s.turn/4
}

// jumpsToNewStart reports whether the gap before p is a restart. Late in the
// index's turn, a return to its start looks like a step forward.
func (s *Sequencer) jumpsToNewStart(p placed) bool {
	switch {
	case !s.anchored || p.from-s.next <= s.reach(p):
		return false
	case s.rules.FreeRunning:
		return p.Index == 0 || !s.explained(p)
	}
	return p.from/s.turn > s.next/s.turn && (p.from%s.turn == 0 || !s.explained(p))
}

func (s *Sequencer) skipTo(p placed) {
	samples := (p.from - s.next) * int64(max(s.rules.PerFrame, 1))
	switch {
	case samples == 0, !s.anchored && s.rules.FreeRunning:
	case !s.anchored:
		s.out.Skip(samples, "sent before the first frame that was received")
	case s.missed > 0:
		s.out.Skip(samples, "frames were dropped on this machine")
	default:
		s.out.Skip(samples, "frames were lost or damaged")
	}
}

func (s *Sequencer) store(p placed) {
	if !s.anchored {
		s.anchored = true
		s.first = p.from
		s.began = p.At
	}
	if p.At.After(s.moved) {
		s.moved = p.At
	}
	s.next = p.to
	s.width = max(s.width, p.to-p.from)
	s.history.add(p.span)
	s.out.Append(p.Status, p.Position, p.Samples)
}

func (s *Sequencer) restarted(p placed) string {
	return fmt.Sprintf("the sensor restarted: its index went from %d to %d", int64(s.base+uint64(s.next))&(s.turn-1), p.Index)
}

func (s *Sequencer) breakOff(reason string, heirs []placed) {
	s.Close()
	s.broken = reason
	for _, p := range heirs {
		s.heirs = append(s.heirs, p.Arrival)
	}
}

// keep gives p its own copy of its samples.
func (s *Sequencer) keep(p placed) placed {
	var room []byte
	if n := len(s.spare); n > 0 {
		room = s.spare[n-1][:0]
		s.spare = s.spare[:n-1]
	}
	p.Samples = append(room, p.Samples...)
	return p
}

func (s *Sequencer) shift(i int) placed {
	p := s.ahead[i]
	s.ahead = slices.Delete(s.ahead, i, i+1)
	return p
}

func (s *Sequencer) discard(p placed, counter string) {
	s.out.Count(counter, 1)
	s.spare = append(s.spare, p.Samples)
}
