// Package service has each of the agent's use cases once, as a [Handler].
//
// A handler has a name, a [Scope] that says who may call it, and the [Needs] that say where
// it can run. [Handlers] lists them all. That table is served to the folder's owner by package
// socket, and to everyone else, other agents included, by package web. The command line calls
// a handler through a [Command], which runs it in the agent or in the command's own process.
//
// Start with handler.go and table.go. The other files declare the handlers, by subject.
package service

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxReportRows bounds a report that is made in the agent, which has other work to do.
	maxReportRows = 200_000
	// maxPeerReads is how many calls of peers read the store at once, so that they never starve collecting.
	maxPeerReads = 3
)

// Service is what handlers work with in one process. Which fields are set depends on the constructor, and a handler
// runs only if the fields for its [Needs] are set.
type Service struct {
	// site is set for NeedsFolder and NeedsPeers.
	site view.Site
	// pipeline and devices are set for NeedsDevices.
	pipeline func() *pipeline.Pipeline
	devices  *engine.Devices
	// agent is set for NeedsStore and NeedsAgent.
	agent *engine.Agent
	// daemon is set if the agent collects, and is nil for the offline agent of a command.
	daemon *engine.Daemon

	// correcting is held from a correction's check until it is stored.
	correcting sync.Mutex
	peerReads  *semaphore.Weighted
	imports    importSizes
	// formerProgress is how far the backlogs of former stores have been sent.
	formerProgress formerProgress
}

// New returns the service of a running agent, which can run every handler.
func New(daemon *engine.Daemon) *Service {
	s := NewOffline(daemon.Agent)
	s.daemon = daemon
	daemon.Agent.Alerts.UseAllStores(view.AllSlots{Site: s.site})
	describeAccess(s, &api.Vitals{}) // This creates the token and certificate files before a client looks for them.
	return s
}

// NewOffline returns the service of an agent that holds the data folder for one command.
func NewOffline(agent *engine.Agent) *Service {
	s := NewReader(view.Site{Peers: agent.Devices.Links.Peers()})
	s.agent = agent
	s.pipeline = agent.Pipeline
	s.devices = agent.Devices
	s.site.Folder = view.Folder{
		Settings: func() config.Agent { return agent.Pipeline().Config.Agent },
		Billing:  func() (config.Billing, error) { return agent.Pipeline().Config.Billing, nil },
		Sources:  func(context.Context) ([]*sdk.Source, error) { return agent.Pipeline().Sources(), nil },
		Live:     func(ctx context.Context) (api.Status, error) { return liveStatus(ctx, s, struct{}{}, nil) },
		Store:    agent.Store,
		MaxRows:  maxReportRows,
		Cursors:  view.NewCursors(),
	}
	return s
}

// NewReader returns a service that only answers questions about stored data.
func NewReader(site view.Site) *Service {
	return &Service{site: site, peerReads: semaphore.NewWeighted(maxPeerReads)}
}

// newProbe returns a service that only reads devices.
func newProbe(loaded *pipeline.Pipeline, probe *engine.Probe) *Service {
	return &Service{pipeline: func() *pipeline.Pipeline { return loaded }, devices: probe.Devices}
}

func (s *Service) provides(needs Needs) bool {
	switch needs {
	case NeedsFolder, NeedsPeers:
		return s.site.Peers != nil
	case NeedsDevices:
		return s.devices != nil
	}
	return s.agent != nil
}

func (s *Service) call(_ context.Context, call invocation) error { return call.runIn(s) }

// Settings returns the [agent] table as it is now.
func (s *Service) Settings() config.Agent { return s.site.Folder.Settings() }

// Tail returns the latest samples of a running stream, or nil if there is no such stream.
func (s *Service) Tail(input string) *stream.Tail {
	if s.agent == nil {
		return nil
	}
	for _, in := range s.pipeline().Streams {
		if in.Name == input {
			return &in.Tail
		}
	}
	return nil
}
