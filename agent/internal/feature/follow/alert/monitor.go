package alert

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// CheckInterval is how often an agent checks its own health. Readings are checked as they come.
const CheckInterval = 5 * time.Second

// Vitals returns the state of the outputs and plugins.
type Vitals func() ([]Output, []host.Status)

// Options is what a Monitor works with.
type Options struct {
	Site  string // until SetSite
	Clock clock.Clock
	// Guard is the one that checks the readings which are stored.
	Guard *clock.Guard
	Log   *slog.Logger
}

// Monitor raises and resolves the built-in alerts and those of the pipeline's rules.
//
// Its locks are taken in this order: mu, that of the devices, that of the board.
type Monitor struct {
	*Board
	store   *store.Store
	guard   *clock.Guard
	log     *slog.Logger
	devices *deviceChecker

	mu           sync.Mutex // held for a check or a Configure, and guards the next five
	health       healthChecker
	disk         diskChecker
	completeness completenessChecker
	events       eventChecker
	recoverFrom  time.Time // zero after the first Configure

	failing bool // belongs to Run, once that has started
}

// Open returns a monitor that resumes the alerts which were firing when the store was last written.
func Open(s *store.Store, o Options) (*Monitor, error) {
	m, err := open(s, o)
	if err != nil {
		return nil, fmt.Errorf("reading the alerts: %w", err)
	}
	return m, nil
}

func open(s *store.Store, o Options) (*Monitor, error) {
	reader := s.Reader()
	defer reader.Close()
	ends, _ := s.Ends()

	// The history is counted back from when the agent last ran, however long ago that was.
	lastRan := o.Clock.Now()
	last, err := reader.Events.Last()
	if err != nil {
		return nil, err
	}
	if last != nil && last.Time.Before(lastRan) {
		lastRan = last.Time
	}
	board, err := openBoard(s, reader, lastRan.Add(-historyLength), o)
	if err != nil {
		return nil, err
	}

	devices := &deviceChecker{board: board}
	return &Monitor{
		Board:        board,
		store:        s,
		guard:        o.Guard,
		log:          o.Log,
		devices:      devices,
		health:       healthChecker{board: board},
		disk:         diskChecker{board: board, store: s},
		completeness: completenessChecker{store: s, devices: devices, fleet: fleetMeasurer{finished: make(chan fleetRound, 1)}},
		events:       newEventChecker(board, s, ends),
		// Recovery looks back half as far as the history, so the history has every alert that the recovered events have
		// already raised.
		recoverFrom: lastRan.Add(-historyLength / 2),
	}, nil
}

// Configure says what to watch from now on, and resolves the alerts of what is no longer there.
func (m *Monitor) Configure(c config.Alerting, devices []Device, streams []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.switchOff(c.Off)
	m.devices.configure(devices, c)
	m.moveToSite()
	m.health.settings = c
	m.disk.pause = 0 // A reload can change how fast the disk fills.
	m.events.streams = streams

	// This waits for the first Configure, since only then is it known which alerts are off.
	if !m.recoverFrom.IsZero() {
		m.logFailure(m.events.recover(m.recoverFrom))
		m.recoverFrom = time.Time{}
	}
}

// ObserveFrame checks records that have passed the processors and been offered to the store.
func (m *Monitor) ObserveFrame(f *frame.Frame) { m.devices.observe(f) }

// Release ends the alerts of the devices that are no longer this agent's to watch, and forgets
// their state until their next reading. isReleased is asked about each device's link or, if it has
// none, about "input/device". The summary of each alert is its subject followed by the reason.
func (m *Monitor) Release(reason string, isReleased func(link string) bool) {
	m.devices.release(reason, isReleased)
}

// Run stores alerts as they change, and checks the agent's health at an interval, or never if the interval is 0. Call
// Configure first. When ctx is cancelled, Run checks the last events and stores the remaining alerts.
func (m *Monitor) Run(ctx context.Context, interval time.Duration, vitals Vitals) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		var checkErr error
		select {
		case <-m.outbox.added:
		case round := <-m.completeness.fleet.finished:
			checkErr = m.finishRound(round)
		case <-ctx.Done():
		case <-timer.C:
			if interval > 0 {
				checkErr = m.check(vitals)
				// The next check is on a whole second, when the agent is likely to be awake anyway.
				next := clock.Schedule{Interval: interval}.Next(time.Now())
				timer.Reset(time.Until(next))
			}
		}
		storeErr := m.storeEvents()
		m.logFailure(errors.Join(checkErr, storeErr))
	}
	m.stop()
}

func (m *Monitor) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.events.consumer.Close()
	m.completeness.fleet.stop()
	checkErr := m.events.check(m.clock.Now())
	storeErr := m.storeEvents()
	m.logFailure(errors.Join(checkErr, storeErr))
}

// check runs the periodic checks, which cover everything but live readings. A check that fails does not stop the
// others.
func (m *Monitor) check(vitals Vitals) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.clock.Now()
	outputs, plugins := vitals()

	m.health.checkOutputs(outputs, now)
	m.health.checkPlugins(plugins, now)
	m.health.checkClock(m.guard.Suspicion(), m.devices.isClockTrusted())
	failure, free := m.store.DiskState()
	m.health.checkDisk(failure, free)
	backlogErr := m.disk.check(outputs, len(m.events.streams) > 0, now)
	eventsErr := m.events.check(now)
	completenessErr := m.completeness.check(now)

	m.withdraw("has left the pipeline", func(a Alert) bool {
		return m.health.isOfRemovedPart(a, outputs) || m.events.isOfRemovedStream(a)
	})
	return errors.Join(backlogErr, eventsErr, completenessErr)
}

// logFailure logs a failure once, until it has passed.
func (m *Monitor) logFailure(err error) {
	if err != nil && !m.failing {
		m.log.Error("alerts cannot be checked or stored; those that fire go to the outputs from memory", "error", err)
	}
	m.failing = err != nil
}
