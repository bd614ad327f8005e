package cli

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/web"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/socket"
)

// serve runs an agent and its two listeners until ctx ends. It reloads the pipeline for each signal.
func serve(ctx context.Context, loaded *engine.Engine, reloads <-chan os.Signal) (err error) {
	settings := loaded.Pipeline.Config.Agent
	for _, warning := range loaded.Pipeline.Warnings {
		loaded.Log.Warn(warning)
	}
	dataStore, err := loaded.OpenStore()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dataStore.Close()) }()

	// Both listeners are opened before anything is stored, so that an address in use leaves the store unchanged.
	local, err := socket.Listen(settings.DataDir, loaded.Log)
	if err != nil {
		return err
	}
	defer local.Close()
	console, err := web.Listen(settings, loaded.Log)
	if err != nil {
		return err
	}
	defer console.Close()

	daemon, err := loaded.Start(dataStore, console.URL())
	if err != nil {
		return err
	}
	svc := service.New(daemon)
	handlers := service.Handlers()
	local.Serve(handlers.Endpoints(svc, service.Owner))
	console.Serve(web.Agent{Service: svc, Handlers: handlers, Credentials: daemon.Agent.Credentials})
	var following sync.WaitGroup
	following.Go(func() { svc.FollowCorrections(ctx) })
	following.Go(func() { svc.DeliverFormerStores(ctx) })

	daemon.Run(ctx, reloads)

	// Requests must end before the agent that they use is stopped.
	following.Wait()
	console.Drain()
	local.Drain()
	err = daemon.Stop()
	daemon.HandOverHistory()
	console.Close()
	return errors.Join(err, daemon.CloseHistory())
}
