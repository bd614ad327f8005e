package sdk

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Stream is an input that is not polled: it sends runs of fast samples as they come.
//
// It may also be a [Controller].
type Stream interface {
	// Describe checks the settings. It returns the shape of a run, and lines for
	// `rollcall check` to print. It must not touch the sensor or open a socket.
	Describe() (shape Shape, plan []string, err error)
	// Receive puts samples in the sink until ctx ends. After an error it is called
	// again. A run that is open when it returns is recorded as interrupted.
	Receive(ctx context.Context, sink Sink) error
}

// Sink takes a stream's runs. It is safe for concurrent use. Its methods block
// while the agent is behind, so what must never wait needs a buffer before it.
//
// The agent's is also a [PassSink].
type Sink interface {
	// Begin starts a run, at sample 0. The last one must have ended.
	Begin(shape Shape)
	// Append adds whole samples, packed as in [Block.Data], and copies them.
	Append(status uint32, samples []byte)
	// Skip records a hole of so many samples, so that later ones keep their place.
	Skip(samples int64, reason string)
	// End ends the run.
	End(reason string)
	// Count adds to a counter, such as "bad_frames", of the stream and of the run
	// that is open. Adding 0 makes a counter show.
	Count(name string, n int64)
}

// Interruption is a run that ended because the agent or the plugin did.
type Interruption struct {
	Start, Step float64 // of its axis
	Extent      int64   // its samples, stored or lost
}

type interruptionKey struct{}

// Interrupted tells Receive of the input's last run, if that was interrupted. A
// sensor that has gone on meanwhile is still on that run's axis.
func Interrupted(ctx context.Context) (last Interruption, ok bool) {
	last, _ = ctx.Value(interruptionKey{}).(Interruption)
	return last, last.Extent > 0
}

// Controller is a stream that takes `rollcall stream start` and `stop`. Its
// methods are called while Receive runs, and their errors reach the user.
type Controller interface {
	// Start returns once the run has begun.
	Start(ctx context.Context, o StartOptions) error
	// Stop returns once the run has ended.
	Stop(ctx context.Context) error
}

// StartOptions replace parts of the axis for one run. Nil keeps the setting.
type StartOptions struct {
	Start, Step *float64
}

// ServeStream runs the program as the input with this name, with one T for each
// input of that type.
func ServeStream[T any, P interface {
	*T
	Stream
}](name string, opts ...Option) {
	o := collect(opts)
	o.stream = true
	s := &streamServer{
		streams: map[uint32]*stream{},
		configure: func(object []byte) (Stream, []*wire.Mistake) {
			v, found := configured[T](o, object)
			return P(v), found
		},
	}
	serve[T](wire.KindInput, name, o, s.remove, func(g *grpc.Server) { wire.RegisterStreamServer(g, s) })
}

type streamServer struct {
	wire.UnimplementedStreamServer
	configure func([]byte) (Stream, []*wire.Mistake)

	mu      sync.Mutex
	streams map[uint32]*stream
}

type stream struct {
	Stream
	halted context.Context
	halt   context.CancelFunc
}

func (s *streamServer) Configure(_ context.Context, c *wire.StreamConfig) (*wire.StreamConfigured, error) {
	input, found := s.configure(c.Settings)
	out := &wire.StreamConfigured{}
	out.Mistakes = append(found, mistakes(guard(func() error { //nolint:gocritic // found is not used again
		shape, plan, err := input.Describe()
		out.Shape = packShape(shape)
		out.Plan = plan
		return err
	}))...)
	if len(out.Mistakes) == 0 {
		added := &stream{Stream: input}
		added.halted, added.halt = context.WithCancel(context.Background())
		s.mu.Lock()
		defer s.mu.Unlock()
		s.streams[c.Id] = added
	}
	return out, nil
}

func (s *streamServer) remove(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if in := s.streams[id]; in != nil {
		in.halt()
	}
	delete(s.streams, id)
}

func (s *streamServer) stream(id uint32) (*stream, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streams[id] == nil {
		return nil, fmt.Errorf("stream %d is not configured", id)
	}
	return s.streams[id], nil
}

func (s *streamServer) Receive(m *wire.StreamID, rpc grpc.ServerStreamingServer[wire.StreamItem]) error {
	in, err := s.stream(m.Id)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithValue(rpc.Context(), interruptionKey{}, Interruption{m.InterruptedStart, m.InterruptedStep, m.InterruptedExtent}))
	defer cancel()
	defer context.AfterFunc(in.halted, cancel)()
	// A send fails only when the agent has gone, and that ends ctx too.
	out := &sink{send: func(item *wire.StreamItem) { _ = rpc.Send(item) }}
	defer out.close()
	return in.Receive(ctx, out)
}

func (s *streamServer) Halt(_ context.Context, m *wire.StreamID) (*wire.Empty, error) {
	in, err := s.stream(m.Id)
	if err == nil {
		in.halt()
	}
	return &wire.Empty{}, err
}

func (s *streamServer) Command(ctx context.Context, m *wire.StreamCommand) (*wire.Empty, error) {
	in, err := s.stream(m.Id)
	if err != nil {
		return nil, err
	}
	controller, ok := in.Stream.(Controller)
	switch {
	case !ok:
		return nil, errors.New("this input takes no commands")
	case m.Stop:
		return &wire.Empty{}, controller.Stop(ctx)
	}
	return &wire.Empty{}, controller.Start(WithStartLength(ctx, m.Length), StartOptions{Start: m.Start, Step: m.Step})
}
