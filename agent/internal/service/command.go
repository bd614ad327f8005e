package service

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/socket"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// sourcesTimeout is how long a running agent has to list its devices.
const sourcesTimeout = 10 * time.Second

// Running is the [Caller] that reaches the agent on a data folder. A call returns
// [api.ErrNotRunning] if there is none.
type Running struct {
	DataDir string
}

func (r Running) call(ctx context.Context, call invocation) error {
	return socket.Client{DataDir: r.DataDir}.Invoke(ctx, call.Name, call.request, call.result, call.progress)
}

// Command is the [Caller] of the command line. It runs a handler in the running agent
// or in this process, as the handler's [Needs] say.
type Command struct {
	// ConfigPath is the pipeline's file or folder, and Settings its [agent] table.
	ConfigPath string
	Settings   config.Agent
	// Load starts the pipeline's plugins when no agent is running. It is told whether the store will be written.
	Load func(writes bool) (*engine.Engine, error)
	// Notify shows the user a sentence that is not a part of the result.
	Notify func(text string)

	// RanOffline is set once a handler has run in this process because no agent was running.
	RanOffline bool
}

func (c *Command) call(ctx context.Context, call invocation) error {
	return c.Use(ctx, call.Needs, func(caller Caller) error { return caller.call(ctx, call) })
}

// Use calls use with a caller that provides needs, so that several calls can share one offline agent. It first tries
// the running agent. If use returns [api.ErrNotRunning] and the need can be met offline, it loads the pipeline and
// calls use a second time.
func (c *Command) Use(ctx context.Context, needs Needs, use func(Caller) error) error {
	switch needs {
	case NeedsFolder:
		return use(NewReader(view.Site{Folder: c.Folder(), Peers: peer.Alone{}}))
	case NeedsPeers:
		site, err := c.Site(ctx)
		if err != nil {
			return err
		}
		return use(NewReader(site))
	}

	err := use(c.running())
	if needs == NeedsAgent || !errors.Is(err, api.ErrNotRunning) {
		return err
	}

	c.RanOffline = true
	loaded, err := c.Load(needs == NeedsStore)
	if err != nil {
		return err
	}
	defer loaded.Close()
	if needs == NeedsStore {
		return c.runOffline(loaded, use)
	}
	probe := loaded.StartProbe()
	defer probe.Stop()
	return use(newProbe(loaded.Pipeline, probe))
}

func (c *Command) running() Running { return Running{DataDir: c.Settings.DataDir} }

// runOffline starts an agent that does not poll, and holds the data folder until use returns. Meanwhile it answers
// other commands, as a running agent would.
func (c *Command) runOffline(loaded *engine.Engine, use func(Caller) error) (err error) {
	st, err := loaded.OpenStore()
	if err != nil {
		return err
	}
	defer func() { err = withEndingError(err, st.Close()) }()
	listener, err := socket.Listen(loaded.Pipeline.Config.Agent.DataDir, loaded.Log)
	if err != nil {
		return err
	}
	defer listener.Close()
	agent, err := loaded.StartOffline(st)
	if err != nil {
		return err
	}
	if c.Settings.InFleet {
		c.Notify("This member's agent is not running, so no other member copies its store. " +
			"Keep its data folder until the agent has run again, or the folder has been merged.")
	}

	s := NewOffline(agent)
	listener.Serve(Handlers().Endpoints(s, Owner))
	err = use(s)
	listener.Drain()
	return withEndingError(err, agent.Stop())
}

// withEndingError adds to a command's error one from ending its offline agent, unless that only repeats it. A disk that
// has refused the command's records refuses them again then. They are not polls, so they leave no outage either.
func withEndingError(err, endingErr error) error {
	if err == nil || endingErr == nil {
		return errors.Join(err, endingErr)
	}
	// The texts are compared because each attempt to write has an error of its own.
	if errors.Is(endingErr, store.ErrRecordsLeft) || strings.Contains(err.Error(), endingErr.Error()) {
		return err
	}
	return errors.Join(err, endingErr)
}

// Site returns the data folder and the peers, as they are seen from outside the agent.
func (c *Command) Site(ctx context.Context) (view.Site, error) {
	peers, err := engine.CommandPeers(c.ConfigPath, c.Settings, func() (peer.Group, error) { return c.relay(ctx) })
	return view.Site{Folder: c.Folder(), Peers: peers}, err
}

// Folder returns the data folder as it is seen from outside the agent.
func (c *Command) Folder() view.Folder {
	return view.Folder{
		Settings: func() config.Agent { return c.Settings },
		Billing:  c.loadBilling,
		Live:     c.liveStatus,
		Sources:  c.sources,
	}
}

func (c *Command) loadBilling() (config.Billing, error) {
	billing, mistakes := config.LoadBilling(c.ConfigPath)
	if len(mistakes) > 0 {
		return config.Billing{}, mistakes
	}
	return billing, nil
}

func (c *Command) liveStatus(ctx context.Context) (api.Status, error) {
	return LiveStatus.Call(ctx, c.running(), struct{}{}, nil)
}

// sources returns the devices of the running agent, or else of the pipeline's files, or else of the last run.
func (c *Command) sources(ctx context.Context) ([]*sdk.Source, error) {
	live, liveErr := c.liveStatus(ctx)
	if errors.Is(liveErr, api.ErrNotRunning) {
		return c.sourcesInFiles()
	}
	// The store's roll lists the devices that this agent polls, and is quicker to read than asking the agent.
	roll, err := store.LastRollIn(c.Settings.DataDir)
	if err != nil {
		return nil, err
	}
	if liveErr == nil && len(roll) == live.Devices {
		return roll, nil
	}

	ctx, cancel := context.WithTimeout(ctx, sourcesTimeout)
	defer cancel()
	sources, err := Sources.Call(ctx, c.running(), struct{}{}, nil)
	if err != nil {
		return c.sourcesInFiles()
	}
	return sources, nil
}

func (c *Command) sourcesInFiles() ([]*sdk.Source, error) {
	sources, err := engine.Sources(c.ConfigPath)
	if err != nil {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		c.Notify("The devices are taken as the agent last ran them, since the pipeline's inputs cannot be loaded: " + firstLine)
	}
	if len(sources) == 0 {
		return store.LastRollIn(c.Settings.DataDir)
	}
	return sources, nil
}

// relay returns a group that reaches the peers through the running agent. If no agent is running, the group is empty.
func (c *Command) relay(ctx context.Context) (peer.Group, error) {
	live, err := c.liveStatus(ctx)
	if errors.Is(err, api.ErrNotRunning) {
		return peer.Alone{}, nil
	}
	if err != nil {
		return nil, err
	}
	return relayedPeers{agent: c.running(), roster: live.Roster}, nil
}

// relayedPeers sends a command's calls to peers through the running agent, which has the pipeline's secrets.
type relayedPeers struct {
	agent  Running
	roster peer.Roster
}

func (r relayedPeers) Roster() peer.Roster { return r.roster }

func (r relayedPeers) Call(ctx context.Context, call peer.Call) (json.RawMessage, error) {
	return Relay.Call(ctx, r.agent, call, nil)
}
