package rope

import (
	"math"
	"time"

	"github.com/x448/float16"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/encoder"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxCountMM is the coarsest encoder that can place a broken wire.
const maxCountMM = 10

const backwardsReason = "the encoder shows the rope running backwards: " +
	"to record that direction, change the sign of spacing_mm, or of frame.position_mm if that is wrong"

// compileEncoder checks the encoder's settings. The rules have no bits if there is none.
func (in *input) compileEncoder(invalid complain) {
	f := &in.Frame
	in.encoder = encoder.Rules{
		Bits:       8 * f.PositionSize,
		CountMM:    f.PositionMM,
		SampleSize: in.shape.SampleSize(),
		Value:      decoder(in.shape.Encoding),
	}
	if f.PositionSize == 0 {
		if f.PositionMM != 0 {
			invalid("frame.position_size", "is needed with position_mm, to say how many bytes the encoder's count has")
		}
		return
	}
	countMM := math.Abs(f.PositionMM)
	if !(countMM > 0 && countMM <= maxCountMM) {
		invalid("frame.position_mm", "must be the rope's travel for each count of the encoder, at most %d mm and not 0", maxCountMM)
		return
	}
	samples := f.SamplesPerFrame
	if samples == 0 {
		samples = (f.MaxSize - f.SamplesAt) / in.shape.SampleSize()
	}
	frameMM := float64(samples) * math.Abs(in.shape.Axis.Step)
	turnMM := math.Ldexp(countMM, in.encoder.Bits)
	if turnMM <= 2*frameMM {
		invalid("frame.position_size", "the count wraps every %.6g mm, which is too soon for frames of up to %.6g mm; if they are shorter, lower frame.max_size", turnMM, frameMM)
	}
}

func decoder(encoding sdk.Encoding) func(word uint16) float64 {
	switch encoding {
	case sdk.Int16:
		return func(word uint16) float64 { return float64(int16(word)) }
	case sdk.Uint16:
		return func(word uint16) float64 { return float64(word) }
	default:
		return func(word uint16) float64 { return float64(float16.Frombits(word).Float32()) }
	}
}

// newResampler gives the latest run's axis a resampler, if the frames have an encoder's count.
func (r *runs) newResampler() {
	if r.encoder.Bits == 0 {
		return
	}
	rules := r.encoder
	rules.SpacingMM = r.axis.Step
	r.resampler = encoder.New(rules, resampled{r})
}

// watchTravel halts or ends the run if frames come and the encoder shows no new rope.
func (r *runs) watchTravel(now time.Time) {
	if r.resampler.Advanced() || r.advanced.IsZero() {
		r.advanced = now
		r.halted = false
	}
	switch stood := now.Sub(r.advanced); {
	case r.resampler.Backwards() && !r.covered():
		r.logf("the run has ended, because %s", backwardsReason)
		if r.auto {
			r.closeRun(backwardsReason)
			r.awaitPass()
		} else {
			r.end(backwardsReason)
		}
	case stood >= r.haltLimit():
		r.park(r.haltReason("no travel"))
	case stood >= r.quietTime():
		r.halt()
	}
}

// park ends the run and keeps watching the encoder. A sensor that sends all the
// time has no other way to show the rest of this pass, or the start of the next.
func (r *runs) park(reason string) {
	r.closeRun(reason)
	r.parked = true
	r.resampler.AwaitRest(r.whole())
}

// watchWayBack lets the rope's return end the trail of a stopped run, since a
// sensor that sends all the time has no silence to do so.
func (r *runs) watchWayBack() {
	if !r.auto || r.encoder.Bits == 0 {
		return
	}
	rules := r.encoder
	rules.SpacingMM = r.shape.Axis.Step
	r.wayBack = encoder.NewWayBack(rules)
}

// awaitPass lets the rope begin a new pass where it next turns forward.
func (r *runs) awaitPass() {
	r.parked = true
	r.axis = r.shape.Axis
	r.newResampler()
	r.resampler.AwaitPass()
}

// resampled takes a resampler's output.
type resampled struct{ runs *runs }

func (o resampled) Append(status uint32, samples []byte) {
	if o.runs.unpark() {
		o.runs.store(status, samples)
	}
}

func (o resampled) Skip(samples int64, reason string) {
	if o.runs.unpark() {
		o.runs.storeHole(samples, reason)
	}
}

func (o resampled) Count(name string, n int64) { o.runs.sink.Count(name, n) }

// unpark begins a run for rope that moves again, and reports whether a run is open.
func (r *runs) unpark() bool {
	if !r.parked {
		return r.open
	}
	r.parked = false
	switch before := r.extent; {
	case !r.resampler.Returned():
		r.openRest()
		if before > 0 {
			r.storeHole(before, recordedBefore)
		}
	case r.auto:
		shape := r.shape
		shape.Axis = r.axis
		r.pass = r.defaultPass
		r.openRun(shape)
	default:
		r.muted = true
		return false
	}
	r.fed = true
	return true
}
