package sdk

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Processor checks the values of one point of one device. Each such point gets
// its own shallow copy of the configured struct, so unexported fields can hold
// what the check remembers. After a restart or a reload, a new copy is first
// given the point's last Good value, and the verdict on that is ignored. So is
// the verdict on a value that is given late because this processor or an earlier one was down.
//
// A series from the past, such as an import, is checked in the order of its
// slots by further copies, which are then dropped. It never reaches the copy
// that checks the polls.
//
// It may also be a [Validator].
type Processor interface {
	// Check passes a value by returning nil. An error from [Errorf] makes the
	// value suspect, with that quality and reason. Any other error, a panic or
	// BadResourceUnavailable leaves it unchecked, which is Uncertain, and it is
	// checked again later. Calls come one at a time.
	Check(o Observation) error
}

// Observation is a value that has been Good so far.
type Observation struct {
	Source *Source
	Point  Point
	Slot   time.Time
	Value  Value
	// Live is true for the next value of the series that this copy follows, such
	// as a scheduled poll. Any other value, such as one for `rollcall read`,
	// must not change what the check remembers.
	Live bool
}

// ServeProcessor runs the program as the processor with this name.
func ServeProcessor[T any, P interface {
	*T
	Processor
}](name string, opts ...Option) {
	o := collect(opts)
	s := &processorServer[T, P]{options: o, instances: map[uint32]*instance[T]{}}
	serve[T](wire.KindProcessor, name, o, s.remove, func(g *grpc.Server) { wire.RegisterProcessorServer(g, s) })
}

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
	v, found := configured[T](s.options, c.Settings)
	if len(found) == 0 {
		s.instances[c.Id] = &instance[T]{configured: v, sources: sources{}, checkers: map[uint32][]*T{}}
	}
	return &wire.Configured{Mistakes: found}, nil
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
		if err := guard(func() error { return P(checkers[point]).Check(o) }); err != nil {
			verdicts.Problems = append(verdicts.Problems, packProblem(i, Problem{Quality: verdict(err), Reason: err.Error()}))
		}
	}
	return verdicts, nil
}

func verdict(err error) Quality {
	if e, ok := errors.AsType[qualityError](err); ok && e.quality.WorseThan(Good) && e.quality != BadResourceUnavailable {
		return e.quality
	}
	return Uncertain
}
