package host

import (
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// watchdogStep is the longest single wait of a watchdog, and so the most that it counts of a time in which the agent
// did not run. It is longer than the time between two heartbeats, so that it does not wake an idle agent.
const watchdogStep = wire.BeatInterval * 5 / 4

// watchdog is a timer that counts only the time in which the agent runs. While the agent is
// stopped or its machine is paused it cannot hear a plugin, so that time is not the plugin's fault.
type watchdog struct {
	timeout  time.Duration
	onExpiry func()

	mu      sync.Mutex
	timer   *time.Timer
	left    time.Duration // after the step that is under way
	stopped bool
}

// startWatchdog calls onExpiry on a goroutine of its own, unless the watchdog is stopped or reset in time.
func startWatchdog(timeout time.Duration, onExpiry func()) *watchdog {
	w := &watchdog{timeout: timeout, onExpiry: onExpiry}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.left = timeout
	w.timer = time.AfterFunc(w.takeStepLocked(), w.stepEnded)
	return w
}

// takeStepLocked returns how long the timer runs next, and takes that from what is left.
func (w *watchdog) takeStepLocked() time.Duration {
	step := min(w.left, watchdogStep)
	w.left -= step
	return step
}

func (w *watchdog) stepEnded() {
	w.mu.Lock()
	expired := !w.stopped && w.left == 0
	if !w.stopped && !expired {
		w.timer.Reset(w.takeStepLocked())
	}
	w.mu.Unlock()

	if expired {
		w.onExpiry()
	}
}

// reset gives the whole timeout again.
func (w *watchdog) reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.left = w.timeout
	w.timer.Reset(w.takeStepLocked())
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
}
