package cli

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/web"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// serve runs an agent and its two listeners until ctx ends. It reloads the pipeline for each signal.
func serve(ctx context.Context, e *engine.Engine, reloads <-chan os.Signal) (err error) {
	settings := e.Pipeline.Config.Agent
	for _, warning := range e.Pipeline.Warnings {
		e.Log.Warn(warning)
	}
	st, err := e.OpenStore()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()

	// Both listen before anything is stored, so that an address in use changes nothing.
	local, err := api.Listen(settings.DataDir, e.Log)
	if err != nil {
		return err
	}
	defer local.Close()
	console, err := web.Listen(settings, e.Log)
	if err != nil {
		return err
	}
	defer console.Close()

	daemon, err := e.Start(st, console.URL())
	if err != nil {
		return err
	}
	svc := service.New(daemon)
	local.Serve(svc)
	console.Serve(consoleAgent(svc, daemon))
	var following sync.WaitGroup
	following.Go(func() { svc.FollowCorrections(ctx) })

	daemon.Run(ctx, reloads)

	// Requests end while what they use is still there.
	following.Wait()
	console.Close()
	local.Drain()
	return daemon.Stop()
}

// serveOffline stands in for an agent that is not running, until use returns.
func serveOffline(e *engine.Engine, use func(api.Agent)) (err error) {
	st, err := e.OpenStore()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	local, err := api.Listen(e.Pipeline.Config.Agent.DataDir, e.Log)
	if err != nil {
		return err
	}
	defer local.Close()

	agent, err := e.StartOffline(st)
	if err != nil {
		return err
	}
	svc := service.NewOffline(agent)
	local.Serve(svc)
	use(svc)
	local.Drain()
	return agent.Stop()
}

func consoleAgent(svc *service.Service, daemon *engine.Daemon) web.Agent {
	local := svc.Local()
	sources := func() []*sdk.Source { return daemon.Agent.Pipeline().Sources() }
	agent := web.Agent{
		Source:      local,
		Local:       local,
		Actions:     svc,
		Sources:     sources,
		Tail:        svc.Tail,
		Credentials: daemon.Agent.Credentials,
	}
	if peers := daemon.Owner.Peers(); peers.Roster().Self != "" {
		agent.Source = view.Fleet{Local: local, Peers: peers, Sources: sources}
		agent.Peer = svc.AnswerPeer
	}
	return agent
}
