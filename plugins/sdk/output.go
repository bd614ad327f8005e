package sdk

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Output stores records. The agent keeps each one on disk until the output has
// stored or refused it, so an output needs no buffer and no retries of its own.
// After a failure or a crash it can be sent a record again, and storing it
// twice must be harmless; an output that cannot make it so is a [Resumer].
// Calls come one at a time.
//
// It may also be a [Validator].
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

// Resumer is an output that keeps [Batch.Mark] with what it stores, so that it
// gets each record once whatever crashes. It calls [Batch.Refuse] before it
// stores the mark, and the SDK then sees that no crash loses a dead letter.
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

// Batch is a run of records, in the order in which they were stored.
type Batch struct {
	Records []Record
	// Mark names the end of the batch in the agent's store. It is opaque.
	Mark string
	// Lineage is that of the batch's readings.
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
	o := collect(opts)
	s := &outputServer{
		sources: sources{},
		configure: func(object []byte) (Output, []*wire.Mistake) {
			v, found := configured[T](o, object)
			return P(v), found
		},
	}
	serve[T](wire.KindOutput, name, o, func(uint32) {}, func(g *grpc.Server) { wire.RegisterOutputServer(g, s) })
}

type outputServer struct {
	wire.UnimplementedOutputServer
	configure func([]byte) (Output, []*wire.Mistake)

	mu      sync.Mutex
	output  Output
	open    bool
	sources sources
	stdout  bytes.Buffer
	// refusals is nil unless the output is a Resumer.
	refusals *refusalLog
}

func (s *outputServer) Configure(_ context.Context, c *wire.OutputConfig) (*wire.Configured, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	output, found := s.configure(c.Settings)
	if len(found) == 0 {
		s.output = output
	}
	return &wire.Configured{Mistakes: found}, nil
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
	records, err := s.sources.records(m)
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
		written.Refusals = append(written.Refusals, &wire.Written_Refusal{Index: uint32(i), Reason: validText(b.refused[i])})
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
