package engine

import (
	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// FeedWatchdog lets a test stand in for systemd.
var FeedWatchdog = feedWatchdog

// DelayStore makes each commit call wait before it is stored. No commit may be under way.
func DelayStore(a *Agent, wait func()) {
	store := a.Devices.intake.store
	a.Devices.intake.store = func(f *frame.Frame) error {
		wait()
		return store(f)
	}
	a.Devices.intake.queue.Waited() // Its lock orders the change before the next commit.
}

// FillQueue takes up the commit queue's room with values that belong to no reading.
func FillQueue(a *Agent) {
	filler := &frame.Frame{}
	filler.Values.Extend(maxQueuedBytes / 8)
	a.Devices.intake.queue.Add(filler)
}

// StartOutput gives an agent that has no outputs one that takes a reading at a time.
func StartOutput(a *Agent, name string, output deliver.Output) error {
	cursor, err := a.Store.Outputs.Cursor(name, store.Readings)
	if err != nil {
		return err
	}
	running := &runningOutput{cursor: cursor, delivery: deliver.New(deliver.Options{
		Output:    output,
		Store:     a.Store,
		Cursor:    cursor,
		Selects:   func(sdk.Record) bool { return true },
		BatchSize: 1,
		Log:       a.Log,
	})}
	a.Outputs.running.Store(&map[string]*runningOutput{name: running})
	running.start()

	p := *a.Pipeline()
	p.Outputs = []pipeline.Output{{Config: &config.Output{}}}
	p.Outputs[0].Config.Name = name
	a.pipeline.Store(&p)
	return nil
}

// StopSummaries ends the goroutine that updates the summaries.
func StopSummaries(a *Agent) { a.summarizing.stop() }
