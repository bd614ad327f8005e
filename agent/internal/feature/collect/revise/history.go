package revise

import (
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// History is what the ledger says of one device in a period.
type History struct {
	// Runs are in order, and the first and last may reach beyond the period.
	Runs []ledger.Run
	// OnRoll is set if this agent polls the device. Due is then its first slot that is still to be polled.
	OnRoll bool
	Due    time.Time
}

// History returns a device's history in [from, to).
func (r *Reviser) History(key ledger.Key, from, to time.Time) (History, error) {
	var history History
	err := r.Store.Readings.LockLedger(func(l *ledger.Ledger) error {
		runs, err := l.Runs(key, from, to)
		if err != nil {
			return err
		}
		history = History{Runs: runs}

		state, err := l.State(key, r.Clock.Now())
		if err != nil {
			return err
		}
		if state != nil {
			history.OnRoll = true
			history.Due = state.Due
		}
		return nil
	})
	return history, err
}

// IsStillToPoll reports whether the poller has yet to account for a slot.
func (h History) IsStillToPoll(slot time.Time) bool { return h.OnRoll && !slot.Before(h.Due) }

// RunIn returns the first run that reaches into [from, to).
func (h History) RunIn(from, to time.Time) (ledger.Run, bool) {
	i := sort.Search(len(h.Runs), func(i int) bool { return h.Runs[i].To.After(from) })
	if i == len(h.Runs) || !h.Runs[i].From.Before(to) {
		return ledger.Run{}, false
	}
	return h.Runs[i], true
}

// RunAt returns the run that holds an instant.
func (h History) RunAt(t time.Time) (ledger.Run, bool) { return h.RunIn(t, t.Add(time.Nanosecond)) }
