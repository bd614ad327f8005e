package sdk

import (
	"context"
	"io"
	"maps"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Output stores records. The agent keeps each one on disk until the output has
// stored or refused it, so an output needs no buffer and no retries of its own.
// After a failure or a crash it can be sent a record again, and storing it
// twice must be harmless; an output that cannot make it so is a [Resumer].
// Calls come one at a time.
//
// An Output may also implement [Validator].
type Output interface {
	// Open is called before the first Write, and again later if it fails.
	Open(ctx context.Context, env OutputEnv) error
	// Write returns nil once every record is durably stored or refused. An
	// error means "try again later": the records wait, and come again in a
	// batch that may be longer or shorter.
	Write(ctx context.Context, b *Batch) error
	// Close is called at a clean stop, if Open succeeded.
	Close() error
}

// Resumer is an output that saves [Batch.Mark] with what it stores, so that it gets each record exactly once, even
// across crashes. It must call [Batch.Refuse] before it stores the mark. The SDK then ensures that no crash loses a
// dead letter.
type Resumer interface {
	// LastMark returns the mark of the last batch that is stored, or "". It is
	// called after Open and after a failed Write, and the agent goes on after
	// that batch.
	LastMark() string
}

// OutputEnv is what the agent gives an output.
type OutputEnv struct {
	// Name is the output's name in the pipeline.
	Name string
	// StateDir is a folder of the output's own, inside the agent's data folder.
	StateDir string
	// Stdout takes, during a Write, text for the agent's standard output. It is
	// printed if the Write succeeds. The plugin's own os.Stdout goes to the log.
	Stdout io.Writer
}

// Batch is consecutive records, in the order in which they were stored.
type Batch struct {
	Records []Record
	// Mark names the end of the batch in the agent's store. It is opaque.
	Mark string
	// Lineage identifies the store and the generation that the batch's readings come from.
	Lineage Lineage

	refused map[int]string
	log     *refusalLog // of a Resumer
}

// Refuse says that Records[i] can never be stored. If Write then returns nil,
// the record goes to the dead letters with this reason and the rest goes on.
func (b *Batch) Refuse(i int, reason string) {
	if b.refused == nil {
		b.refused = map[int]string{}
	}
	b.refused[i] = reason
	if b.log != nil && i >= 0 && i < len(b.Records) {
		b.log.add(b.Records[i], reason)
	}
}

// Refused returns the reasons given to [Batch.Refuse], by index.
func (b *Batch) Refused() map[int]string { return maps.Clone(b.refused) }

// ServeOutput runs the program as the output with this name.
func ServeOutput[T any, P interface {
	*T
	Output
}](name string, opts ...Option) {
	o := applyOptions(opts)
	s := &outputServer{
		reuseReadings: o.reuseReadings,
		sources:       sources{},
		configure: func(object []byte) (Output, []*wire.Mistake) {
			v, mistakes := newConfigured[T](o, object)
			return P(v), mistakes
		},
	}
	serve[T](wire.KindOutput, name, o, func(uint32) {}, func(g *grpc.Server) { wire.RegisterOutputServer(g, s) })
}
