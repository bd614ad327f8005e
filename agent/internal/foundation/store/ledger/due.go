package ledger

import (
	"math"
	"time"
)

// EarliestDue returns a time before which every device on the roll has a record for each of its slots.
func (l *Ledger) EarliestDue(now time.Time) (time.Time, error) {
	earliest := at(math.MaxInt64)
	for key, d := range l.devices {
		if !d.onRoll {
			continue
		}
		due, simple := d.dueAfterLastRun(now)
		if !simple {
			state, err := l.State(key, now)
			if err != nil {
				return time.Time{}, err
			}
			due = state.Due
		}
		if due.Before(earliest) {
			earliest = due
		}
	}
	return earliest, nil
}

// dueAfterLastRun answers for a device that is being polled as usual. It spares
// the allocations of [Ledger.State], since each commit asks about every device.
func (d *device) dueAfterLastRun(now time.Time) (due time.Time, ok bool) {
	if len(d.recent) == 0 {
		return time.Time{}, false
	}
	last := &d.recent[len(d.recent)-1]
	return last.To, !last.From.After(now) && last.To.Sub(d.since) >= last.Interval
}
