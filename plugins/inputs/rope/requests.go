package rope

import "github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"

// This file has what `stream start` and `stream stop` do to the tracker.

const startedDuringHaltReason = "a new run was started during a halt"

// requestRun makes the sensor's next new frames begin a run. A halted run stays open until then, so a start
// that fails does not end it.
func (t *tracker) requestRun(request runRequest) {
	t.recorder.requested = &request
	// Without an index that starts again, only silence shows that the last run is over.
	if t.sequencer != nil && t.recorder.muted && !t.heardSinceStop && !t.rules.IndexRestarts() {
		t.sequencer.Close()
		t.unfollow()
	}
}

// beginRequested opens the run that was asked for, if frames have not done so.
func (t *tracker) beginRequested() {
	request := t.recorder.requested
	if request == nil {
		return
	}

	// The first frames of the new pass can have come before the sensor's acknowledgement.
	var early []sequence.Arrival
	if t.sequencer != nil && (t.recorder.muted || t.run.open || t.recorder.parked) {
		early = t.sequencer.TakeStrays(request.at)
		t.sequencer.Close()
		t.unfollow()
	}
	if t.run.open || t.silent {
		t.endAndUnfollow(startedDuringHaltReason)
	}
	t.recorder.ensureOpen(0)
	t.replay(early)
}

// cancelRequest withdraws a start command that has not begun a run.
func (t *tracker) cancelRequest() {
	t.recorder.requested = nil
	passMayGoOn := t.run.open || t.silent || t.recorder.parked
	if !t.recorder.auto && !passMayGoOn {
		t.recorder.muted = true
	}
}

// stop ends the run, if one is open, and ignores the further frames that continue it.
func (t *tracker) stop(reason string) {
	if t.recorder.parked && t.recorder.auto {
		// There is no run to stop, and the next pass is still wanted.
		t.recorder.awaitPass()
		t.run.unfinished = nil
		return
	}

	if t.sequencer != nil {
		t.sequencer.Close()
	}
	t.recorder.closeRun(reason)
	if t.silent {
		t.unfollow()
	}

	t.run.unfinished = nil
	t.heardSinceStop = false
	t.recorder.parked = false
	t.recorder.muted = true
	t.recorder.watchWayBack()
}
