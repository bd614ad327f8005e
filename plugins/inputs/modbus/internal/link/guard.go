package link

import (
	"context"
	"time"
)

// rtuGuard listens before and after the requests on an RTU bus, so that neither another master's answer nor a
// gateway's copy of an earlier answer is mistaken for ours. masters.go and copies.go explain the two hazards,
// and hold their state.
type rtuGuard struct {
	bus     *bus
	masters masterWatch
}

// frames returns the bus's frame reader. The guard is used only while the line is RTU, when useLine has made
// the framing an *rtuFraming.
func (g *rtuGuard) frames() *rtuFrames {
	return &g.bus.framing.(*rtuFraming).frames
}

// beforeRequest waits for the frames that others are likely to send. It returns
// [ErrOtherMaster] if the request must not go out. knewOfMaster says that another
// master had been heard before this request.
func (g *rtuGuard) beforeRequest(ctx context.Context, o *Options, q request, knewOfMaster bool) error {
	masters := &g.masters
	if !masters.contested() && masters.requests == 0 && masters.staggered < maxStaggeredSequences {
		delay := masters.stagger(q, timeLeft(ctx))
		g.bus.listenFor(ctx, o, delay)
	}
	if !masters.contested() {
		g.awaitCopy(ctx, o, q)
	}

	masters.requests++
	if !masters.contested() {
		return nil
	}
	if knewOfMaster {
		return ErrOtherMaster // the other master could mistake our answers for its own
	}

	// One last request is sent, after the other master has had its answers, so that it can detect us too.
	if g.bus.conn != nil {
		g.bus.listen(ctx, o, masters.window(o.Unit))
	}
	return nil
}

// afterRequest records the outcome of a request. wasSilent says that the unit had not answered the previous
// request.
func (g *rtuGuard) afterRequest(ctx context.Context, o *Options, err error, took time.Duration, wasSilent bool) {
	g.bus.noteForeignFrame()
	answered := err == nil || Answered(err)
	if answered {
		g.masters.noteAnswer(o.Unit, took)
	}
	// The agent polls a dead unit only in spare time, so such a request does not count as busy time.
	if answered || !wasSilent {
		g.masters.busyUntil = g.bus.lastEnded
	}
	// A mismatched answer was another master's if the right answer follows it, so listen for that.
	if Answered(err) && g.frames().mismatched {
		g.bus.listenFor(ctx, o, min(g.masters.window(o.Unit), timeLeft(ctx)/2))
	}
}

// confirmSequence ends a sequence, and reports whether its answers were ours.
func (g *rtuGuard) confirmSequence(ctx context.Context, o *Options) bool {
	masters := &g.masters
	copies := &g.frames().copies
	mayHaveTakenCopy := copies.mayHaveTakenCopy
	copies.mayHaveTakenCopy = false
	if masters.contested() || !masters.answered {
		return !masters.metForeignFrame
	}

	masters.longestSequence = max(masters.longestSequence, time.Since(masters.began))
	available := timeLeft(ctx) / 10 * 9
	tooLate := available < masters.answerTimes[o.Unit]
	if masters.suspect() && tooLate {
		return false
	}
	if window := g.confirmWindow(o.Unit, timeLeft(ctx)); window > 0 {
		masters.listenedFor = min(window, available)
		masters.listenedAfter = o.Unit
		g.listenAfterSequence(ctx, o, masters.listenedFor)
	}

	// If a copy was mistaken for an answer, the real answer is still to come, perhaps after another copy.
	if mayHaveTakenCopy && copies.seen && !masters.metForeignFrame {
		if tooLate {
			return false
		}
		g.listenAfterSequence(ctx, o, min(masters.window(o.Unit)+copies.delay, timeLeft(ctx)/10*9))
	}

	g.frames().classifyBuffered()
	g.bus.noteForeignFrame()
	return !masters.metForeignFrame
}

