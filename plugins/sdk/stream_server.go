package sdk

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// streamServer serves a [Stream] to the agent.
type streamServer struct {
	wire.UnimplementedStreamServer
	configure func([]byte) (Stream, []*wire.Mistake)

	mu      sync.Mutex
	streams map[uint32]*stream
}

type stream struct {
	Stream
	stopped context.Context
	stop    context.CancelFunc
}

func (s *streamServer) Configure(_ context.Context, c *wire.StreamConfig) (*wire.StreamConfigured, error) {
	input, mistakes := s.configure(c.Settings)
	out := &wire.StreamConfigured{Mistakes: mistakes}
	err := catchPanic(func() error {
		shape, plan, err := input.Describe()
		out.Shape = packShape(shape)
		out.Plan = plan
		return err
	})
	out.Mistakes = append(out.Mistakes, packMistakes(err)...)
	if len(out.Mistakes) > 0 {
		return out, nil
	}

	stopped, stop := context.WithCancel(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams[c.Id] = &stream{Stream: input, stopped: stopped, stop: stop}
	return out, nil
}

func (s *streamServer) remove(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if in := s.streams[id]; in != nil {
		in.stop()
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
	interruption := Interruption{Start: m.InterruptedStart, Step: m.InterruptedStep, Extent: m.InterruptedExtent}
	ctx := context.WithValue(rpc.Context(), interruptionKey{}, interruption)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unregister := context.AfterFunc(in.stopped, cancel)
	defer unregister()

	// A send fails only when the agent has gone, and that ends ctx too.
	out := &sink{send: func(item *wire.StreamItem) { _ = rpc.Send(item) }}
	defer out.close()
	return in.Receive(ctx, out)
}

func (s *streamServer) Halt(_ context.Context, m *wire.StreamID) (*wire.Empty, error) {
	in, err := s.stream(m.Id)
	if err != nil {
		return nil, err
	}
	in.stop()
	return &wire.Empty{}, nil
}

func (s *streamServer) Command(ctx context.Context, m *wire.StreamCommand) (*wire.Empty, error) {
	in, err := s.stream(m.Id)
	if err != nil {
		return nil, err
	}
	controller, ok := in.Stream.(Controller)
	if !ok {
		return nil, errors.New("this input takes no commands")
	}
	if m.Stop {
		return &wire.Empty{}, controller.Stop(ctx)
	}
	ctx = WithStartLength(ctx, m.Length)
	return &wire.Empty{}, controller.Start(ctx, StartOptions{Start: m.Start, Step: m.Step})
}
