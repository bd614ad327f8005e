//go:build linux

package main

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

// maxKillDelay bounds the time from a start or a reload to the kill that interrupts it.
const maxKillDelay = 400 * time.Millisecond

// maxUnsynced is how long after its start a slot may have no record on disk: a poll's timeout, and a second to sync.
const maxUnsynced = 1500 * time.Millisecond

// crashFaults kills the agent at awkward moments, and starts another.
type crashFaults struct {
	agent   *agentRunner
	journal *journal
	timing  *timing
	reloads *reloadFaults
	devices *deviceFaults
	// downtimes reach from each crash until the next agent collects.
	downtimes []check.Window
}

func (f *crashFaults) kill(ctx context.Context, moment string) {
	f.agent.kill()
	f.journal.addKill("the agent" + moment)
	f.agent.checkNoOrphans(ctx)
}

// crash kills the agent, then kills failedStarts more agents as they start, and then lets one run.
func (f *crashFaults) crash(ctx context.Context, moment string, failedStarts int) error {
	crashedAt := time.Now()
	f.kill(ctx, moment)

	for range failedStarts {
		if err := f.agent.launch(); err != nil {
			return err
		}
		time.Sleep(f.timing.upTo(maxKillDelay))
		if err := f.agent.checkRunning(); err != nil {
			return err
		}
		f.kill(ctx, ", as it starts")
	}

	time.Sleep(f.timing.upTo(time.Second))
	if err := f.agent.start(ctx); err != nil {
		return err
	}
	f.downtimes = append(f.downtimes, check.Window{Earliest: crashedAt, Latest: time.Now()})
	return nil
}

func (f *crashFaults) killAtAnyTime(ctx context.Context) error {
	return f.crash(ctx, "", 0)
}

func (f *crashFaults) killWhileStarting(ctx context.Context) error {
	const failedStarts = 2
	return f.crash(ctx, "", failedStarts)
}

func (f *crashFaults) killWhileWriting(ctx context.Context) error {
	f.agent.awaitFileWrite(ctx)
	return f.crash(ctx, ", as the file grows", 0)
}

func (f *crashFaults) killWhileReloading(ctx context.Context) error {
	requestedAt := time.Now()
	next := f.reloads.changed(pick(f.timing.random, pipelineChanges))
	if err := f.reloads.request(next); err != nil {
		return err
	}

	time.Sleep(f.timing.upTo(maxKillDelay))
	killedAt := time.Now()
	if err := f.crash(ctx, ", as it reloads", 0); err != nil {
		return err
	}
	f.reloads.recordApplied(next, requestedAt)
	// The reload may not have begun. A start records no outage for a device that has left the pipeline, so nothing then
	// stands for its last slots, which the kill took before they were on disk.
	f.reloads.terms.excuseRemoved(requestedAt, killedAt.Add(-maxUnsynced))
	return nil
}

// killAfterReload kills the agent while the last polls of the old pipeline are not yet on disk.
// A silent device makes sure that there are such polls.
func (f *crashFaults) killAfterReload(ctx context.Context) error {
	device := f.devices.world.changing[0]
	if err := f.devices.inject("fault in a device", device, plant.Silent()); err != nil {
		return err
	}

	time.Sleep(f.reloads.current.interval)
	if err := f.reloads.reload(ctx, pick(f.timing.random, pipelineChanges)); err != nil {
		return err
	}
	return f.crash(ctx, ", just after a reload", 0)
}
