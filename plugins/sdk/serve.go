package sdk

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/heap"
	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Validator is implemented by a processor or output whose settings have rules
// that tags cannot state. Validate touches no file or server.
type Validator interface {
	Validate() error
}

// Invalid returns an error about the setting at path, such as "url" or
// "points[2].register". The agent shows it with that setting's file and line.
func Invalid(path, format string, args ...any) error {
	return &settings.Mistake{Path: path, Err: fmt.Errorf(format, args...)}
}

// InvalidAt is [Invalid] for a mistake on a line of a file that the setting
// names. Line 0 is the whole file.
func InvalidAt(path, file string, line int, format string, args ...any) error {
	return &settings.Mistake{Path: path, File: file, Line: line, Err: fmt.Errorf(format, args...)}
}

// Option adds to what a plugin is served with.
type Option func(*options)

type options struct {
	summary   string
	setup     func(any)
	kinds     []Kind
	onRequest []Kind
	events    []string
	tools     []tool
	stream    bool

	oneThread   bool
	compactHeap bool
}

// Summary is the line that `rollcall plugins` shows.
func Summary(text string) Option { return func(o *options) { o.summary = text } }

// Setup is called on each new value of the plugin's struct before any of its
// methods. It hands out what the values share, such as a pool of connections.
func Setup[T any](f func(*T)) Option {
	return func(o *options) { o.setup = func(v any) { f(v.(*T)) } }
}

// Kinds declares the kinds of record that an output can take. Without it, an
// output takes readings and outages, whatever kinds are added later.
func Kinds(kinds ...Kind) Option { return func(o *options) { o.kinds = kinds } }

// KindsOnRequest declares further kinds that an output can take, and is sent only
// when the pipeline's `kinds` names them.
func KindsOnRequest(kinds ...Kind) Option { return func(o *options) { o.onRequest = kinds } }

// EventTypes declares the types of event, such as "alert", that an output is sent
// unless the pipeline's `event_types` names others. Without it, it is sent all.
func EventTypes(types ...string) Option { return func(o *options) { o.events = types } }

// OneThread runs the plugin's Go code on one thread at a time, unless GOMAXPROCS is set. It suits
// a plugin that mostly waits, or that is called once at a time: waking other threads for short
// bursts of work costs more CPU time than they take over.
func OneThread() Option { return func(o *options) { o.oneThread = true } }

// CompactHeap collects garbage more often once the heap is large, unless GOGC is set. It suits an
// input with thousands of devices, whose heap is mostly settings that never become garbage.
func CompactHeap() Option { return func(o *options) { o.compactHeap = true } }

// tuneRuntime applies the options that concern the Go runtime.
func (o options) tuneRuntime() {
	if o.oneThread && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if o.compactHeap {
		heap.Pace()
	}
}

func collect(opts []Option) options {
	o := options{setup: func(any) {}, kinds: []Kind{KindReading, KindOutage}}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// configured makes a T with these settings and reports what is wrong with them.
func configured[T any](o options, object []byte) (*T, []*wire.Mistake) {
	v := new(T)
	o.setup(v)
	found := mistakes(settings.Decode(object, v))
	if validator, ok := any(v).(Validator); ok {
		found = append(found, mistakes(guard(validator.Validate))...)
	}
	return v, found
}

func mistakes(err error) []*wire.Mistake {
	var out []*wire.Mistake
	for _, m := range settings.Mistakes(err) {
		out = append(out, &wire.Mistake{
			Path:    m.Path,
			Message: validText(m.Err.Error()),
			File:    validText(m.File),
			Line:    uint32(m.Line),
		})
	}
	return out
}

// guard turns a panic into an error, so that one device or setting does not
// take its neighbours down with the process.
func guard(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = Errorf(BadResourceUnavailable, "%s: %v", wire.Panicked, p)
		}
	}()
	return f()
}

// agentPatience is how long a plugin waits for the agent's first call to Watch.
const agentPatience = time.Minute

func serve[T any](kind, name string, o options, remove func(id uint32), register func(*grpc.Server)) {
	if h := wire.Handshake(); os.Getenv(h.MagicCookieKey) != h.MagicCookieValue {
		fmt.Fprintf(os.Stderr, "This is the Rollcall %s %q, which the agent starts. For its settings, run: rollcall plugins %s\n", kind, name, name)
		os.Exit(2)
	}
	o.tuneRuntime()
	log.SetFlags(0) // the agent's log has the time
	base := &baseServer{
		description: &wire.Description{
			Kind:     kind,
			Name:     name,
			Summary:  o.summary,
			Stream:   o.stream,
			Settings: settings.Describe[T](),
		},
		remove:   remove,
		orphaned: time.AfterFunc(agentPatience, func() { os.Exit(1) }),
	}
	for _, t := range o.tools {
		base.description.Tools = append(base.description.Tools, t.description)
	}
	if kind == wire.KindOutput {
		d := base.description
		d.EventTypes = o.events
		for _, k := range o.kinds {
			d.RecordKinds = append(d.RecordKinds, string(k))
		}
		for _, k := range o.onRequest {
			d.RecordKinds = append(d.RecordKinds, string(k))
			d.KindsOnRequest = append(d.KindsOnRequest, string(k))
		}
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake(),
		Logger:          hclog.NewNullLogger(),
		Plugins: wire.Plugins(func(s *grpc.Server) {
			wire.RegisterPluginServer(s, base)
			register(s)
		}),
		GRPCServer: func(opts []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(opts, grpc.MaxRecvMsgSize(wire.MaxMessage), grpc.StaticStreamWindowSize(wire.Window), grpc.StaticConnWindowSize(wire.Window))...)
		},
	})
}

type baseServer struct {
	wire.UnimplementedPluginServer
	description *wire.Description
	remove      func(id uint32)
	orphaned    *time.Timer
}

func (s *baseServer) Remove(_ context.Context, m *wire.Removal) (*wire.Empty, error) {
	for _, id := range m.Ids {
		s.remove(id)
	}
	return &wire.Empty{}, nil
}

func (s *baseServer) Describe(context.Context, *wire.Empty) (*wire.Description, error) {
	return s.description, nil
}

// Watch ends the process when the agent is gone, however it went.
func (s *baseServer) Watch(_ *wire.Empty, stream grpc.ServerStreamingServer[wire.Empty]) error {
	s.orphaned.Stop()
	beat := time.NewTicker(wire.BeatInterval)
	for stream.Send(&wire.Empty{}) == nil && stream.Context().Err() == nil {
		select {
		case <-beat.C:
		case <-stream.Context().Done():
		}
	}
	os.Exit(0)
	return nil
}
