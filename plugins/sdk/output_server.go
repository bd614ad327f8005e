package sdk

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// outputServer serves an [Output] to the agent. Its lock makes the calls come one at a time.
type outputServer struct {
	wire.UnimplementedOutputServer
	configure func([]byte) (Output, []*wire.Mistake)
	// reuseReadings is set by [ReuseReadings].
	reuseReadings bool

	mu      sync.Mutex
	output  Output
	open    bool
	sources sources
	memory  batchMemory
	stdout  bytes.Buffer
	// refusals is nil unless the output is a Resumer.
	refusals *refusalLog
}

func (s *outputServer) Configure(_ context.Context, c *wire.OutputConfig) (*wire.Configured, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	output, mistakes := s.configure(c.Settings)
	if len(mistakes) == 0 {
		s.output = output
	}
	_, isResumer := output.(Resumer)
	return &wire.Configured{Mistakes: mistakes, Idempotent: !isResumer}, nil
}

func (s *outputServer) Open(ctx context.Context, m *wire.OpenRequest) (*wire.Opened, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.output == nil {
		return nil, errors.New("the output is not configured")
	}
	if !s.open {
		if err := s.output.Open(ctx, OutputEnv{Name: m.Name, StateDir: m.StateDir, Stdout: &s.stdout}); err != nil {
			return nil, err
		}
		s.open = true
	}
	resumer, ok := s.output.(Resumer)
	if !ok {
		return &wire.Opened{}, nil
	}
	if s.refusals == nil {
		refusals, err := openRefusalLog(m.StateDir)
		if err != nil {
			return nil, err
		}
		s.refusals = refusals
	}
	return &wire.Opened{Mark: resumer.LastMark(), Refusals: s.refusals.pack()}, nil
}

func (s *outputServer) Write(ctx context.Context, m *wire.Batch) (*wire.Written, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	memory := &s.memory
	if !s.reuseReadings {
		memory = &batchMemory{}
	}
	records, err := s.sources.records(m, memory)
	if err != nil {
		return nil, err
	}
	if !s.open {
		return nil, errors.New("the output is not open")
	}
	s.stdout.Reset()
	b := &Batch{
		Records: records,
		Mark:    m.Mark,
		Lineage: Lineage{StoreID: m.StoreId, Generation: m.StoreGeneration},
		log:     s.refusals,
	}
	if s.refusals != nil {
		s.refusals.begin()
		defer s.refusals.end()
	}
	if err := s.output.Write(ctx, b); err != nil {
		return nil, err
	}
	written := &wire.Written{Stdout: bytes.Clone(s.stdout.Bytes())}
	for _, i := range slices.Sorted(maps.Keys(b.refused)) {
		refusal := &wire.Written_Refusal{Index: uint32(i), Reason: validText(b.refused[i])}
		written.Refusals = append(written.Refusals, refusal)
	}
	return written, nil
}

func (s *outputServer) Close(context.Context, *wire.Empty) (*wire.Empty, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.open {
		return &wire.Empty{}, nil
	}
	s.open = false
	return &wire.Empty{}, s.output.Close()
}
