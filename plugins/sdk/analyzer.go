package sdk

import (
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
// An Analyzer may also implement [Validator], [HaltAnalyzer] and [Recaller].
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
	// Key distinguishes the finding from the run's other findings of the same type.
	Key    string
	Fields map[string]Value
}

// RunEnd says how a run ended.
type RunEnd struct {
	// Extent is the number after the run's last sample, stored or lost.
	Extent int64
	// Interrupted means that the run was cut short, so an unknown stretch after Extent was not seen.
	Interrupted bool
}

// ServeAnalyzer runs the program as the processor with this name.
func ServeAnalyzer[T any, P interface {
	*T
	Analyzer
}](name string, opts ...Option) {
	o := applyOptions(opts)
	o.stream = true
	s := &analyzerServer{
		factories: map[uint32]func() Analyzer{},
		running:   map[analysisKey]*analysis{},
		configure: func(object []byte) (func() Analyzer, []*wire.Mistake) {
			configured, mistakes := newConfigured[T](o, object)
			newAnalyzer := func() Analyzer { return P(new(*configured)) }
			return newAnalyzer, mistakes
		},
	}
	serve[T](wire.KindProcessor, name, o, s.remove, func(g *grpc.Server) { wire.RegisterAnalyzerServer(g, s) })
}
