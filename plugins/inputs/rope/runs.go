package rope

import (
	"net/netip"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/encoder"
	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The counters, besides those of package sequence.
const (
	kernelDrops = "kernel_drops"
	bufferDrops = "buffer_drops"
	ignored     = "ignored"
	foreign     = "foreign"
	restarts    = "restarts"
)

// leadTime is how long before a run a damaged datagram can have been one of its first frames.
const leadTime = 500 * time.Millisecond

// sender tells two sensors apart. A port is no part of it, as a restart may change that.
type sender struct {
	ip      netip.Addr
	address uint64
}

// runs decides when runs begin and end. It does no I/O and reads no clock.
//
// Frames outside a run pass through a sequencer too, muted, because that is
// what tells the trail of a stopped run from a sensor that has started afresh.
type runs struct {
	sink        sdk.PassSink
	shape       sdk.Shape
	rules       sequence.Rules
	encoder     encoder.Rules
	timeouts    timeouts
	defaultPass sdk.Pass
	auto        bool
	logf        func(format string, args ...any)

	begun    int       // the number of runs so far
	open     bool      // between the sink's Begin and End
	openedAt time.Time // when the latest run was asked for
	fed      bool      // the open run has had a frame
	halted   bool      // the sink has been told of a halt, and the rope has not moved since
	asked    *request  // the run that a start command awaits

	axis   sdk.Axis // of the latest run
	pass   sdk.Pass // what it has to cover
	extent int64    // its samples, stored or lost

	unplaced   bool            // the latest run has the counter restarts
	unfinished *unfinishedPass // the pass of which a new run may be the rest, or nil

	tail    int64 // datagrams damaged or dropped since the last frame
	early   int64 // damaged ones outside a run that are not counted yet
	earlyAt time.Time

	flow      *sequence.Sequencer // nil while no sensor is followed
	from      sender
	heard     time.Time
	thawed    time.Time // when this process last woke from a freeze
	muted     bool
	trailed   bool // a frame has come since the flow was muted
	restarted bool // the flow began where another broke off

	silent bool // the flow has paused in a pass that may go on
	held   []heldFrame
	others map[sender]activity

	resampler *encoder.Resampler // nil without an encoder
	advanced  time.Time          // when it last showed new rope in the open run
	parked    bool               // the run has ended, and the encoder can begin another
	wayBack   *encoder.WayBack   // watches the frames after a stop, if passes begin by themselves
}

func newRuns(in *input, sink sdk.PassSink, logf func(format string, args ...any)) *runs {
	return &runs{
		sink:        sink,
		shape:       in.shape,
		rules:       in.rules,
		encoder:     in.encoder,
		timeouts:    in.timeouts,
		defaultPass: in.pass,
		auto:        in.StartOn == "auto",
		logf:        logf,
		pass:        in.pass,
	}
}

// recall takes a run that the end of the agent or the input interrupted for the latest one.
func (r *runs) recall(last sdk.Interruption) {
	r.axis = r.shape.Axis
	r.axis.Start = last.Start
	r.axis.Step = last.Step
	r.extent = last.Extent
	r.noteUnfinished()
}

func (r *runs) push(from sender, a sequence.Arrival) {
	if r.asked != nil && (r.silent || r.halted && !r.fed) {
		r.endHalted()
	}
	if r.silent {
		r.pushAfterSilence(from, a)
		return
	}
	if r.flow == nil {
		r.follow(from)
	}
	if from != r.from {
		r.isRival(from, a.At)
		r.sink.Count(ignored, 1)
		return
	}
	r.heard = a.At
	r.trailed = true
	r.tail = 0
	r.flow.Push(a)
	r.mend()
	if r.resampler != nil && r.open && r.fed {
		r.watchTravel(a.At)
	}
}

func (r *runs) follow(from sender) {
	r.flow = sequence.New(r.rules, r)
	r.from = from
	r.silent = false
	r.parked = false
	r.restarted = false
	r.muted = !r.auto && !r.open && r.asked == nil
}

// missed tells of datagrams that this machine dropped.
func (r *runs) missed(counter string, n int64) {
	if n == 0 {
		return
	}
	r.sink.Count(counter, n)
	r.tail += n
	if r.flow != nil {
		r.flow.Missed(n)
	}
}

// damaged tells of a datagram that is no frame. Outside a run it is counted
// late, so that a run that begins with a hole can have it among its own.
func (r *runs) damaged(at time.Time) {
	if r.early == 0 {
		r.earlyAt = at
	}
	r.tail++
	r.early++
	if r.open {
		r.countEarly()
	}
}

func (r *runs) countEarly() {
	if r.early > 0 {
		r.sink.Count(sequence.Bad, r.early)
		r.early = 0
	}
}

// busy reports whether frames are coming, or wait to be stored or counted.
func (r *runs) busy() bool { return r.flow != nil && !r.silent || r.early > 0 }

func (r *runs) tick(now time.Time) {
	if (r.flow == nil || r.muted || r.silent) && now.Sub(r.earlyAt) >= leadTime {
		r.countEarly()
	}
	if r.flow != nil {
		r.flow.Tick(now)
		r.mend()
	}
	r.watchSilence(now)
}

// mend ends the run if its flow broke off, and follows what comes after.
func (r *runs) mend() {
	reason, heirs := r.flow.Broken()
	if reason == "" {
		return
	}
	r.flushResampler()
	// A sensor that starts again after a whole pass, or after a halt, has only begun the next.
	nextPass := r.whole() || r.halted
	r.breakOff(reason, !nextPass || reason == sequence.LappedReason)
	r.replay(heirs)
}

// breakOff ends the run and follows its sensor anew. In mid-pass, that is counted as a restart.
func (r *runs) breakOff(reason string, midPass bool) {
	restart := r.open && midPass && r.asked == nil
	if restart {
		r.logf("the run has ended, because %s", reason)
	}
	r.closeRun(reason)
	r.follow(r.from)
	r.restarted = restart && !r.muted
	if restart && r.muted {
		r.sink.Count(restarts, 1) // no run follows to count it in
	}
}

func (r *runs) replay(frames []sequence.Arrival) {
	heard := r.heard
	for _, a := range frames {
		r.push(r.from, a)
	}
	r.heard = heard
}

// flush stores or counts all that waits, when the input stops.
func (r *runs) flush() {
	if r.flow != nil {
		r.abandon()
	}
	r.flushResampler()
	r.countEarly()
	if !r.open {
		return
	}
	r.checkOriginAtEnd()
	if doubt := r.endDoubt(); doubt != "" {
		r.sink.Halted(doubt) // the agent ends the run, and puts this in the reason
	}
}

func (r *runs) flushResampler() {
	if r.resampler != nil && (r.open || r.parked) {
		r.resampler.Flush()
	}
}

// abandon stores what still waits in the flow, and stops following it.
func (r *runs) abandon() {
	r.flow.Close()
	r.dropFlow()
}

func (r *runs) dropFlow() {
	if len(r.held) > 0 {
		r.sink.Count(ignored, int64(len(r.held)))
	}
	r.held = nil
	r.flow = nil
	r.silent = false
	r.parked = false
}
