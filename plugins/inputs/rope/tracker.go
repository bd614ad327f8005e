package rope

import (
	"net/netip"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// sender tells two sensors apart. A port is no part of it, as a restart may change that.
type sender struct {
	ip      netip.Addr
	address uint64
}

// logFunc writes a line to the plugin's log.
type logFunc func(format string, args ...any)

// tracker follows the frames of one sensor at a time, and decides when a run halts or ends:
// at a restart (this file), after a silence (silence.go), and by command (requests.go).
// It does no I/O and reads no clock.
//
// Frames outside a run pass through a sequencer too, with the recorder muted. That distinguishes the trailing
// frames of a stopped run, which continue its index, from those of a sensor that has started afresh.
type tracker struct {
	sink     sdk.PassSink
	rules    sequence.Rules
	recorder *recorder
	// These are shared with the recorder.
	run    *run
	losses *lossCounter

	sequencer      *sequence.Sequencer // nil while no sensor is followed
	sensor         sender
	lastHeard      time.Time
	freezeEndedAt  time.Time // when this process last woke from a freeze
	heardSinceStop bool      // a frame has come since the last run was stopped

	silent bool // the sensor has paused in a pass that may go on
	held   heldFrames
	others otherSensors
}

func newTracker(in *input, sink sdk.PassSink, logf logFunc) *tracker {
	losses := &lossCounter{sink: sink}
	latest := &run{
		sink:       sink,
		logf:       logf,
		timeouts:   in.timeouts,
		sampleSize: in.shape.SampleSize(),
		losses:     losses,
		pass:       in.pass,
	}
	return &tracker{
		sink:  sink,
		rules: in.rules,
		recorder: &recorder{
			sink:        sink,
			run:         latest,
			shape:       in.shape,
			defaultPass: in.pass,
			encoder:     in.encoder,
			auto:        in.StartOn == "auto",
		},
		run:    latest,
		losses: losses,
		held:   heldFrames{sink: sink},
		others: otherSensors{quietTime: in.timeouts.quiet()},
	}
}

// push takes a valid frame.
func (t *tracker) push(from sender, a sequence.Arrival) {
	if t.recorder.requested != nil && (t.silent || t.run.halted && !t.run.hasFrames) {
		t.endAndUnfollow(startedDuringHaltReason)
	}
	if t.silent {
		t.pushAfterSilence(from, a)
		return
	}
	if t.sequencer == nil {
		t.follow(from)
	}
	if from != t.sensor {
		t.others.note(from, a.At)
		t.sink.Count(counterIgnored, 1)
		return
	}

	t.lastHeard = a.At
	t.heardSinceStop = true
	t.losses.sinceLastFrame = 0
	t.sequencer.Push(a)
	t.handleBreak()

	if t.run.resampler != nil && t.run.open && t.run.hasFrames {
		mustStop := t.recorder.checkTravel(a.At)
		if mustStop {
			t.stop(backwardsReason)
		}
	}
}

// addDropped takes the number of datagrams that this machine has dropped.
func (t *tracker) addDropped(counter string, n int64) {
	if n == 0 {
		return
	}
	t.losses.addDropped(counter, n)
	if t.sequencer != nil {
		t.sequencer.Missed(n)
	}
}

// addDamaged takes a datagram that is not a valid frame.
func (t *tracker) addDamaged(at time.Time) {
	t.losses.addDamaged(at)
	if t.run.open {
		t.losses.flush()
	}
}

// busy reports whether frames are coming, or wait to be stored or counted.
func (t *tracker) busy() bool { return t.sequencer != nil && !t.silent || t.losses.uncounted > 0 }

// tick does what is due by now: it counts losses, gives up on missing frames, and detects silence.
func (t *tracker) tick(now time.Time) {
	runMayBegin := t.sequencer != nil && !t.recorder.muted && !t.silent
	if !runMayBegin && now.Sub(t.losses.firstUncountedAt) >= leadTime {
		t.losses.flush()
	}
	if t.sequencer != nil {
		t.sequencer.Tick(now)
		t.handleBreak()
	}
	t.checkSilence(now)
}

// flush stores or counts all that waits, when the input stops.
func (t *tracker) flush() {
	if t.sequencer != nil {
		t.sequencer.Close()
		t.unfollow()
	}
	t.recorder.flush()
}

// follow gives a sensor a new sequencer.
func (t *tracker) follow(from sender) {
	t.sequencer = sequence.New(t.rules, t.recorder)
	t.sensor = from
	t.silent = false
	t.recorder.parked = false
	t.recorder.restarted = false
	t.recorder.muted = !t.recorder.auto && !t.run.open && t.recorder.requested == nil
}

// unfollow drops the sequencer, with any frames that still wait in it.
func (t *tracker) unfollow() {
	t.held.discard()
	t.sequencer = nil
	t.silent = false
	t.recorder.parked = false
}

// endAndUnfollow ends the run, if one is open, so that the next frame starts afresh.
func (t *tracker) endAndUnfollow(reason string) {
	t.recorder.closeRun(reason)
	t.unfollow()
}

// handleBreak ends the run if the sensor's index no longer belongs to it, and follows what comes after.
func (t *tracker) handleBreak() {
	reason, successors := t.sequencer.Broken()
	if reason == "" {
		return
	}
	t.recorder.flushResampler()
	// A sensor that starts again after a whole pass, or after a halt, has only begun the next.
	nextPass := t.run.whole() || t.run.halted
	t.breakOff(reason, !nextPass || reason == sequence.LappedReason)
	t.replay(successors)
}

// breakOff ends the run and follows its sensor anew. In mid-pass, that is counted as a restart.
func (t *tracker) breakOff(reason string, midPass bool) {
	restart := t.run.open && midPass && t.recorder.requested == nil
	if restart {
		t.run.logf("the run has ended, because %s", reason)
	}
	t.recorder.closeRun(reason)
	t.follow(t.sensor)

	if !restart {
		return
	}
	if t.recorder.muted {
		// No run follows that could count the restart, so it is counted now.
		t.sink.Count(counterRestarts, 1)
		return
	}
	t.recorder.restarted = true
}

// replay pushes frames that came earlier, without changing when the sensor was last heard.
func (t *tracker) replay(frames []sequence.Arrival) {
	lastHeard := t.lastHeard
	for _, a := range frames {
		t.push(t.sensor, a)
	}
	t.lastHeard = lastHeard
}
