package report

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

func TestAMeterThatMovesGivesEachGroupItsPart(t *testing.T) {
	p := newPlant(t)
	moved := onDay(1).Add(6 * time.Hour)
	p.steady(device("a", "shop=paint"), 1, monday, onDay(2))
	p.steady(device("b", "shop=paint"), 10, monday, moved.Add(-15*time.Minute))
	p.steady(device("b", "shop=weld"), 10, moved, onDay(2))
	p.steady(device("c"), 100, monday, onDay(2))
	q := Request{By: byMonth, From: monday, To: onDay(2), GroupBy: "shop", Full: true}
	made := p.makeReport(q)
	expectFigures(t, made.Rows, "paint 348", "weld 180", "(no shop) 4800")
	expectFigures(t, made.Totals, "5328")
	expectNotices(t, made)

	q.PresentTags = true
	expectFigures(t, p.makeReport(q).Rows, "paint 48", "weld 480", "(no shop) 4800")

	made = p.makeReport(Request{By: byMonth, From: monday, To: onDay(2), Tags: map[string]string{"shop": "paint"}})
	expectFigures(t, made.Rows, "a 48", "b 300")
	b := made.Rows[1]
	if !b.To.Equal(moved) || b.Tags["shop"] != "paint" || b.Opening.String() != "100000" ||
		b.Closing.String() != "100300" || b.Good != 120 {
		t.Errorf("b's part is %+v", b)
	}
	expectFigures(t, p.makeReport(Request{
		By:   byMonth,
		From: monday,
		To:   onDay(2),
		Tags: map[string]string{"shop": "(no shop)"},
	}).Rows, "c 4800")
}

func TestAMoveWithinAQuarterHourSplitsItsPeak(t *testing.T) {
	p := newPlant(t)
	before := device("b", "shop=paint")
	after := device("b", "shop=weld")
	before.Interval = 5 * time.Minute
	after.Interval = 5 * time.Minute
	p.read(before, monday, 100)
	p.read(after, monday.Add(5*time.Minute), 101, 102, 103)
	rows := p.makeReport(Request{By: byHour, To: monday.Add(15 * time.Minute), GroupBy: "shop"}).Rows
	expectFigures(t, rows, "paint 1", "weld 2")
	if rows[0].PeakDemand.String() != "4" || rows[1].PeakDemand.String() != "8" {
		t.Errorf("the peaks are %v and %v", rows[0].PeakDemand, rows[1].PeakDemand)
	}
}

func TestTagsThatWereGivenLaterAreNoticed(t *testing.T) {
	p := newPlant(t)
	p.steady(device("a"), 1, monday, onDay(1))
	p.declare(device("a", "shop=paint"))
	q := Request{By: byDay, To: onDay(1), GroupBy: "shop"}
	made := p.makeReport(q)
	expectFigures(t, made.Rows, "(no shop) 24")
	expectNotices(t, made, ": a.…--present-tags")

	made = p.makeReport(Request{By: byDay, To: onDay(1), Tags: map[string]string{"shop": "paint"}})
	expectFigures(t, made.Rows)
	expectNotices(t, made, "--present-tags")

	q.PresentTags = true
	made = p.makeReport(q)
	expectFigures(t, made.Rows, "paint 24")
	expectNotices(t, made)
}

func TestAnUnknownTagIsRefused(t *testing.T) {
	p := newPlant(t)
	p.steady(device("a", "workshop=paint"), 1, monday, onDay(1))
	tests := []struct {
		request Request
		wantErr string
	}{
		{Request{GroupBy: "workshp"}, `--group-by: no device has the tag "workshp"; did you mean "workshop"?`},
		{Request{Tags: map[string]string{"workshop": "pain"}}, `--tag: no device has workshop = "pain"; did you mean "paint"?`},
		{Request{Tags: map[string]string{"floor": "1"}}, `--tag: no device has the tag "floor"; there are workshop`},
	}
	for _, test := range tests {
		if _, err := p.tryReport(test.request); !errors.Is(err, WrongRequest(test.wantErr)) {
			t.Errorf("got %v, want %s", err, test.wantErr)
		}
	}
}

