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
	local, err := socket.Listen(settings.DataDir, e.Log)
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
	handlers := service.Handlers()
	local.Serve(handlers.Endpoints(svc, service.Owner))
	console.Serve(web.Agent{Service: svc, Handlers: handlers, Credentials: daemon.Agent.Credentials})
	var following sync.WaitGroup
	following.Go(func() { svc.FollowCorrections(ctx) })

	daemon.Run(ctx, reloads)

	// Requests end while what they use is still there.
	following.Wait()
	console.Close()
	local.Drain()
	return daemon.Stop()
}
