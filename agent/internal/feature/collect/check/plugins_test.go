//go:build unix

package check

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/internal/wireconv"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// testPlugins are the processors that the test binary also is, by the name under which it is started.
var testPlugins = map[string]func(){
	"rollcall-processor-readings": func() { sdk.ServeProcessor[tracer]("readings") },
	"rollcall-processor-values":   serveValuesOnly,
	"rollcall-processor-passing":  func() { sdk.ServeProcessor[passing]("passing") },
}

func TestMain(m *testing.M) {
	if serve := testPlugins[filepath.Base(os.Args[0])]; serve != nil {
		serve()
		return
	}
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHost(t testing.TB) *host.Host {
	dir := t.TempDir()
	self, err := os.Executable()
	must(t, err)
	for name := range testPlugins {
		must(t, os.Symlink(self, filepath.Join(dir, name)))
	}
	h := host.New(config.Plugins{Dirs: []string{dir}}, slog.New(slog.DiscardHandler))
	t.Cleanup(h.Close)
	return h
}

// restartPlugin kills a host's only plugin, and waits for its successor.
func restartPlugin(t *testing.T, h *host.Host) {
	pid := h.Status()[0].PID
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	testserver.Eventually(t, "the restart", func() bool {
		status := h.Status()[0]
		return status.Running && status.PID != pid
	})
}

// tracer is a processor whose verdicts depend on all that it has been told of a point, and in which order.
type tracer struct{ trace uint32 }

func (c *tracer) Check(o sdk.Observation) error {
	text := fmt.Sprint(c.trace, o.Source.Device, o.Point.Name, o.Slot.UnixNano(), o.Value.Type(), o.Value, o.Live)
	trace := crc32.ChecksumIEEE([]byte(text))
	if o.Live {
		c.trace = trace
	}
	switch trace % 16 {
	case 0:
		return errors.New("it cannot tell")
	case 1:
		panic("a fault")
	case 2, 3, 4:
		return sdk.Errorf(sdk.UncertainSensorNotAccurate, "trace %d", trace)
	}
	return nil
}

// verdict returns what the SDK makes of a check. Its quality is Good for a value that passes.
func (c *tracer) verdict(o sdk.Observation) (quality sdk.Quality, reason string) {
	defer func() {
		if cause := recover(); cause != nil {
			quality = sdk.Uncertain
			reason = fmt.Sprint(wire.Panicked, ": ", cause)
		}
	}()
	err := c.Check(o)
	switch {
	case err == nil:
		return sdk.Good, ""
	case sdk.QualityOf(err) == sdk.UncertainSensorNotAccurate:
		return sdk.UncertainSensorNotAccurate, err.Error()
	}
	return sdk.Uncertain, err.Error()
}

// valuesOnly serves a tracer as a plugin does that has never heard of CheckReadings.
type valuesOnly struct {
	wire.UnimplementedPluginServer
	wire.UnimplementedProcessorServer
	sources map[[2]uint32]*sdk.Source // by processor and id
	tracers map[*sdk.Source][]tracer
}

func serveValuesOnly() {
	s := &valuesOnly{sources: map[[2]uint32]*sdk.Source{}, tracers: map[*sdk.Source][]tracer{}}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake(),
		GRPCServer:      plugin.DefaultGRPCServer,
		Plugins: wire.Plugins(func(g *grpc.Server) {
			wire.RegisterPluginServer(g, s)
			wire.RegisterProcessorServer(g, s)
		}),
	})
}

func (*valuesOnly) Describe(context.Context, *wire.Empty) (*wire.Description, error) {
	return &wire.Description{Kind: wire.KindProcessor, Name: "values"}, nil
}

func (*valuesOnly) Watch(_ *wire.Empty, beats grpc.ServerStreamingServer[wire.Empty]) error {
	for beats.Send(&wire.Empty{}) == nil {
		time.Sleep(time.Second)
	}
	return nil
}

func (*valuesOnly) Configure(context.Context, *wire.ProcessorConfig) (*wire.Configured, error) {
	return &wire.Configured{}, nil
}

func (s *valuesOnly) Check(_ context.Context, m *wire.Checks) (*wire.Verdicts, error) {
	for _, packed := range m.NewSources.GetSources() {
		source := &sdk.Source{Device: packed.Device, Points: wireconv.UnpackPoints(m.NewSources.Layouts[packed.Layout])}
		s.sources[[2]uint32{m.Processor, packed.Id}] = source
		s.tracers[source] = make([]tracer, len(source.Points))
	}
	values, err := wireconv.UnpackValues(m.Values)
	if err != nil {
		return nil, err
	}

	verdicts := &wire.Verdicts{}
	for i, value := range values {
		source := s.sources[[2]uint32{m.Processor, m.Sources[i]}]
		point := m.Points[i]
		o := sdk.Observation{Source: source, Point: source.Points[point], Slot: wire.Time(m.Slots[i]), Value: value, Live: m.Live}
		if quality, reason := s.tracers[source][point].verdict(o); quality != sdk.Good {
			verdicts.Problems = append(verdicts.Problems, wireconv.PackProblem(i, sdk.Problem{Quality: quality, Reason: reason}))
		}
	}
	return verdicts, nil
}
