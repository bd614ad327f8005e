package service

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Tool runs an input's own command between the agent's polls, and sends what it prints as progress.
// Its result is false if the pipeline has no input of that type. The caller then starts a plugin itself.
var Tool = NewHandler(Spec{Name: "tool", Scope: Owner, Needs: NeedsAgent}, tool)

func tool(ctx context.Context, s *Service, request api.ToolRequest, progress api.Progress) (bool, error) {
	input := s.pipeline().Inputs[request.Input]
	if input == nil {
		return false, nil
	}
	guarded := guardLinks(s.devices.Links, s.devices.Borrow)
	borrow := func(ctx context.Context, link string, want time.Duration, use func(time.Duration) error) error {
		return guarded(ctx, s.pipeline().OwnLink(link), want, use)
	}
	return true, runTool(ctx, input, request, progress, borrow)
}

// runToolAlone runs an input's own command in a plugin process that no agent uses for polling. It needs no pipeline.
func runToolAlone(
	ctx context.Context, input *host.Input, request api.ToolRequest, links ownership.Links, stdout io.Writer,
) error {
	atOnce := func(_ context.Context, _ string, want time.Duration, use func(time.Duration) error) error {
		return use(want)
	}
	return runTool(ctx, input, request, stdout, guardLinks(links, atOnce))
}

// runTool runs the tool, and returns any mistakes in its flags as an [api.WrongCall].
func runTool(
	ctx context.Context, input *host.Input, request api.ToolRequest, stdout io.Writer, borrow host.Borrow,
) error {
	toolInput := &wire.ToolInput{Name: request.Tool, Settings: request.Settings, Json: request.JSON}
	mistakes, err := input.RunTool(ctx, toolInput, stdout, borrow)
	if len(mistakes) == 0 {
		return err
	}

	var lines []string
	for _, mistake := range mistakes {
		setting, _, _ := strings.Cut(mistake.Path, "[")
		lines = append(lines, fmt.Sprintf("--%s: %s", strings.ReplaceAll(setting, "_", "-"), mistake.Message))
	}
	return api.WrongCall(strings.Join(lines, "\n"))
}

// guardLinks keeps a tool from using a link that another agent holds.
func guardLinks(links ownership.Links, borrow host.Borrow) host.Borrow {
	return func(ctx context.Context, link string, want time.Duration, use func(time.Duration) error) error {
		return borrow(ctx, link, want, func(timeout time.Duration) error {
			holder, err := links.Holder(link)
			if err != nil {
				return api.WrongCallf("%s: %v", link, err)
			}
			if holder != "" {
				return api.WrongCallf("the member %s has %s open; run the command there", holder, link)
			}
			return use(timeout)
		})
	}
}
