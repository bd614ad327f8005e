package engine

import (
	"context"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// StartOffline starts an agent for the length of one command, when none is running. It polls no slots, and it delivers
// what the command stores.
func (e *Engine) StartOffline(st *store.Store) (*Agent, error) {
	if err := e.withdrawHandover(); err != nil {
		return nil, err
	}
	a, err := e.newAgent(st)
	if err != nil {
		return nil, err
	}
	a.outputTimeout = offlineFlushTimeout
	if err := e.beginOffline(st); err != nil {
		a.Summaries.Close()
		return nil, err
	}

	saveLists(e.Pipeline, a.Log)
	a.startFollowers()
	a.startPolling(unscheduled(e.Pipeline), a.Devices.intake.queue.Add)
	b := a.newBackfill(e.Pipeline)
	b.Offline = true
	if a.openBackfill(b) {
		b.Close()
	}
	return a, nil
}

// beginOffline starts the store's roll, which records the time since the last run as an outage.
// A device that has never been collected stays off it, since nothing is about to poll it.
func (e *Engine) beginOffline(st *store.Store) error {
	roll := ledger.NewRoll(offlineRoll(e.Pipeline), e.Clock.Now(), nil)
	err := st.Readings.LockLedger(func(l *ledger.Ledger) error {
		free, err := l.SkipTaken(roll)
		if err != nil {
			return err
		}
		roll = l.WithoutNewDevices(free)
		return nil
	})
	if err != nil {
		return err
	}
	if err := st.Begin(roll); err != nil {
		return err
	}
	return e.rechecks.Load(st)
}

// Probe reads devices while no agent is running. It needs no data folder, and stores nothing.
type Probe struct {
	Devices *Devices
	polling *stage
}

// StartProbe starts a poller that polls only when it is asked to.
func (e *Engine) StartProbe() *Probe {
	p := &Probe{Devices: e.newDevices(), polling: newStage(context.Background())}
	poller := p.Devices.newPoller(unscheduled(e.Pipeline), func(*frame.Frame) {})
	p.polling.start(poller.Run)
	return p
}

// Stop ends the poller.
func (p *Probe) Stop() { p.polling.stop() }

// unscheduled returns a pipeline's devices with no first slot, so that the clock polls none of them.
func unscheduled(p *pipeline.Pipeline) []poll.Device {
	devices := make([]poll.Device, len(p.Devices))
	for i, d := range p.Devices {
		devices[i] = d.Device
	}
	return devices
}
