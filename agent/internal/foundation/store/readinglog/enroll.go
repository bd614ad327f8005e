package readinglog

import (
	"errors"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Begin starts the first segment with this roll, and records as outages the slots
// that were missed before each device's first. See [ledger.NewRoll].
func (w *Writer) Begin(roll []ledger.Enrollment) error {
	outages, err := w.startFirstSegment(roll)
	if err != nil {
		return err
	}
	return w.Append(outages)
}

// startFirstSegment returns the outages for the time in which the agent was not running.
func (w *Writer) startFirstSegment(roll []ledger.Enrollment) ([]sdk.Record, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := &w.committer

	now := w.folder.Clock.Now()
	var outages []sdk.Record
	for _, e := range roll {
		outage, err := c.ledger.Downtime(e, now)
		if err != nil {
			return nil, err
		}
		if outage != nil {
			outages = append(outages, outage)
		}
	}
	c.ledger.SetRoll(roll)

	retired, err := retiredAtStop(w.folder, c.segments.End().Segment, roll)
	if err != nil {
		return nil, err
	}
	for _, e := range retired {
		outages = append(outages, pendingOutage(e))
	}
	c.roll = slices.Concat(roll, retired)
	return outages, w.rotate()
}

// Enroll replaces the roll while the agent runs. If it returns an error, the
// roll stands in memory, and the writer tries to store it after each commit.
func (w *Writer) Enroll(roll []ledger.Enrollment) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.committer.roll = roll
	return w.applyRoll()
}

// Reenroll is Enroll for a reload. A device that leaves the roll, or changes its schedule, still gets a record for each
// slot that had begun by instant. If the agent crashes first, the next start records those slots as an outage.
func (w *Writer) Reenroll(roll []ledger.Enrollment, instant time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()

	var retired []ledger.Enrollment
	retireErr := w.committer.withLedger(func(l *ledger.Ledger) (err error) {
		retired, err = retire(l, w.committer.roll, roll, instant)
		return err
	})
	// The new roll applies even if the ledger could not say which slots of the old roll are pending.
	w.committer.roll = slices.Concat(roll, retired)
	applyErr := w.applyRoll()
	return errors.Join(retireErr, applyErr)
}

// applyRoll gives the roll to the ledger, and begins a segment with it.
func (w *Writer) applyRoll() error {
	w.rotationDue = true
	err := w.committer.withLedger(func(l *ledger.Ledger) error {
		l.SetRoll(w.committer.roll)
		return nil
	})
	if err != nil {
		return err
	}
	return w.rotate()
}

// dropFinishedDevices takes off the roll the retired devices whose last slots now have records.
func (w *Writer) dropFinishedDevices() {
	c := &w.committer
	if c.queue.len() > 0 || !slices.ContainsFunc(c.roll, hasPendingSlots) {
		return
	}
	// If the ledger cannot be read, the device stays listed until the next rotation.
	_ = c.withLedger(func(l *ledger.Ledger) error {
		c.roll = slices.DeleteFunc(slices.Clone(c.roll), func(e ledger.Enrollment) bool {
			if !hasPendingSlots(e) {
				return false
			}
			open, err := w.admitter.clip(l, pendingOutage(e))
			return err == nil && len(open) == 0
		})
		return nil
	})
}
