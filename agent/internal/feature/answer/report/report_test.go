package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/internal/testing/dataset"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestDaysOf23And25Hours(t *testing.T) {
	berlin := zone(t, "Europe/Berlin")
	m := meter(time.Hour)
	r := newRig(t, m)
	spring := time.Date(2026, 3, 29, 0, 0, 0, 0, berlin)
	autumn := time.Date(2026, 10, 25, 0, 0, 0, 0, berlin)
	r.add(slices.Concat(series(m, spring, 1, counting(1000, 24)...), series(m, autumn, 1, counting(6000, 26)...)))
	r.expect(Request{By: byDay, Zone: berlin, To: spring.AddDate(0, 0, 1)}, "03-29T00:00+01:00 23 23/23")
	r.expect(Request{By: byDay, Zone: berlin, From: autumn}, "10-25T00:00+02:00 25 25/25", "10-26T00:00+01:00 - 1/1")
	r.expect(Request{By: byHour, Zone: berlin, From: autumn.Add(2 * time.Hour), To: autumn.Add(4 * time.Hour)},
		"10-25T02:00+02:00 1 1/1", "10-25T02:00+01:00 1 1/1")
}

func TestSlotsThatStraddleABoundaryAreSharedOut(t *testing.T) {
	m := meter(time.Hour)
	r := newRig(t, m)
	r.add(series(m, monday.Add(18*time.Hour), 1, 100, 104))
	r.expect(Request{
		By:   byDay,
		Zone: zone(t, "Asia/Kathmandu"),
	}, "01-05T00:00+05:45 1 1/1 estimated", "01-06T00:00+05:45 3 1/1 estimated")
}

func TestAGapIsSharedOutAndMarked(t *testing.T) {
	m := meter(30 * time.Minute)
	r := newRig(t, m)
	r.add(series(m, monday, 1, 99, 99.5, 100, none, none, none, none, none, 110, 111, 112, none, none))
	r.expect(Request{By: byHour}, "01-05T00:00Z 1 2/2", "01-05T01:00Z 3.333 1/2 estimated",
		"01-05T02:00Z 3.334 0/2 estimated",
		"01-05T03:00Z 3.333 0/2 estimated", "01-05T04:00Z 2 2/2", "01-05T05:00Z - 1/2", "01-05T06:00Z - 0/1")
	r.expect(Request{By: byMonth}, "01-01T00:00Z 13 6/13 estimated")
}

func TestAPeriodSeesTheFarEndsOfItsGap(t *testing.T) {
	m := meter(time.Hour)
	r := newRig(t, m)
	r.add(slices.Concat(series(m, monday, 1, 1000), series(m, monday.AddDate(0, 0, 100), 1, 1200)))
	r.update()
	r.expect(Request{
		By:   byDay,
		From: monday.AddDate(0, 0, 50),
		To:   monday.AddDate(0, 0, 51),
	}, "02-24T00:00Z 2 0/0 estimated")
}

func TestOtherPointsAndTheirCompleteness(t *testing.T) {
	slow := thermometer(30 * time.Minute)
	fast := thermometer(10 * time.Minute)
	r := newRig(t, slow)
	r.add(series(slow, monday, 1, 0.1, 0.2, none, none, -4))
	r.start(fast)
	r.add(series(fast, monday.Add(150*time.Minute), 1, 1, none, 6, 7, 8))
	r.expect(Request{By: byHour, Now: monday.Add(195 * time.Minute)},
		"01-05T00:00Z 0.1 0.15 0.2 2/2", "01-05T01:00Z - 0/2", "01-05T02:00Z -4 1 6 3/4", "01-05T03:00Z 7 7.5 8 2/2")
}

func TestUnitsNeverMeetInAFigure(t *testing.T) {
	kwh := meter(time.Hour)
	wh := meter(time.Hour)
	wh.Points[0].Unit = "Wh"
	r := newRig(t, kwh)
	r.add(series(kwh, monday, 1, 5, 6))
	r.start(wh)
	r.add(series(wh, monday.Add(2*time.Hour), 1, 7000, 8000))
	r.expect(Request{By: byDay}, "01-05T00:00Z 1 2/2 estimated", "01-05T00:00Z 1000 2/2 estimated")
}

func TestTariffsAndTheTimeThatNoneCovers(t *testing.T) {
	m := meter(time.Hour)
	r := newRig(t, m)
	r.add(series(m, monday, 1, counting(1000, 7*24+1)...))
	r.expect(Request{
		By:      byTariff,
		Windows: peakOnly,
		To:      monday.AddDate(0, 0, 7),
	}, "peak 80 80/80 costs 24", "(no tariff) 88 88/88")
	r.expect(Request{By: byTariff, Windows: peakOnly, From: monday.AddDate(0, 0, -3), To: monday.Add(8 * time.Hour)},
		"peak 1 1/1 costs 0.3 estimated", "(no tariff) 7 7/7 estimated")
}

func TestARealCounterAddsUpHoweverItIsCut(t *testing.T) {
	text := dataset.Text(t, "ha_energy_counter_tariff1.csv")
	m := meter(time.Second)
	var records []sdk.Record
	for _, line := range strings.Fields(text) {
		var seconds int64
		var value float64
		_, err := fmt.Sscanf(line, "%d,%f", &seconds, &value)
		must(t, err)
		records = append(records, series(m, time.Unix(seconds, 0).UTC(), 1, value)...)
	}

	r := newRig(t, m)
	r.add(records)
	r.update()
	amsterdam := zone(t, "Europe/Amsterdam")
	for _, by := range []calendar.By{byHour, byDay, byMonth, byTariff} {
		if got := total(r.rows(Request{By: by, Zone: amsterdam, Windows: peakOnly})); got.String() != "3310.383" {
			t.Errorf("by %v it adds up to %s, want 13746.523 - 10436.14", by, got)
		}
	}

	for _, month := range r.rows(Request{By: byMonth, Zone: amsterdam}) {
		alone := total(r.rows(Request{By: byDay, Zone: amsterdam, From: month.From, To: month.To}))
		if !alone.Equal(*month.Consumption) {
			t.Errorf("%s has %s when it is asked for alone, and otherwise %s",
				month.From.Month(), alone, month.Consumption)
		}
	}
}

func TestARowThatReachesBeyondTheValuesIsEstimated(t *testing.T) {
	m := meter(time.Hour)
	r := newRig(t, m)
	r.add(series(m, monday.Add(12*time.Hour), 1, counting(1000, 48)...))
	r.expect(Request{By: byDay}, "01-05T00:00Z 12 12/12 estimated", "01-06T00:00Z 24 24/24",
		"01-07T00:00Z 11 12/12 estimated")
	r.expect(Request{
		By:   byDay,
		From: monday.AddDate(0, 0, 2),
		Now:  monday.Add(59*time.Hour + 30*time.Minute),
	}, "01-07T00:00Z 11 12/12")
	r.expect(Request{By: byTariff, Windows: peakOnly}, "peak 31 32/32 costs 9.3", "(no tariff) 16 16/16")
}

func TestATypoAmongWeeklyReadingsIsNotBooked(t *testing.T) {
	m := meter(time.Hour)
	r := newRig(t, m)
	for week, v := range []float64{10100, 10200, 103000, 10400} {
		r.add(series(m, monday.AddDate(0, 0, 7*week), 1, v))
	}
	r.expect(Request{By: byMonth}, "01-01T00:00Z 300 4/4 estimated")
}
