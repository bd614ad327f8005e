package service

import (
	"context"
	"errors"
	"io"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// RunTool runs an input's own command. If the running agent has an input of that type, the tool runs there, so that it
// shares the agent's connections and delays none of its polls. Otherwise RunTool starts the input from plugins.
func (c *Command) RunTool(ctx context.Context, plugins *host.Host, request api.ToolRequest, stdout io.Writer) error {
	forward := func(update api.Update) { _, _ = stdout.Write(update.Stdout) }
	ran, err := Tool.Call(ctx, c, request, forward)
	if ran {
		return err
	}
	if err != nil && !errors.Is(err, api.ErrNotRunning) {
		return err
	}

	links, err := engine.OfflineLinks(c.ConfigPath, c.Settings)
	if err != nil {
		return err
	}
	return startTool(ctx, plugins, request, links, stdout)
}

// RunToolWithoutPipeline runs an input's own command where no agent can hold a link.
func RunToolWithoutPipeline(ctx context.Context, plugins *host.Host, request api.ToolRequest, stdout io.Writer) error {
	return startTool(ctx, plugins, request, ownership.AllLinks{}, stdout)
}

func startTool(
	ctx context.Context, plugins *host.Host, request api.ToolRequest, links ownership.Links, stdout io.Writer,
) error {
	input, err := plugins.Input(request.Input, nil)
	if err != nil {
		return err
	}
	return runToolAlone(ctx, input, request, links, stdout)
}