func TestASumCountsAParentsConsumptionOnce(t *testing.T) {
	p := newPlant(t)
	p.steady(device("main", "shop=site"), 100, monday, onDay(1))
	p.steady(device("hall", "shop=paint", "parent=main"), 10, monday, onDay(1))
	p.steady(device("oven", "shop=paint", "parent=hall"), 4, monday, onDay(1))
	p.steady(device("robot", "shop=weld", "parent=main"), 1, monday, onDay(1))
	q := Request{By: byDay, To: onDay(1), GroupBy: "shop", Full: true}
	made := p.makeReport(q)
	expectFigures(t, made.Rows, "paint 240", "site 2400", "weld 24")
	expectFigures(t, made.Totals, "2400")
	expectNotices(t, made, "The groups overlap…: hall (in paint and site), robot (in site and weld).")

	q.Select = only("hall", "oven", "robot")
	made = p.makeReport(q)
	expectFigures(t, made.Totals, "264")
	expectNotices(t, made)

	q.Select = only("main", "oven")
	expectFigures(t, p.makeReport(q).Totals, "2400")
	// The one between is then known only from the summaries.
	p.update()
	p.retire("hall")
	expectFigures(t, p.makeReport(q).Totals, "2400")
}

func TestAParentCountsOnlyWhileItIsThere(t *testing.T) {
	p := newPlant(t)
	p.steady(device("sub"), 1, monday, onDay(3))
	p.declare(device("sub", "parent=main")) // the wiring is older than its description
	p.steady(device("main"), 10, onDay(1), onDay(2))
	p.retire("main")
	expectFigures(t, p.makeReport(Request{By: byDay, To: onDay(3), Full: true}).TotalsByPeriod, "24", "240", "24")
}

func TestAParentIsFollowedThroughARename(t *testing.T) {
	p := newPlant(t)
	p.steady(device("main"), 10, monday, onDay(1))
	p.steady(device("sub", "parent=main"), 1, monday, onDay(1))
	p.retire("main")
	p.declare(device("incomer"))
	rename := correction.Correction{
		ID:      "r",
		Kind:    correction.Rename,
		Site:    "s",
		Input:   "meters",
		Device:  "main",
		NewName: "incomer",
	}

	made := p.makeReport(Request{By: byDay, To: onDay(1), Full: true, Corrections: correction.List{rename}})
	expectFigures(t, made.Totals, "240")
	if made.Meters[1].Parent != "incomer" || len(made.Corrections) != 1 {
		t.Errorf("the parent is %q, and the corrections are %v", made.Meters[1].Parent, made.Corrections)
	}
}

func TestParentsThatWereDeclaredTheWrongWayRoundStillGiveATotal(t *testing.T) {
	p := newPlant(t)
	p.steady(device("main", "parent=a"), 10, monday, onDay(1))
	p.steady(device("a"), 1, monday, onDay(1))
	p.declare(device("main"))
	p.declare(device("a", "parent=main"))
	expectFigures(t, p.makeReport(Request{By: byDay, To: onDay(1), Full: true}).Totals, "240")
}

func TestAWrongParentCanBePutRight(t *testing.T) {
	p := newPlant(t)
	p.steady(device("main"), 100, monday, onDay(1))
	p.steady(device("gone"), 50, monday, onDay(1))
	p.steady(device("under-gone", "parent=gone"), 5, monday, onDay(1))
	p.steady(device("own-supply", "parent=main"), 1, monday, onDay(1))
	p.retire("gone")
	p.declare(device("under-gone"))
	p.declare(device("own-supply"))
	q := Request{By: byDay, To: onDay(1), Full: true}
	made := p.makeReport(q)
	expectFigures(t, made.Totals, "3600")
	expectNotices(t, made, "another one then: own-supply.…--present-tags")

	q.PresentTags = true
	made = p.makeReport(q)
	expectFigures(t, made.Totals, "3624")
	expectNotices(t, made)
}

func TestARenameCanComeBeforeThePipelineIsChanged(t *testing.T) {
	p := newPlant(t)
	p.steady(device("old", "shop=paint"), 10, monday, onDay(1))
	rename := correction.Correction{
		ID:      "r",
		Kind:    correction.Rename,
		Site:    "s",
		Input:   "meters",
		Device:  "old",
		NewName: "new",
	}

	made := p.makeReport(Request{By: byDay, To: onDay(1), GroupBy: "shop", Corrections: correction.List{rename}})
	expectFigures(t, made.Rows, "paint 240")
	if len(made.Missing) > 0 {
		t.Errorf("missing: %v", made.Missing)
	}
}

