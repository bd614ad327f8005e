package rope

import (
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file opens and closes runs in the sink, and gives it their samples.

// ensureOpen begins a run, which lacks so many samples at its start.
func (r *runs) ensureOpen(lacking int64) {
	if r.open {
		return
	}
	if lacking == 0 {
		r.countEarly()
	}
	switch {
	case r.asked != nil:
		run := r.asked
		r.asked = nil
		r.unfinished = nil
		r.pass = run.pass
		r.openedAt = run.at
		r.openRun(run.shape)
	case r.restarted:
		shape := r.shape
		shape.Axis.Step = r.axis.Step // the rope moves as it did
		r.openRun(shape)
	case r.extent > 0 && lacking >= r.extent:
		r.openRest() // the index goes on after a halt, so this is the same pass
	default:
		r.pass = r.defaultPass
		r.openRun(r.shape)
	}
	r.newResampler()
}

// openRest begins a run for the rest of the latest run's pass, with distances as good as that one's.
func (r *runs) openRest() {
	shape := r.shape
	shape.Axis = r.axis
	unplaced := r.unplaced
	if r.extent > 0 {
		r.unfinished = nil // the run before has been judged by it
	}
	r.openRun(shape)
	if unplaced {
		r.markUnplaced()
	}
}

func (r *runs) openRun(shape sdk.Shape) {
	r.sink.BeginPass(shape, r.pass)
	r.countEarly()
	r.axis = shape.Axis
	r.extent = 0
	r.unplaced = false
	if r.restarted {
		r.markUnplaced()
	}
	r.begun++
	r.open = true
	r.fed = false
	r.advanced = time.Time{}
	r.restarted = false
}

// closeRun ends the run in the sink, if one is open.
func (r *runs) closeRun(reason string) {
	if !r.open {
		return
	}
	r.flushResampler()
	if r.resampler != nil && r.fed && r.resampler.Behind() && !r.covered() && reason != backwardsReason {
		reason += ": the encoder showed no new rope in its last frames"
	}
	if doubt := r.endDoubt(); doubt != "" {
		reason += ": " + doubt
	}
	r.checkOriginAtEnd()
	r.sink.End(reason)
	r.noteUnfinished()
	r.open = false
	r.halted = false
}

// endDoubt tells of datagrams that were lost after the open run's last frame, or
// returns "". No later index shows how much they held, so they leave no hole.
func (r *runs) endDoubt() string {
	if r.tail == 0 || !r.fed {
		return ""
	}
	return fmt.Sprintf("its end may be missing, as damaged or dropped datagrams (%d) followed its last frame", r.tail)
}

// Append takes the flow's samples. The first that are believed begin the run,
// so that one stray frame does not.
func (r *runs) Append(status, position uint32, samples []byte) {
	if r.muted {
		r.sink.Count(ignored, 1)
		if r.wayBack != nil && r.wayBack.Push(position) {
			r.muted = false
			r.awaitPass()
		}
		return
	}
	if !r.parked {
		r.ensureOpen(0)
	}
	r.fed = true
	if r.resampler != nil {
		r.resampler.Push(status, position, samples)
		return
	}
	r.halted = false
	r.store(status, samples)
}

// Skip takes the flow's holes.
func (r *runs) Skip(samples int64, reason string) {
	if r.muted {
		return
	}
	if !r.parked {
		r.ensureOpen(samples)
		r.checkOriginAtHole(samples)
	}
	if r.resampler != nil {
		r.resampler.Skip(samples, reason)
		return
	}
	r.storeHole(samples, reason)
}

func (r *runs) store(status uint32, samples []byte) {
	r.extent += int64(len(samples) / r.shape.SampleSize())
	r.sink.Append(status, samples)
}

func (r *runs) storeHole(samples int64, reason string) {
	r.extent += samples
	r.sink.Skip(samples, reason)
}

// Count takes the flow's counts.
func (r *runs) Count(name string, n int64) {
	if !r.open {
		name = ignored
	}
	r.sink.Count(name, n)
}
