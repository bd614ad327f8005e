package link

import (
	"bytes"
	"context"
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

// original is an answer of ours whose copy has not come.
type original struct {
	frame    []byte
	at       time.Time
	listened time.Duration // copyWatch.listened at that moment
	standIn  bool          // it did not fit its request
	// nextDue is set once a request has waited for the copy in vain. It is when that request should have its answer.
	nextDue time.Time
}

func (o original) fits(unit byte, s shape) bool { return o.frame[0] == unit && s.fits(o.frame[1:]) }

// copyWatch is what is known of the copies on a bus.
type copyWatch struct {
	pending []original // oldest first
	scores  [256]uint8 // by unit
	seen    bool       // a copy has come
	missed  bool       // a wait has been in vain, so only units with a score are waited for
	doubt   bool       // an answer of the sequence under way may have been an overdue copy

	// A copy that came while the link was idle is read much later. So delays are
	// measured in the time that has been spent on reading.
	listened time.Duration
	delay    time.Duration // the longest of late
}

func (c *copyWatch) add(frame []byte, standIn bool) {
	c.pending = append(c.pending, original{
		frame:    slices.Clone(frame),
		at:       time.Now(),
		listened: c.listened,
		standIn:  standIn,
	})
}

// take reports whether a frame is a copy. Each answer explains only one.
func (c *copyWatch) take(frame []byte) bool {
	for i, o := range slices.Backward(c.pending) {
		if !bytes.Equal(o.frame, frame) {
			continue
		}
		c.pending = slices.Delete(c.pending, i, i+1)
		c.seen = true
		c.scores[frame[0]] = min(c.scores[frame[0]]+1, maxScore)
		c.delay = max(c.listened-o.listened, c.delay/16*15)
		return true
	}
	return false
}

// supersede forgets the answers that fit a request, and differ from the frame that
// was taken for its answer. If that frame is another master's, our own follows,
// and from a meter whose value stands still it would pass for a copy of one of them.
func (c *copyWatch) supersede(s shape, frame []byte) {
	c.pending = slices.DeleteFunc(c.pending, func(o original) bool {
		return o.fits(frame[0], s) && !bytes.Equal(o.frame, frame)
	})
}

// noteDoubt notes whether the frame that was taken for an answer may be an overdue copy.
func (c *copyWatch) noteDoubt(frame []byte) {
	for _, o := range c.pending {
		if o.nextDue.IsZero() || !bytes.Equal(o.frame, frame) {
			continue
		}
		c.doubt = true
		// Two registers may well hold one value, but a true answer would have come sooner.
		if time.Now().After(o.nextDue) {
			c.seen = true
			c.delay = max(c.delay, c.listened-o.listened)
		}
	}
}

// expire forgets old answers, once all that has come has been read. A stand-in
// goes at once, since a faulty unit may give the same answer again.
func (c *copyWatch) expire() {
	c.pending = slices.DeleteFunc(c.pending, func(o original) bool {
		return o.standIn || time.Since(o.at) > maxCopyDelay
	})
}

// begins reports whether b is the start of a copy that may come.
func (c *copyWatch) begins(b []byte) bool {
	return slices.ContainsFunc(c.pending, func(o original) bool { return isStartOf(b, o.frame) })
}

// due returns the age of the latest answer whose copy may still come, and would pass for the answer to q.
func (c *copyWatch) due(q request) (age time.Duration, found bool) {
	for _, o := range slices.Backward(c.pending) {
		if o.fits(q.unit, q.shape()) {
			age = time.Since(o.at)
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
	for i, o := range c.pending {
		if o.fits(q.unit, q.shape()) {
			c.pending[i].nextDue = time.Now().Add(window)
		}
	}
}

// copyWait returns how long q may wait for a copy that would pass for its answer.
func (l *Link) copyWait(o *Options, q request, left time.Duration) time.Duration {
	w := l.masters
	c := &l.framing.(*rtu).frames.copies
	score := c.scores[q.unit]
	age, found := c.due(q)
	if !found || score == 0 && c.missed {
		return 0
	}

	// Until a gateway has sent a copy, the wait for one must be a small part of the time.
	var wait time.Duration
	if window := w.window(q.unit); c.seen || window <= left/10 {
		wait = min(window-age, left/4)
	}

	// A longer wait is worth a failed poll only if the copy is all but sure to come.
	expected := min(2*c.delay+listenMargin, maxCopyDelay)
	if score >= steadyScore || c.seen && !c.missed {
		wait = max(wait, expected-age)
	}

	// Beyond that, it takes only time that the requests do not need.
	switch {
	case c.missed:
	case w.suspect():
		expected = maxCopyDelay // the foreign frame may have been a copy that came too late
	default:
		expected = max(expected, min(left/12, maxCopyDelay)) // a healthy link pays this once
	}
	return max(wait, min(expected-age, l.slack(o, left)/2))
}

// slack estimates how much of the time that is left is not needed for requests.
func (l *Link) slack(o *Options, left time.Duration) time.Duration {
	w := l.masters
	requestTime := w.answerTimes[o.Unit] + max(o.RequestGap, l.line.silence())
	needed := time.Duration(max(1, o.Requests-w.requests)) * requestTime
	// If all the link's polls fit into one timeout, that may be all the time that they have.
	round := time.Duration(int(l.users.Load())*o.Requests) * requestTime
	if round <= left && !w.suspect() {
		needed = max(needed, round)
	}
	return left - needed
}

// awaitCopy listens until no copy is due that would pass for the answer to q, or the wait is over.
func (l *Link) awaitCopy(ctx context.Context, o *Options, q request) {
	wait := l.copyWait(o, q, timeLeft(ctx))
	if wait <= 0 {
		return
	}
	c := &l.framing.(*rtu).frames.copies
	end := time.Now().Add(wait)
	for l.conn != nil && timeLeft(ctx) > 0 {
		// On a busy machine the time can run out before what has come is read.
		last := !time.Now().Before(end)
		l.listenFor(ctx, o, l.line.silence())
		if _, found := c.due(q); !found {
			l.listenFor(ctx, o, l.line.silence()) // the line needs its pause after a copy too
			return
		}
		if last {
			c.giveUp(q, l.masters.window(q.unit))
			return
		}
	}
}
