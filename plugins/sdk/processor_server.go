package sdk

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// processorServer serves a processor with the settings T to the agent. Its lock makes the calls come one at a time.
type processorServer[T any] struct {
	wire.UnimplementedProcessorServer
	options    options
	newChecker func(configured *T) DeviceProcessor

	mu        sync.Mutex
	instances map[uint32]*instance[T]
}

// instance is one [[processors.name]] table.
type instance[T any] struct {
	configured *T
	sources    sources
	checkers   map[uint32]DeviceProcessor // by source
}

func (s *processorServer[T]) Configure(_ context.Context, c *wire.ProcessorConfig) (*wire.Configured, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v, mistakes := newConfigured[T](s.options, c.Settings)
	if len(mistakes) == 0 {
		s.instances[c.Id] = &instance[T]{configured: v, sources: sources{}, checkers: map[uint32]DeviceProcessor{}}
	}
	return &wire.Configured{Mistakes: mistakes}, nil
}

func (s *processorServer[T]) remove(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.instances, id)
}

// instanceWith returns an instance, after giving it a message's new sources.
func (s *processorServer[T]) instanceWith(id uint32, newSources *wire.Sources) (*instance[T], error) {
	in := s.instances[id]
	if in == nil {
		return nil, fmt.Errorf("processor %d is not configured", id)
	}
	in.sources.add(newSources)
	for _, source := range newSources.GetSources() {
		in.checkers[source.Id] = s.newChecker(in.configured)
	}
	return in, nil
}

func (s *processorServer[T]) Check(_ context.Context, m *wire.Checks) (*wire.Verdicts, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	in, err := s.instanceWith(m.Processor, m.NewSources)
	if err != nil {
		return nil, err
	}
	run, err := newCheckRun(m.Values, m.Live)
	if err != nil {
		return nil, err
	}

	for i, id := range m.Sources {
		point := int(m.Points[i])
		run.check(in.checkers[id], in.sources[id], m.Slots[i], point, point+1)
	}
	return run.finish()
}

func (s *processorServer[T]) CheckReadings(_ context.Context, m *wire.ReadingChecks) (*wire.Verdicts, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	in, err := s.instanceWith(m.Processor, m.NewSources)
	if err != nil {
		return nil, err
	}
	run, err := newCheckRun(m.Values, m.Live)
	if err != nil {
		return nil, err
	}

	for i, id := range m.Sources {
		source := in.sources[id]
		run.check(in.checkers[id], source, m.Slots[i], 0, len(source.Points))
	}
	return run.finish()
}

// checkRun takes the values of one message through the checks, without making a list of them.
type checkRun struct {
	values      *wire.Values
	next        int             // the index of the next value
	used        [String + 1]int // how many values of each type have been taken
	observation Observation
	problems    []*wire.Problem
}

func newCheckRun(values *wire.Values, live bool) (*checkRun, error) {
	if !values.ListsAgree() {
		return nil, wire.ErrMalformed
	}
	return &checkRun{values: values, observation: Observation{Live: live}}, nil
}

// check checks the next values, which are those of the points [from, to) of one reading.
func (r *checkRun) check(checker DeviceProcessor, source *Source, slot int64, from, to int) {
	r.observation.Source = source
	r.observation.Slot = wire.Time(slot)
	points := source.Points[:to]
	first := r.next
	types := r.values.GetTypes()[first : first+to-from]

	// Guarding each value against a panic would cost more than checking it. So the loop resumes after a panic.
	for r.next < first+len(types) {
		err := catchPanic(func() error {
			for i := r.next - first; i < len(types); i++ {
				r.next++
				if types[i] == 0 {
					continue
				}
				r.observation.Point = points[from+i]
				r.takeValue(Type(types[i]))
				if err := checker.CheckPoint(from+i, &r.observation); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			r.problems = append(r.problems, packProblem(r.next-1, Problem{Quality: checkQuality(err), Reason: err.Error()}))
		}
	}
}

// takeValue gives the observation the next unused value of a type.
func (r *checkRun) takeValue(t Type) {
	i := r.used[t]
	r.used[t]++
	switch t {
	case Float:
		r.observation.Value = FloatValue(r.values.Floats[i])
	case Int:
		r.observation.Value = IntValue(r.values.Ints[i])
	case Uint:
		r.observation.Value = UintValue(r.values.Uints[i])
	case Bool:
		r.observation.Value = BoolValue(r.values.Bools[i])
	case String:
		r.observation.Value = StringValue(r.values.Strings[i])
	}
}

// finish fails if values are left over, since they would pass without having been checked.
func (r *checkRun) finish() (*wire.Verdicts, error) {
	if r.next != len(r.values.GetTypes()) {
		return nil, wire.ErrMalformed
	}
	return &wire.Verdicts{Problems: r.problems}, nil
}

// checkQuality returns the quality that an error of Check gives a value. Uncertain means that it was not checked.
func checkQuality(err error) Quality {
	e, ok := errors.AsType[qualityError](err)
	if ok && e.quality.WorseThan(Good) && e.quality != BadResourceUnavailable {
		return e.quality
	}
	return Uncertain
}
