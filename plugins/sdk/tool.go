package sdk

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// ToolEnv is what the agent gives a tool. It belongs to one goroutine.
type ToolEnv struct {
	Stdout io.Writer
	// JSON is set by --json.
	JSON bool
	// OnLink runs f when the link is idle, with a context that ends after the timeout or in time for the link's next
	// poll. A tool should make each request inside OnLink, so that it delays no poll of a running agent.
	OnLink func(link string, timeout time.Duration, f func(context.Context) error) error
}

// Tool gives an input the command `rollcall <input> <name>`. The fields of F are its flags, tagged as settings are,
// with "-" for "_". The tool runs in the input's process. If an agent is running, that is the agent's plugin process,
// so the tool can share its connections. An error from [Invalid] is a usage error, and any other reports a fault in the
// thing that was asked about.
func Tool[F any](name, summary string, run func(ctx context.Context, flags *F, env ToolEnv) error) Option {
	t := tool{
		description: &wire.Tool{Name: name, Summary: summary, Settings: settings.Describe[F]()},
		run: func(ctx context.Context, object []byte, env ToolEnv) error {
			var flags F
			if err := settings.Decode(object, &flags); err != nil {
				return err
			}
			return run(ctx, &flags, env)
		},
	}
	return func(o *options) { o.tools = append(o.tools, t) }
}

type tool struct {
	description *wire.Tool
	run         func(context.Context, []byte, ToolEnv) error
}

// toolCall is one run of a tool. As a writer, it is the tool's standard output.
type toolCall struct {
	grpc.BidiStreamingServer[wire.ToolInput, wire.ToolOutput]
	server *inputServer
}

func (s *inputServer) RunTool(rpc grpc.BidiStreamingServer[wire.ToolInput, wire.ToolOutput]) error {
	m, err := rpc.Recv()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(s.tools, func(t tool) bool { return t.description.Name == m.Name })
	if i < 0 {
		return fmt.Errorf("there is no tool %q", m.Name)
	}
	call := toolCall{BidiStreamingServer: rpc, server: s}
	env := ToolEnv{Stdout: call, JSON: m.Json, OnLink: call.onLink}
	err = catchPanic(func() error { return s.tools[i].run(rpc.Context(), m.Settings, env) })

	// An error that names a flag is a usage error.
	mistakes := packMistakes(err)
	if len(mistakes) == 0 || mistakes[0].Path == "" {
		return err
	}
	return rpc.Send(&wire.ToolOutput{Item: &wire.ToolOutput_Mistakes{Mistakes: &wire.Configured{Mistakes: mistakes}}})
}

func (c toolCall) Write(b []byte) (int, error) {
	return len(b), c.Send(&wire.ToolOutput{Item: &wire.ToolOutput_Stdout{Stdout: bytes.Clone(b)}})
}

// onLink claims a link from the agent, runs f for as long as the agent grants, and releases the link.
func (c toolCall) onLink(name string, timeout time.Duration, f func(context.Context) error) error {
	claim := &wire.ToolOutput_Claim{Link: name, Timeout: int64(timeout)}
	if err := c.Send(&wire.ToolOutput{Item: &wire.ToolOutput_Claim_{Claim: claim}}); err != nil {
		return err
	}
	grant, err := c.Recv()
	if err != nil {
		return err
	}

	c.server.mu.Lock()
	l := c.server.useLink(name)
	c.server.mu.Unlock()
	useErr := l.use(c.Context(), time.Duration(grant.Granted), f)
	c.server.mu.Lock()
	c.server.releaseLink(l)
	c.server.mu.Unlock()

	if err := c.Send(&wire.ToolOutput{Item: &wire.ToolOutput_Release{Release: &wire.Empty{}}}); err != nil {
		return err
	}
	return useErr
}
