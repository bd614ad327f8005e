package rope

import (
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file has what `stream start` and `stream stop` do to the runs.

// request is a run that a start command asks for.
type request struct {
	shape sdk.Shape
	pass  sdk.Pass
	at    time.Time
}

// ask makes the sensor's next fresh frames begin a run. A halted run stays open
// until then, so a start that fails costs it nothing.
func (r *runs) ask(run request) {
	r.asked = &run
	// Without an index that starts again, only silence shows that the last run is over.
	if r.flow != nil && r.muted && !r.trailed && !r.indexStartsAgain() {
		r.abandon()
	}
}

// begin opens the run that was asked for, if frames have not done so.
func (r *runs) begin() {
	if r.asked == nil {
		return
	}
	var early []sequence.Arrival
	if r.flow != nil && (r.muted || r.open || r.parked) {
		early = r.flow.TakeStrays(r.asked.at)
		r.abandon()
	}
	if r.open || r.silent {
		r.endHalted()
	}
	r.ensureOpen(0)
	r.replay(early)
}

// endHalted makes way for the run that was asked for.
func (r *runs) endHalted() {
	r.closeRun("a new run was started during a halt")
	r.dropFlow()
}

// cancel withdraws a start that has led to nothing.
func (r *runs) cancel() {
	r.asked = nil
	r.muted = r.muted || !r.auto && !r.open && !r.silent && !r.parked
}

// end ends the run, if one is open, and mutes the frames that go on from it.
func (r *runs) end(reason string) {
	if r.parked && r.auto {
		r.awaitPass() // there is no run to stop, and the next pass is still wanted
		r.unfinished = nil
		return
	}
	if r.flow != nil {
		r.flow.Close()
	}
	r.closeRun(reason)
	if r.silent {
		r.dropFlow()
	}
	r.unfinished = nil
	r.parked = false
	r.muted = true
	r.trailed = false
	r.watchWayBack()
}
