package link

import (
	"context"
	"time"
)

// rtuGuard listens around the requests on an RTU bus, so that neither another
// master's answer nor a gateway's copy of an earlier one is taken for ours.
// masters.go and copies.go explain the two hazards, and keep what is known of them.
type rtuGuard struct {
	bus     *bus
	masters masterWatch
}

// frames returns the bus's frame reader. The bus must be speaking RTU.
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
		return ErrOtherMaster // our answers could pass for the other master's
	}

	// One last request shows the other master that we are here, once it has had its answers.
	if g.bus.conn != nil {
		g.bus.listen(ctx, o, masters.window(o.Unit))
	}
	return nil
}

// afterRequest records what has become of a request. wasSilent says that the unit
// had not answered the one before it.
func (g *rtuGuard) afterRequest(ctx context.Context, o *Options, err error, took time.Duration, wasSilent bool) {
	g.bus.noteForeignFrame()
	answered := err == nil || Answered(err)
	if answered {
		g.masters.noteAnswer(o.Unit, took)
	}
	// The agent asks a dead unit only in the time that is left over.
	if answered || !wasSilent {
		g.masters.busyUntil = g.bus.lastEnded
	}
	// If the right answer follows one that did not fit, that one was another master's.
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

	// If a copy was taken for an answer, the true one is still to come, perhaps behind another copy.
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

// confirmWindow returns how long to listen after a sequence for a frame too many.
// It is 0 if nothing calls for that and the bus has no time to spare.
func (g *rtuGuard) confirmWindow(unit byte, left time.Duration) time.Duration {
	masters := &g.masters
	if masters.suspect() || masters.onNewBus {
		// The answer time may be that of a foreign answer, so the window may be too
		// short. A link with many devices spends less time on that possibility.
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
	// On a busy machine the time can run out before what has come is read.
	g.bus.listenFor(ctx, o, minListenTime)
	g.masters.busyUntil = time.Now()
}

// copyWait returns how long q may wait for a copy that would pass for its answer.
func (g *rtuGuard) copyWait(o *Options, q request, left time.Duration) time.Duration {
	masters := &g.masters
	copies := &g.frames().copies
	score := copies.scores[q.unit]
	age, found := copies.due(q)
	if !found || score == 0 && copies.missed {
		return 0
	}

	// Until a gateway has sent a copy, the wait for one must be a small part of the time.
	var wait time.Duration
	if window := masters.window(q.unit); copies.seen || window <= left/10 {
		wait = min(window-age, left/4)
	}

	// A longer wait is worth a failed poll only if the copy is all but sure to come.
	expected := min(2*copies.delay+listenMargin, maxCopyDelay)
	if score >= steadyScore || copies.seen && !copies.missed {
		wait = max(wait, expected-age)
	}

	// Beyond that, it takes only time that the requests do not need.
	switch {
	case copies.missed: // a wait has been in vain, so it is not made longer
	case masters.suspect():
		expected = maxCopyDelay // the foreign frame may have been a copy that came too late
	default:
		expected = max(expected, min(left/12, maxCopyDelay)) // a healthy link pays this once
	}
	return max(wait, min(expected-age, g.slack(o, left)/2))
}

// slack estimates how much of the time that is left is not needed for requests.
func (g *rtuGuard) slack(o *Options, left time.Duration) time.Duration {
	masters := &g.masters
	requestTime := masters.answerTimes[o.Unit] + max(o.RequestGap, g.bus.line.silence())
	needed := time.Duration(max(1, o.Requests-masters.requests)) * requestTime
	// If all the link's polls fit into one timeout, that may be all the time that they have.
	round := time.Duration(int(g.bus.route.users.Load())*o.Requests) * requestTime
	if round <= left && !masters.suspect() {
		needed = max(needed, round)
	}
	return left - needed
}

// awaitCopy listens until no copy is due that would pass for the answer to q, or the wait is over.
func (g *rtuGuard) awaitCopy(ctx context.Context, o *Options, q request) {
	wait := g.copyWait(o, q, timeLeft(ctx))
	if wait <= 0 {
		return
	}
	copies := &g.frames().copies
	end := time.Now().Add(wait)
	for g.bus.conn != nil && timeLeft(ctx) > 0 {
		// On a busy machine the time can run out before what has come is read.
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
