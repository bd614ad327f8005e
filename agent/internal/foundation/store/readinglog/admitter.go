package readinglog

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// admitter checks new records against the ledger, so that a wrong clock cannot account for a slot twice, or for a slot
// at an impossible time.
type admitter struct {
	guard     *clock.Guard
	onReading func(*sdk.Reading)
	// waiting has the records that are yet to be checked. They stay here for as long as the ledger cannot be read.
	waiting []sdk.Record
}

// admitWaiting moves the waiting records to the queue. After an error, it can be called again for the rest.
func (a *admitter) admitWaiting(l *ledger.Ledger, q *queue) error {
	for len(a.waiting) > 0 {
		if err := a.admit(l, q, a.waiting[0]); err != nil {
			return err
		}
		a.waiting = a.waiting[1:]
	}
	a.waiting = nil
	return nil
}

func (a *admitter) admit(l *ledger.Ledger, q *queue, record sdk.Record) error {
	switch r := record.(type) {
	case *sdk.Outage:
		parts, err := a.clip(l, r)
		if err != nil {
			return err
		}
		return q.addOutages(l, parts, catalog.OutageFilter{})
	case *sdk.Reading:
		if err := a.checkReading(l, r); err != nil {
			return err
		}
	}
	return q.add(l, record)
}

// checkReading lets the clock's guard see a new reading. That must happen under the
// write lock, since only there is it certain whether the slot is taken.
func (a *admitter) checkReading(l *ledger.Ledger, r *sdk.Reading) error {
	if r.Revision == 1 {
		taken, err := l.Taken(r.Source, r.Slot)
		if err != nil {
			return err
		}
		a.guard.Check(r, taken)
	}
	if a.onReading != nil {
		a.onReading(r)
	}
	return nil
}

// clip returns the parts of an outage that have no record. A clock that was not set can
// make an outage begin in 1970. Such an outage begins at the device's last record instead.
func (a *admitter) clip(l *ledger.Ledger, outage *sdk.Outage) ([]*sdk.Outage, error) {
	if outage.Quality == sdk.BadOutOfService && a.guard.TooEarly(outage.From) && !beginsInInherited(l, outage) {
		state, err := l.State(ledger.KeyOf(outage.Source), outage.To)
		if err != nil {
			return nil, err
		}
		if state == nil || state.Last == nil {
			return nil, nil
		}
		if state.Due.After(outage.From) {
			outage.From = state.Due
		}
	}
	return l.Clip(outage)
}

// beginsInInherited reports whether a fleet had the device when an outage began. Its start then comes from no wrong
// clock, even if it is from before this program was built.
func beginsInInherited(l *ledger.Ledger, outage *sdk.Outage) bool {
	return slices.ContainsFunc(l.Inherited(ledger.KeyOf(outage.Source)), func(p ledger.Period) bool {
		return !outage.From.Before(p.From) && outage.From.Before(p.To)
	})
}

// raiseRevisions numbers each new revision higher than any that its slot may have had before a loss, since the outputs'
// databases may still have the lost revisions.
func raiseRevisions(records []sdk.Record, lost catalog.LostRevisions) {
	if lost.Revision == 0 {
		return
	}
	for _, record := range records {
		r, ok := record.(*sdk.Reading)
		if !ok {
			continue
		}
		revised := r.Revision > 1 || r.Revision == 1 && r.Flags&(sdk.Backfilled|sdk.Imported) != 0
		if revised && lost.Reaches(r.Slot, r.Slot.Add(time.Nanosecond)) {
			r.Revision = max(r.Revision, lost.Revision+1)
		}
	}
}
