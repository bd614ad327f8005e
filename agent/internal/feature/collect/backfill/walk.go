package backfill

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// walk is one pass through a device's log, for some of the slots in [from, to).
type walk struct {
	device   Device
	history  revise.History
	from, to time.Time
	wants    func(slot time.Time) bool
}

// readSlots returns the log's record for each slot of a walk, and none if the log proves
// to be wrong. After an error in reading, it returns those records that are certain.
func (b *Backfill) readSlots(ctx context.Context, w walk) ([]*sdk.Reading, error) {
	audit := b.newAudit(w.device, w.from, w.to)
	auditErr := audit.checkSurroundings(ctx)
	if endsAudit(auditErr) {
		return nil, auditErr
	}

	records, readErr := b.reader.read(ctx, w.device, w.recordPeriod(), nil)
	if auditErr != nil && readErr != nil {
		return nil, readErr
	}
	if auditErr != nil {
		// The log can be read now, so the audit is repeated. If its reads fail again, the device refuses times for
		// which it has no record, and the error is ignored.
		auditErr = audit.checkSurroundings(ctx)
		if endsAudit(auditErr) || ctx.Err() != nil {
			return nil, auditErr
		}
	}

	complete := readErr == nil
	if err := audit.checkPeriod(records, complete); err != nil {
		return nil, err
	}
	return w.nearestRecords(records, complete), readErr
}

// recordPeriod returns the times of the records that can fill the walk's slots.
func (w walk) recordPeriod() ledger.Period {
	source := w.device.Source
	longestInterval := source.Interval
	for _, run := range w.history.Runs {
		longestInterval = max(longestInterval, run.Interval)
	}

	// The record of a last slot that is close to the end can lie beyond it.
	lastSlot := clock.Of(source).Slot(w.to.Add(-time.Nanosecond))
	until := lastSlot.Add(source.Interval / 2)
	if until.Before(w.to) {
		until = w.to
	}
	return ledger.Period{From: w.from.Add(-longestInterval / 2), To: until}
}

// nearestRecords returns the record nearest to each of the walk's slots, filed under
// that slot. A record goes to its one nearest slot, or to none.
func (w walk) nearestRecords(records []*sdk.Reading, complete bool) []*sdk.Reading {
	nearest := map[int64]*sdk.Reading{}
	distances := map[int64]time.Duration{}
	for _, record := range records {
		slot := w.scheduleAt(record.Slot).Nearest(record.Slot)
		if slot.Before(w.from) || !slot.Before(w.to) || !w.wants(slot) {
			continue
		}

		distance := record.Slot.Sub(slot).Abs()
		if w.device.Tolerance > 0 && distance > w.device.Tolerance {
			continue
		}
		if !complete && distance > 0 {
			continue // a nearer record may lie in the part that was not read
		}

		key := slot.UnixNano()
		if nearest[key] == nil || distance < distances[key] {
			record.Source = w.device.Source
			record.Slot = slot
			nearest[key] = record
			distances[key] = distance
		}
	}
	return slices.Collect(maps.Values(nearest))
}

// scheduleAt returns the schedule that the device had at a time.
func (w walk) scheduleAt(t time.Time) clock.Schedule {
	if run, ok := w.history.RunAt(t); ok {
		return run.Schedule()
	}
	return clock.Of(w.device.Source)
}
