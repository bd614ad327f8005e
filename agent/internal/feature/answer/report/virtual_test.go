package report

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// factory has a main meter with two workshops, of which one has an oven.
func factory(t *testing.T) *plant {
	p := newPlant(t)
	p.steady(device("main"), 100, monday, onDay(1))
	p.steady(device("ws-1", "shop=paint", "parent=main"), 50, monday, onDay(1))
	p.steady(device("ws-1-oven", "shop=paint", "parent=ws-1"), 20, monday, onDay(1))
	p.steady(device("ws-2", "shop=weld", "parent=main"), 40, monday, onDay(1))
	return p
}

func TestVirtualMetersAddSubtractAndShare(t *testing.T) {
	p := factory(t)
	loss := virtualMeter("loss", "main", "ws-*")
	for _, c := range []struct{ add, subtract, share, want string }{
		{"main", "ws-*", "", "240"},
		{"main", "*", "", "240"},
		{"ws-*", "main", "", "-240"},
		{"ws-*", "ws-2", "", "240"},
		{"main ws-1", "", "", "2400"},
		{"ws-2 ws-?", "", "", "2160"},
		{"main", "", "30%", "720"},
		{"main", "", "1/3", "800"},
		{"loss ws-2", "", "0.5", "600"},
		{"main", "loss", "", "2160"},
		{"main", "ws-3", "", "- lacks [ws-3]"},
		{"mian", "ws-1", "", "- lacks [mian]"},
		{"l*", "", "", "- lacks [l*]"},
	} {
		v := virtualMeter("v", c.add, c.subtract)
		if c.share != "" {
			v.Share = factor(t, c.share)
		}
		q := Request{By: byDay, To: onDay(1), VirtualMeters: []config.VirtualMeter{loss, v}, Select: only("v")}
		if c.add == "l*" {
			q.Select = only("v", "main") // since a report of no readings has no rows
		}
		made := p.makeReport(q)
		if strings.Contains(c.want, "lacks") {
			expectNotices(t, made, "match no device")
		}
		rows := made.Rows
		row := rows[len(rows)-1]
		if got := figures([]Row{row})[0]; got != "v "+c.want || !row.Virtual || row.Opening != nil {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestAVirtualMeterNeverMixesUnits(t *testing.T) {
	p := factory(t)
	p.steady(device("ws-3", "unit=Wh"), 1000, monday, onDay(1))
	q := Request{
		By:            byDay,
		To:            onDay(1),
		VirtualMeters: []config.VirtualMeter{virtualMeter("loss", "main", "ws-*")},
		Select:        only("loss"),
	}
	expectFigures(t, p.makeReport(q).Rows, `loss - lacks [ws-3 (in "Wh")]`)
}

func TestNothingIsSubtractedBeforeThereIsSomethingToAdd(t *testing.T) {
	p := newPlant(t)
	p.steady(device("ws-1"), 1, monday, onDay(2))
	p.steady(device("main"), 10, onDay(1), onDay(2))
	q := Request{
		By:            byDay,
		To:            onDay(2),
		VirtualMeters: []config.VirtualMeter{virtualMeter("loss", "main", "ws-*")},
		Select:        only("loss"),
	}
	expectFigures(t, p.makeReport(q).Rows, "loss 216")
	q.By = byMonth
	expectFigures(t, p.makeReport(q).Rows, "loss 216 partial")
}

func TestConsumptionForEachUnitProduced(t *testing.T) {
	p := newPlant(t)
	p.steady(device("ws-1", "shop=paint"), 8, monday, onDay(1))
	line := device("line", "point=parts", "unit=pcs")
	line.Interval = time.Hour
	p.read(line, monday.Add(-6*time.Hour), 808, 840, 872, 904, 936, 968, 1000, 1032, 1032, 1048)
	v := virtualMeter("specific", "ws-1", "")
	v.Per = []string{"line"}
	v.PerInput = "meters"
	v.PerPoint = "parts"
	v.Tags = map[string]string{"shop": "paint"}
	q := Request{
		By:            byHour,
		From:          monday,
		To:            monday.Add(4 * time.Hour),
		VirtualMeters: []config.VirtualMeter{v},
		Select:        only("specific"),
		Windows:       peakOnly,
	}

	made := p.makeReport(q)
	expectFigures(t, made.Rows, "specific 0.25", "specific -", "specific 0.5", "specific - lacks [line]")
	if r := made.Rows[0]; r.Unit != "kWh/pcs" || r.PeakDemand != nil {
		t.Errorf("its unit is %q and its peak %v", r.Unit, r.PeakDemand)
	}

	q.To = monday.Add(2 * time.Hour)
	q.Select = only("specific", "ws-1")
	q.GroupBy = "shop"
	q.Full = true
	made = p.makeReport(q)
	expectFigures(t, made.Meters, "specific 0.5", "ws-1 16")
	expectFigures(t, made.Groups, "paint 16")
	expectFigures(t, made.Totals, "16")
}

func TestANoteOfTheProductionNamesItsPoint(t *testing.T) {
	p := newPlant(t)
	p.steady(device("press"), 8, monday, onDay(1))
	p.read(device("line", "point=parts", "unit=pcs"), monday, append(counting(1000, 48), counting(91047, 49)...)...)
	v := virtualMeter("specific", "press", "")
	v.Per = []string{"line"}
	v.PerInput = "meters"
	v.PerPoint = "parts"
	notes := p.makeReport(Request{
		By:            byDay,
		To:            onDay(1),
		VirtualMeters: []config.VirtualMeter{v},
		Select:        only("specific"),
	}).Rows[0].Notes
	if len(notes) != 1 || notes[0].Device != "line" || notes[0].Point != "parts" {
		t.Errorf("the notes are %+v", notes)
	}
}

func TestAVirtualMeterIsNeverCountedTwice(t *testing.T) {
	p := factory(t)
	tagged := func(v config.VirtualMeter, shop, share string) config.VirtualMeter {
		v.Tags = map[string]string{"shop": shop}
		v.Share = factor(t, share)
		return v
	}

	q := Request{By: byDay, To: onDay(1), GroupBy: "shop", Full: true, VirtualMeters: []config.VirtualMeter{
		virtualMeter("loss", "main", "ws-*"),
		tagged(virtualMeter("paint-loss", "loss", ""), "paint", "1/3"),
		tagged(virtualMeter("weld-loss", "loss", ""), "weld", "2/3"),
		tagged(virtualMeter("oven-again", "ws-1-oven", ""), "paint", "1"),
	}}
	made := p.makeReport(q)
	expectFigures(t, made.Rows, "paint 1280", "weld 1120", "(no shop) 2400")
	expectFigures(t, made.Totals, "2400")
	expectNotices(t, made, "left out of their group…: oven-again.")

	q.GroupBy = ""
	q.Select = only("paint-loss", "weld-loss")
	expectFigures(t, p.makeReport(q).Totals, "240")
	q.Select = only("paint-loss", "loss")
	expectFigures(t, p.makeReport(q).Totals, "240")
	q.Select = only("paint-loss", "ws-1")
	made = p.makeReport(q)
	expectFigures(t, made.Totals, "1200")
	expectNotices(t, made, "left out of the total…paint-loss")
}

func TestAnOverlapNamesItsMetersAndGroups(t *testing.T) {
	p := factory(t)
	q := Request{By: byDay, To: onDay(1), GroupBy: "shop"}
	expectNotices(t, p.makeReport(q))

	for _, shop := range []string{"paint", "weld"} {
		v := virtualMeter("air-"+shop, "air", "")
		v.Share = factor(t, "60%")
		v.Tags = map[string]string{"shop": shop}
		q.VirtualMeters = append(q.VirtualMeters, v)
	}
	p.steady(device("air", "parent=main"), 1, monday, onDay(1))
	p.steady(device("robot", "shop=weld", "parent=ws-1"), 1, monday, onDay(1))
	expectNotices(t, p.makeReport(q), "more than once: air (in paint and weld), robot (in paint and weld).")

	p.steady(device("lamp", "parent=ws-2"), 1, monday, onDay(1))
	expectNotices(t, p.makeReport(Request{
		By:      byDay,
		To:      onDay(1),
		GroupBy: "shop",
		Select:  only("ws-2", "lamp"),
	}), "lamp (in (no shop) and weld).")
}

func TestAVirtualMeterCountsOnlyOnItsDates(t *testing.T) {
	p := newPlant(t)
	p.steady(device("air"), 10, monday, onDay(3))
	before := virtualMeter("before", "air", "")
	after := virtualMeter("after", "air", "")
	before.Share = factor(t, "50%")
	before.To = tariff.DateOf(onDay(1))
	after.Share = factor(t, "10%")
	after.From = before.To
	q := Request{By: byDay, From: monday.Add(8 * time.Hour), To: onDay(2).Add(8 * time.Hour),
		Select:        only("before", "after", "both"),
		VirtualMeters: []config.VirtualMeter{before, after, virtualMeter("both", "before after", "")}}
	q.Calendar.DayStart = 8 * time.Hour
	expectFigures(t, p.makeReport(q).Rows, "after 24", "before 120", "both 120", "both 24")
}

func TestAnAddedMetersQuestionIsTheVirtualMetersToo(t *testing.T) {
	p := newPlant(t)
	p.read(device("a"), monday, append(counting(1000, 48), counting(91047, 49)...)...)
	v := virtualMeter("half", "a", "")
	v.Share = factor(t, "1/2")
	made := p.makeReport(Request{By: byDay, To: onDay(1), VirtualMeters: []config.VirtualMeter{v}, Select: only("half")})
	row := made.Rows[0]
	if len(made.Questions) != 1 || made.Questions[0].Device != "a" || len(row.Notes) != 1 ||
		row.Notes[0].Device != "a" || row.Unbooked.String() != "45000" {
		t.Errorf("the questions are %+v, and the row is %+v", made.Questions, row)
	}
}

func TestAThirdIsTidyAndAddsUpAcrossJumpsAndCorrections(t *testing.T) {
	p := newPlant(t)
	p.read(device("a"), monday, append(counting(1000, 50), counting(91050, 239)...)...)
	v := virtualMeter("third", "a", "")
	v.Share = factor(t, "1/3")
	scale := correction.Correction{
		ID:     "c",
		Kind:   correction.Scale,
		Site:   "s",
		Input:  "meters",
		Device: "a",
		From:   onDay(1).Add(5 * time.Hour),
		To:     onDay(2).Add(5 * time.Hour),
		Factor: factor(t, "2"),
	}

	q := Request{
		By:            byMonth,
		From:          monday,
		To:            onDay(3),
		VirtualMeters: []config.VirtualMeter{v},
		Select:        only("third"),
		Corrections:   correction.List{scale},
	}
	// The meter has booked 287 steps, of which 96 count twice, and has not booked one of 90,001.
	whole := p.makeReport(q).Rows[0]
	if whole.Consumption.String() != "127.666668" || whole.Unbooked.String() != "30000.333333" {
		t.Errorf("the whole is %s, with %s unbooked", whole.Consumption, whole.Unbooked)
	}

	var parts []Row
	for from := monday; from.Before(onDay(3)); from = q.To {
		q.From = from
		q.To = from.Add(4*time.Hour + 30*time.Minute)
		parts = append(parts, p.makeReport(q).Rows...)
	}

	for _, r := range parts {
		if !r.Consumption.Equal(r.Consumption.Round(shareDecimals)) {
			t.Errorf("from %s it has %s", r.From, r.Consumption)
		}
	}

	sum := sumsByName(t, parts)["third"]
	if !sum.Consumption.Equal(*whole.Consumption) || !sum.Unbooked.Equal(whole.Unbooked) {
		t.Errorf("the parts add up to %v", sum)
	}
}

func TestAVirtualMeterCannotTakeADevicesName(t *testing.T) {
	_, err := factory(t).tryReport(Request{
		By:            byDay,
		VirtualMeters: []config.VirtualMeter{virtualMeter("main", "ws-*", "")},
	})
	if _, ok := errors.AsType[WrongRequest](err); !ok {
		t.Errorf("got %v", err)
	}
}
