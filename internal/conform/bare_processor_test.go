package conform

import (
	"context"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// bareProcessor flags every Bool without the SDK, and so can get the index of a reading's value wrong.
type bareProcessor struct {
	bareBase
	wire.UnimplementedProcessorServer
}

func serveBareProcessor() {
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake(),
		Logger:          hclog.NewNullLogger(),
		GRPCServer:      plugin.DefaultGRPCServer,
		Plugins: wire.Plugins(func(s *grpc.Server) {
			wire.RegisterPluginServer(s, bareProcessor{})
			wire.RegisterProcessorServer(s, bareProcessor{})
		}),
	})
}

func (bareProcessor) Describe(context.Context, *wire.Empty) (*wire.Description, error) {
	return &wire.Description{Kind: wire.KindProcessor, Name: "bare", ChecksReadings: true}, nil
}

func (bareProcessor) Configure(context.Context, *wire.ProcessorConfig) (*wire.Configured, error) {
	return &wire.Configured{}, nil
}

func (bareProcessor) Check(_ context.Context, m *wire.Checks) (*wire.Verdicts, error) {
	return flagFirst(m.Values.Types, wire.Type_BOOL), nil
}

func (bareProcessor) CheckReadings(_ context.Context, m *wire.ReadingChecks) (*wire.Verdicts, error) {
	if fault == "judges-no-value" {
		return flagFirst(m.Values.Types, wire.Type_TYPE_UNSET), nil
	}
	if m.Values.Types[0] == 0 { // It does not count the first entry.
		return flagFirst(m.Values.Types[1:], wire.Type_BOOL), nil
	}
	return flagFirst(m.Values.Types, wire.Type_BOOL), nil
}

func flagFirst(types []byte, t wire.Type) *wire.Verdicts {
	index := slices.Index(types, byte(t))
	if index < 0 {
		return &wire.Verdicts{}
	}
	problem := &wire.Problem{Index: uint32(index), Quality: wire.Quality_BAD_SENSOR_FAILURE, Reason: "flagged"}
	return &wire.Verdicts{Problems: []*wire.Problem{problem}}
}