func TestARowWithNoFigureDoesNotLookWhole(t *testing.T) {
	p := newPlant(t)
	p.steady(device("a", "shop=paint"), 1, monday, onDay(1))
	expectFigures(t, p.makeReport(Request{By: byDay}).Rows, "a 24", "a - partial")

	p.declare(device("unread", "shop=paint"))
	r := p.makeReport(Request{By: byDay, To: onDay(1), GroupBy: "shop"}).Rows[0]
	if r.Completeness != 0 || r.Expected != 0 {
		t.Errorf("with a meter that was never polled, the row is %+v", r)
	}
}

func TestAMeterWithNoFigureMakesTheSumUnknown(t *testing.T) {
	p := newPlant(t)
	p.steady(device("a", "shop=paint"), 1, monday, onDay(3))
	p.steady(device("died", "shop=paint"), 10, monday, onDay(1).Add(12*time.Hour))
	p.steady(device("b", "shop=weld"), 1, monday, onDay(3))
	p.declare(device("unread", "shop=weld"))
	made := p.makeReport(Request{By: byDay, To: onDay(3), GroupBy: "shop"})
	expectFigures(t, made.Rows, "paint 264", "paint 144 partial", "paint - lacks [died]", "weld - lacks [unread]",
		"weld - lacks [unread]", "weld - lacks [unread]")
	expectNotices(t, made, "Some sums are partial…: died.")
	if len(made.Missing) != 1 || made.Missing[0].Device != "unread" {
		t.Errorf("missing: %v", made.Missing)
	}

	made = p.makeReport(Request{By: byDay, From: onDay(2), To: onDay(3), GroupBy: "shop", Select: only("died")})
	expectFigures(t, made.Rows, "paint - lacks [died]")
	if len(made.Missing) != 1 || made.Missing[0].Device != "died" {
		t.Errorf("missing: %v", made.Missing)
	}
}

func TestRowsThatLackTheSameMetersShareOneList(t *testing.T) {
	p := newPlant(t)
	p.steady(device("a", "shop=paint"), 1, monday, onDay(1))
	p.steady(device("b", "shop=paint"), 1, monday, onDay(2))
	rows := p.makeReport(Request{By: byDay, To: onDay(4), GroupBy: "shop"}).Rows
	expectFigures(t, rows, "paint 48", "paint - lacks [a]", "paint - lacks [a b]", "paint - lacks [a b]")
	if !t.Failed() && &rows[2].Missing[0] != &rows[3].Missing[0] {
		t.Error("each row has its own list, so memory grows with rows times meters")
	}
}

func TestATagsValueCanBeAGlob(t *testing.T) {
	p := newPlant(t)
	p.steady(device("main"), 100, monday, onDay(1))
	p.steady(device("a", "shop=paint-1"), 1, monday, onDay(1))
	p.steady(device("b", "shop=weld[2]"), 2, monday, onDay(1))
	for value, want := range map[string][]string{
		"*":       {"paint-1 24", "weld[2] 48"},
		"paint-?": {"paint-1 24"},
		"weld[2]": {"weld[2] 48"},
	} {
		expectFigures(t, p.makeReport(Request{
			By:      byDay,
			To:      onDay(1),
			GroupBy: "shop",
			Tags:    map[string]string{"shop": value},
		}).Rows, want...)
	}

	_, err := p.tryReport(Request{Tags: map[string]string{"shop": "x*"}})
	if !errors.Is(err, WrongRequest(`--tag: no device has shop = "x*"; there are paint-1, weld[2]`)) {
		t.Errorf("a glob that matches nothing gives %v", err)
	}
}

