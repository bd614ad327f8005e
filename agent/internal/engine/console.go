package engine

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/web"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// forConsole offers the running pipeline, whichever a reload has made that.
func (s *service) forConsole() web.Agent {
	local := s.local()
	s.describeAccess(&api.Vitals{}) // so that the files are there before a client looks for them
	sources := func() []*sdk.Source { return s.current().sources() }
	agent := web.Agent{Source: local, Local: local, Actions: s, Sources: sources, Tail: s.tail, Credentials: s.credentials}
	if s.share != nil {
		agent.Source = view.Fleet{Local: local, Peers: s.peers, Sources: sources}
		agent.Peer = func(ctx context.Context, c fleet.Call) (any, error) { return s.share.answer(ctx, local, c) }
	}
	return agent
}

// local looks at this agent's own store.
func (s *service) local() view.Local {
	return view.Local{
		Settings: func() config.Agent { return s.current().Config.Agent },
		Billing:  func() (config.Billing, error) { return s.current().Config.Billing, nil },
		Present:  func(context.Context) ([]*sdk.Source, error) { return s.current().sources(), nil },
		Live:     s.Status,
		Store:    s.store,
		MostRows: web.MostRows,
	}
}

func (s *service) tail(input string) *stream.Tail {
	for _, in := range s.current().Streams {
		if in.Name == input {
			return &in.Tail
		}
	}
	return nil
}
