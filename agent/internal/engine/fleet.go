package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// This file chooses between a lone agent and a member of a fleet. Everything
// else works with the interfaces of the packages ownership and peer.

// ErrNoFleet is for a command about the fleet of an agent that is in none.
var ErrNoFleet = errors.New("the pipeline has no [fleet] table")

// newOwner returns what decides which devices a running agent polls.
func newOwner(a *Agent, consoleURL string) ownership.Owner {
	c := a.Pipeline().Config
	if c.Fleet == nil {
		return ownership.NewLone(a.Store, a.Clock, a.Log)
	}
	return fleet.NewOwner(fleet.Options{
		Fleet:       c.Fleet,
		Settings:    func() config.Agent { return a.Pipeline().Config.Agent },
		ConsoleURL:  consoleURL,
		Credentials: a.Credentials,
		Poller:      fleetPoller{a.Devices},
		Store:       a.Store,
		Alerts:      a.Alerts,
		Clock:       a.Clock,
		Log:         a.Log,
		Earliest:    a.ClockGuard.Earliest,
	})
}

// offlineLinks says who holds the links while this agent is not running.
func offlineLinks(settings config.Agent, table *config.Fleet, pins map[string]string) ownership.Links {
	if table == nil {
		return ownership.AllLinks{}
	}
	return fleet.NewOffline(table, settings, pins)
}

// OfflineLinks returns the [ownership.Links] of the pipeline in a file, for use while its agent is not running.
// settings is its [agent] table. The pipeline's secrets are read only for a member of a fleet.
func OfflineLinks(path string, settings config.Agent) (ownership.Links, error) {
	if !settings.InFleet {
		return ownership.AllLinks{}, nil
	}
	settings, table, mistakes := config.LoadMember(path)
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	return offlineLinks(settings, table, nil), nil
}

// CommandPeers returns the other agents that a command must ask, for the pipeline in a file. In a fleet, it reaches
// them through the running agent's group, which viaAgent returns. If that is empty, it reaches them directly.
func CommandPeers(path string, settings config.Agent, viaAgent func() (peer.Group, error)) (peer.Group, error) {
	if !settings.InFleet {
		return peer.Alone{}, nil
	}
	peers, err := viaAgent()
	if err != nil {
		return nil, err
	}
	if !peers.Roster().IsEmpty() {
		return peers, nil
	}
	links, err := OfflineLinks(path, settings)
	if err != nil {
		return nil, err
	}
	return links.Peers(), nil
}

// ForgetMember takes a member that has gone for good out of the fleet of the pipeline in a file.
func ForgetMember(path string, settings config.Agent, member string) error {
	if !settings.InFleet {
		return ErrNoFleet
	}
	settings, table, mistakes := config.LoadMember(path)
	if len(mistakes) > 0 {
		return mistakes
	}
	return fleet.Forget(table, settings.Site, member)
}

// LastActivity returns when a member of the fleet of the pipeline in a file last wrote to its store, as etcd has it.
func LastActivity(path string, settings config.Agent, member string) (fleet.Activity, error) {
	if !settings.InFleet {
		return fleet.Activity{}, ErrNoFleet
	}
	settings, table, mistakes := config.LoadMember(path)
	if len(mistakes) > 0 {
		return fleet.Activity{}, mistakes
	}
	return fleet.LastActivity(table, settings.Site, member)
}

// withdrawHandover tells etcd that a command is about to write to the store of a stopped member. Nobody copies that
// store now, and `fleet forget` would otherwise take the end that it handed over for all that it has. It is etcd that
// is told, since `fleet forget` needs that anyway, whereas any member may be away at either time.
func (e *Engine) withdrawHandover() error {
	c := e.Pipeline.Config
	if c.Fleet == nil {
		return nil
	}
	own, err := copies.Own(c.Agent.DataDir)
	if err != nil {
		return err
	}
	// The time must be later than any copy reaches, even if the clock has been set back since the stop.
	at := e.Clock.Now()
	if !at.After(own.Through) {
		at = own.Through.Add(time.Nanosecond)
	}
	if err := fleet.NoteCommand(c.Fleet, c.Agent.Site, at); err != nil {
		return fmt.Errorf("nothing was done, since %s is not running and cannot tell the fleet that its store changes; "+
			"start its agent, or try again when etcd can be used: %w", c.Fleet.Member, err)
	}
	return nil
}

// offlineRoll returns the devices that stay on the store's roll during a command. A fleet's member keeps none, since
// only etcd can tell whether another member has polled them since its last run.
func offlineRoll(p *pipeline.Pipeline) []*sdk.Source {
	if p.Config.Fleet != nil {
		return nil
	}
	return p.Sources()
}

// fleetPoller is the [fleet.Poller] through which a member starts and stops polling links.
type fleetPoller struct{ devices *Devices }

func (p fleetPoller) Change(ctx context.Context, change poll.Change) (poll.Changed, error) {
	return p.devices.poller.Change(ctx, change)
}

func (p fleetPoller) Lend(ctx context.Context, device int, want time.Duration, urgent bool, use func(time.Duration) error) error {
	return p.devices.poller.Lend(ctx, device, want, urgent, use)
}

func (p fleetPoller) Try(ctx context.Context, trials poll.Trials) (map[int]poll.Outcome, error) {
	return p.devices.poller.Try(ctx, trials)
}

func (p fleetPoller) Forget(match func(*sdk.Source) bool) { p.devices.chain.Forget(match) }

func (p fleetPoller) Flush() { p.devices.intake.queue.Hurry() }
