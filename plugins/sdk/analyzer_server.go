package sdk

import (
	"context"
	"errors"
	"maps"
	"math"
	"sync"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// analyzerServer serves an [Analyzer] to the agent.
type analyzerServer struct {
	wire.UnimplementedAnalyzerServer
	configure func([]byte) (func() Analyzer, []*wire.Mistake)

	mu        sync.Mutex
	factories map[uint32]func() Analyzer
	running   map[analysisKey]*analysis
}

// analysisKey has no run in it, since an input's runs are analyzed one at a time.
type analysisKey struct {
	processor uint32
	input     string
}

// analysis is one run that an analyzer is being fed.
type analysis struct {
	Analyzer
	run *Run
}

func (s *analyzerServer) Configure(_ context.Context, c *wire.ProcessorConfig) (*wire.Configured, error) {
	newAnalyzer, mistakes := s.configure(c.Settings)
	for _, shape := range c.Shapes {
		if len(mistakes) > 0 {
			break
		}
		err := catchPanic(func() error {
			run := unpackRun(&wire.Run{Shape: shape})
			return newAnalyzer().Begin(run)
		})
		mistakes = packMistakes(err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.factories[c.Id] = newAnalyzer
	return &wire.Configured{Mistakes: mistakes}, nil
}

func (s *analyzerServer) remove(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.factories, id)
	maps.DeleteFunc(s.running, func(key analysisKey, _ *analysis) bool { return key.processor == id })
}

// analysisFor returns the analysis that a message belongs to, or nil. A message that begins a run creates the analysis,
// and one that ends the run removes it from the map.
func (s *analyzerServer) analysisFor(m *wire.Analysis) *analysis {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := analysisKey{processor: m.Processor, input: m.Run.Input}
	newAnalyzer := s.factories[m.Processor]
	if m.Begin && newAnalyzer != nil {
		s.running[key] = &analysis{Analyzer: newAnalyzer(), run: unpackRun(m.Run)}
	}
	a := s.running[key]
	if m.End != nil {
		delete(s.running, key)
	}
	return a
}

func (s *analyzerServer) Analyze(_ context.Context, m *wire.Analysis) (*wire.Findings, error) {
	a := s.analysisFor(m)
	if a == nil || a.run.ID != m.Run.Id {
		return nil, errors.New("the plugin has not seen the start of the run")
	}
	out := &wire.Findings{}
	if err := catchPanic(func() error { return a.feed(m, out) }); err != nil {
		out.Failure = validText(err.Error())
	}
	return out, nil
}

// feed gives the analyzer one part of its run, and adds the findings to out, even those that come with an error.
func (a *analysis) feed(m *wire.Analysis, out *wire.Findings) error {
	if m.Begin {
		if err := a.begin(m.Baselines); err != nil {
			return err
		}
	}

	halts := m.Halts
	for _, block := range m.Blocks {
		var err error
		halts, err = a.feedHalts(halts, block.First, out)
		if err != nil {
			return err
		}
		findings, err := a.Block(unpackBlock(a.run, block))
		addFindings(out, findings)
		if err != nil {
			return err
		}
	}
	if _, err := a.feedHalts(halts, math.MaxInt64, out); err != nil {
		return err
	}

	if m.End == nil {
		return nil
	}
	findings, err := a.End(RunEnd{Extent: m.End.Extent, Interrupted: m.End.Interrupted})
	addFindings(out, findings)
	return err
}

// feedHalts tells a [HaltAnalyzer] of the halts up to a sample, and returns the later ones.
func (a *analysis) feedHalts(halts []int64, sample int64, out *wire.Findings) ([]int64, error) {
	halter, ok := a.Analyzer.(HaltAnalyzer)
	if !ok {
		return nil, nil
	}
	for len(halts) > 0 && halts[0] <= sample {
		halts = halts[1:]
		findings, err := halter.Halt()
		addFindings(out, findings)
		if err != nil {
			return nil, err
		}
	}
	return halts, nil
}

func addFindings(out *wire.Findings, findings []Finding) {
	for _, f := range findings {
		event := wire.SetFields(&wire.Event{Type: f.Type, Id: f.Key}, f.Fields)
		out.Events = append(out.Events, event)
	}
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
