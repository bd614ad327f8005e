package alert

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

const (
	// fleetTimeout ends a round that waits for a member which has taken the call and does not answer it.
	fleetTimeout = time.Minute
	// fleetPauseFactor is how many times as long as a round took the next one waits, up to completeInterval. That
	// keeps a large fleet from spending its time on this.
	fleetPauseFactor = 5
)

// AllStores counts slots in this agent's store together with those of other agents.
type AllStores interface {
	// HasOthers reports whether there is any other store. It asks nobody.
	HasOthers() bool
	// Slots returns the slots of some devices in [from, now), by their present names. whole says that every store
	// has answered.
	Slots(
		ctx context.Context, devices []ledger.Key, from, now time.Time,
	) (slots map[ledger.Key]*completeness.Slots, whole bool, err error)
}

// UseAllStores has completeness judged by every store from now on, and not by this agent's alone.
func (m *Monitor) UseAllStores(stores AllStores) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.completeness.fleet.stores = stores
}

// fleetMeasurer asks the other stores in a goroutine of its own, one round at a time, so that a slow member holds up
// neither commits, nor reloads, nor other alerts. The monitor's lock guards it.
type fleetMeasurer struct {
	stores AllStores
	// finished takes the round that has ended. It has room for one.
	finished chan fleetRound
	// cancel is set while a round is under way, or waits in finished.
	cancel  context.CancelFunc
	running sync.WaitGroup
	// last is the round that has finished last, without its slots.
	last fleetRound
}

// fleetRound is one question to all stores, and their answer.
type fleetRound struct {
	measurements []measurement
	now          time.Time
	slots        map[ledger.Key]*completeness.Slots
	whole        bool
	err          error
	took         time.Duration
}

func (f *fleetMeasurer) hasOthers() bool { return f.stores != nil && f.stores.HasOthers() }

// start begins a round, unless it is too early for one. The measurements then stay due.
func (f *fleetMeasurer) start(due []measurement, now time.Time) {
	if len(due) == 0 || f.cancel != nil {
		return
	}
	var devices []ledger.Key
	var window time.Duration
	pause := maxIncompleteInterval
	for _, m := range due {
		devices = append(devices, m.name)
		window = max(window, m.window)
		pause = min(pause, m.incompleteInterval())
	}
	pause = max(pause, min(fleetPauseFactor*f.last.took, completeInterval))
	if now.Sub(f.last.now).Abs() < pause {
		return
	}

	ctx, cancel := context.WithTimeout(context.Background(), fleetTimeout)
	f.cancel = cancel
	stores := f.stores
	f.running.Go(func() {
		started := time.Now()
		round := fleetRound{measurements: due, now: now}
		round.slots, round.whole, round.err = stores.Slots(ctx, devices, now.Add(-window), now)
		round.took = time.Since(started)
		f.finished <- round
	})
}

func (f *fleetMeasurer) stop() {
	if f.cancel != nil {
		f.cancel()
	}
	f.running.Wait()
}

// finishRound judges the devices of a round that has ended.
func (m *Monitor) finishRound(round fleetRound) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := &m.completeness.fleet
	f.cancel()
	f.cancel = nil
	f.last = fleetRound{now: round.now, took: round.took}
	if round.err != nil {
		return round.err
	}

	for _, measured := range m.devices.stillDue(round) {
		m.devices.applyMeasurement(measured, round.count(measured), round.now)
	}
	return nil
}

// stillDue leaves out the measurements whose watch a reload has removed, or that were made anew during the round.
func (c *deviceChecker) stillDue(round fleetRound) []measurement {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(round.measurements, func(m measurement) bool {
		d := c.bySource[m.watch.device.source]
		return d == nil || !slices.Contains(d.watches, m.watch) || !m.watch.measured.Equal(m.lastMeasured)
	})
}

func (r fleetRound) count(m measurement) slotCount {
	from := r.now.Add(-m.window)
	slots := r.slots[m.name]
	count := slotCount{Count: slots.Count("", from, r.now)}
	if r.whole {
		return count
	}
	for part := range slots.Parts() {
		if part.Unrecorded {
			count.unknown += part.Within(from, r.now).Slots()
		}
	}
	return count
}
