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

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/encoder"
	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/frame"
	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/udp"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// drainEvery is how long frames gather in the buffer. Waking for each one would
// cost more than parsing it.
const drainEvery = 10 * time.Millisecond

// freezeTime is how late a wake-up must be to show that this process was frozen.
const freezeTime = time.Second

// shownBytes is how much of a refused datagram the log shows.
const shownBytes = 16

const outsideRun = "no run is under way, and `rollcall stream start` begins one"

// station is an input while it receives.
type station struct {
	*input
	socket     *udp.Socket
	closed     chan struct{}
	commanded  chan struct{} // wakes work, since a command can change when a run is due to end
	commanding sync.Mutex    // held for the whole of a command

	mu      sync.Mutex
	over    bool // the sink is no longer ours
	runs    *runs
	awaited *awaited
	logged  map[string]bool // the troubles that have had their line in the log
	wakeAt  time.Time       // when the next drain is due, while frames are coming

	loggedAtRun int // how many runs had begun when frames outside one were last logged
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
	s := &station{
		input:     in,
		socket:    socket,
		closed:    make(chan struct{}),
		commanded: make(chan struct{}, 1),
		logged:    map[string]bool{},
	}
	s.runs = newRuns(in, passSink, s.logf)
	if last, ok := sdk.Interrupted(ctx); ok {
		s.runs.recall(last)
	}
	if warning != "" {
		s.logf("%s", warning)
	}
	in.station.Store(s)
	defer in.station.Store(nil)
	for _, name := range []string{sequence.Bad, kernelDrops, bufferDrops, sequence.Repeated, sequence.Late, ignored, foreign, restarts} {
		sink.Count(name, 0)
	}
	if in.encoder.Bits > 0 {
		sink.Count(encoder.Standing, 0)
	}

	defer context.AfterFunc(ctx, socket.Close)()
	go func() {
		defer close(s.closed)
		err = socket.Receive()
	}()
	s.work()
	socket.Close()
	if ctx.Err() == nil {
		return fmt.Errorf("receiving on %s: %w", in.Listen, err)
	}
	return nil
}

// work drains the buffer until the socket closes, and sleeps while the sensor does.
func (s *station) work() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for wake := s.socket.Ready(); ; {
		select {
		case <-wake:
		case <-timer.C:
		case <-s.commanded:
		case <-s.closed:
			_ = s.do(func() {
				s.over = true
				s.runs.flush()
			})
			return
		}
		_ = s.do(func() {
			wake = s.socket.Ready()
			if s.runs.busy() {
				wake = nil
				timer.Reset(drainEvery)
				s.wakeAt = time.Now().Add(drainEvery)
			} else if deadline, ok := s.runs.deadline(); ok {
				timer.Reset(time.Until(deadline))
			}
		})
	}
}

// do calls f with the state to itself, after all that has been received so far.
func (s *station) do(f func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over {
		return errNotListening
	}
	batch := s.socket.Take()
	if !s.wakeAt.IsZero() && batch.Until.Sub(s.wakeAt) >= freezeTime {
		s.runs.thaw(batch.Until)
	}
	s.wakeAt = time.Time{}
	for i := range batch.Datagrams {
		d := &batch.Datagrams[i]
		// Time passes as it did on arrival, so a backlog is not taken for silence.
		s.runs.tick(d.At)
		s.runs.missed(kernelDrops, d.KernelDrops)
		s.take(d)
	}
	s.runs.missed(kernelDrops, batch.KernelDrops)
	s.runs.missed(bufferDrops, batch.BufferDrops)
	if batch.BufferDrops > 0 {
		s.runs.heard = batch.Until // the sensor was not silent
	}
	s.runs.tick(batch.Until)
	if s.awaited != nil && s.awaited.exchange == &s.start && s.runs.asked == nil {
		s.acknowledge() // its frames show that the sensor has started
	}
	f()
	return nil
}

func (s *station) take(d *udp.Datagram) {
	sink := s.runs.sink
	allowed := len(s.allowed) == 0 || slices.ContainsFunc(s.allowed, func(p netip.Prefix) bool { return p.Contains(d.From) })
	switch a := s.awaited; {
	case a != nil && (allowed || d.From == a.from) && bytes.Equal(d.Data, a.ack):
		s.acknowledge()
		return
	case !allowed:
		sink.Count(foreign, 1)
		s.logOnce(d, "its sender is not in allow")
		return
	case d.Oversize:
		s.runs.damaged(d.At)
		s.logOnce(d, "it is longer than frame.max_size")
		return
	case bytes.Equal(d.Data, s.start.ack), bytes.Equal(d.Data, s.stop.ack):
		sink.Count(ignored, 1)
		return
	}
	s.takeFrame(d)
}

func (s *station) takeFrame(d *udp.Datagram) {
	// Parsing turns the samples' bytes round, and the log shows them as they came.
	var head [shownBytes]byte
	shown := udp.Datagram{From: d.From, Data: head[:copy(head[:], d.Data)]}
	switch f, err := s.layout.Parse(d.Data); {
	case errors.Is(err, frame.ErrNotData):
		s.runs.sink.Count(ignored, 1)
		s.logOnce(&shown, "its function is not frame.data_function, or it holds no samples")
	case err != nil:
		s.runs.damaged(d.At)
		s.logOnce(&shown, err.Error())
	case s.SensorAddress != nil && f.Address != uint64(*s.SensorAddress):
		s.runs.sink.Count(ignored, 1)
		s.logOnce(&shown, "its address is not sensor_address")
	default:
		from := sender{d.From, f.Address}
		s.runs.push(from, sequence.Arrival{Frame: f, At: d.At})
		if from != s.runs.from {
			s.logOnce(&shown, "the run under way is another sensor's")
		} else if s.runs.muted && s.runs.asked == nil {
			// Rope may be passing unrecorded, which is worth a line after each run.
			if s.loggedAtRun != s.runs.begun {
				s.loggedAtRun = s.runs.begun
				delete(s.logged, outsideRun)
			}
			s.logOnce(&shown, outsideRun)
		}
	}
}

// logOnce explains the first refusal of each kind, which is what setting up a new sensor needs.
func (s *station) logOnce(d *udp.Datagram, why string) {
	if !s.logged[why] {
		s.logged[why] = true
		s.logf("refused a datagram from %v that starts [% X]: %s; more like it are only counted", d.From, bytes.Clone(d.Data[:min(len(d.Data), shownBytes)]), why)
	}
}

func (s *station) logf(format string, args ...any) {
	log.Printf("rope on %s: %s", s.Listen, fmt.Sprintf(format, args...))
}
