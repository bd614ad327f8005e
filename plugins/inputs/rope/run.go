package rope

import (
	"fmt"
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/encoder"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// run is the state of the latest run. It is kept after the run ends, since the next run may continue the same
// pass.
type run struct {
	sink       sdk.PassSink
	logf       logFunc
	timeouts   timeouts
	sampleSize int
	losses     *lossCounter

	open        bool      // between the sink's Begin and End
	requestedAt time.Time // when a start command last asked for a run
	hasFrames   bool      // it has had a frame
	halted      bool      // the sink has been told of a halt, and the rope has not moved since

	axis   sdk.Axis
	pass   sdk.Pass // what it has to cover
	extent int64    // its samples, stored or lost

	resampler  *encoder.Resampler // nil without an encoder
	advancedAt time.Time          // when the encoder last showed new rope in the open run

	unplaced   bool            // its distances may not be measured from the rope's end; see origin.go
	unfinished *unfinishedPass // the pass of which a new run may be the rest, or nil
}

// restore sets the latest run to one that was interrupted when the agent or the input stopped. axis is the
// configured axis.
func (r *run) restore(axis sdk.Axis, last sdk.Interruption) {
	r.axis = axis
	r.axis.Start = last.Start
	r.axis.Step = last.Step
	r.extent = last.Extent
	r.noteUnfinished()
}

// begin opens a new run in the sink.
func (r *run) begin(shape sdk.Shape) {
	r.sink.BeginPass(shape, r.pass)
	r.losses.flush()
	r.open = true
	r.hasFrames = false
	r.axis = shape.Axis
	r.extent = 0
	r.advancedAt = time.Time{}
	r.unplaced = false
}

// end ends the open run in the sink. Its resampler must have been flushed.
func (r *run) end(reason string) {
	if r.resampler != nil && r.hasFrames && r.resampler.Behind() && !r.covered() && reason != backwardsReason {
		reason += ": the encoder showed no new rope in its last frames"
	}
	if warning := r.endWarning(); warning != "" {
		reason += ": " + warning
	}

	r.checkOriginAtEnd()
	r.sink.End(reason)
	r.noteUnfinished()
	r.open = false
	r.halted = false
}

func (r *run) addSamples(status uint32, samples []byte) {
	r.extent += int64(len(samples) / r.sampleSize)
	r.sink.Append(status, samples)
}

func (r *run) addHole(samples int64, reason string) {
	r.extent += samples
	r.sink.Skip(samples, reason)
}

// halt tells the sink, once, that the rope stands still.
func (r *run) halt() {
	if r.halted {
		return
	}
	r.halted = true
	r.checkOriginAtHalt()

	warning := r.endWarning()
	r.sink.Halted(warning)
	if warning != "" {
		// The reason for the run's end will say this too, but the run may stay open for another half hour.
		r.logf(
			"the run looks halted, but rope may be passing unseen: damaged or dropped datagrams (%d) followed its last frame",
			r.losses.sinceLastFrame)
	}
}

// endWarning describes the datagrams that were lost after the open run's last frame, or returns "". No later
// index shows how many samples they held, so they leave no hole.
func (r *run) endWarning() string {
	lost := r.losses.sinceLastFrame
	if lost == 0 || !r.hasFrames {
		return ""
	}
	return fmt.Sprintf("its end may be missing, as damaged or dropped datagrams (%d) followed its last frame", lost)
}

// reached reports whether the run has come within this share of its length.
func (r *run) reached(tolerance float64) bool {
	extent := r.extent
	if r.resampler != nil {
		extent += r.resampler.Pending()
	}
	// A length need not be a whole number of samples, so less than one may be missing.
	travelled := float64(extent+1) * math.Abs(r.axis.Step)
	return r.pass.Length > 0 && travelled > r.pass.Length*(1-tolerance)
}

// covered reports whether the run is long enough to be complete.
func (r *run) covered() bool { return r.reached(r.pass.Tolerance) }

// whole reports whether no rope is left to come, not even within the tolerance.
func (r *run) whole() bool { return r.reached(0) }

// haltLimit returns how long the rope may halt before the open run ends.
func (r *run) haltLimit() time.Duration {
	switch {
	case r.pass.Length == 0:
		return r.timeouts.unknownLength
	case r.covered():
		return r.timeouts.covered
	}
	return r.timeouts.halt
}

// haltReason says why a halt has ended the open run. The symptom is a phrase such as "no frame".
func (r *run) haltReason(symptom string) string {
	limit := r.haltLimit()
	switch {
	case r.covered():
		return fmt.Sprintf("it covered its length, and then there was %s for %v", symptom, limit)
	case limit == r.timeouts.halt:
		return fmt.Sprintf("%s for %v, which is the halt limit", symptom, limit)
	default:
		return fmt.Sprintf("%s for %v", symptom, limit)
	}
}
