package engine

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Daemon is an [Agent] that collects. It polls at every slot, records streams,
// fills gaps, raises alerts and takes reloads.
type Daemon struct {
	Agent *Agent
	// Owner decides which of the devices it polls.
	Owner ownership.Owner
	// ConsoleURL is where its console and API are served.
	ConsoleURL string

	loader *pipeline.Loader
	// loading is cancelled when the agent is told to stop, which then need not wait for a reload's devices_command.
	loading *stage
	// owning runs the Owner. It stops first, so that links are handed over while the poller still runs.
	owning *stage
	// streams passes each new pipeline's streams to [stream.Collector.Run].
	streams chan []stream.Wiring
	// streamErr is why samples could not be stored at the stop.
	streamErr error

	// reloading is held for the whole of a reload. It guards the loader and jobs.
	reloading sync.Mutex
	// jobs are the backfill and the preparing of devices, which use the links between polls. Each pipeline has its own.
	jobs          *stage
	reloadFailure atomic.Pointer[string]
}

// Start begins to collect into a store. The caller then calls [Daemon.Run], and [Daemon.Stop] after that.
func (e *Engine) Start(st *store.Store, consoleURL string) (*Daemon, error) {
	a, err := e.newAgent(st)
	if err != nil {
		return nil, err
	}
	a.outputTimeout = flushTimeout
	d := &Daemon{
		Agent:      a,
		Owner:      newOwner(a, consoleURL),
		ConsoleURL: consoleURL,
		loader:     e.Loader,
		loading:    newStage(context.Background()),
		owning:     newStage(context.Background()),
		streams:    make(chan []stream.Wiring, 1),
	}
	a.Devices.Links = d.Owner
	a.Devices.gate = d.Owner.Gate()
	p := e.Pipeline
	polled, err := d.Owner.Begin(inputsOf(p))
	if err == nil {
		err = e.rechecks.Load(st)
	}
	if err == nil && !d.Owner.Peers().Roster().IsEmpty() {
		a.keeping, err = a.openKeeping()
	}
	if err != nil {
		a.Summaries.Close()
		return nil, err
	}

	saveLists(p, a.Log)
	d.configureAlerts(p)
	a.followers.start(func(ctx context.Context) { a.Alerts.Run(ctx, e.HealthInterval, d.health) })
	a.startFollowers()
	a.Store.SetLedgerRules(func() (ledger.Rules, error) { return ledgerRules(a) })
	a.followers.start(a.Store.RunHistory)
	a.followers.start(st.Compactor.Run)
	a.Devices.chain.Prefetch(p.Sources(), a.Clock.Now())
	a.startPolling(polled, func(records *frame.Frame) {
		d.Owner.Filter(records)
		a.Devices.intake.queue.Add(records)
	})

	firstSlots := make(map[int]time.Time, len(polled))
	for _, device := range polled {
		firstSlots[device.ID] = device.First
	}
	d.startJobs(p, firstSlots)
	a.writers.start(func(ctx context.Context) { a.Reviser.Recheck(ctx, a.Log) })
	a.writers.start(func(ctx context.Context) {
		d.streamErr = a.collector.Run(ctx, a.diskDeadline, d.streams, st, a.Clock, a.Log)
	})
	d.streams <- wiringsOf(p)
	return d, nil
}

// Run takes this agent's share of the links, and tells systemd that the agent is ready.
// It then reloads the pipeline for each signal, until ctx ends.
func (d *Daemon) Run(ctx context.Context, reloads <-chan os.Signal) {
	context.AfterFunc(ctx, d.loading.cancel)
	d.owning.start(d.Owner.Run)
	if k := d.Agent.keeping; k != nil {
		k.start(k.keeper.Run)
	}
	supervisor := announceToSystemd(d.Agent)
	defer supervisor.stop()

	p := d.Agent.Pipeline()
	d.Agent.Log.Info("collecting", "devices", len(p.Devices), "streams", len(p.Streams), "outputs", len(p.Outputs),
		"data_dir", p.Config.Agent.DataDir, "console", d.ConsoleURL)
	for ctx.Err() == nil {
		select {
		case <-reloads:
			// Reload logs its own result.
			_, _ = d.Reload()
		case <-ctx.Done():
		}
	}
}

// Stop hands the links over, and then stores and delivers what the agent holds.
func (d *Daemon) Stop() error {
	// A handover needs the poller, which may be blocked by a full disk. The deadline ends that wait.
	if err := d.Agent.Store.Readings.Flush(); err != nil {
		d.Agent.startDiskDeadline()
	}
	d.owning.stop()
	err := d.Agent.Stop()
	return errors.Join(err, d.streamErr)
}

// startJobs starts a pipeline's backfill, and prepares the devices that need it ahead of their slots.
// A device that is not in firstSlots is prepared at once.
func (d *Daemon) startJobs(p *pipeline.Pipeline, firstSlots map[int]time.Time) {
	a := d.Agent
	jobs := newStage(a.writers.ctx)
	if b := a.newBackfill(p); a.openBackfill(b) {
		jobs.start(func(ctx context.Context) {
			defer b.Close()
			b.Run(ctx)
		})
	}
	for _, device := range p.Devices {
		if device.Described.Lead > 0 {
			first := firstSlots[device.ID]
			jobs.start(func(ctx context.Context) { a.Devices.prepareAhead(ctx, device, first) })
		}
	}
	// The jobs store records, so a stop must wait for them too.
	a.writers.start(func(context.Context) { jobs.running.Wait() })
	d.jobs = jobs
}

// configureAlerts has the alerts follow a pipeline.
func (d *Daemon) configureAlerts(p *pipeline.Pipeline) {
	devices := make([]alert.Device, len(p.Devices))
	for i, device := range p.Devices {
		devices[i] = alert.Device{
			Source:         device.Source,
			Link:           p.LinkName(device.Link),
			DownAfterPolls: device.DemoteAfter,
		}
	}
	var streams []string
	for _, s := range p.Streams {
		streams = append(streams, s.Name)
	}
	d.Agent.Alerts.Configure(p.Config.Alerting, devices, streams)
	d.Agent.Alerts.SetStaleLists(p.StaleLists)
}

// health returns the state of the outputs and of the plugins, for the alerts.
func (d *Daemon) health() ([]alert.Output, []host.Status) {
	return d.Agent.Outputs.health(), d.Agent.Host.Status()
}

func inputsOf(p *pipeline.Pipeline) ownership.Inputs {
	return ownership.Inputs{Devices: ownershipDevices(p.Devices), Digest: p.InputsDigest, LinksByName: p.LinksByName()}
}

// ownershipDevices converts devices to the form that an [ownership.Owner] takes.
func ownershipDevices(devices []*pipeline.Device) []ownership.Device {
	list := make([]ownership.Device, len(devices))
	for i, d := range devices {
		list[i] = ownership.Device{
			Device:         d.Device,
			Pin:            d.Pin,
			Lead:           d.Described.Lead,
			MatchesAnswers: d.Described.MatchesAnswers,
			KeepsLog:       len(d.Described.Logged) > 0,
		}
	}
	return list
}

func wiringsOf(p *pipeline.Pipeline) []stream.Wiring {
	var wirings []stream.Wiring
	for _, s := range p.Streams {
		wirings = append(wirings, s.Wiring)
	}
	return wirings
}
