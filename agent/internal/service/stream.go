package service

import (
	"context"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// StreamCommand starts or stops a stream's run.
var StreamCommand = NewHandler(Spec{Name: "stream", Scope: Owner | Operator, Needs: NeedsAgent}, commandStream)

func commandStream(
	ctx context.Context, s *Service, command api.StreamCommand, _ api.Progress,
) (api.StreamAnswer, error) {
	streams := s.pipeline().Streams
	if len(streams) == 0 {
		return api.StreamAnswer{}, api.WrongCall("the running pipeline has no stream input")
	}
	if command.Input == "" && len(streams) == 1 {
		command.Input = streams[0].Name
	}

	var names []string
	for _, in := range streams {
		if in.Name == command.Input {
			run, err := in.Command(ctx, command.Start)
			return api.StreamAnswer{Input: in.Name, Run: run}, err
		}
		names = append(names, in.Name)
	}
	return api.StreamAnswer{}, api.WrongCall("name a stream with --input: " + strings.Join(names, ", "))
}
