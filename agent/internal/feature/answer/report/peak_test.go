package report

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

func expectPeaks(t *testing.T, rows []Row, want ...string) {
	t.Helper()
	var got []string
	for _, r := range rows {
		if r.PeakDemand == nil {
			got = append(got, "-")
		} else {
			got = append(got, fmt.Sprint(r.PeakDemand, " at ", r.PeakAt.Format("15:04")))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestThePeakOfASumIsThatOfItsQuarterHours(t *testing.T) {
	p := newPlant(t)
	p.read(device("a", "shop=paint"), monday, 100, 105.1, 106.1, 110.2, 111.2)
	p.read(device("b", "shop=paint"), monday, 200, 201, 206, 210.1, 211.1)
	made := p.makeReport(Request{By: byHour, To: monday.Add(time.Hour), GroupBy: "shop", Full: true})
	expectPeaks(t, made.Meters, "20.4 at 00:00", "20 at 00:15")
	expectPeaks(t, made.Rows, "32.8 at 00:30")
}

func TestAPeakThatTheValuesCannotShowIsUnknown(t *testing.T) {
	p := newPlant(t)
	hourly := device("hourly", "shop=paint")
	hourly.Interval = time.Hour
	p.read(hourly, monday, 100, 104, 104)
	p.read(device("in-gap", "shop=weld"), monday, 100, 101, 102, 103, none, none, 109, 110, 111)
	p.read(device("measured", "shop=paint"), monday, 100, 101, 104, 105, none, none, 108, 109, 110)
	q := Request{By: byDay, To: monday.Add(2 * time.Hour), GroupBy: "shop", Full: true}
	made := p.makeReport(q)
	expectPeaks(t, made.Meters, "-", "-", "12 at 00:15")
	expectPeaks(t, made.Rows, "-", "-")
	expectNotices(t, made, "Peak demand…may have been higher")
}

func TestAStepThatIsNotBookedMakesNoPeak(t *testing.T) {
	p := newPlant(t)
	p.steady(device("main"), 6, monday, onDay(2))
	p.read(device("sub"), monday, append(counting(1000, 48), counting(91047, 145)...)...)
	q := Request{
		By:            byDay,
		To:            onDay(2),
		VirtualMeters: []config.VirtualMeter{virtualMeter("loss", "main", "sub")},
		Select:        only("loss"),
	}
	expectPeaks(t, p.makeReport(q).Rows, "-", "2 at 00:00")

	daily := device("daily")
	daily.Interval = 24 * time.Hour
	p.read(daily, monday, 1000, 2000, 3100, 4000, 5050, 3000, 4000, 5000)
	expectPeaks(t, p.makeReport(Request{By: byDay, From: onDay(4), To: onDay(5), Select: only("daily")}).Rows, "-")
}
