package sdk

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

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

// newConfigured makes a T with these settings, and reports what is wrong with them.
func newConfigured[T any](o options, object []byte) (*T, []*wire.Mistake) {
	v := new(T)
	o.setup(v)
	mistakes := packMistakes(settings.Decode(object, v))
	if validator, ok := any(v).(Validator); ok {
		err := catchPanic(validator.Validate)
		mistakes = append(mistakes, packMistakes(err)...)
	}
	return v, mistakes
}

func packMistakes(err error) []*wire.Mistake {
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

// catchPanic turns a panic into an error, so that one faulty device or setting does not end the process for all the
// others.
func catchPanic(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = Errorf(BadResourceUnavailable, "%s: %v", wire.Panicked, p)
		}
	}()
	return f()
}

// firstWatchTimeout is how long a plugin waits for the agent's first call to Watch.
const firstWatchTimeout = time.Minute

// serve runs the plugin until the agent has gone. register adds the service of the plugin's kind,
// and remove forgets what the agent had configured under an id.
func serve[T any](kind, name string, o options, remove func(id uint32), register func(*grpc.Server)) {
	handshake := wire.Handshake()
	if os.Getenv(handshake.MagicCookieKey) != handshake.MagicCookieValue {
		fmt.Fprintf(os.Stderr, "This is the Rollcall %s %q, which the agent starts. For its settings, run: rollcall plugins %s\n",
			kind, name, name)
		os.Exit(2)
	}
	o.tuneRuntime()
	log.SetFlags(0) // The agent's log has the time.

	base := &baseServer{
		description: describe[T](kind, name, o),
		remove:      remove,
		orphanTimer: time.AfterFunc(firstWatchTimeout, func() { os.Exit(1) }),
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: handshake,
		Logger:          hclog.NewNullLogger(),
		Plugins: wire.Plugins(func(s *grpc.Server) {
			wire.RegisterPluginServer(s, base)
			register(s)
		}),
		GRPCServer: newGRPCServer,
	})
}

func newGRPCServer(opts []grpc.ServerOption) *grpc.Server {
	opts = append(opts,
		grpc.MaxRecvMsgSize(wire.MaxMessage),
		grpc.StaticStreamWindowSize(wire.Window),
		grpc.StaticConnWindowSize(wire.Window),
	)
	return grpc.NewServer(opts...)
}

// describe returns what the plugin says of itself. Its settings are the fields of T.
func describe[T any](kind, name string, o options) *wire.Description {
	d := &wire.Description{
		Kind:        kind,
		Name:        name,
		Summary:     o.summary,
		Stream:      o.stream,
		Settings:    settings.Describe[T](),
		TagSettings: settings.DescribeTagSettings[T](),
	}
	for _, t := range o.tools {
		d.Tools = append(d.Tools, t.description)
	}
	d.ChecksReadings = kind == wire.KindProcessor && !o.stream
	if kind != wire.KindOutput {
		return d
	}

	d.EventTypes = o.events
	for _, k := range o.kinds {
		d.RecordKinds = append(d.RecordKinds, string(k))
	}
	for _, k := range o.onRequest {
		d.RecordKinds = append(d.RecordKinds, string(k))
		d.KindsOnRequest = append(d.KindsOnRequest, string(k))
	}
	return d
}

// baseServer is the service that every kind of plugin has.
type baseServer struct {
	wire.UnimplementedPluginServer
	description *wire.Description
	remove      func(id uint32)
	orphanTimer *time.Timer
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
	s.orphanTimer.Stop()
	sendHeartbeats(stream)
	os.Exit(0)
	return nil
}

// sendHeartbeats sends an empty message at intervals, until the stream breaks.
func sendHeartbeats(stream grpc.ServerStreamingServer[wire.Empty]) {
	ticker := time.NewTicker(wire.BeatInterval)
	defer ticker.Stop()
	for {
		if err := stream.Send(&wire.Empty{}); err != nil {
			return
		}
		select {
		case <-ticker.C:
		case <-stream.Context().Done():
			return
		}
	}
}
