package rope

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/frame"
	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/udp"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// drainInterval is how long frames gather in the buffer. Waking for each one would
// cost more than parsing it.
const drainInterval = 10 * time.Millisecond

// freezeTime is how late a wake-up must be to show that this process was frozen.
const freezeTime = time.Second

// loggedBytes is how much of a refused datagram the log shows.
const loggedBytes = 16

const outsideRunReason = "no run is under way, and `rollcall stream start` begins one"

// session is an input while it receives. It has two goroutines: the socket's fills the
// buffer, and drainLoop empties it into the tracker. Commands come on their callers' goroutines.
type session struct {
	*input
	socket    *udp.Socket
	closed    chan struct{} // closed when the socket's goroutine has ended
	commanded chan struct{} // wakes drainLoop, since a command can change when a run is due to end
	commandMu sync.Mutex    // held for the whole of a command

	// mu guards the rest. Take it through withState.
	mu      sync.Mutex
	ended   bool // the sink may no longer be used
	tracker *tracker
	pending *pendingCommand
	drops   dropWatch
	wakeAt  time.Time // when the next drain is due, while frames are coming

	logged      map[string]bool // the reasons for refusal that have had their line in the log
	loggedAtRun int             // how many runs had begun when frames outside one were last logged
}

// Receive listens, and puts runs in the sink until ctx ends.
func (in *input) Receive(ctx context.Context, sink sdk.Sink) error {
	passSink, ok := sink.(sdk.PassSink)
	if !ok {
		return errors.New("the sink cannot record passes")
	}
	socket, warning, err := udp.Listen(in.Listen, udp.Options{
		MaxDatagram:  in.Frame.MaxSize,
		Queue:        int(in.Buffer),
		SocketBuffer: int(in.SocketBuffer),
	})
	if err != nil {
		return fmt.Errorf("opening the port for the sensor's frames: %w", err)
	}

	s := newSession(in, socket, passSink)
	if last, ok := sdk.Interrupted(ctx); ok {
		s.tracker.run.restore(in.shape.Axis, last)
	}
	if warning != "" {
		s.logf("%s", warning)
	}
	in.session.Store(s)
	defer in.session.Store(nil)
	declareCounters(sink, in.encoder.Bits > 0)

	stopClosing := context.AfterFunc(ctx, socket.Close)
	defer stopClosing()
	var receiveErr error
	go func() {
		defer close(s.closed)
		receiveErr = socket.Receive()
	}()
	s.drainLoop()
	socket.Close()

	if ctx.Err() == nil {
		return fmt.Errorf("receiving on %s: %w", in.Listen, receiveErr)
	}
	return nil
}

func newSession(in *input, socket *udp.Socket, sink sdk.PassSink) *session {
	s := &session{
		input:     in,
		socket:    socket,
		closed:    make(chan struct{}),
		commanded: make(chan struct{}, 1),
		logged:    map[string]bool{},
	}
	s.tracker = newTracker(in, sink, s.logf)
	return s
}

// drainLoop drains the buffer until the socket closes. It sleeps while no frames are coming.
func (s *session) drainLoop() {
	timer := time.NewTimer(0)
	defer timer.Stop()

	ready := s.socket.Ready()
	for {
		select {
		case <-ready:
		case <-timer.C:
		case <-s.commanded:
		case <-s.closed:
			_ = s.withState(func() {
				s.ended = true
				s.tracker.flush()
			})
			return
		}
		// Only this loop ends the session, so withState cannot fail here.
		_ = s.withState(func() { ready = s.scheduleDrain(timer) })
	}
}

// scheduleDrain sets the timer for the next drain, and returns the channel on which a datagram wakes
// the loop before that. The channel is nil while frames are coming, so that they gather in the buffer.
func (s *session) scheduleDrain(timer *time.Timer) <-chan struct{} {
	if s.tracker.busy() {
		timer.Reset(drainInterval)
		s.wakeAt = time.Now().Add(drainInterval)
		return nil
	}
	if deadline, ok := s.tracker.deadline(); ok {
		timer.Reset(time.Until(deadline))
	}
	return s.socket.Ready()
}

// withState locks the session, hands all that has been received so far to the tracker, and then calls f.
func (s *session) withState(f func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return errNotListening
	}
	s.drain()
	f()
	return nil
}

