package link

import (
	"bytes"
	"slices"
	"time"
)

// Some gateways send each RTU answer twice. A copy may come after later answers,
// and must then not be taken for another master's frame. Nor may it be taken for
// the answer to a later request, so a request that it would fit waits for it.

const (
	// maxCopyDelay is how long after an answer its copy is still expected.
	maxCopyDelay = 500 * time.Millisecond
	// A unit's score rises with each copy, and falls with each wait in vain. From
	// steadyScore on, its next answer is all but sure to get a copy too.
	steadyScore = 2
	maxScore    = 4
)

// recentAnswer is an answer of ours whose copy has not come.
type recentAnswer struct {
	frame      []byte
	at         time.Time
	listened   time.Duration // copyWatch.listened at that moment
	mismatched bool          // it did not fit its request
	// nextDue is set once a request has waited for the copy in vain. It is when that request should have its answer.
	nextDue time.Time
}

func (a recentAnswer) fits(unit byte, s shape) bool {
	return a.frame[0] == unit && s.fits(a.frame[1:])
}

// copyWatch is what is known of the copies on a bus.
type copyWatch struct {
	pending          []recentAnswer // oldest first
	scores           [256]uint8     // by unit
	seen             bool           // a copy has come
	missed           bool           // a wait has been in vain, so only units with a score are waited for
	mayHaveTakenCopy bool           // an answer of the sequence under way may have been an overdue copy

	// A copy that came while the link was idle is read much later. So delays are
	// measured in the time that has been spent on reading.
	listened time.Duration
	delay    time.Duration // the longest recent one
}

func (c *copyWatch) add(frame []byte, mismatched bool) {
	c.pending = append(c.pending, recentAnswer{
		frame:      slices.Clone(frame),
		at:         time.Now(),
		listened:   c.listened,
		mismatched: mismatched,
	})
}

// take reports whether a frame is a copy. Each answer explains only one.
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

// supersede forgets the answers that fit a request, and differ from the frame that
// was taken for its answer. If that frame is another master's, our own follows,
// and from a meter whose value stands still it would pass for a copy of one of them.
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
		// Two registers may well hold one value, but a true answer would have come sooner.
		if time.Now().After(answer.nextDue) {
			c.seen = true
			c.delay = max(c.delay, c.listened-answer.listened)
		}
	}
}

// expire forgets old answers, once all that has come has been read. One that did not
// fit its request goes at once, since a faulty unit may give the same answer again.
func (c *copyWatch) expire() {
	c.pending = slices.DeleteFunc(c.pending, func(answer recentAnswer) bool {
		return answer.mismatched || time.Since(answer.at) > maxCopyDelay
	})
}

// begins reports whether b is the start of a copy that may come.
func (c *copyWatch) begins(b []byte) bool {
	return slices.ContainsFunc(c.pending, func(answer recentAnswer) bool { return isStartOf(b, answer.frame) })
}

// due returns the age of the latest answer whose copy has not come and would pass for
// the answer to q, or 0 if there is none. found reports whether that copy is still expected.
func (c *copyWatch) due(q request) (age time.Duration, found bool) {
	for _, answer := range slices.Backward(c.pending) {
		if answer.fits(q.unit, q.shape()) {
			age = time.Since(answer.at)
			return age, age < maxCopyDelay
		}
	}
	return 0, false
}

// giveUp notes that the wait before q has been in vain. The answer to q should come within window.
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