func TestMetersThatComeAndGoVoidNoOtherTime(t *testing.T) {
	p := newPlant(t)
	p.steady(device("a", "shop=paint"), 1, monday, onDay(4))
	p.steady(device("retired", "shop=paint"), 10, monday, onDay(1))
	p.retire("retired")
	p.steady(device("new", "shop=paint"), 100, onDay(3), onDay(4))
	made := p.makeReport(Request{By: byDay, To: onDay(4), GroupBy: "shop"})
	expectFigures(t, made.Rows, "paint 264", "paint 24", "paint 24", "paint 2424")
	expectNotices(t, made, "no record before…: new.")

	// A meter that failed for a while before it was removed is listed as missing for that time.
	p.read(device("retired", "shop=paint"), onDay(1).Add(15*time.Minute), none, none)
	p.retire("retired")
	expectFigures(t, p.makeReport(Request{
		By:      byDay,
		To:      onDay(3),
		GroupBy: "shop",
	}).Rows, "paint 264", "paint - lacks [retired]", "paint 24")
}

func TestAGroupKeepsUnitsApartAndAveragesOtherPoints(t *testing.T) {
	p := newPlant(t)
	p.steady(device("a", "shop=paint"), 1, monday, onDay(1))
	p.steady(device("b", "shop=paint", "unit=Wh"), 1000, monday, onDay(1))
	for name, values := range map[string][]float64{"t1": {10, 20}, "t2": {30, 60}} {
		sensor := device(name, "shop=paint", "point=temperature", "unit=C")
		sensor.Points[0].Counter = false
		p.read(sensor, monday, values...)
	}

	rows := p.makeReport(Request{By: byDay, To: onDay(1), GroupBy: "shop"}).Rows
	expectFigures(t, rows, "paint 24000", "paint 24", "paint - partial")
	if r := rows[2]; *r.Min != 10 || *r.Mean != 30 || *r.Max != 60 || r.Members != 2 || r.Estimated {
		t.Errorf("the temperatures are %v, %v and %v; estimated: %v", *r.Min, *r.Mean, *r.Max, r.Estimated)
	}
}

func TestABillOfMetersWithDifferentTariffs(t *testing.T) {
	p := newPlant(t)
	p.steady(device("a", "shop=paint"), 1, monday, onDay(1))
	p.steady(device("b", "shop=paint"), 10, monday, onDay(1))
	windows := func(s Series, _ []string) ([]tariff.Window, error) {
		list, err := peakOnly(s, nil)
		if s.Device == "b" {
			list = append(list, tariff.Window{Name: "night", Price: new(0.1)})
		}
		return list, err
	}

	made := p.makeReport(Request{
		By:      calendar.By{Period: calendar.Month, Tariff: true},
		From:    monday,
		To:      onDay(1),
		GroupBy: "shop",
		Windows: windows,
		Full:    true,
	})
	want := []string{"paint peak 176 costs 52.8", "paint (no tariff) 8", "paint night 80 costs 8"}
	expectFigures(t, made.Rows, want...)
	expectFigures(t, made.Costs, want...)
	expectFigures(t, made.Groups, "paint 264 costs 60.8")
	expectFigures(t, made.Meters, "a 24 costs 4.8", "b 240 costs 56")
	expectFigures(t, made.MeterCosts, "a peak 16 costs 4.8", "a (no tariff) 8", "b peak 160 costs 48",
		"b night 80 costs 8")
	expectFigures(t, made.TotalsByPeriod, "264")
	expectNotices(t, made, "no price")
	if peak := made.Rows[0].PeakDemand; peak.String() != "11" {
		t.Errorf("the peak of both is %v", peak)
	}
}

func TestALongReportIsRefused(t *testing.T) {
	p := newPlant(t)
	for _, name := range strings.Fields("a b c") {
		p.steady(device(name, "shop=paint"), 1, monday, onDay(1))
	}

	for _, c := range []struct {
		groupBy string
		rows    int
	}{{"", 72}, {"shop", 24}} {
		q := Request{By: byHour, To: onDay(1), GroupBy: c.groupBy, MaxRows: c.rows}
		if rows := p.makeReport(q).Rows; len(rows) != c.rows {
			t.Errorf("%d rows, want %d", len(rows), c.rows)
		}
		q.MaxRows--
		if _, err := p.tryReport(q); !errors.Is(err, ErrTooLong) {
			t.Errorf("with room for %d of %d rows: %v", q.MaxRows, c.rows, err)
		}
	}
}
