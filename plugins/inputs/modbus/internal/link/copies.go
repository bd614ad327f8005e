package link

import (
	"bytes"
	"slices"
	"time"
)

// Some gateways send each RTU answer twice. A copy may arrive after later answers, and must then not be
// mistaken for another master's frame. Nor may it be mistaken for the answer to a later request, so a request
// whose answer would look like the copy is delayed until the copy has arrived.

const (
	// maxCopyDelay is how long after an answer its copy is still expected.
	maxCopyDelay = 500 * time.Millisecond
	// A unit's score rises with each copy, and falls each time that an awaited copy does not arrive. From
	// steadyScore on, its next answer is almost certain to get a copy too.
	steadyScore = 2
	maxScore    = 4
)

// recentAnswer is an answer of ours whose copy has not come.
type recentAnswer struct {
	frame      []byte
	at         time.Time
	listened   time.Duration // the value of copyWatch.listened when the answer arrived
	mismatched bool          // it did not fit its request
	// nextDue is set once a request has given up waiting for the copy. It is the time by which that request
	// should have its own answer.
	nextDue time.Time
}

func (a recentAnswer) fits(unit byte, s shape) bool {
	return a.frame[0] == unit && s.fits(a.frame[1:])
}

// copyWatch tracks the copies on a bus.
type copyWatch struct {
	pending          []recentAnswer // oldest first
	scores           [256]uint8     // by unit
	seen             bool           // a copy has come
	missed           bool           // an awaited copy did not come, so only units with a score are waited for
	mayHaveTakenCopy bool           // an answer of the sequence under way may have been an overdue copy

	// A copy that arrives while the link is idle is read much later. So delays are measured not by the wall
	// clock but by listened, the total time spent on reading.
	listened time.Duration
	delay    time.Duration // the longest recent delay of a copy
}

func (c *copyWatch) add(frame []byte, mismatched bool) {
	c.pending = append(c.pending, recentAnswer{
		frame:      slices.Clone(frame),
		at:         time.Now(),
		listened:   c.listened,
		mismatched: mismatched,
	})
}

// take reports whether a frame is a copy of a recent answer, and forgets that answer, which can have only one
// copy.
func (c *copyWatch) take(frame []byte) bool {
	for i, answer := range slices.Backward(c.pending) {
		if !bytes.Equal(answer.frame, frame) {
			continue
		}
		c.pending = slices.Delete(c.pending, i, i+1)
		c.seen = true
		c.scores[frame[0]] = min(c.scores[frame[0]]+1, maxScore)
		c.delay = max(c.listened-answer.listened, decay(c.delay))
		return true
	}
	return false
}

// supersede forgets the recent answers that have shape s but differ from frame, which was just accepted as an
// answer. If frame was really another master's, our own answer follows. With a meter whose value is constant,
// that would be mistaken for a copy of an older answer, and the other master would go undetected.
func (c *copyWatch) supersede(s shape, frame []byte) {
	c.pending = slices.DeleteFunc(c.pending, func(answer recentAnswer) bool {
		return answer.fits(frame[0], s) && !bytes.Equal(answer.frame, frame)
	})
}

// notePossibleCopy notes whether the frame that was taken for an answer may be an overdue copy.
func (c *copyWatch) notePossibleCopy(frame []byte) {
	for _, answer := range c.pending {
		if answer.nextDue.IsZero() || !bytes.Equal(answer.frame, frame) {
			continue
		}
		c.mayHaveTakenCopy = true
		// Two registers can hold the same value, but a real answer would have arrived before nextDue.
		if time.Now().After(answer.nextDue) {
			c.seen = true
			c.delay = max(c.delay, c.listened-answer.listened)
		}
	}
}

// expire forgets old answers. It is called once all received bytes have been read. An answer that did not fit
// its request is forgotten at once, since a faulty unit may give the same answer again.
func (c *copyWatch) expire() {
	c.pending = slices.DeleteFunc(c.pending, func(answer recentAnswer) bool {
		return answer.mismatched || time.Since(answer.at) > maxCopyDelay
	})
}

// begins reports whether b is the start of a copy that may come.
func (c *copyWatch) begins(b []byte) bool {
	return slices.ContainsFunc(c.pending, func(answer recentAnswer) bool { return isStartOf(b, answer.frame) })
}

// due returns the age of the latest answer whose copy has not come and could be mistaken for the answer to q,
// or 0 if there is none. found reports whether that copy is still expected.
func (c *copyWatch) due(q request) (age time.Duration, found bool) {
	for _, answer := range slices.Backward(c.pending) {
		if answer.fits(q.unit, q.shape()) {
			age = time.Since(answer.at)
			return age, age < maxCopyDelay
		}
	}
	return 0, false
}

// giveUp notes that the copy that q waited for has not come. The answer to q should come within window.
func (c *copyWatch) giveUp(q request, window time.Duration) {
	c.missed = true
	if c.scores[q.unit] > 0 {
		c.scores[q.unit]--
	}
	for i, answer := range c.pending {
		if answer.fits(q.unit, q.shape()) {
			c.pending[i].nextDue = time.Now().Add(window)
		}
	}
}
