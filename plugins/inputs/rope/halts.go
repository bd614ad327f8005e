package rope

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
)

const (
	// maxQuietTime is the silence that makes a halt. It also ends the trail of a stopped run.
	maxQuietTime = 2 * time.Second
	// maxHeld bounds the frames that wait for a second one to confirm them.
	maxHeld = 16
	// maxOthers bounds the other sensors that are remembered.
	maxOthers = 16
)

// recordedBefore is the reason for the hole with which the rest of a pass begins.
const recordedBefore = "recorded in the run before"

// heldFrame came during a silence, and is not believed until another agrees with it.
type heldFrame struct {
	sequence.Arrival
	from   sender
	sequel sequence.Continuation
}

// activity is when another sensor's present burst of frames began, and when it was last heard.
type activity struct {
	first, last time.Time
}

func (r *runs) quietTime() time.Duration { return min(maxQuietTime, r.timeouts.covered) }

// reached reports whether the latest run has come within this share of its length.
func (r *runs) reached(tolerance float64) bool {
	extent := r.extent
	if r.resampler != nil {
		extent += r.resampler.Pending()
	}
	// A length need not be a whole number of samples, so less than one may be missing.
	travelled := float64(extent+1) * math.Abs(r.axis.Step)
	return r.pass.Length > 0 && travelled > r.pass.Length*(1-tolerance)
}

// covered reports whether the latest run is long enough to be complete.
func (r *runs) covered() bool { return r.reached(r.pass.Tolerance) }

// whole reports whether no rope is left to come, not even within the tolerance.
func (r *runs) whole() bool { return r.reached(0) }

// haltLimit returns how long a halt the open run outlasts.
func (r *runs) haltLimit() time.Duration {
	switch {
	case r.pass.Length == 0:
		return r.timeouts.unknownLength
	case r.covered():
		return r.timeouts.covered
	}
	return r.timeouts.halt
}

// haltReason says why a halt has ended the open run. What is a phrase such as "no frame".
func (r *runs) haltReason(what string) string {
	switch limit := r.haltLimit(); {
	case r.covered():
		return fmt.Sprintf("it covered its length, and then there was %s for %v", what, limit)
	case limit == r.timeouts.halt:
		return fmt.Sprintf("%s for %v, which is the halt limit", what, limit)
	default:
		return fmt.Sprintf("%s for %v", what, limit)
	}
}

// deadline returns when time alone next changes a run whose sensor is silent.
func (r *runs) deadline() (at time.Time, ok bool) {
	switch {
	case !r.open:
		return time.Time{}, false
	case !r.fed:
		return r.openedAt.Add(r.timeouts.halt), !r.halted
	}
	return r.heard.Add(r.haltLimit()), true
}

// watchSilence halts or ends the run if the sensor has been silent for long enough.
func (r *runs) watchSilence(now time.Time) {
	if r.flow != nil && !r.silent {
		if min(now.Sub(r.heard), now.Sub(r.thawed)) < r.quietTime() {
			return
		}
		r.beginSilence()
	}

	deadline, ok := r.deadline()
	overdue := ok && !now.Before(deadline)
	switch {
	case overdue && !r.fed:
		// Ending it would throw away the pass that it was started for.
		r.logf("the run has had no frame for %v; it waits until frames come, or until `rollcall stream stop`", r.timeouts.halt)
		r.halt()
	case overdue && r.silent:
		r.endAfterSilence()
	case r.open && r.silent:
		r.halt()
	}
}

// beginSilence stores all that waits for more frames, and keeps the flow if its pass can go on.
func (r *runs) beginSilence() {
	r.flow.Close()
	switch {
	case r.parked:
		r.silent = true
		r.resampler.Flush() // the last frame may be all that there is of the rest of a pass
	case r.open && r.fed:
		r.silent = true
		if r.resampler != nil {
			r.resampler.Pause()
		}
	default:
		r.dropFlow()
	}
}

// thaw tells that this process has not run for a while. The frames of that time are
// still in the socket, so it says nothing about the sensor or the rope.
func (r *runs) thaw(now time.Time) {
	r.thawed = now
	if r.open && r.fed && !r.silent && !r.halted {
		r.advanced = now
		r.flow.Resume(now)
	}
}

func (r *runs) halt() {
	if r.halted {
		return
	}
	r.halted = true
	r.checkOriginAtHalt()
	r.sink.Halted(r.endDoubt())
	if r.tail > 0 && r.fed {
		// The reason for the run's end says so too, but that can be half an hour away.
		r.logf("the run looks halted, but rope may be passing unseen: damaged or dropped datagrams (%d) followed its last frame", r.tail)
	}
}

