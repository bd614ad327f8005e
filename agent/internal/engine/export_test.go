package engine

import "github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"

// FeedWatchdog lets a test stand in for systemd.
var FeedWatchdog = feedWatchdog

// DelayStore makes each commit call wait before it is stored. No commit may be under way.
func DelayStore(a *Agent, wait func()) {
	store := a.Devices.intake.store
	a.Devices.intake.store = func(f *frame.Frame) error {
		wait()
		return store(f)
	}
}

// FillQueue takes up the commit queue's room with values that belong to no reading.
func FillQueue(a *Agent) {
	filler := &frame.Frame{}
	filler.Values.Extend(maxQueuedBytes / 8)
	a.Devices.intake.queue.Add(filler)
}

// StopSummaries ends the goroutine that updates the summaries.
func StopSummaries(a *Agent) { a.summarizing.stop() }
