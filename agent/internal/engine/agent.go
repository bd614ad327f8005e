package engine

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/remote"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/credentials"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// flushTimeout is how long a stop waits for a failing disk, and then for slow outputs.
	flushTimeout = 10 * time.Second
	// offlineFlushTimeout is how long a command waits for the outputs to take what it has stored.
	offlineFlushTimeout = 5 * time.Minute
)

// Agent holds a data folder. It stores records, keeps the summaries, feeds the
// outputs and reaches the devices on request. A [Daemon] adds collecting to it.
type Agent struct {
	Store       *store.Store
	Devices     *Devices
	Outputs     *Outputs
	Reviser     *revise.Reviser
	RecentFills backfill.RecentFills
	Summaries   *summary.Writer
	Alerts      *alert.Monitor
	Credentials *credentials.Keeper
	Host        *host.Host
	Clock       clock.Clock
	ClockGuard  *clock.Guard
	Log         *slog.Logger
	Started     time.Time

	pipeline   atomic.Pointer[pipeline.Pipeline]
	backfill   atomic.Pointer[backfill.Backfill]
	summaryLag *store.Lag
	collector  stream.Collector

	// writers are the goroutines that may store records, and followers those that
	// read them. The followers stop later, so that they see every record.
	writers   *stage
	followers *stage
	// summarizing is cancelled together with the followers. It is waited for last, so that the outputs can stop
	// meanwhile.
	summarizing *stage
	// keeping is set for a running member of a fleet. merging is held for the whole of a merge.
	keeping *keeping
	merging sync.Mutex
	// diskDeadline ends when a stop has waited long enough for a failing disk. Writers then give up their records.
	diskDeadline       context.Context
	expireDiskDeadline context.CancelFunc
	// outputTimeout is how long a stop waits for the outputs.
	outputTimeout time.Duration
	// writeErr is why readings could not be stored at the stop.
	writeErr error
}

// Pipeline returns the pipeline that is running.
func (a *Agent) Pipeline() *pipeline.Pipeline { return a.pipeline.Load() }

// Backfill returns the backfill of the running pipeline, which reads its devices' logs.
func (a *Agent) Backfill() *backfill.Backfill { return a.backfill.Load() }

// newAgent opens the alerts, the outputs and the summaries, and starts nothing. It must run before the store's roll is
// begun, so that a new output's cursor lies before the outage that records the downtime.
func (e *Engine) newAgent(st *store.Store) (*Agent, error) {
	a := &Agent{
		Store:       st,
		Devices:     e.newDevices(),
		Credentials: credentials.New(e.Pipeline.Config.Agent.DataDir, e.Log),
		Host:        e.Loader.Host,
		Clock:       e.Clock,
		ClockGuard:  e.ClockGuard,
		Log:         e.Log,
		Started:     e.Clock.Now(),
		summaryLag:  store.NewLag(st, store.Readings),
	}
	a.pipeline.Store(e.Pipeline)

	var err error
	a.Alerts, err = alert.Open(st, alert.Options{Site: e.Pipeline.Config.Agent.Site, Clock: e.Clock, Guard: e.ClockGuard, Log: e.Log})
	if err != nil {
		return nil, err
	}
	a.Outputs, err = openOutputs(e.Pipeline.Outputs, st, a.Alerts, e.Log)
	if err != nil {
		return nil, err
	}
	a.Summaries, err = summary.Open(st, e.Clock, e.Log)
	if err != nil {
		return nil, err
	}
	a.Summaries.SetCoarsener(func() (*summary.Coarsener, error) {
		reader := st.Reader()
		defer reader.Close()
		return coarsenerOf(a, reader)
	})

	a.writers = newStage(context.Background())
	a.followers = newStage(context.Background())
	a.summarizing = newStage(a.followers.ctx)
	a.diskDeadline, a.expireDiskDeadline = context.WithCancel(context.Background())
	a.Devices.intake = newIntake(a.Devices.chain, a.storePolled, e.Log)
	a.Reviser = &revise.Reviser{
		Store:           st,
		Clock:           e.Clock,
		Rechecks:        &e.rechecks,
		Chain:           a.Devices.chain,
		DisabledParents: func(device ledger.Key) []ledger.Key { return a.Pipeline().DisabledParents(device) },
		OtherAgents:     otherAgents{agent: a, copyEnds: &remote.CopyEnds{}},
	}
	return a, nil
}

