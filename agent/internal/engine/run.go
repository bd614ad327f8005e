package engine

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/commit"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/web"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// flushPatience is how long a stop waits for a failing disk, and then for slow outputs.
	flushPatience = 10 * time.Second
	// visitPatience is how long a command waits for the outputs to take what it stored.
	visitPatience = 5 * time.Minute
)

// Run collects until ctx ends, and then stores and delivers what it holds. It
// reloads the pipeline for each signal.
func (e *Engine) Run(ctx context.Context, reloads <-chan os.Signal) error {
	p := e.First
	p.slim()
	for _, w := range p.Warnings {
		e.log.Warn(w)
	}
	return e.own(false, func(a api.Agent) {
		e.log.Info("collecting", "devices", len(p.Devices), "streams", len(p.Streams), "outputs", len(p.outputs), "data_dir", p.Config.Agent.DataDir, "console", e.console)
		for ctx.Err() == nil {
			select {
			case <-reloads:
				_, _ = a.Reload(ctx, struct{}{}, nil) // it logs how it went
			case <-ctx.Done():
			}
		}
	})
}

// Visit stands in for an agent that is not running, for the length of one
// command. It collects nothing, and delivers what the command stores.
func (e *Engine) Visit(use func(api.Agent)) error {
	return e.own(true, use)
}

func (p *Pipeline) limits() store.Limits {
	agent := p.Config.Agent
	o := store.Limits{
		Retention:  agent.Retention,
		MaxDisk:    agent.MaxDisk,
		StreamDisk: int64(float64(agent.MaxDisk) * agent.StreamShare),
	}
	o.MinFree = p.Config.Alerting.DiskFree
	o.NoStreams = len(p.Streams) == 0
	if !o.NoStreams {
		o.MaxDisk -= o.StreamDisk
	}
	return o
}