func (s *session) drain() {
	batch := s.socket.Take()
	if !s.wakeAt.IsZero() && batch.Until.Sub(s.wakeAt) >= freezeTime {
		s.tracker.noteFreeze(batch.Until)
	}
	s.wakeAt = time.Time{}

	for i := range batch.Datagrams {
		d := &batch.Datagrams[i]
		// Time passes as it did on arrival, so a backlog is not taken for silence.
		s.tracker.tick(d.At)
		s.tracker.addDropped(counterKernelDrops, d.KernelDrops)
		if line := s.drops.observe(d); line != "" {
			s.logf("%s", line)
		}
		s.handleDatagram(d)
	}

	s.tracker.addDropped(counterKernelDrops, batch.KernelDrops)
	s.tracker.addDropped(counterBufferDrops, batch.BufferDrops)
	if batch.BufferDrops > 0 {
		// The sensor was not silent.
		s.tracker.lastHeard = batch.Until
	}
	s.tracker.tick(batch.Until)

	if s.pending != nil && s.pending.exchange == &s.start && s.tracker.recorder.requested == nil {
		// Frames have begun the run, which shows that the sensor has started even without an acknowledgement.
		s.acknowledge()
	}
}

func (s *session) handleDatagram(d *udp.Datagram) {
	allowed := s.allows(d.From)
	switch {
	case s.pending != nil && (allowed || d.From == s.pending.from) && bytes.Equal(d.Data, s.pending.ack):
		s.acknowledge()
	case !allowed:
		s.tracker.sink.Count(counterForeign, 1)
		s.logRefusal(d, "its sender is not in allow")
	case d.Oversize:
		s.tracker.addDamaged(d.At)
		s.logRefusal(d, "it is longer than frame.max_size")
	case bytes.Equal(d.Data, s.start.ack), bytes.Equal(d.Data, s.stop.ack):
		s.tracker.sink.Count(counterIgnored, 1)
	default:
		s.handleFrame(d)
	}
}

func (in *input) allows(ip netip.Addr) bool {
	if len(in.allowed) == 0 {
		return true
	}
	return slices.ContainsFunc(in.allowed, func(network netip.Prefix) bool { return network.Contains(ip) })
}

func (s *session) handleFrame(d *udp.Datagram) {
	// Parse swaps the samples' bytes in place, so a copy is kept to log them as they arrived.
	var head [loggedBytes]byte
	n := copy(head[:], d.Data)
	original := udp.Datagram{From: d.From, Data: head[:n]}

	f, err := s.layout.Parse(d.Data)
	if errors.Is(err, frame.ErrNotData) {
		s.tracker.sink.Count(counterIgnored, 1)
		s.logRefusal(&original, "its function is not frame.data_function, or it holds no samples")
		return
	}
	if err != nil {
		s.tracker.addDamaged(d.At)
		s.logRefusal(&original, err.Error())
		return
	}
	if s.SensorAddress != nil && f.Address != uint64(*s.SensorAddress) {
		s.tracker.sink.Count(counterIgnored, 1)
		s.logRefusal(&original, "its address is not sensor_address")
		return
	}

	from := sender{ip: d.From, address: f.Address}
	s.tracker.push(from, sequence.Arrival{Frame: f, At: d.At})
	if from != s.tracker.sensor {
		s.logRefusal(&original, "the run under way is another sensor's")
		return
	}

	recorder := s.tracker.recorder
	if recorder.muted && recorder.requested == nil {
		// Rope may be passing unrecorded, which is worth a line after each run.
		if s.loggedAtRun != recorder.runsBegun {
			s.loggedAtRun = recorder.runsBegun
			delete(s.logged, outsideRunReason)
		}
		s.logRefusal(&original, outsideRunReason)
	}
}

// logRefusal logs the first refused datagram for each reason, which helps when a new sensor is being set up.
func (s *session) logRefusal(d *udp.Datagram, reason string) {
	if s.logged[reason] {
		return
	}
	s.logged[reason] = true
	// The copy keeps the caller's buffer, which is made for every frame, off the heap.
	head := bytes.Clone(d.Data[:min(len(d.Data), loggedBytes)])

	s.logf("refused a datagram from %v that starts [% X]: %s; more like it are only counted", d.From, head, reason)
}

func (s *session) logf(format string, args ...any) {
	log.Printf("rope on %s: %s", s.Listen, fmt.Sprintf(format, args...))
}
