package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// local looks at the pipeline's data folder, and finds the present devices when they are first needed.
func (s *session) local(agent config.Agent) view.Local {
	local := view.OfFolder(agent, s.configPath)
	var (
		once    sync.Once
		sources []*sdk.Source
		err     error
	)
	local.Present = func(ctx context.Context) ([]*sdk.Source, error) {
		once.Do(func() { sources, err = s.presentDevices(ctx, agent) })
		return sources, err
	}
	return local
}

// presentDevices returns the devices of the running agent, or else of the pipeline's files, or else of the last run.
func (s *session) presentDevices(ctx context.Context, agent config.Agent) ([]*sdk.Source, error) {
	client := api.Client{DataDir: agent.DataDir}
	if agent.InFleet {
		// The store's roll has only this member's share.
		asking, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		if sources, err := client.Sources(asking, struct{}{}, nil); err == nil {
			return sources, nil
		}
	} else if _, err := client.Status(ctx); !errors.Is(err, api.ErrNotRunning) {
		return store.LastRollIn(agent.DataDir)
	}
	sources, err := engine.Sources(s.configPath)
	if err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		fmt.Fprintf(s.stderr, "The devices are taken as the agent last ran them, since the pipeline's inputs cannot be loaded: %s\n", printableLines(first))
	}
	if len(sources) == 0 {
		return store.LastRollIn(agent.DataDir)
	}
	return sources, nil
}
