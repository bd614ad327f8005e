package rope

import (
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/encoder"
)

// This file has what the recorder does with an encoder's count.

// resetResampler gives the latest run's axis a new resampler, if the frames have an encoder's count.
func (r *recorder) resetResampler() {
	if r.encoder.Bits == 0 {
		return
	}
	rules := r.encoder
	rules.SpacingMM = r.run.axis.Step
	r.run.resampler = encoder.New(rules, resampledOutput{recorder: r})
}

func (r *recorder) flushResampler() {
	if r.run.resampler != nil && (r.run.open || r.parked) {
		r.run.resampler.Flush()
	}
}

// checkTravel halts or ends the run if frames come and the encoder shows no new rope.
// It returns true if the rope runs backwards, and the run must end as if by a stop command.
func (r *recorder) checkTravel(now time.Time) (mustStop bool) {
	run := r.run
	advanced := run.resampler.Advanced()
	if advanced || run.advancedAt.IsZero() {
		run.advancedAt = now
		run.halted = false
	}

	stood := now.Sub(run.advancedAt)
	switch {
	case run.resampler.Backwards() && !run.covered():
		run.logf("the run has ended, because %s", backwardsReason)
		if !r.auto {
			return true
		}
		r.closeRun(backwardsReason)
		r.awaitPass()
	case stood >= run.haltLimit():
		r.park(run.haltReason("no travel"))
	case stood >= run.timeouts.quiet():
		run.halt()
	}
	return false
}

// park ends the run but keeps watching the encoder. With a sensor that sends all the time, only the encoder
// shows when this pass continues or the next begins.
func (r *recorder) park(reason string) {
	r.closeRun(reason)
	r.parked = true
	r.run.resampler.AwaitRest(r.run.whole())
}

// unpark begins a run for rope that moves again, and reports whether a run is open.
func (r *recorder) unpark() (open bool) {
	if !r.parked {
		return r.run.open
	}
	r.parked = false

	switch {
	case !r.run.resampler.Returned():
		recorded := r.run.extent
		r.openRest()
		if recorded > 0 {
			r.run.addHole(recorded, recordedBeforeReason)
		}
	case r.auto:
		shape := r.shape
		shape.Axis = r.run.axis
		r.run.pass = r.defaultPass
		r.openRun(shape)
	default:
		r.muted = true
		return false
	}
	r.run.hasFrames = true
	return true
}

// watchWayBack starts to watch for the rope's return after a stop, which allows the next pass to be recorded.
// A sensor that sends all the time has no silence to show that the stopped pass is over.
func (r *recorder) watchWayBack() {
	if !r.auto || r.encoder.Bits == 0 {
		return
	}
	rules := r.encoder
	rules.SpacingMM = r.shape.Axis.Step
	r.wayBack = encoder.NewWayBack(rules)
}

// awaitPass lets the rope begin a new pass where it next turns forward.
func (r *recorder) awaitPass() {
	r.parked = true
	r.run.axis = r.shape.Axis
	r.resetResampler()
	r.run.resampler.AwaitPass()
}

// resampledOutput takes a resampler's output for a recorder.
type resampledOutput struct{ recorder *recorder }

func (o resampledOutput) Append(status uint32, samples []byte) {
	open := o.recorder.unpark()
	if open {
		o.recorder.run.addSamples(status, samples)
	}
}

func (o resampledOutput) Skip(samples int64, reason string) {
	open := o.recorder.unpark()
	if open {
		o.recorder.run.addHole(samples, reason)
	}
}

func (o resampledOutput) Count(name string, n int64) { o.recorder.sink.Count(name, n) }
