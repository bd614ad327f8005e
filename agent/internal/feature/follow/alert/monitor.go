package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// LookEvery is how often an agent looks at itself. Readings are judged as they come.
const LookEvery = 5 * time.Second

// Vitals returns the state of the outputs and plugins.
type Vitals func() ([]Output, []host.Status)

// Monitor raises and resolves the built-in alerts and those of the pipeline's rules.
type Monitor struct {
	*Board
	roll  roll
	guard *clock.Guard

	looking    sync.Mutex // guards the next three
	health     health
	streams    []string
	recallFrom time.Time // until the first Configure

	// These belong to Run.
	follower follower
	failing  bool
}

// Options is what a Monitor works with.
type Options struct {
	Site  string // until SetSite
	Clock clock.Clock
	// Guard is the one that checks the readings which are stored.
	Guard *clock.Guard
	Log   *slog.Logger
}

// Open goes on with the alerts that were firing when the store was last written.
func Open(s *store.Store, o Options) (_ *Monitor, err error) {
	reader := s.Reader()
	defer func() {
		reader.Close()
		if err != nil {
			err = fmt.Errorf("reading the alerts: %w", err)
		}
	}()
	ends, _ := s.Ends()
	last, err := reader.LastEvent()
	if err != nil {
		return nil, err
	}
	since := o.Clock.Now()
	if last != nil && last.Time.Before(since) {
		since = last.Time
	}
	// Half, so that the board knows of every alert that those events have raised.
	m := &Monitor{guard: o.Guard, recallFrom: since.Add(-memory / 2)}
	m.Board, err = openBoard(s, reader, since.Add(-memory), o)
	if err != nil {
		return nil, err
	}
	m.roll.board = m.Board
	m.health = health{board: m.Board, store: s}
	m.follower = follower{board: m.Board, reader: reader, next: ends[store.Events]}
	return m, nil
}

// Configure says what to watch from now on, and resolves the alerts of what is no longer there.
func (m *Monitor) Configure(c config.Alerting, devices []poll.Device, streams []string) {
	m.looking.Lock()
	defer m.looking.Unlock()
	m.switchOff(c.Off)
	m.roll.configure(devices, c)
	m.followSite()
	m.health.settings = c
	m.streams = streams
	if !m.recallFrom.IsZero() { // only now is it known which alerts are off
		m.report(m.follower.recall(m.recallFrom))
		m.recallFrom = time.Time{}
	}
}

// Observe judges records that have passed the processors and been offered to the store.
func (m *Monitor) Observe(records []sdk.Record) { m.roll.observe(records) }

// Cede resolves the alerts of the links that another agent polls now, since that one will
// raise its own. A device with no link is asked about as "input/device".
func (m *Monitor) Cede(elsewhere func(link string) bool) { m.roll.cede(elsewhere) }

// Run stores alerts as they change, and looks at the agent so often, or with 0 never. Call
// Configure first. When ctx ends it looks at the last events, and stores what is left.
func (m *Monitor) Run(ctx context.Context, every time.Duration, vitals Vitals) {
	defer m.follower.reader.Close()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		var err error
		select {
		case <-m.changed:
		case <-ctx.Done():
		case <-timer.C:
			if every > 0 {
				err = m.look(vitals)
				// On the second, when the agent is likely to be awake anyway.
				timer.Reset(time.Until(clock.Schedule{Interval: every}.Next(time.Now())))
			}
		}
		m.report(errors.Join(err, m.settle()))
	}
	m.report(errors.Join(m.follow(), m.settle()))
}

func (m *Monitor) follow() error {
	ends, _ := m.store.Ends()
	return m.follower.follow(ends[store.Events], m.clock.Now())
}

func (m *Monitor) look(vitals Vitals) error {
	m.looking.Lock()
	defer m.looking.Unlock()
	now := m.clock.Now()
	h := &m.health
	outputs, plugins := vitals()
	h.judgeOutputs(outputs, now)
	h.judgePlugins(plugins, now)
	h.judgeClock(m.guard.Suspicion(), m.roll.clockTrusted())
	h.judgeDisk(m.store.Room())
	err := errors.Join(h.judgeBacklog(now), m.follow(), m.roll.measure(m.store, now))
	m.withdraw("has left the pipeline", func(a Alert) bool {
		return a.Name == config.PluginCrashing && h.plugins[a.Subject] == nil ||
			a.Name == inspection.SevereFlaw && !slices.Contains(m.streams, a.Input) ||
			a.Name == config.OutputFailing && !slices.ContainsFunc(outputs, func(o Output) bool { return o.Name == a.Subject })
	})
	return err
}

// report logs a failure once, until it has passed.
func (m *Monitor) report(err error) {
	if err != nil && !m.failing {
		m.log.Error("alerts cannot be checked or stored; those that fire go to the outputs from memory", "error", err)
	}
	m.failing = err != nil
}
