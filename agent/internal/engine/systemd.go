package engine

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// systemd keeps systemd informed of the agent's state. If something else started the agent, it does nothing.
type systemd struct {
	log      *slog.Logger
	watchdog *stage
}

// announceToSystemd says that the agent is ready, and feeds the watchdog for as long as it is alive.
func announceToSystemd(a *Agent) *systemd {
	s := &systemd{log: a.Log, watchdog: newStage(context.Background())}
	s.notify(daemon.SdNotifyReady)
	limit, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		s.log.Error("systemd's watchdog cannot be fed", "error", err)
		return s
	}
	if limit > 0 {
		feed := func() { s.notify(daemon.SdNotifyWatchdog) }
		s.watchdog.start(func(ctx context.Context) { feedWatchdog(ctx, a, limit, feed) })
	}
	return s
}

// stop says that the agent is stopping.
func (s *systemd) stop() {
	s.notify(daemon.SdNotifyStopping)
	s.watchdog.stop()
}

func (s *systemd) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		s.log.Error("systemd cannot be told the agent's state", "state", state, "error", err)
	}
}

// feedWatchdog calls feed several times within each limit, unless the agent is stuck.
func feedWatchdog(ctx context.Context, a *Agent, limit time.Duration, feed func()) {
	ticker := time.NewTicker(limit / 4)
	defer ticker.Stop()
	wasStuck := false
	for ctx.Err() == nil {
		err := checkAlive(ctx, a, limit/2)
		if err == nil {
			feed()
		} else if !wasStuck && ctx.Err() == nil {
			a.Log.Error("the agent is stuck, and systemd restarts it unless that ends", "reason", err)
		}
		wasStuck = err != nil
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// checkAlive goes through each stage from the clock to the disk, and fails or hangs if
// one is stuck. Devices, plugins and outputs that are down are no reason for a restart.
func checkAlive(ctx context.Context, a *Agent, timeout time.Duration) error {
	// A restart would free no disk space, and would lose the records that wait in memory.
	diskRefuses := a.Store.Readings.Flush() != nil
	if diskRefuses {
		return nil
	}
	if waited := a.Devices.intake.queue.Waited(); waited > timeout {
		return fmt.Errorf("readings have waited %v for the processors and the store", waited.Round(time.Second))
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if _, err := a.Devices.Status(ctx); err != nil {
		return fmt.Errorf("polling has stalled: %w", err)
	}
	return nil
}
