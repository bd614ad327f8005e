package sequence

import (
	"fmt"
	"time"
)

const (
	// Only the low maxIndexBits of a wider index are used. They last for years, and keep sums far from
	// overflow.
	maxIndexBits = 48
	// An index of up to narrowIndexBits can wrap around while frames wait.
	narrowIndexBits = 16
)

// progress is how far a run has come along the sensor's index, and at what pace.
// It tells which gaps and jumps in the index are plausible.
type progress struct {
	rules      Rules
	indexRange int64 // the number of values that the index has

	anchored bool   // a frame has been stored
	base     uint64 // the index at place 0
	first    int64  // the place of the first stored frame
	next     int64  // the place of the first sample that is neither stored nor lost
	width    int64  // the most places that one frame has taken
	missed   int64  // datagrams dropped on this machine since the last time that no frame was waiting
	history  history

	firstStoredAt, lastStoredAt, lastHeardAt time.Time

	silence   time.Duration // the last silence after which the run continued
	resumedAt time.Time     // when the run continued
}

// place unwraps a frame's index. Of all the places that have that index, it picks the nearest to the run's
// end.
func (p *progress) place(a Arrival) placedFrame {
	offset := int64(a.Index-p.base-uint64(p.next)) & (p.indexRange - 1)
	if offset >= p.indexRange/2 && (p.anchored || p.rules.FreeRunning) {
		offset -= p.indexRange
	}
	from := p.next + offset
	width := int64(a.Count)
	if p.rules.PerFrame > 0 {
		width = 1
	}
	return placedFrame{Arrival: a, span: span{from: from, to: from + width, fingerprint: fingerprintOf(a.Samples)}}
}

// advance moves the run's end past a frame that is being stored.
func (p *progress) advance(f placedFrame) {
	if !p.anchored {
		p.anchored = true
		p.first = f.from
		p.firstStoredAt = f.At
	}
	if f.At.After(p.lastStoredAt) {
		p.lastStoredAt = f.At
	}
	p.next = f.to
	p.width = max(p.width, f.to-f.from)
	p.history.add(f.span)
}

// resume excludes the silence that ends at the given time from the sensor's pace.
func (p *progress) resume(at time.Time) {
	p.silence = max(at.Sub(p.lastStoredAt), 0)
	p.firstStoredAt = p.firstStoredAt.Add(p.silence)
	p.lastStoredAt = at
	p.lastHeardAt = at
	p.resumedAt = at
}

// reach is how far from each other two frames like f can be and still be neighbours.
func (p *progress) reach(f placedFrame) int64 {
	return min(int64(p.rules.Window)*max(p.width, f.to-f.from), p.indexRange/4)
}

// placesIn estimates how many places the sensor covers in a duration.
func (p *progress) placesIn(d time.Duration) float64 {
	// A run's first burst says little about its pace.
	elapsed := max(p.lastStoredAt.Sub(p.firstStoredAt), time.Second)
	return float64(p.next-p.first) / elapsed.Seconds() * d.Seconds()
}

// canLapIn reports whether the index can advance by half its range in a duration. After that, a step forward
// cannot be told from a step back.
func (p *progress) canLapIn(d time.Duration) bool { return p.placesIn(d) >= float64(p.indexRange/2) }

// mayHaveLapped reports whether a narrow index has had time to wrap around unnoticed. ahead holds the frames
// that are waiting.
func (p *progress) mayHaveLapped(f placedFrame, ahead []placedFrame) bool {
	switch {
	case !p.anchored:
		return false
	case p.missed*p.width >= p.indexRange/2:
		return true
	case f.from == p.next:
		return false
	}
	return p.canLapIn(f.At.Sub(p.lastHeardAt)) || p.lappedInSilence(f, ahead)
}

// lappedInSilence reports whether the index may have wrapped during the last silence, so that the gap before f
// is only the remainder of a much larger loss.
func (p *progress) lappedInSilence(f placedFrame, ahead []placedFrame) bool {
	if !p.canLapIn(p.recentSilence(f)) {
		return false
	}
	newest := p.next
	if len(ahead) > 0 {
		newest = ahead[len(ahead)-1].to
	}
	smallLoss := (maxHaltLoss + 1) * p.width
	if f.from > newest+smallLoss {
		return true
	}
	return f.from < p.next-smallLoss && p.history.compare(f.span) == differsFromStored
}

// recentSilence returns the silence that may account for a gap before f.
func (p *progress) recentSilence(f placedFrame) time.Duration {
	if p.silence == 0 || f.At.Sub(p.resumedAt) > backlogTime {
		return 0
	}
	return p.silence
}

// explainsGap reports whether time, or drops on this machine, account for the gap before f.
func (p *progress) explainsGap(f placedFrame) bool {
	if !p.anchored {
		return false
	}
	// The sensor's pace is only an estimate.
	const paceAllowance = 2
	unheard := max(f.At.Sub(p.lastStoredAt), 0) + p.recentSilence(f)
	gap := f.from - p.next - p.reach(f)
	return float64(gap) <= paceAllowance*(p.placesIn(unheard)+float64(p.missed*p.width))
}

// crowdedBy reports whether the waiting frames span so much of a narrow index that later frames would soon
// seem to lie behind. The furthest frame is left out, since its index may be corrupt.
func (p *progress) crowdedBy(ahead []placedFrame) bool {
	n := len(ahead)
	return p.anchored && p.rules.Bits <= narrowIndexBits && n > 1 && ahead[n-2].to-p.next > p.indexRange/4
}

// jumpsToNewStart reports whether the gap before f is a restart. Near the end of the index's range, a restart
// at 0 looks like a step forward.
func (p *progress) jumpsToNewStart(f placedFrame) bool {
	switch {
	case !p.anchored || f.from-p.next <= p.reach(f):
		return false
	case p.rules.FreeRunning:
		return f.Index == 0 || !p.explainsGap(f)
	}
	return f.from/p.indexRange > p.next/p.indexRange && (f.from%p.indexRange == 0 || !p.explainsGap(f))
}

// restartReason says why a run ends when f is the first frame after a restart.
func (p *progress) restartReason(f placedFrame) string {
	expected := int64(p.base+uint64(p.next)) & (p.indexRange - 1)
	return fmt.Sprintf("the sensor restarted: its index went from %d to %d", expected, f.Index)
}
