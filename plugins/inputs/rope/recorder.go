package rope

import (
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/encoder"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// recordedBeforeReason is the reason for the hole with which the rest of a pass begins.
	recordedBeforeReason = "recorded in the run before"

	backwardsReason = "the encoder shows the rope running backwards: " +
		"to record that direction, change the sign of spacing_mm, or of frame.position_mm if that is wrong"
)

// runRequest is a run that a start command asks for.
type runRequest struct {
	shape sdk.Shape
	pass  sdk.Pass
	at    time.Time
}

// recorder takes the ordered samples of a sequencer, and decides which run they go into, if any.
// With an encoder they pass through the run's resampler on their way.
type recorder struct {
	sink sdk.PassSink
	run  *run

	shape sdk.Shape
	// the frames' encoder; its Bits is 0 if there is none
	defaultPass sdk.Pass
	encoder     encoder.Rules
	auto        bool // runs begin without a command

	runsBegun int
	requested *runRequest      // the run that a start command awaits
	muted     bool             // samples go into no run
	restarted bool             // the samples go on from where a run broke off
	parked    bool             // the run has ended, and the encoder can begin another
	wayBack   *encoder.WayBack // watches the frames after a stop, if passes begin by themselves
}

// Append takes the sequencer's samples. A run begins only with samples that the sequencer has accepted, so a
// single stray frame does not begin one.
func (r *recorder) Append(status, position uint32, samples []byte) {
	if r.muted {
		r.sink.Count(counterIgnored, 1)
		if r.wayBack == nil {
			return
		}
		returning := r.wayBack.Push(position)
		if returning {
			r.muted = false
			r.awaitPass()
		}
		return
	}

	if !r.parked {
		r.ensureOpen(0)
	}
	r.run.hasFrames = true
	if r.run.resampler != nil {
		r.run.resampler.Push(status, position, samples)
		return
	}
	r.run.halted = false
	r.run.addSamples(status, samples)
}

// Skip takes the sequencer's holes.
func (r *recorder) Skip(samples int64, reason string) {
	if r.muted {
		return
	}
	if !r.parked {
		r.ensureOpen(samples)
		r.run.checkOriginAtHole(samples)
	}
	if r.run.resampler != nil {
		r.run.resampler.Skip(samples, reason)
		return
	}
	r.run.addHole(samples, reason)
}

// Count takes the sequencer's counts.
func (r *recorder) Count(name string, n int64) {
	if !r.run.open {
		name = counterIgnored
	}
	r.sink.Count(name, n)
}

// ensureOpen begins a run if none is open. It will lack missingSamples at its start.
func (r *recorder) ensureOpen(missingSamples int64) {
	if r.run.open {
		return
	}
	if missingSamples == 0 {
		// The run has no hole at its start, so earlier damaged datagrams were not its frames.
		r.run.losses.flush()
	}

	switch {
	case r.requested != nil:
		request := r.requested
		r.requested = nil
		r.run.unfinished = nil
		r.run.pass = request.pass
		r.run.requestedAt = request.at
		r.openRun(request.shape)
	case r.restarted:
		// The sensor restarted in mid-pass, so the rope keeps its direction and spacing.
		shape := r.shape
		shape.Axis.Step = r.run.axis.Step
		r.openRun(shape)
	case r.run.extent > 0 && missingSamples >= r.run.extent:
		// The index goes on after a halt, so this is the same pass.
		r.openRest()
	default:
		r.run.pass = r.defaultPass
		r.openRun(r.shape)
	}
	r.resetResampler()
}

// openRest begins a run for the rest of the latest run's pass. The new run is unplaced if the latest run was.
func (r *recorder) openRest() {
	shape := r.shape
	shape.Axis = r.run.axis
	unplaced := r.run.unplaced
	if r.run.extent > 0 {
		// The latest run has already been checked against the unfinished pass, and the new run inherits the
		// result.
		r.run.unfinished = nil
	}

	r.openRun(shape)
	if unplaced {
		r.run.markUnplaced()
	}
}

func (r *recorder) openRun(shape sdk.Shape) {
	r.run.begin(shape)
	r.runsBegun++
	if r.restarted {
		r.run.markUnplaced()
		r.restarted = false
	}
}

// closeRun ends the run in the sink, if one is open.
func (r *recorder) closeRun(reason string) {
	if !r.run.open {
		return
	}
	r.flushResampler()
	r.run.end(reason)
}

// flush stores or counts everything that is waiting, when the input stops. It leaves the run open for the
// agent to end.
func (r *recorder) flush() {
	r.flushResampler()
	r.run.losses.flush()
	if !r.run.open {
		return
	}

	r.run.checkOriginAtEnd()
	if warning := r.run.endWarning(); warning != "" {
		// The agent puts this in the reason for the run's end.
		r.sink.Halted(warning)
	}
}