// confirmWindow returns how long to listen after a sequence for an extra frame, which would reveal another
// master. It is 0 if no other master is suspected and the bus has no time to spare.
func (g *rtuGuard) confirmWindow(unit byte, left time.Duration) time.Duration {
	masters := &g.masters
	if masters.suspect() || masters.onNewBus {
		// The measured answer time may be that of another master's answer, so the window may be too short, and
		// the link listens for longer. A link with many devices can afford less of that.
		shares := time.Duration(1 + (g.bus.route.users.Load()-1)/devicesPerShare)
		return max(masters.window(unit), min(left/4, maxBlindListen)/shares)
	}
	if spare := masters.spare(unit); spare >= masters.answerTimes[unit]+listenMargin {
		return min(masters.window(unit)+spareMargin, spare)
	}
	return 0
}

func (g *rtuGuard) listenAfterSequence(ctx context.Context, o *Options, duration time.Duration) {
	g.bus.listenFor(ctx, o, duration)
	// On a busy machine the time can run out before the received bytes are read.
	g.bus.listenFor(ctx, o, minListenTime)
	g.masters.busyUntil = time.Now()
}

// copyWait returns how long q may wait for a copy that could be mistaken for its answer.
func (g *rtuGuard) copyWait(o *Options, q request, left time.Duration) time.Duration {
	masters := &g.masters
	copies := &g.frames().copies
	score := copies.scores[q.unit]
	age, found := copies.due(q)
	if !found || score == 0 && copies.missed {
		return 0
	}

	// Until the gateway has been seen to send a copy, the wait must be a small part of the time that is left.
	var wait time.Duration
	if window := masters.window(q.unit); copies.seen || window <= left/10 {
		wait = min(window-age, left/4)
	}

	// A longer wait may make the poll fail, which is worth it only if the copy is almost certain to come.
	expected := min(2*copies.delay+listenMargin, maxCopyDelay)
	if score >= steadyScore || copies.seen && !copies.missed {
		wait = max(wait, expected-age)
	}

	// Any further wait uses only time that the requests do not need.
	switch {
	case copies.missed: // an earlier wait brought no copy, so the wait is not extended
	case masters.suspect():
		expected = maxCopyDelay // the foreign frame may have been a copy that came too late
	default:
		expected = max(expected, min(left/12, maxCopyDelay)) // a link without copies waits this long only once
	}
	return max(wait, min(expected-age, g.slack(o, left)/2))
}

// slack estimates how much of the time that is left is not needed for requests.
func (g *rtuGuard) slack(o *Options, left time.Duration) time.Duration {
	masters := &g.masters
	requestTime := masters.answerTimes[o.Unit] + max(o.RequestGap, g.bus.line.silence())
	needed := time.Duration(max(1, o.Requests-masters.requests)) * requestTime
	// If one poll of each of the link's devices fits into the time that is left, they may all have to share
	// that time.
	round := time.Duration(int(g.bus.route.users.Load())*o.Requests) * requestTime
	if round <= left && !masters.suspect() {
		needed = max(needed, round)
	}
	return left - needed
}

// awaitCopy listens until no copy is expected that could be mistaken for the answer to q, or the wait is over.
func (g *rtuGuard) awaitCopy(ctx context.Context, o *Options, q request) {
	wait := g.copyWait(o, q, timeLeft(ctx))
	if wait <= 0 {
		return
	}
	copies := &g.frames().copies
	end := time.Now().Add(wait)
	for g.bus.conn != nil && timeLeft(ctx) > 0 {
		// On a busy machine the time can run out before the received bytes are read, so one more read follows
		// the end.
		isLastTry := !time.Now().Before(end)
		g.bus.listenFor(ctx, o, g.bus.line.silence())
		age, found := copies.due(q)
		if age >= maxCopyDelay {
			// The copy is no longer due, but it has not come either.
			copies.giveUp(q, g.masters.window(q.unit))
			return
		}
		if !found {
			g.bus.listenFor(ctx, o, g.bus.line.silence()) // the line needs its pause after a copy too
			return
		}
		if isLastTry {
			copies.giveUp(q, g.masters.window(q.unit))
			return
		}
	}
}
