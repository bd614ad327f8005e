package view

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// holdHours has a member poll a device in the hours [from, to), which the fleet has had since the first day began.
func (a *testAgent) holdHours(s *sdk.Source, from, to int) {
	first := firstDay.Add(time.Duration(from) * time.Hour)
	a.must(a.folder.Store.Readings.Enroll([]ledger.Enrollment{{Source: s, First: first, Since: firstDay}}))
	a.store(s, from, to, tenAnHourFrom(1000))
	a.must(a.folder.Store.Readings.Enroll(nil))
}

func describeLostRows(rows []report.Row) []string {
	var described []string
	for _, r := range rows {
		described = append(described, fmt.Sprintf("%v %d/%d partial=%v", r.Consumption, r.Good, r.Expected, r.Partial))
	}
	return described
}

// The store that had the first day and the middle of the third is gone.
func TestEveryViewCountsTheSlotsOfALostStore(t *testing.T) {
	main := hourlyMeter("main", someKWh)
	a := newTestAgent(t, "a", main)
	b := newTestAgent(t, "b", main)
	joinMembers(a, b)
	a.holdHours(main, 24, 54)
	b.holdHours(main, 60, 73)
	want := completeness.Count{Expected: 73, Good: 43}

	for _, member := range []*testAgent{a, b} {
		found, err := member.site().Gaps(t.Context(), GapQuery{})
		if err != nil || len(found.Devices) != 1 || found.Devices[0].Count != want || found.Complete() {
			t.Errorf("gaps gives %+v and %v", found, err)
		}

		rollQuery := RollQuery{Columns: 96, Limit: 1}
		rollQuery.From = "2026-03-01"
		rollQuery.To = "2026-03-05"
		roll, err := member.site().RollCall(t.Context(), rollQuery)
		if err != nil || roll.Count != want {
			t.Errorf("the roll call gives %+v and %v", roll.Count, err)
		}

		made, err := member.site().Report(t.Context(), ReportQuery{Full: true})
		must(t, err)
		if got := describeLostRows(made.Totals); !slices.Equal(got, []string{"480 43/73 partial=true"}) {
			t.Errorf("the total is %q", got)
		}
		// The counter's step across the hole in the third day is that day's consumption all the same.
		days := []string{"<nil> 0/24 partial=false", "240 24/24 partial=false", "240 18/24 partial=false"}
		if got := describeLostRows(made.Rows); len(got) < len(days) || !slices.Equal(got[:len(days)], days) {
			t.Errorf("the days are %q, want %q", got, days)
		}
	}
}
