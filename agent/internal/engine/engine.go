// Package engine wires the core's packages together for one pipeline, and for
// those that reloads put in its place.
package engine

import (
	"io"
	"log/slog"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// Engine is the plugins of a valid pipeline, running and configured.
type Engine struct {
	// First is the pipeline that it was loaded with.
	First *Pipeline

	path    string
	stdout  io.Writer
	clock   clock.Clock
	log     *slog.Logger
	host    *host.Host
	answers chan []host.PollAnswer
	console string // its URL, while the agent runs
	nextID  int    // of a device
	// lookEvery is how often the agent looks at its own health.
	lookEvery time.Duration
	// offline is set while it stands in for an agent, for one command.
	offline    bool
	clockGuard *clock.Guard
	rechecks   *revise.RecheckQueue
}

// Load reads a pipeline and has its plugins check their settings. It touches no
// device or database, and changes no file. Its error is [config.Mistakes].
func Load(path string, stdout io.Writer, log *slog.Logger) (*Engine, error) {
	e := &Engine{
		path:    path,
		stdout:  stdout,
		clock:   clock.System{},
		log:     log,
		host:    host.New(config.Plugins{}, log),
		answers: make(chan []host.PollAnswer, 64),
	}
	e.lookEvery = alert.LookEvery
	e.clockGuard = &clock.Guard{Earliest: clock.Earliest()}
	e.rechecks = &revise.RecheckQueue{}
	var mistakes config.Mistakes
	e.First, mistakes = e.load(&Pipeline{})
	if len(mistakes) > 0 {
		e.Close()
		return nil, mistakes
	}
	// A store that cannot be read only means fewer warnings here.
	lastRoll, _ := store.LastRollIn(e.First.Config.Agent.DataDir)
	e.First.warn(lastRoll)
	return e, nil
}

// Close ends the plugins.
func (e *Engine) Close() { e.host.Close() }