// own takes the data folder, and runs the pipeline until body returns.
func (e *Engine) own(visit bool, body func(a api.Agent)) (err error) {
	agent := e.First.Config.Agent
	o := store.Options{
		Site:      agent.Site,
		Limits:    e.First.limits(),
		Clock:     e.clock,
		Log:       e.log,
		Guard:     e.clockGuard,
		OnReading: e.rechecks.Observe,
	}
	e.offline = visit
	s, err := store.Open(agent.DataDir, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	server, err := api.Listen(agent.DataDir, e.log)
	if err != nil {
		return err
	}
	defer server.Close()
	var console *web.Server
	if !visit {
		console, err = web.Listen(agent, e.log)
		if err != nil {
			return err
		}
		defer console.Close()
		e.console = console.URL()
	}
	return e.collect(s, func(service *service) {
		if service.share != nil {
			defer service.share.join()()
		}
		server.Serve(service)
		defer server.Drain()
		if console != nil {
			console.Serve(service.forConsole())
			defer console.Close() // while what it shows is still there
		}
		if !visit {
			defer service.announce()()
		}
		body(service)
	})
}

// collect runs every stage until body returns. Each then ends after the one that feeds it.
func (e *Engine) collect(st *store.Store, body func(*service)) error {
	s := e.service(st)
	first := s.current()
	var err error
	s.alerts, err = alert.Open(st, alert.Options{Site: e.First.Config.Agent.Site, Clock: e.clock, Guard: e.clockGuard, Log: e.log})
	if err != nil {
		return err
	}
	// Cursors come before Begin, so that a new output learns of the downtime.
	if err := s.openDeliveries(first); err != nil {
		return err
	}
	s.summaries, err = summary.Open(st, e.clock, e.log)
	if err != nil {
		return err
	}
	defer s.summaries.Close()
	pipe := s.chain.NewQueue(s.appendLive, e.log)
	s.pipe = pipe
	s.poller, err = s.begin(pipe)
	if err != nil {
		return err
	}
	if err := e.rechecks.Load(st); err != nil {
		return err
	}
	s.reviser = &revise.Reviser{Store: st, Clock: e.clock, Rechecks: e.rechecks, Chain: &s.chain, OtherAgents: revise.NoOtherAgents{}, DisabledParents: s.disabledParents}
	if s.peers != nil {
		s.reviser.OtherAgents = otherMembers{s}
	}

	var stop context.CancelFunc
	s.ctx, stop = context.WithCancel(context.Background())
	storing := after(s.ctx, flushPatience)
	stored, markStored := context.WithCancel(context.Background())
	var summarizing, alerting, recalling sync.WaitGroup
	var failures [2]error
	if !s.offline {
		s.watch(first.Pipeline)
		alerting.Go(func() { s.alerts.Run(stored, e.lookEvery, s.partsHealth) })
	}
	recall := s.chain.UseArchive(revise.Archive{Store: st}, e.log)
	recalling.Go(func() { recall(stored) })
	if !s.offline {
		s.chain.Prefetch(first.sources(), e.clock.Now())
	}
	polled := make(chan struct{})
	s.writers.Go(func() {
		defer close(polled)
		s.poller.Run(s.ctx)
	})
	s.writers.Go(func() { failures[0] = pipe.Run(storing, polled) })
	s.startErrands(first)
	if !s.offline {
		s.writers.Go(func() { s.reviser.Recheck(s.ctx, e.log) })
		s.writers.Go(func() { failures[1] = stream.Run(s.ctx, storing, s.streams, st, e.clock, e.log) })
		s.streams <- first.wirings()
	}
	summarizing.Go(func() { s.summaries.Run(stored) })
	first.startDeliveries()

	body(s)
	stop()
	s.writers.Wait()
	markStored()
	recalling.Wait()
	alerting.Wait()
	stopDeliveries(s.current().deliveries, map[bool]time.Duration{false: flushPatience, true: visitPatience}[s.offline])
	summarizing.Wait()
	e.log.Info("stopped")
	return errors.Join(failures[:]...)
}

func (p *Pipeline) sources() []*sdk.Source {
	sources := make([]*sdk.Source, len(p.Devices))
	for i, d := range p.Devices {
		sources[i] = d.Source
	}
	return sources
}

func (p *Pipeline) wirings() (list []stream.Wiring) {
	for _, s := range p.Streams {
		list = append(list, s.Wiring)
	}
	return list
}

// begin puts the devices on the roll. In a fleet they come later, link by link.
func (s *service) begin(pipe *commit.Queue[sdk.Record]) (_ *poll.Poller, err error) {
	devices := s.First.Devices
	switch {
	case s.First.Config.Fleet == nil:
		var roll []ledger.Enrollment
		roll, err = s.firstRoll()
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(roll) && !s.offline; i++ {
			devices[i].First = roll[i].First
		}
		err = s.store.Begin(roll)
	case s.offline:
		err = s.store.Begin(nil)
	default:
		s.share, err = newShare(s, pipe)
		return s.newPoller(nil, s.share.emit), err
	}
	return s.newPoller(devices, pipe.Add), err
}

// firstRoll picks each device's first slot.
func (s *service) firstRoll() (roll []ledger.Enrollment, err error) {
	leads := map[*sdk.Source]time.Duration{}
	for _, d := range s.First.Devices {
		if d.Described.Lead > 0 && !s.offline {
			leads[d.Source] = d.Described.Lead
		}
	}
	err = s.store.Ledger(func(l *ledger.Ledger) error {
		roll, err = l.SkipTaken(ledger.NewRoll(s.First.sources(), s.clock.Now(), leads))
		if s.offline {
			roll = l.WithoutNewDevices(roll)
		}
		return err
	})
	return roll, err
}

// after returns a context that ends some time after another one.
func after(first context.Context, d time.Duration) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(first, func() { time.AfterFunc(d, cancel) })
	return ctx
}

func (e *Engine) newPoller(polled []*Device, emit func([]sdk.Record)) *poll.Poller {
	devices := make([]poll.Device, len(polled))
	for i, d := range polled {
		devices[i] = d.Device
	}
	return poll.New(devices, poll.Options{
		Clock:       e.clock,
		Concurrency: e.First.Config.Agent.Concurrency,
		Answers:     e.answers,
		Emit:        emit,
		Log:         e.log,
	})
}

// Read polls devices once with no agent running. It stores nothing.
func (e *Engine) Read(ctx context.Context, q api.ReadRequest) (api.ReadResult, error) {
	ctx, stop := context.WithCancel(ctx)
	s := e.service(nil)
	s.poller = e.newPoller(e.First.Devices, func([]sdk.Record) {})
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { s.poller.Run(ctx) })
	return s.Read(ctx, q, nil)
}
