package alert

import (
	"errors"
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
}

// measurement is a watch of completeness, with copies of what is needed without the devices' lock.
type measurement struct {
	watch  *watch
	window time.Duration
	// badRecords is the device's count from before the ledger was asked.
	badRecords uint64
}

func (c *completenessChecker) check(now time.Time) error {
	due := c.devices.dueMeasurements(now)
	if len(due) == 0 {
		return nil
	}
	// Damage to the corrections must not silence the alert, so after an error the check uses the corrections that it
	// read last.
	correctionsErr := c.refreshCorrections(now)
	for _, m := range due {
		count, err := c.count(m, now)
		if err != nil {
			return err
		}
		c.devices.applyMeasurement(m, count, now)
	}
	return correctionsErr
}

func (c *completenessChecker) count(m measurement, now time.Time) (completeness.Count, error) {
	q := completeness.Query{From: now.Add(-m.window), To: now, Now: now, Corrections: c.corrections}
	name := c.corrections.NameAt(ledger.KeyOf(m.watch.device.source), now)
	var slots *completeness.Slots
	err := c.store.Readings.LockLedger(func(l *ledger.Ledger) (err error) {
		slots, err = q.Of(l, name)
		return err
	})
	if err != nil {
		return completeness.Count{}, err
	}
	return slots.Count("", q.From, q.To), nil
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

func (c *deviceChecker) dueMeasurements(now time.Time) []measurement {
	c.mu.Lock()
	defer c.mu.Unlock()
	var due []measurement
	for _, m := range c.measurements {
		interval := completeInterval
		if m.watch.mayBeIncomplete {
			interval = min(m.window/measuresPerWindow, maxIncompleteInterval)
		}
		if now.Sub(m.watch.measured).Abs() >= interval {
			m.badRecords = m.watch.device.badRecords
			due = append(due, m)
		}
	}
	return due
}

func (c *deviceChecker) applyMeasurement(m measurement, count completeness.Count, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := m.watch
	d := w.device
	elapsed := now.Sub(w.measured).Abs()
	missing := count.Expected - count.Good
	w.measured = now
	w.mayBeIncomplete = missing > 0 || d.badRecords != m.badRecords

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
