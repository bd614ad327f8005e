package view

import (
	"log/slog"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/spool"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
)

// coarsenSummaries brings all of an agent's summaries to the last level.
func coarsenSummaries(a *testAgent) {
	writer, err := summary.Open(a.folder.Store, a, slog.New(slog.DiscardHandler))
	a.must(err)
	a.must(writer.Update())
	writer.Close()

	file, err := a.folder.Store.OpenFile(summary.Schema)
	a.must(err)
	defer file.Close()
	part := summary.ForCopiesWith(func(reader *store.Reader) (*summary.Coarsener, error) {
		return report.NewCoarsener(reader, calendar.Calendar{Zone: eastern}, nil)
	}).History(a.folder.Settings().DataDir, file.Do)
	for {
		until, err := part.Coarsen(a.t.Context(), aging.Counters, a.now)
		a.must(err)
		if until.IsZero() {
			return
		}
	}
}

func TestACorrectionThatCutsACoarseSummaryIsRefusedOnAnyMember(t *testing.T) {
	m := hourlyMeter("m", someVolt)
	a := newTestAgent(t, "a", m)
	b := newTestAgent(t, "b")
	joinMembers(a, b)
	a.store(m, 0, 72, tenAnHourFrom(200))
	coarsenSummaries(a)
	for _, member := range a.peers {
		member.expectChecks(map[string]string{
			"exclude m from=2026-03-02T12:00 to=2026-03-03":        "only one summary is left of voltage",
			"scale m from=2026-03-02 to=2026-03-02T12:00 factor=2": "only one summary is left of voltage",
			"exclude m from=2026-03-02 to=2026-03-03":              "recorded for",
		})
	}
}

func TestPagesOfAMembersExcerptsHaveEachSeriesAndSlotOnce(t *testing.T) {
	m := hourlyMeter("m", someKWh, someVar, someVolt)
	a := newTestAgent(t, "a")
	b := newTestAgent(t, "b", m)
	joinMembers(a, b)
	b.store(m, 0, 25, tenAnHourFrom(1000))
	request, err := a.folder.newPartRequest(Query{})
	must(t, err)
	site := a.site()
	whole := site.gatherExcerpts(t.Context(), site.findStores(t.Context()), request)

	cells := spool.New(1)
	defer cells.Close()
	request.Page.MaxBytes = 1
	paged, err := spoolExcerpts(t.Context(), site, site.findStores(t.Context()), request, cells)
	must(t, err)
	if len(paged.Excerpts) != len(m.Points) || len(paged.Tracks) != len(whole.Tracks) || paged.unreachable != nil {
		t.Fatalf("the pages have %+v", paged)
	}
	var size int64
	for i, want := range whole.Excerpts {
		size += int64(len(want.Cells))
		if got := paged.Excerpts[i]; got.Series != want.Series || got.From != want.From || got.To != want.To {
			t.Errorf("excerpt %d is %+v, want %+v", i, got, want)
		}
	}
	if size == 0 || cells.Size() != size {
		t.Errorf("the spool has %d bytes, want %d", cells.Size(), size)
	}
}
