package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/spool"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
)

// soundMeter has no faults, and one poll in a hundred fails.
func soundMeter(interval time.Duration) *faultyMeter {
	m := newFaultyMeter(1)
	return &faultyMeter{
		random: m.random, interval: int64(interval), facts: summary.Facts{Ratio: 1},
		spacing: 1, failing: 0.01, perHour: 40, total: 5000,
	}
}

func TestACoarseDayIsSmallAtAnyInterval(t *testing.T) {
	co := &summary.Coarsener{Calendar: calendar.Calendar{Zone: zone(t, "Asia/Kolkata")}}
	for _, interval := range []time.Duration{time.Second, 10 * time.Second} {
		counted, measured := soundMeter(interval).cells(1)
		start := springWeekend.UnixNano()
		for i, level := range levels {
			samples := 0
			for _, c := range co.Coarsen(energy, counted[start], level) {
				samples += len(c.Samples)
			}
			cells := len(co.Coarsen(temperature, measured[start], level))
			t.Logf("every %s at level %d: %d samples, %d cells", interval, level, samples, cells)
			if samples > []int{150, 150, 60}[i] || cells != []int{25, 2, 2}[i] {
				t.Errorf("every %s at level %d: %d samples of a counter, and %d cells", interval, level, samples, cells)
			}
		}
	}
}

func TestARowThatCutsACoarseSummaryHasNoFigure(t *testing.T) {
	counted, measured := soundMeter(time.Minute).cells(2)
	co := &summary.Coarsener{}
	for s, fine := range map[Series]cellsByDay{energy: counted, temperature: measured} {
		coarse := fine.coarsen(co, s, aging.Counters)
		exact := lines(reportOn(t, s, Request{By: byHour}, fine).Rows)
		made := reportOn(t, s, Request{By: byHour, Full: true, Windows: peakOnly}, coarse)
		unknown := 0
		for i, line := range lines(made.Rows) {
			if row := made.Rows[i]; row.TooCoarse && row.Consumption == nil && row.Mean == nil {
				unknown++
			} else if line != exact[i] {
				t.Errorf("%s: %s, and it was %s", s.Point, line, exact[i])
			}
		}
		if unknown < 30 || !strings.Contains(strings.Join(made.Notices, " "), "ask for whole days") {
			t.Errorf("%s: %d rows have no figure, and the notices are %q", s.Point, unknown, made.Notices)
		}
		if made.Meters[0].Cost != nil || made.Meters[0].PeakDemand != nil {
			t.Errorf("%s: the whole period is %+v", s.Point, made.Meters[0])
		}
	}
}

func TestSlotsThatTwoStoresHaveCountOnceAtAnyGrain(t *testing.T) {
	counted, measured := soundMeter(time.Minute).cells(2)
	co := &summary.Coarsener{}
	for s, fine := range map[Series]cellsByDay{energy: counted, temperature: measured} {
		want := lines(reportOn(t, s, Request{By: byDay}, fine).Rows)
		hours := fine.coarsen(co, s, aging.Hours)
		days := fine.coarsen(co, s, aging.Counters)

		// The device moves to another member from 10:00 to 10:30, and comes back.
		home := cellsByDay{}
		away := cellsByDay{}
		for start, cells := range fine {
			isAway := func(c summary.Cell) bool { return (c.First-start)/(2*quarter) == 20 }
			home[start] = slices.DeleteFunc(slices.Clone(cells), isAway)
			away[start] = slices.DeleteFunc(slices.Clone(cells), func(c summary.Cell) bool { return !isAway(c) })
		}
		moved := []cellsByDay{home.coarsen(co, s, aging.Days), away.coarsen(co, s, aging.Days)}

		for i, stores := range [][]cellsByDay{{days, fine}, {fine, hours}, {days, hours}, {days, days}, moved} {
			if diff := gocmp.Diff(want, lines(reportOn(t, s, Request{By: byDay}, stores...).Rows)); diff != "" {
				t.Errorf("%s, case %d (-want +got):\n%s", s.Point, i, diff)
			}
		}
	}
}

func TestACorrectionThatCutsACoarseSummaryIsToldItsEnds(t *testing.T) {
	_, measured := soundMeter(time.Minute).cells(1)
	cells := (&summary.Coarsener{}).Coarsen(temperature, measured[springWeekend.UnixNano()], aging.Hours)
	h := history{coarse: appendCoarseSpans(nil, cells)}
	ten := springWeekend.Add(10 * time.Hour)
	want := []correction.Period{{From: ten, To: ten.Add(time.Hour)}}
	if diff := gocmp.Diff(want, h.undividedAt(ten.Add(-time.Hour), ten.Add(20*time.Minute))); diff != "" {
		t.Error(diff)
	}
}

func TestASpooledReportHasTheSameRows(t *testing.T) {
	m := newFaultyMeter(3)
	m.interval = int64(5 * time.Minute)
	m.spacing = 1
	counted, measured := m.cells(maxHeldRows/96 + 2)
	for s, cells := range map[Series]cellsByDay{energy: counted, temperature: measured} {
		q := Request{By: calendar.By{Period: calendar.Quarter, Tariff: true}, Windows: peakOnly}
		held := reportOn(t, s, q, cells)
		q.Spool = spool.New(1000)
		spooled := reportOn(t, s, q, cells)
		if spooled.Rows != nil || spooled.RowCount() != len(held.Rows) {
			t.Fatalf("%d rows of %d, of which %d are held", spooled.RowCount(), len(held.Rows), len(spooled.Rows))
		}
		text := func(r *Row) string {
			plain := *r
			plain.Price = nil
			plain.Min = nil
			plain.Mean = nil
			plain.Max = nil
			return fmt.Sprint(plain, lines([]Row{*r}), priceKey(r.Price))
		}
		for i := range held.Rows {
			want := text(&held.Rows[i])
			if got := text(spooled.RowAt(i)); got != want {
				t.Fatalf("row %d is\n%s, not\n%s", i, got, want)
			}
		}

		unread := reportOn(t, s, q, cells)
		q.Spool.Close()
		if len(slices.Collect(unread.AllRows())) > 0 || unread.Err() == nil {
			t.Error("rows that cannot be read gave no error")
		}
	}
}

func TestPagesOfExcerptsMakeTheSameReport(t *testing.T) {
	counter := meter(time.Minute)
	other := thermometer(time.Minute)
	member := newRig(t, counter, other)
	member.add(slices.Concat(series(counter, monday, 1, counting(0, 61)...), series(other, monday, 1, 1, 2, 3)))
	reader, err := store.OpenReader(member.dir)
	must(t, err)
	defer reader.Close()
	cells := spool.New(1)
	defer cells.Close()

	q := Request{By: byHour, Select: func(Series) bool { return true }}
	q.Slots = member.slots(q)
	want := lines(member.rows(q))
	pages := 0
	for page := (&Page{MaxBytes: 1}); page != nil; pages++ {
		var excerpts []Excerpt
		excerpts, page, err = PageOfExcerpts(t.Context(), reader, q, *page)
		must(t, err)
		must(t, SpoolExcerpts(excerpts, cells))
		q.Others = append(q.Others, excerpts...)
	}
	if pages != 2 || len(q.Others) != 2 {
		t.Errorf("%d excerpts in %d pages", len(q.Others), pages)
	}
	newRig(t).expect(q, want...)
}
