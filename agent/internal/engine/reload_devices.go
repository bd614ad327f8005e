package engine

import (
	"context"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/engine/plan"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
)

// deviceChange applies the part of a plan that concerns the devices.
type deviceChange struct {
	agent   *Agent
	next    *pipeline.Pipeline
	changes plan.Plan

	// applied says when the poller changed over.
	applied ownership.Applied
	// draining counts the removed devices whose last polls are still under way.
	draining sync.WaitGroup
}

// drain waits for a removed device's last poll, and then calls use while it holds the link.
type drain = func(ctx context.Context, use func(timeout time.Duration) error) error

// apply has the owner say which of the devices this agent polls, and changes those in the poller.
func (c *deviceChange) apply(owner ownership.Owner) error {
	all := ownership.Change{Added: ownershipDevices(c.changes.AddedDevices), Removed: ownershipDevices(c.changes.RemovedDevices)}
	return owner.Reload(inputsOf(c.next), all, c.changePoller)
}

// changePoller changes the polled devices and the processors at one instant.
func (c *deviceChange) changePoller(polled ownership.Change) (ownership.Applied, error) {
	a := c.agent
	change := poll.Change{
		Concurrency: c.changes.Concurrency,
		Before: func(at time.Time) {
			c.applied.Instant = at
			a.Devices.chain.Change(c.next.Steps, at)
		},
	}
	for _, device := range polled.Added {
		if device.Lead > 0 {
			device.First = clock.Of(device.Source).Ceil(a.Clock.Now().Add(device.Lead))
		}
		change.Added = append(change.Added, device.Device)
	}
	for _, device := range polled.Removed {
		change.Removed = append(change.Removed, device.ID)
	}

	changed, err := a.Devices.poller.Change(a.writers.ctx, change)
	if err != nil {
		return ownership.Applied{}, err
	}

	c.applied.FirstSlots = map[int]time.Time{}
	for i, device := range polled.Added {
		c.applied.FirstSlots[device.ID] = changed.First[i]
	}
	drains := map[int]drain{}
	for i, device := range polled.Removed {
		drains[device.ID] = changed.Drains[i]
	}
	// A link is blocked until its drains are called, so they start here, before the owner stores the roll.
	c.removeFromPlugins(drains)
	return c.applied, nil
}

// removeFromPlugins takes each removed device out of its plugin, which closes its connection. A device that this agent
// polled has a drain under its ID, and is removed in the background after its last poll.
func (c *deviceChange) removeFromPlugins(drains map[int]drain) {
	var notPolled []*pipeline.Device
	for _, device := range c.changes.RemovedDevices {
		drain := drains[device.ID]
		if drain == nil {
			notPolled = append(notPolled, device)
			continue
		}
		c.draining.Go(func() {
			// A drain fails only when the agent is stopping, which ends the plugin anyway.
			_ = drain(c.agent.writers.ctx, func(time.Duration) error {
				device.Plugin.Remove(device.ID)
				return nil
			})
		})
	}
	for _, device := range notPolled {
		device.Plugin.Remove(device.ID)
	}
}