// endAfterSilence ends the run. The flow is kept, so that frames which go on from
// it are recorded as the rest of the pass, at their own distances.
func (r *runs) endAfterSilence() {
	reason := r.haltReason("no frame")
	// Where the index cannot show that a pass is new, only the end of the last one can.
	nextIsNew := r.auto && !r.indexStartsAgain() && (r.covered() || r.pass.Length == 0)
	switch {
	case nextIsNew:
		r.closeRun(reason)
		r.dropFlow()
	case r.resampler != nil:
		r.park(reason)
	default:
		r.closeRun(reason)
	}
	r.giveUpOnRest()
}

func (r *runs) indexStartsAgain() bool { return r.rules.Bits > 0 && !r.rules.FreeRunning }

// pushAfterSilence decides whether the pass goes on or another begins. Only the
// frame that the run awaits is believed by itself, so a stray one changes nothing.
func (r *runs) pushAfterSilence(from sender, a sequence.Arrival) {
	frame := heldFrame{Arrival: a, from: from, sequel: r.classify(from, a)}
	if frame.sequel == sequence.Repeat && from == r.from {
		r.Count(sequence.Repeated, 1)
		return
	}
	if from != r.from && r.open && r.isRival(from, a.At) {
		r.sink.Count(ignored, 1)
		return
	}

	var agreeing []sequence.Arrival
	nearest := frame.sequel
	for _, h := range r.held {
		if h.from == from && goesOn(h.sequel) == goesOn(frame.sequel) && r.flow.Neighbours(h.Arrival, a) {
			agreeing = append(agreeing, h.Arrival)
			nearest = min(nearest, h.sequel)
		}
	}
	awaited := from == r.from && frame.sequel == sequence.InTurn
	// A sensor that has been given another IP address is known by its index.
	moved := from.address == r.from.address && nearest == sequence.InTurn && r.rules.Bits > 0
	sameSensor := from == r.from || moved
	if !awaited && len(agreeing) == 0 || !sameSensor && !r.auto {
		r.hold(frame)
		return
	}

	r.sink.Count(ignored, int64(len(r.held)-len(agreeing)))
	r.held = nil
	switch {
	case !sameSensor:
		r.startAfresh(from, "another sensor began to send during a silence")
	case goesOn(nearest):
		r.resume(from, a.At)
	case nearest == sequence.Lapped:
		r.from = from
		r.breakOff(sequence.LappedReason, true)
	default:
		r.startAfresh(from, "the sensor started again after a silence")
	}
	r.replay(append(agreeing, a))
	r.heard = a.At
}

// classify says what a frame after a silence means. The second frame of a new pass
// can look like more of the old one, so the held frames have a say.
func (r *runs) classify(from sender, a sequence.Arrival) sequence.Continuation {
	for _, h := range r.held {
		if h.from == from && r.flow.AreFirstOfPass(h.Arrival, a) {
			return sequence.StartsAgain
		}
	}
	return r.flow.Classify(a)
}

func goesOn(sequel sequence.Continuation) bool {
	return sequel == sequence.InTurn || sequel == sequence.AfterLoss
}

// hold keeps a copy of a frame, in place of an older one with the same index.
func (r *runs) hold(frame heldFrame) {
	before := len(r.held)
	r.held = slices.DeleteFunc(r.held, func(h heldFrame) bool {
		return h.from == frame.from && h.Index == frame.Index
	})
	if len(r.held) == maxHeld {
		r.held = slices.Delete(r.held, 0, 1)
	}
	r.sink.Count(ignored, int64(before-len(r.held)))
	frame.Samples = bytes.Clone(frame.Samples)
	r.held = append(r.held, frame)
}

// resume goes on with the pass, in a further run if the silence has ended the first.
func (r *runs) resume(from sender, at time.Time) {
	r.from = from
	r.silent = false
	r.flow.Resume(at)
	if !r.open && !r.parked {
		r.Skip(r.extent, recordedBefore)
	}
}

func (r *runs) startAfresh(from sender, reason string) {
	r.closeRun(reason)
	r.dropFlow()
	r.follow(from)
}

// isRival notes a frame of another sensor, and reports whether that one has been
// sending ever since the run's own was. If so, it does not take over at a halt.
func (r *runs) isRival(from sender, at time.Time) bool {
	seen, known := r.others[from]
	if !known || at.Sub(seen.last) >= r.quietTime() {
		seen.first = at
	}
	seen.last = at
	if r.others == nil || !known && len(r.others) == maxOthers {
		r.others = map[sender]activity{}
	}
	r.others[from] = seen
	return seen.first.Before(r.heard)
}
