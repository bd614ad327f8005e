package alert

import (
	"errors"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

const (
	// While slots may be missing, completeness is measured measuresPerWindow times in a
	// rule's window, and at least every maxIncompleteInterval.
	measuresPerWindow     = 60
	maxIncompleteInterval = time.Minute
	// completeInterval applies while no slot is known to be missing, since an import or a correction can lower
	// completeness without any failed poll.
	completeInterval = 10 * time.Minute
	// correctionsInterval is how often the corrections are read.
	correctionsInterval = time.Minute
)

// completenessChecker measures completeness from the ledger, so that it knows of restarts and of backfill.
// It does not hold the devices' lock meanwhile, because live readings would wait for it.
type completenessChecker struct {
	store   *store.Store
	devices *deviceChecker

	corrections     completeness.Corrections
	correctionsRead time.Time
	// fleet measures the devices whose slots may be in other stores too.
	fleet fleetMeasurer
}

// measurement is a watch of completeness, with copies of what is needed without the devices' lock.
type measurement struct {
	watch  *watch
	window time.Duration
	// badRecords is the device's count from before the ledger was asked.
	badRecords uint64
	// lastMeasured is the watch's time from then.
	lastMeasured time.Time
	// name is the device's present name.
	name ledger.Key
}

// slotCount is the slots of a window.
type slotCount struct {
	completeness.Count
	// unknown counts those of the expected slots that a member which does not answer may have.
	unknown int64
}

func (c *completenessChecker) check(now time.Time) error {
	due := c.devices.dueMeasurements(now)
	if len(due) == 0 {
		return nil
	}
	// Damage to the corrections must not silence the alert, so after an error the check uses the corrections that it
	// read last.
	correctionsErr := c.refreshCorrections(now)
	hasOthers := c.fleet.hasOthers()
	var unsettled []measurement
	for _, m := range due {
		m.name = c.corrections.NameAt(ledger.KeyOf(m.watch.device.source), now)
		own, err := c.countOwn(m, now)
		if err != nil {
			return err
		}
		switch {
		case !own.isHeld:
			c.devices.leaveToHolder(m, now)
		case hasOthers && !own.isWhollyGood:
			unsettled = append(unsettled, m)
		default:
			c.devices.applyMeasurement(m, slotCount{Count: own.Count}, now)
		}
	}
	c.fleet.start(unsettled, now)
	return correctionsErr
}

// ownCount is what this agent's store has of a window.
type ownCount struct {
	completeness.Count
	// isHeld says that this agent polls the device.
	isHeld bool
	// isWhollyGood says that it has every slot so far Good, so that no other store can change the count.
	isWhollyGood bool
}

func (c *completenessChecker) countOwn(m measurement, now time.Time) (ownCount, error) {
	q := completeness.Query{From: now.Add(-m.window), To: now, Now: now, Corrections: c.corrections}
	var state *ledger.State
	var slots *completeness.Slots
	err := c.store.Readings.LockLedger(func(l *ledger.Ledger) (err error) {
		state, err = l.State(ledger.KeyOf(m.watch.device.source), now)
		if err != nil || state == nil {
			return err
		}
		slots, err = q.Of(l, m.name)
		return err
	})
	if err != nil || state == nil {
		return ownCount{}, err
	}

	count := slots.Count("", q.From, q.To)
	polledTo := slices.MinFunc([]time.Time{state.Due, now}, time.Time.Compare)
	hasEverySlot := q.From.Before(polledTo) && count.Expected >= state.Schedule.Count(q.From, polledTo)
	return ownCount{Count: count, isHeld: true, isWhollyGood: hasEverySlot && count.Good == count.Expected}, nil
}

func (c *completenessChecker) refreshCorrections(now time.Time) error {
	if now.Sub(c.correctionsRead).Abs() < correctionsInterval {
		return nil
	}
	c.correctionsRead = now

	reader := c.store.Reader()
	defer reader.Close()
	list, err := correction.Load(reader)
	_, someAreLost := errors.AsType[correction.Lost](err)
	if err != nil && !someAreLost {
		return err
	}
	c.corrections = completeness.CorrectionsOf(list)
	return nil
}

// measurementsOf returns a measurement for each of a device's completeness rules, and makes it due soon.
func measurementsOf(d *deviceState) []measurement {
	var list []measurement
	for _, w := range d.watches {
		if w.Kind == config.Completeness {
			w.mayBeIncomplete = true
			list = append(list, measurement{watch: w, window: w.Window})
		}
	}
	return list
}

// incompleteInterval is how often to measure while slots may be missing.
func (m measurement) incompleteInterval() time.Duration {
	return min(m.window/measuresPerWindow, maxIncompleteInterval)
}

func (c *deviceChecker) dueMeasurements(now time.Time) []measurement {
	c.mu.Lock()
	defer c.mu.Unlock()
	var due []measurement
	for _, m := range c.measurements {
		interval := completeInterval
		if m.watch.mayBeIncomplete {
			interval = m.incompleteInterval()
		}
		if now.Sub(m.watch.measured).Abs() >= interval {
			m.badRecords = m.watch.device.badRecords
			m.lastMeasured = m.watch.measured
			due = append(due, m)
		}
	}
	return due
}

// leaveToHolder passes over a device that another member polls and judges, until it has a reading here.
func (c *deviceChecker) leaveToHolder(m measurement, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m.watch.device.heldElsewhere = true
	m.watch.measured = now
	m.watch.mayBeIncomplete = m.watch.device.badRecords != m.badRecords
	m.watch.exceeded = false
}

func (c *deviceChecker) applyMeasurement(m measurement, count slotCount, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := m.watch
	d := w.device
	elapsed := now.Sub(w.measured).Abs()
	w.measured = now
	w.mayBeIncomplete = count.Good < count.Expected || d.badRecords != m.badRecords

	// Slots of which nothing is known neither raise the alert nor resolve it.
	if !w.firing {
		count.Expected -= count.unknown
	}
	missing := count.Expected - count.Good

	// A new device has few slots, so its first failures would be a large share of them. They fire the alert only once
	// they would also break the limit as a share of a full window.
	windowSlots := max(count.Expected, int64(m.window/d.source.Interval))
	tooEarly := float64(windowSlots-missing)/float64(windowSlots) >= w.Below
	mustNotFire := !w.firing && (tooEarly || d.isUnreachable())
	share, known := count.Share()
	if !known || mustNotFire {
		w.exceeded = false
		return
	}
	w.update(c.board, share, now, elapsed)
}
