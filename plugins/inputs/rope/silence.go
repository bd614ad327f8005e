package rope

import (
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
)

// This file has what the tracker does when its sensor falls silent, and when frames come again.

// deadline returns when the run next halts or ends if no more frames arrive.
func (t *tracker) deadline() (at time.Time, ok bool) {
	switch {
	case !t.run.open:
		return time.Time{}, false
	case !t.run.hasFrames:
		return t.run.requestedAt.Add(t.run.timeouts.halt), !t.run.halted
	}
	return t.lastHeard.Add(t.run.haltLimit()), true
}

// checkSilence halts or ends the run if the sensor has been silent for long enough.
func (t *tracker) checkSilence(now time.Time) {
	if t.sequencer != nil && !t.silent {
		silence := min(now.Sub(t.lastHeard), now.Sub(t.freezeEndedAt))
		if silence < t.run.timeouts.quiet() {
			return
		}
		t.beginSilence()
	}

	deadline, ok := t.deadline()
	overdue := ok && !now.Before(deadline)
	switch {
	case overdue && !t.run.hasFrames:
		// The run stays open, because ending it would lose the pass that it was started for.
		t.run.logf("the run has had no frame for %v; it waits until frames come, or until `rollcall stream stop`",
			t.run.timeouts.halt)
		t.run.halt()
	case overdue && t.silent:
		t.endAfterSilence()
	case t.run.open && t.silent:
		t.run.halt()
	}
}

// beginSilence stores all frames that are waiting, and keeps the sequencer if its pass can continue.
func (t *tracker) beginSilence() {
	t.sequencer.Close()
	switch {
	case t.recorder.parked:
		t.silent = true
		// The last frame may be all that there is of the rest of a pass.
		t.run.resampler.Flush()
	case t.run.open && t.run.hasFrames:
		t.silent = true
		if t.run.resampler != nil {
			t.run.resampler.Pause()
		}
	default:
		t.unfollow()
	}
}

// noteFreeze is called when this process has not run for a while. The frames of that time
// are still in the socket, so the pause says nothing about the sensor or the rope.
func (t *tracker) noteFreeze(now time.Time) {
	t.freezeEndedAt = now
	if t.run.open && t.run.hasFrames && !t.silent && !t.run.halted {
		t.run.advancedAt = now
		t.sequencer.Resume(now)
	}
}

// endAfterSilence ends the run. The sequencer is kept, so that frames which go on from
// it are recorded as the rest of the pass, at their own distances.
func (t *tracker) endAfterSilence() {
	reason := t.run.haltReason("no frame")
	// If the index cannot show that a pass is new, the next frames count as a new pass only if this run
	// covered its length, or has no known length.
	nextIsNew := t.recorder.auto && !t.rules.IndexRestarts() && (t.run.covered() || t.run.pass.Length == 0)
	switch {
	case nextIsNew:
		t.endAndUnfollow(reason)
	case t.run.resampler != nil:
		t.recorder.park(reason)
	default:
		t.recorder.closeRun(reason)
	}
	t.run.giveUpOnRest()
}

// pushAfterSilence decides whether the pass continues or another begins. Only the frame that the run awaits is
// trusted by itself, so a stray frame changes nothing.
func (t *tracker) pushAfterSilence(from sender, a sequence.Arrival) {
	frame := heldFrame{Arrival: a, from: from, continuation: t.held.classify(t.sequencer, from, a)}
	if frame.continuation == sequence.Repeat && from == t.sensor {
		t.recorder.Count(sequence.Repeated, 1)
		return
	}
	if from != t.sensor && t.run.open {
		// Another sensor does not take over at a halt if it was already sending before the run's own sensor
		// fell silent.
		sendingSince := t.others.note(from, a.At)
		if sendingSince.Before(t.lastHeard) {
			t.sink.Count(counterIgnored, 1)
			return
		}
	}

	agreeing, best := t.held.agreeingWith(t.sequencer, frame)
	awaited := from == t.sensor && frame.continuation == sequence.InTurn
	// A sensor that has been given another IP address is known by its index.
	moved := from.address == t.sensor.address && best == sequence.InTurn && t.rules.Bits > 0
	sameSensor := from == t.sensor || moved
	if !awaited && len(agreeing) == 0 || !sameSensor && !t.recorder.auto {
		t.held.add(frame)
		return
	}

	t.held.release(len(agreeing))
	switch {
	case !sameSensor:
		t.endAndUnfollow("another sensor began to send during a silence")
		t.follow(from)
	case goesOn(best):
		t.resume(from, a.At)
	case best == sequence.Lapped:
		t.sensor = from
		t.breakOff(sequence.LappedReason, true)
	default:
		t.endAndUnfollow("the sensor started again after a silence")
		t.follow(from)
	}
	t.replay(append(agreeing, a))
	t.lastHeard = a.At
}

// resume continues the pass, in a new run if the silence has ended the previous run.
func (t *tracker) resume(from sender, at time.Time) {
	t.sensor = from
	t.silent = false
	t.sequencer.Resume(at)
	if !t.run.open && !t.recorder.parked {
		t.recorder.Skip(t.run.extent, recordedBeforeReason)
	}
}
