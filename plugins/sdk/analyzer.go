package sdk

import (
	"context"
	"errors"
	"maps"
	"math"
	"sync"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Analyzer is a processor of streams. Each run gets its own shallow copy of the
// configured struct, which is fed the run's blocks from the store, in order. A
// block that does not start where the last one ended follows a hole.
//
// After a restart the run is fed again from its start. The findings must then
// be the same, and the agent stores each one once. An error ends the analysis
// of the run and is stored as an event.
//
// It may also be a [Validator], a [HaltAnalyzer] and a [Recaller].
type Analyzer interface {
	// Begin is also called at start-up for each stream that is selected, so that
	// an error from [Invalid] shows in `rollcall check`.
	Begin(run *Run) error
	Block(b *Block) ([]Finding, error)
	End(end RunEnd) ([]Finding, error)
}

// HaltAnalyzer is an [Analyzer] that is told when the source halts in mid-run. A halt
// can last long, so this is its chance to report what it has held back.
type HaltAnalyzer interface {
	// Halt is called between the same two blocks each time that a run is fed.
	Halt() ([]Finding, error)
}

// TypeBaseline is the type of the findings that a [Recaller] is given back.
const TypeBaseline = "baseline"

// Recaller is an [Analyzer] that compares a run with earlier ones of the same thing,
// such as the same rope. It reports what it wants to remember as findings of
// [TypeBaseline], with any fields.
type Recaller interface {
	// Recall is called after Begin, with the baselines of the latest such run that
	// has any. It is not called if there is none. They can be another analyzer's.
	Recall(baselines []Finding)
}

// Finding becomes an [Event]. Package findings has those that the agent understands.
type Finding struct {
	Type string
	// Key tells it from the run's other findings of its type.
	Key    string
	Fields map[string]Value
}

// RunEnd says how a run ended.
type RunEnd struct {
	// Extent is the number after the run's last sample, stored or lost.
	Extent int64
	// Interrupted means that an unknown stretch after that was not seen.
	Interrupted bool
}

// ServeAnalyzer runs the program as the processor with this name.
func ServeAnalyzer[T any, P interface {
	*T
	Analyzer
}](name string, opts ...Option) {
	o := collect(opts)
	o.stream = true
	s := &analyzerServer{
		makers:  map[uint32]func() Analyzer{},
		running: map[analysisKey]*analysis{},
		configure: func(object []byte) (func() Analyzer, []*wire.Mistake) {
			v, found := configured[T](o, object)
			return func() Analyzer { return P(new(*v)) }, found
		},
	}
	serve[T](wire.KindProcessor, name, o, s.remove, func(g *grpc.Server) { wire.RegisterAnalyzerServer(g, s) })
}

type analyzerServer struct {
	wire.UnimplementedAnalyzerServer
	configure func([]byte) (func() Analyzer, []*wire.Mistake)

	mu      sync.Mutex
	makers  map[uint32]func() Analyzer
	running map[analysisKey]*analysis
}

// An input's runs are analyzed one at a time.
type analysisKey struct {
	processor uint32
	input     string
}

type analysis struct {
	Analyzer
	run *Run
}

func (s *analyzerServer) Configure(_ context.Context, c *wire.ProcessorConfig) (*wire.Configured, error) {
	maker, found := s.configure(c.Settings)
	for _, shape := range c.Shapes {
		if len(found) == 0 {
			found = mistakes(guard(func() error { return maker().Begin(unpackRun(&wire.Run{Shape: shape})) }))
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.makers[c.Id] = maker
	return &wire.Configured{Mistakes: found}, nil
}

func (s *analyzerServer) remove(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.makers, id)
	maps.DeleteFunc(s.running, func(key analysisKey, _ *analysis) bool { return key.processor == id })
}

func (s *analyzerServer) analysis(m *wire.Analysis) *analysis {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := analysisKey{m.Processor, m.Run.Input}
	if m.Begin && s.makers[m.Processor] != nil {
		s.running[key] = &analysis{s.makers[m.Processor](), unpackRun(m.Run)}
	}
	a := s.running[key]
	if m.End != nil {
		delete(s.running, key)
	}
	return a
}

func (s *analyzerServer) Analyze(_ context.Context, m *wire.Analysis) (*wire.Findings, error) {
	a := s.analysis(m)
	if a == nil || a.run.ID != m.Run.Id {
		return nil, errors.New("the plugin has not seen the start of the run")
	}
	out := &wire.Findings{}
	keep := func(found []Finding, err error) error {
		for _, f := range found {
			out.Events = append(out.Events, wire.SetFields(&wire.Event{Type: f.Type, Id: f.Key}, f.Fields))
		}
		return err
	}
	if err := guard(func() error { return a.feed(m, keep) }); err != nil {
		out.Failure = validText(err.Error())
	}
	return out, nil
}

// feed gives the analyzer one part of its run, and passes each answer to keep.
func (a *analysis) feed(m *wire.Analysis, keep func([]Finding, error) error) error {
	if m.Begin {
		if err := a.begin(m.Baselines); err != nil {
			return err
		}
	}
	halts := m.Halts
	haltBefore := func(sample int64) error {
		halter, ok := a.Analyzer.(HaltAnalyzer)
		for ok && len(halts) > 0 && halts[0] <= sample {
			halts = halts[1:]
			if err := keep(halter.Halt()); err != nil {
				return err
			}
		}
		return nil
	}
	for _, block := range m.Blocks {
		if err := haltBefore(block.First); err != nil {
			return err
		}
		if err := keep(a.Block(unpackBlock(a.run, block))); err != nil {
			return err
		}
	}
	if err := haltBefore(math.MaxInt64); err != nil {
		return err
	}
	if m.End == nil {
		return nil
	}
	return keep(a.End(RunEnd{Extent: m.End.Extent, Interrupted: m.End.Interrupted}))
}

func (a *analysis) begin(baselines []*wire.Event) error {
	if err := a.Begin(a.run); err != nil {
		return err
	}
	recaller, ok := a.Analyzer.(Recaller)
	if !ok || len(baselines) == 0 {
		return nil
	}
	var recalled []Finding
	for _, event := range baselines {
		fields, err := wire.Fields(event, unpackValues)
		if err != nil {
			return err
		}
		recalled = append(recalled, Finding{Type: event.Type, Fields: fields})
	}
	recaller.Recall(recalled)
	return nil
}
