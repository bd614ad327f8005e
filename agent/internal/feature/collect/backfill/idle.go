package backfill

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxIdle is how long a device's gaps can go without a search.
const maxIdle = time.Minute

// idleDevice says that a search found nothing due. The window can have thousands of gaps for each device, so it is
// searched again only when that can have changed.
type idleDevice struct {
	// changes is the device's [ledger.History.Changes] from before the search.
	changes      uint64
	since, until time.Time
}

func (d idleDevice) holds(changes uint64, now time.Time) bool {
	return d.changes == changes && !now.Before(d.since) && now.Before(d.until)
}

func changesOf(b *Backfill, key ledger.Key) (changes uint64, err error) {
	err = b.Reviser.Store.Readings.LockLedger(func(l *ledger.Ledger) error {
		changes = l.History(key).Changes()
		return nil
	})
	return changes, err
}

// idleAfter returns until when nothing can become due by the passing of time alone.
func (p *Progress) idleAfter(key ledger.Key, runs []ledger.Run, now time.Time) time.Time {
	// A last run that is not Good can be a growing gap, which becomes due once it has waited.
	if len(runs) == 0 || runs[len(runs)-1].Quality != sdk.Good {
		return now
	}
	until := now.Add(maxIdle)
	for _, period := range p.tried[key] {
		if next := period.nextTry(); next.After(now) && next.Before(until) {
			until = next
		}
	}
	return until
}
