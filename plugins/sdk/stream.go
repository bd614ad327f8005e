package sdk

import (
	"context"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Stream is an input that is not polled: it sends runs of fast samples as they come.
//
// A Stream may also implement [Controller].
type Stream interface {
	// Describe checks the settings. It returns the shape of a run, and lines for
	// `rollcall check` to print. It must not touch the sensor or open a socket.
	Describe() (shape Shape, plan []string, err error)
	// Receive puts samples in the sink until ctx ends. After an error it is called
	// again. A run that is open when it returns is recorded as interrupted.
	Receive(ctx context.Context, sink Sink) error
}

// Sink takes a stream's runs. It is safe for concurrent use. Its methods block while the agent is behind, so code that
// must never wait, such as a socket's reader, needs its own buffer.
//
// The sink that the agent provides is also a [PassSink].
type Sink interface {
	// Begin starts a run, at sample 0. The last one must have ended.
	Begin(shape Shape)
	// Append adds whole samples, packed as in [Block.Data], and copies them.
	Append(status uint32, samples []byte)
	// Skip records a hole of the given number of samples, so that later samples keep their positions.
	Skip(samples int64, reason string)
	// End ends the run.
	End(reason string)
	// Count adds to a counter, such as "bad_frames", of the stream and of the run
	// that is open. Adding 0 makes a counter show.
	Count(name string, n int64)
}

// Interruption is a run that ended because the agent or the plugin did.
type Interruption struct {
	Start, Step float64 // of its axis
	Extent      int64   // its samples, stored or lost
}

type interruptionKey struct{}

// Interrupted tells Receive about the input's last run, if that run was interrupted. A sensor that kept running in the
// meantime is still reporting positions on that run's axis.
func Interrupted(ctx context.Context) (last Interruption, ok bool) {
	last, _ = ctx.Value(interruptionKey{}).(Interruption)
	return last, last.Extent > 0
}

// Controller is a stream that takes `rollcall stream start` and `stop`. Its
// methods are called while Receive runs, and their errors reach the user.
type Controller interface {
	// Start returns once the run has begun.
	Start(ctx context.Context, o StartOptions) error
	// Stop returns once the run has ended.
	Stop(ctx context.Context) error
}

// StartOptions replace parts of the axis for one run. Nil keeps the setting.
type StartOptions struct {
	Start, Step *float64
}

// ServeStream runs the program as the input with this name, with one T for each
// input of that type.
func ServeStream[T any, P interface {
	*T
	Stream
}](name string, opts ...Option) {
	o := applyOptions(opts)
	o.stream = true
	s := &streamServer{
		streams: map[uint32]*stream{},
		configure: func(object []byte) (Stream, []*wire.Mistake) {
			v, mistakes := newConfigured[T](o, object)
			return P(v), mistakes
		},
	}
	serve[T](wire.KindInput, name, o, s.remove, func(g *grpc.Server) { wire.RegisterStreamServer(g, s) })
}
