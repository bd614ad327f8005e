package sdk

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// processorServer serves a [Processor] to the agent. Its lock makes the calls come one at a time.
type processorServer[T any, P interface {
	*T
	Processor
}] struct {
	wire.UnimplementedProcessorServer
	options options

	mu        sync.Mutex
	instances map[uint32]*instance[T]
}

// instance is one [[processors.name]] table.
type instance[T any] struct {
	configured *T
	sources    sources
	checkers   map[uint32][]*T // by source, then by point
}

func (s *processorServer[T, P]) Configure(_ context.Context, c *wire.ProcessorConfig) (*wire.Configured, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v, mistakes := newConfigured[T](s.options, c.Settings)
	if len(mistakes) == 0 {
		s.instances[c.Id] = &instance[T]{configured: v, sources: sources{}, checkers: map[uint32][]*T{}}
	}
	return &wire.Configured{Mistakes: mistakes}, nil
}

func (s *processorServer[T, P]) remove(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.instances, id)
}

func (s *processorServer[T, P]) Check(_ context.Context, m *wire.Checks) (*wire.Verdicts, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.instances[m.Processor]
	if in == nil {
		return nil, fmt.Errorf("processor %d is not configured", m.Processor)
	}
	in.sources.add(m.NewSources)
	for _, source := range m.NewSources.GetSources() {
		in.checkers[source.Id] = make([]*T, len(in.sources[source.Id].Points))
	}
	values, err := unpackValues(m.Values)
	if err != nil {
		return nil, err
	}
	verdicts := &wire.Verdicts{}
	for i, value := range values {
		id := m.Sources[i]
		point := m.Points[i]
		source := in.sources[id]
		checkers := in.checkers[id]
		if checkers[point] == nil {
			checkers[point] = new(*in.configured)
		}
		o := Observation{
			Source: source,
			Point:  source.Points[point],
			Slot:   wire.Time(m.Slots[i]),
			Value:  value,
			Live:   m.Live,
		}
		if err := catchPanic(func() error { return P(checkers[point]).Check(o) }); err != nil {
			problem := Problem{Quality: checkQuality(err), Reason: err.Error()}
			verdicts.Problems = append(verdicts.Problems, packProblem(i, problem))
		}
	}
	return verdicts, nil
}

// checkQuality returns the quality that an error of Check gives a value. Uncertain means that it was not checked.
func checkQuality(err error) Quality {
	e, ok := errors.AsType[qualityError](err)
	if ok && e.quality.WorseThan(Good) && e.quality != BadResourceUnavailable {
		return e.quality
	}
	return Uncertain
}
