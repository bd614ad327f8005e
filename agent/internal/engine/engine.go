// Package engine runs a pipeline. It wires the features together, owns their
// goroutines, and applies reloads.
//
// [Load] gives an [Engine], which can then run in one of three ways:
//
//   - [Engine.Start] gives a [Daemon], which collects until it is stopped.
//   - [Engine.StartOffline] gives an [Agent], which holds the data folder for one command.
//   - [Engine.StartProbe] gives a [Probe], which only reads devices.
//
// A reload is in reload.go. fleet.go chooses between a lone agent and a member of a fleet.
package engine

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// answersQueued is how many messages with answers the inputs can send ahead of the poller. The host bounds
// the size of each.
const answersQueued = 2

// Engine is a valid pipeline whose plugins are running and configured.
type Engine struct {
	// Pipeline is the one that was loaded first. A reload does not replace it here.
	Pipeline *pipeline.Pipeline
	Loader   *pipeline.Loader
	Clock    clock.Clock
	Log      *slog.Logger
	// ClockGuard says when the clock cannot be right.
	ClockGuard *clock.Guard
	// HealthInterval is how often a running agent checks its own health for the alerts.
	HealthInterval time.Duration

	// rechecks is the queue to which the store reports the values that a processor has left unchecked.
	rechecks revise.RecheckQueue
}

// Load reads a pipeline and has its plugins check their settings. It runs each devices_command, and falls back on the
// last good list of one that fails. It touches no device or output, and changes no file. Its error is
// [config.Mistakes].
func Load(ctx context.Context, path string, stdout io.Writer, log *slog.Logger) (*Engine, error) {
	loader := newLoader(path, stdout, log)
	p, mistakes := loader.LoadWithFallback(ctx)
	return newEngine(loader, p, mistakes)
}

// Check is [Load] with no fallback, so that a devices_command that fails is a mistake.
func Check(ctx context.Context, path string, stdout io.Writer, log *slog.Logger) (*Engine, error) {
	loader := newLoader(path, stdout, log)
	p, mistakes := loader.Load(ctx, &pipeline.Pipeline{})
	return newEngine(loader, p, mistakes)
}

// newEngine takes the result of the first load.
func newEngine(loader *pipeline.Loader, p *pipeline.Pipeline, mistakes config.Mistakes) (*Engine, error) {
	if len(mistakes) > 0 {
		loader.Host.Close()
		return nil, mistakes
	}
	// A store that cannot be read only means fewer warnings here.
	lastRoll, _ := store.LastRollIn(p.Config.Agent.DataDir)
	p.AddWarnings(lastRoll)
	for _, stale := range p.StaleLists {
		loader.Log.Warn(stale)
	}
	return &Engine{
		Pipeline:       p,
		Loader:         loader,
		Clock:          clock.System{},
		Log:            loader.Log,
		ClockGuard:     &clock.Guard{Earliest: clock.Earliest()},
		HealthInterval: alert.CheckInterval,
	}, nil
}

// Sources returns the devices of a pipeline as its input plugins describe them. It starts no
// other plugin, runs no devices_command, and touches no device. Its error is [config.Mistakes].
func Sources(path string) ([]*sdk.Source, error) {
	loader := newLoader(path, io.Discard, slog.New(slog.DiscardHandler))
	defer loader.Host.Close()
	sources, mistakes := loader.Sources()
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	return sources, nil
}

func newLoader(path string, stdout io.Writer, log *slog.Logger) *pipeline.Loader {
	return &pipeline.Loader{
		Path:    path,
		Host:    host.New(config.Plugins{}, log),
		Answers: make(chan *host.Answers, answersQueued),
		Stdout:  stdout,
		Log:     log,
	}
}

// Close ends the plugins.
func (e *Engine) Close() { e.Loader.Host.Close() }

// OpenStore takes the pipeline's data folder, for [Engine.Start] or [Engine.StartOffline].
// The caller closes the store after it has stopped the agent.
func (e *Engine) OpenStore() (*store.Store, error) {
	// Free the pipeline's memory first, since the store's indexes are about to need it.
	e.Pipeline.Compact()
	settings := e.Pipeline.Config.Agent
	return store.Open(settings.DataDir, store.Options{
		Site:      settings.Site,
		Limits:    storeLimits(e.Pipeline),
		Guard:     e.ClockGuard,
		OnProblem: e.rechecks.Observe,
		Clock:     e.Clock,
		Log:       e.Log,
	})
}

// saveLists saves the device lists of a pipeline that has been accepted. The agent works without them.
func saveLists(p *pipeline.Pipeline, log *slog.Logger) {
	if err := p.SaveLists(); err != nil {
		log.Error("the device lists cannot be saved, so a start cannot fall back on them", "error", err)
	}
}

// storeLimits divides max_disk between readings and streams.
func storeLimits(p *pipeline.Pipeline) store.Limits {
	settings := p.Config.Agent
	limits := store.Limits{
		Retention:  settings.Retention,
		MaxDisk:    settings.MaxDisk,
		StreamDisk: int64(float64(settings.MaxDisk) * settings.StreamShare),
		NoStreams:  len(p.Streams) == 0,
		MinFree:    p.Config.Alerting.DiskFree,
	}
	if !limits.NoStreams {
		limits.MaxDisk -= limits.StreamDisk
	}
	return limits
}
