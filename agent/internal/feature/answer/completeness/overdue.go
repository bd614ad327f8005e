package completeness

import (
	"slices"
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Overdue says which of the slots after a device's last record are missing, and not merely still to come. The ledger
// has no record of those slots, so without Overdue they would not show as a gap.
type Overdue struct {
	// Before is the cut-off: an unrecorded slot that has ended by then is missing. With the zero time none is.
	Before time.Time
	// Begun also counts the slot that is under way at Before.
	Begun  bool
	Reason string
	// Points returns the point names of a device that has no record yet.
	Points func(ledger.Key) []string
}

// addTo adds a device's overdue slots to its runs, as an outage. The state is nil for a device that is not on the roll.
func (o Overdue) addTo(runs []ledger.Run, state *ledger.State) []ledger.Run {
	if o.Before.IsZero() || state == nil {
		return runs
	}
	end := state.Schedule.Slot(o.Before)
	if o.Begun {
		end = state.Schedule.Next(o.Before)
	}

	// Runs after the due slot were recorded while the clock was ahead. The outage ends where they begin.
	index := sort.Search(len(runs), func(i int) bool { return !runs[i].From.Before(state.Due) })
	if index < len(runs) {
		end = earlier(end, runs[index].From)
	}
	if !state.Due.Before(end) {
		return runs
	}

	run := ledger.Run{
		From:     state.Due,
		To:       end,
		Interval: state.Schedule.Interval,
		Quality:  sdk.BadOutOfService,
		Reason:   o.Reason,
		Outage:   true,
	}
	if state.Last != nil {
		run.Layout = state.Last.Layout
	} else {
		run.Layout = &ledger.Layout{Names: o.Points(state.Key)}
	}
	return slices.Insert(runs, index, run)
}