// storePolled stores the poller's records and passes them to the alerts. Values for past slots are stored by the
// Reviser instead, and so raise no alert.
func (a *Agent) storePolled(records *frame.Frame) error {
	err := a.Store.Readings.AppendFrame(records)
	a.Alerts.ObserveFrame(records)
	return err
}

// otherAgents is the [revise.OtherAgents] that asks an agent's peers.
type otherAgents struct {
	agent    *Agent
	copyEnds *remote.CopyEnds
}

func (o otherAgents) Exist() bool { return o.stores().Exist() }

func (o otherAgents) Runs(keys []ledger.Key, from, to time.Time, requireAll bool) (map[ledger.Key][]ledger.Run, error) {
	request := remote.RunsRequest{Keys: keys, From: from, To: to}
	return o.stores().Runs(o.agent.writers.ctx, request, requireAll)
}

func (o otherAgents) Readings(windows []revise.Window) ([]*sdk.Reading, error) {
	return o.stores().Readings(o.agent.writers.ctx, windows)
}

func (o otherAgents) stores() remote.Stores {
	return remote.Stores{
		Peers:    o.agent.Devices.Links.Peers(),
		DataDir:  o.agent.Pipeline().Config.Agent.DataDir,
		CopyEnds: o.copyEnds,
	}
}

// startFollowers starts what reads the store, once its roll has been begun.
func (a *Agent) startFollowers() {
	a.followers.start(a.Devices.chain.UseArchive(revise.Archive{Store: a.Store}, a.Log))
	a.summarizing.start(a.Summaries.Run)
	a.followers.start(a.watchSummaries)
	a.Outputs.start()
}

// startPolling starts the poller, and the queue that takes its records through the processors to the store.
func (a *Agent) startPolling(polled []poll.Device, emit func(*frame.Frame)) {
	poller := a.Devices.newPoller(polled, emit)
	pollerDone := make(chan struct{})
	a.writers.start(func(ctx context.Context) {
		defer close(pollerDone)
		poller.Run(ctx)
	})
	a.writers.start(func(context.Context) {
		a.writeErr = a.Devices.intake.queue.Run(a.diskDeadline, pollerDone)
	})
}

// Stop stores and delivers what the agent holds. Each stage ends after the one that feeds it.
func (a *Agent) Stop() error {
	a.startDiskDeadline()
	a.writers.stop()
	a.followers.stop()
	a.Outputs.stop(a.outputTimeout)
	a.summarizing.stop()
	a.Summaries.Close()
	a.Log.Info("stopped")
	return a.writeErr
}

// startDiskDeadline gives a failing disk flushTimeout from now. Of several calls, the first one counts.
func (a *Agent) startDiskDeadline() {
	time.AfterFunc(flushTimeout, a.expireDiskDeadline)
}

// newBackfill makes the backfill for the devices of a pipeline that keep logs.
func (a *Agent) newBackfill(p *pipeline.Pipeline) *backfill.Backfill {
	settings := p.Config.Agent.Backfill
	b := &backfill.Backfill{
		Reviser:  a.Reviser,
		Recent:   &a.RecentFills,
		Progress: backfill.Progress{Window: settings.Window, MaxAttempts: settings.MaxAttempts},
		Rate:     settings.Rate,
		Policy:   revise.Policy(settings.OnConflict),
		Zone:     p.Config.Agent.Timezone,
		Log:      a.Log,
	}
	for _, d := range p.Devices {
		if len(d.Described.Logged) == 0 {
			continue
		}
		b.Devices = append(b.Devices, backfill.Device{
			Source:    d.Source,
			Logged:    d.Described.Logged,
			Tolerance: d.Described.LogTolerance,
			ReadPage: func(ctx context.Context, request host.LogRequest) (host.LogPage, error) {
				return a.Devices.readLogAnywhere(ctx, d, request)
			},
		})
	}
	return b
}

// openBackfill opens a backfill and makes it the agent's current one. It reports false if the file of attempts cannot
// be opened. Gaps are then not filled in the background, but a fetch on request still works.
func (a *Agent) openBackfill(b *backfill.Backfill) bool {
	err := b.Open()
	if err != nil {
		a.Log.Error("gaps cannot be filled from devices' logs until the next start or reload", "error", err)
	}
	a.backfill.Store(b)
	return err == nil
}
