package readinglog

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// admitter checks new records against the ledger, so that a wrong clock cannot account for a slot twice, or for a slot
// at an impossible time.
type admitter struct {
	guard     *clock.Guard
	onProblem func(*frame.Row)
	// waiting has the records that are yet to be checked. They stay here for as long as the ledger cannot be read.
	waiting []waitingFrame
}

// waitingFrame is the records of a frame that are yet to be checked.
type waitingFrame struct {
	frame   *frame.Frame
	outages []*sdk.Outage
	rows    []frame.Row
	// keptBytes is the frame's size if it is the writer's own copy, and 0 while it is the caller's.
	keptBytes int
}

func (a *admitter) add(f *frame.Frame) {
	if f.Len() > 0 {
		a.waiting = append(a.waiting, waitingFrame{frame: f, outages: f.Outages, rows: f.Rows})
	}
}

// keepCopies copies the waiting records out of the callers' frames, which are about to be reused.
func (a *admitter) keepCopies() {
	for i, w := range a.waiting {
		if w.keptBytes > 0 {
			continue
		}
		kept := &frame.Frame{Outages: slices.Clone(w.outages)}
		for j := range w.rows {
			kept.AddClone(w.frame, &w.rows[j])
		}
		a.waiting[i] = waitingFrame{frame: kept, outages: kept.Outages, rows: kept.Rows, keptBytes: kept.Bytes()}
	}
}

func (a *admitter) waitingBytes() int {
	total := 0
	for _, w := range a.waiting {
		total += w.keptBytes
	}
	return total
}

// admitWaiting moves the waiting records to the queue. After an error, it can be called again for the rest.
func (a *admitter) admitWaiting(l *ledger.Ledger, q *queue) error {
	for i := range a.waiting {
		if err := a.admit(l, q, &a.waiting[i]); err != nil {
			a.waiting = slices.Delete(a.waiting, 0, i)
			return err
		}
	}
	a.waiting = slices.Delete(a.waiting, 0, len(a.waiting))
	return nil
}

func (a *admitter) admit(l *ledger.Ledger, q *queue, w *waitingFrame) error {
	for len(w.outages) > 0 {
		parts, err := a.clip(l, w.outages[0])
		if err != nil {
			return err
		}
		if err := q.addOutages(l, parts, catalog.OutageFilter{}); err != nil {
			return err
		}
		w.outages = w.outages[1:]
	}
	for len(w.rows) > 0 {
		row := &w.rows[0]
		if err := a.checkRow(l, w.frame, row); err != nil {
			return err
		}
		if err := q.addRow(l, w.frame, row); err != nil {
			return err
		}
		w.rows = w.rows[1:]
	}
	return nil
}

// checkRow lets the clock's guard see a new reading. That must happen under the
// write lock, since only there is it certain whether the slot is taken.
func (a *admitter) checkRow(l *ledger.Ledger, f *frame.Frame, row *frame.Row) error {
	if row.Revision == 1 {
		taken, err := l.RowTaken(row)
		if err != nil {
			return err
		}
		a.guard.Check(f, row, taken)
	}
	if a.onProblem != nil && len(row.Problems) > 0 {
		a.onProblem(row)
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
func raiseRevisions(rows []frame.Row, lost catalog.LostRevisions) {
	if lost.Revision == 0 {
		return
	}
	for i := range rows {
		r := &rows[i]
		revised := r.Revision > 1 || r.Revision == 1 && r.Flags&(sdk.Backfilled|sdk.Imported) != 0
		if revised && lost.Reaches(time.Unix(0, r.Slot), time.Unix(0, r.Slot+1)) {
			r.Revision = max(r.Revision, lost.Revision+1)
		}
	}
}
