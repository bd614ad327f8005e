package engine

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/engine/plan"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// lateAnswerMargin is how long past its timeout a poll may take to reach the processors.
const lateAnswerMargin = 5 * time.Second

// Reload reads the pipeline again and changes over to it, wholly or not at all.
// If the error is [config.Mistakes], the pipeline was not valid.
//
// Everything that can fail happens in prepare, which leaves the running pipeline
// as it was if it does. The rest happens in commit, which nothing can refuse.
func (d *Daemon) Reload() (plan.Summary, error) {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	a := d.Agent
	defer a.Host.StopIdle()

	running := a.Pipeline()
	next, changes, err := d.prepare(running)
	if err != nil {
		d.reloadFailure.Store(new(err.Error()))
		a.Log.Error("the reload changed nothing, and the running pipeline goes on", "mistakes", err)
		return plan.Summary{}, err
	}
	for _, warning := range changes.NewWarnings {
		a.Log.Warn(warning)
	}
	d.commit(running, next, changes)

	d.reloadFailure.Store(nil)
	summary := changes.Summary
	a.Log.Info("reloaded", "devices", summary.Devices, "streams", summary.Streams, "outputs", summary.Outputs)
	return summary, nil
}

// ReloadFailure returns why the last reload changed nothing, or "" if it succeeded.
func (d *Daemon) ReloadFailure() string {
	if failure := d.reloadFailure.Load(); failure != nil {
		return *failure
	}
	return ""
}

// prepare loads the next pipeline and changes the outputs over to it. That is its last step,
// so nothing after it can fail, and a new output gets the first reading of a new device.
func (d *Daemon) prepare(running *pipeline.Pipeline) (*pipeline.Pipeline, plan.Plan, error) {
	a := d.Agent
	next, mistakes := d.loader.Load(running)
	if len(mistakes) > 0 {
		return nil, plan.Plan{}, mistakes
	}
	next.AddWarnings(running.Sources())
	next.Compact()
	changes := plan.New(running, next, a.Clock.Now())

	if err := a.Store.Readings.Flush(); err != nil {
		d.loader.Discard(next, running)
		return nil, plan.Plan{}, fmt.Errorf("the store cannot be written: %w", err)
	}
	if err := a.Outputs.change(changes.AddedOutputs, changes.RemovedOutputs); err != nil {
		d.loader.Discard(next, running)
		return nil, plan.Plan{}, err
	}
	return next, changes, nil
}

// commit changes everything but the outputs over to the next pipeline. If the disk
// fails meanwhile, the store goes by the changes all the same, and writes them later.
func (d *Daemon) commit(running, next *pipeline.Pipeline, changes plan.Plan) {
	a := d.Agent
	d.jobs.stop()
	a.Store.SetSite(next.Config.Agent.Site)
	a.Alerts.SetSite(next.Config.Agent.Site)
	d.configureAlerts(next)
	firstSlots := d.changeDevices(running, next, changes)
	if err := a.Store.SetLimits(storeLimits(next)); err != nil {
		a.Log.Error("cannot free space for the new limits yet", "error", err)
	}
	d.startJobs(next, firstSlots)
	a.pipeline.Store(next)
	if next.Config.Agent.Access.Token == "" {
		// This writes the agent's own token, in case the pipeline's has just been removed.
		a.Credentials.Token()
	}
	d.streams <- wiringsOf(next)
}

// changeDevices changes the devices that this agent polls, and returns the added ones' first slots.
func (d *Daemon) changeDevices(running, next *pipeline.Pipeline, changes plan.Plan) map[int]time.Time {
	removed := map[int]*pipeline.Device{}
	for _, device := range changes.RemovedDevices {
		removed[device.ID] = device
	}
	notPolled := maps.Clone(removed)

	var applied ownership.Applied
	var draining sync.WaitGroup
	all := ownership.Change{Added: ownable(changes.AddedDevices), Removed: ownable(changes.RemovedDevices)}
	err := d.Owner.Reload(inputsOf(next), all, func(polled ownership.Change) (ownership.Applied, error) {
		var drains []drain
		var err error
		applied, drains, err = d.changePoller(next, changes.Concurrency, polled)
		for i, drain := range drains {
			device := removed[polled.Removed[i].ID]
			delete(notPolled, device.ID)
			draining.Go(func() { removeAfterLastPoll(d.Agent.writers.ctx, device, drain) })
		}
		return applied, err
	})
	if err != nil {
		// The poller refuses a change only when the agent is stopping.
		return nil
	}
	for _, device := range notPolled {
		device.Plugin.Remove(device.ID)
	}
	d.Agent.writers.start(func(ctx context.Context) {
		draining.Wait()
		d.retire(ctx, running, next, changes.RemovedSources, applied.Instant)
	})
	return applied.FirstSlots
}

// drain waits for a removed device's last poll, and then calls use while it holds the link.
type drain = func(ctx context.Context, use func(timeout time.Duration) error) error

// changePoller changes the devices and the processors at one instant. It returns a drain for each removed device.
func (d *Daemon) changePoller(next *pipeline.Pipeline, concurrency *int, polled ownership.Change) (ownership.Applied, []drain, error) {
	a := d.Agent
	applied := ownership.Applied{FirstSlots: map[int]time.Time{}}
	change := poll.Change{
		Concurrency: concurrency,
		Before: func(at time.Time) {
			applied.Instant = at
			a.Devices.chain.Change(next.Steps, at)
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
		return ownership.Applied{}, nil, err
	}
	for i, device := range polled.Added {
		applied.FirstSlots[device.ID] = changed.First[i]
	}
	return applied, changed.Drains, nil
}

// removeAfterLastPoll takes a device out of its plugin, which closes its connection.
func removeAfterLastPoll(ctx context.Context, device *pipeline.Device, drain drain) {
	// A drain fails only when the agent is stopping, which ends the plugin anyway.
	_ = drain(ctx, func(time.Duration) error {
		device.Plugin.Remove(device.ID)
		return nil
	})
}

// retire frees what only the previous pipeline needed, once its last polls have been checked.
func (d *Daemon) retire(ctx context.Context, previous, next *pipeline.Pipeline, removed []*sdk.Source, instant time.Time) {
	var maxTimeout time.Duration
	for _, device := range previous.Devices {
		maxTimeout = max(maxTimeout, device.Timeout)
	}
	if !sleep(ctx, maxTimeout+lateAnswerMargin) {
		return
	}

	d.reloading.Lock()
	defer d.reloading.Unlock()
	isRemoved := make(map[*sdk.Source]bool, len(removed))
	for _, source := range removed {
		isRemoved[source] = true
	}
	chain := d.Agent.Devices.chain
	chain.EndChange(instant)
	chain.Forget(func(source *sdk.Source) bool { return isRemoved[source] })
	previous.CloseInstances(next)
	d.Agent.Host.StopIdle()
}
