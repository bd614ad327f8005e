package format

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

const allClear = "No open questions, no missing meters and no estimates."

func TestEachTableOfABillAddsUpToTheCent(t *testing.T) {
	book := openWorkbook(t, twoWorkshops())
	want := []string{"Summary", "Meters", "Cost", "Notes", "Report"}
	if got := book.GetSheetList(); !slices.Equal(got, want) {
		t.Fatalf("the sheets are %q", got)
	}
	mustContain(t, shown(t, book, "Summary"), "Consumption report\n"+allClear+"\n",
		"Site|plant\nFrom|2026-11-01 00:00\nUp to|2026-12-01 00:00\nTime zone|Asia/Shanghai (UTC+08:00)\nMade|2026-12-01 09:00\n",
		"2 meters|energy|284.04|kWh|142.02|12.50|2026-11-01 10:00|100.00%|exact\n",
		`一车间|energy|142.02|kWh|71.02|||100.00%|exact
二车间|energy|142.02|kWh|71.02|||100.00%|exact
Rounding|energy|0.00|kWh|-0.02
Total|energy|284.04|kWh|142.02|`,
		"peak at 0.5|energy|202.02|kWh|101.01|", "night at 0.5|energy|82.02|kWh|41.01|")
	mustContain(t, shown(t, book, "Cost"), `一车间|energy|peak|2026-11-01 00:00|2026-12-01 00:00|101.01|kWh|0.50|50.51|exact
一车间|energy|night|2026-11-01 00:00|2026-12-01 00:00|41.01|kWh|0.50|20.51|exact
一车间|energy|Total|2026-11-01 00:00|2026-12-01 00:00|142.02|kWh||71.02|exact
`)
}

func TestABillByGroupHasTheCostOfEachMeter(t *testing.T) {
	d := twoWorkshops()
	d.MeterCosts[2].Estimated = true
	mustContain(t, shown(t, openWorkbook(t, d), "Meters"), "|Unit|Cost|", "|142.02|kWh|71.02|||100.00%|exact\n", "|142.02|kWh|71.02|||100.00%|cost estimated\n")
}

func TestGroupsThatOverlapStillAddUpToTheirTotal(t *testing.T) {
	d := twoWorkshops()
	d.Groups = append(d.Groups, month("", "a line of the first", "40"))
	d.Costs = append(d.Costs, atPrice(month("", "a line of the first", "40"), "peak", 0.5))
	mustContain(t, shown(t, openWorkbook(t, d), "Summary"), "|energy|-40.00|kWh|-20.02\nTotal|energy|284.04|kWh|142.02|")
}

func TestAPartialGroupCostsAllThatItsConsumptionDid(t *testing.T) {
	d := twoWorkshops()
	d.Groups[0].Partial = true
	d.Groups[0].Estimated = true
	d.Groups[0].Cost = number("71.01")
	d.Costs[1].Consumption = nil // one member has no night
	d.Costs[1].Cost = nil
	mustContain(t, shown(t, openWorkbook(t, d), "Cost"), "|unknown|kWh|0.50|unknown|no figure\n", "|142.02|kWh||71.01|only part of the period\n")
}

func TestAnExactConsumptionCanHaveAnEstimatedCost(t *testing.T) {
	d := twoWorkshops()
	d.Costs[0].Estimated = true // a gap lies across the end of the peak
	mustContain(t, shown(t, openWorkbook(t, d), "Summary"), "一车间|energy|142.02|kWh|71.02|||100.00%|cost estimated\n")
}

func TestMetersHaveTheirReadingsAsTheDisplayShowsThem(t *testing.T) {
	d := twoWorkshops()
	changed := &d.Meters[1]
	changed.Ratio = 4
	changed.Closing = number("8200")
	mustContain(t, shown(t, openWorkbook(t, d), "Meters"),
		"|Opening on the display|Closing on the display|Ratio|Opening|Closing|Adjusted|Consumption|",
		"一车间总表|energy|workshop=一车间|2,000.00|2,071.01|2|4,000.00|4,142.02||142.02|kWh|",
		"二车间总表|energy|workshop=二车间|2,000.00|2,050.00|2, then 4|4,000.00|8,200.00|-4,057.98|142.02|")
}

func jumpsThatCancel(d *Document) {
	for i, amount := range []string{"-500", "500"} {
		note := report.Note{Time: november.AddDate(0, 0, 3+i), Kind: "unexplained", Amount: *number(amount), Text: "it jumped"}
		d.Meters[0].Notes = append(d.Meters[0].Notes, note)
		d.Rows[0].Notes = append(d.Rows[0].Notes, note)
		d.Questions = append(d.Questions, report.Question{Series: d.Meters[0].Series, Note: note, Commands: []string{"rollcall correct dismiss"}})
	}
}

func TestTheSummaryBeginsWithWhatIsInDoubt(t *testing.T) {
	tests := []struct {
		change func(*Document)
		want   string
	}{
		{
			change: jumpsThatCancel,
			want:   "NOT FINAL: 2 open questions, on meters/一车间总表 (energy).",
		},
		{
			change: func(d *Document) { d.Unreachable = peer.Unreachable{{Member: "b"}} },
			want:   "NOT FINAL: this lacks the records of the fleet's member b",
		},
		{
			change: func(d *Document) { d.Meters[1].Consumption = nil },
			want:   "MISSING: no figure for 1 meter: meters/二车间总表 (energy).",
		},
		{
			change: func(d *Document) { d.Missing = []report.Series{month("new", "", "0").Series} },
			want:   "MISSING: no figure for 1 meter: meters/new (energy).",
		},
		{
			change: func(d *Document) { d.WholeFrom = december.UTC() },
			want:   "MISSING: the store has lost or removed readings from before 2026-12-01 00:00:00",
		},
		{
			change: func(d *Document) { d.Rows = nil },
			want:   "MISSING: no stored reading",
		},
		{
			change: func(d *Document) { d.Meters[0].Partial = true },
			want:   "INCOMPLETE: the readings of 1 meter cover only part",
		},
		{
			change: func(d *Document) { d.Meters[0].Estimated = true },
			want:   "ESTIMATED: the consumption of 1 meter rests on an estimate",
		},
		{
			change: func(d *Document) { d.Costs[0].Estimated = true },
			want:   "ESTIMATED or without a figure: 1 line of the sheet Cost",
		},
		{
			change: func(d *Document) { d.Rows[0].Estimated = true },
			want:   "ESTIMATED or without a figure: 1 row of the sheet Report",
		},
		{
			change: func(d *Document) { d.Made = december.Add(-time.Hour) },
			want:   "INCOMPLETE: the period is not over.",
		},
	}

	for _, test := range tests {
		d := twoWorkshops()
		test.change(d)
		summary := shown(t, openWorkbook(t, d), "Summary")
		if !strings.HasPrefix(summary, "Consumption report\n"+test.want) || strings.Contains(summary, allClear) {
			t.Errorf("want %q at the top of\n%s", test.want, summary)
		}
	}
}

func TestNoFigureLooksWholeThatIsNot(t *testing.T) {
	d := twoWorkshops()
	d.Groups[0].Consumption = nil
	d.Groups[0].Missing = []string{"m7"}
	d.Groups[1].Good = 999_999
	d.Groups[1].Completeness = 0.999999
	d.Costs[3].Tariff = calendar.NoTariff
	d.Costs[3].Price = nil
	d.Costs[3].Cost = nil
	d.Totals[0].Estimated = true
	d.Totals[0].Partial = true
	mustContain(t, shown(t, openWorkbook(t, d), "Summary"),
		"一车间|energy|unknown|kWh|unknown||||no figure for m7\n",
		"二车间|energy|142.02|kWh|50.51|||99.99%|some of it has no price\n",
		"|100.00%|only part of the period\n")
}

func TestNotesHaveEveryStepAndCorrection(t *testing.T) {
	d := twoWorkshops()
	jumpsThatCancel(d)
	for hour := range 700 {
		d.Meters[1].Notes = append(d.Meters[1].Notes, report.Note{Time: november.Add(time.Duration(hour) * time.Hour), Kind: "declared", Text: "cleared"})
	}
	virtual := month("loss", "", "1")
	virtual.Virtual = true
	virtual.Notes = []report.Note{{Time: november, Kind: "declared", Text: "cleared", Device: "二车间总表"}}
	d.Meters = append(d.Meters, virtual)
	d.Corrections = []correction.Correction{{
		ID: "c1", Kind: correction.Exchange, Input: "meters", Device: "m1", At: november.UTC(), Old: number("182340"), New: number("12"),
		Reason: "burnt out", By: "li", Recorded: december.UTC(), Undone: &correction.Undoing{Reason: "wrong meter", By: "wang", Recorded: december.UTC()},
	}}
	book := openWorkbook(t, d)
	notes := shown(t, book, "Notes")
	mustContain(t, notes,
		"open question|2026-11-04 00:00:00|meters|一车间总表|energy|-500.00|kWh|it jumped|rollcall correct dismiss\n",
		"open question|2026-11-05 00:00:00|meters|一车间总表|energy|500.00|",
		"undone correction|2026-11-01 00:00:00|meters|m1|(all)|||exchanged at 2026-11-01T00:00:00+08:00: the old meter ended at 182340, and the new one began at 12|burnt out|c1|li|2026-12-01 00:00|2026-12-01 00:00:00 by wang: wrong meter\n")
	if n := strings.Count(notes, "cleared"); n != 700 {
		t.Errorf("%d clears are listed", n)
	}
	mustContain(t, shown(t, book, "Meters"), "|0.00|71.02|||100.00%|2 open questions\n")
}

func TestCellsHaveTheirTypesAndTextIsNoFormula(t *testing.T) {
	const formula = "=1+1\x1b"
	d := twoWorkshops()
	d.Site = formula
	d.Selection = formula + strings.Repeat(" ", 300)
	d.Meters[0].Device = formula
	d.Rows[0].Group = formula
	book := openWorkbook(t, d)
	for _, c := range []struct {
		sheet, cell, raw string
		kind             excelize.CellType
	}{
		{"Summary", "B4", `=1+1\u001b`, excelize.CellTypeInlineString},
		{"Summary", "B9", `=1+1\u001b`, excelize.CellTypeInlineString},
		{"Meters", "B2", `=1+1\u001b`, excelize.CellTypeInlineString},
		{"Report", "C2", `=1+1\u001b`, excelize.CellTypeInlineString},
		{"Summary", "B5", "46327", excelize.CellTypeUnset}, // 2026-11-01; a cell with no type is a number
		{"Cost", "I2", "50.51", excelize.CellTypeUnset},
		{"Report", "H2", "142.02", excelize.CellTypeUnset},
	} {
		raw, _ := book.GetCellValue(c.sheet, c.cell, excelize.Options{RawCellValue: true})
		kind, _ := book.GetCellType(c.sheet, c.cell)
		formula, _ := book.GetCellFormula(c.sheet, c.cell)
		if strings.TrimSpace(raw) != c.raw || kind != c.kind || formula != "" {
			t.Errorf("%s!%s holds %q of type %d, and the formula %q", c.sheet, c.cell, raw, kind, formula)
		}
	}
	mustContain(t, shown(t, book, "Report"), "site|input|group|point|unit|from|to|consumption|min|mean|max|good|expected|completeness|estimated|utc_offset|")
	for _, sheet := range book.GetSheetList()[1:] {
		panes, _ := book.GetPanes(sheet)
		layout, _ := book.GetPageLayout(sheet)
		if !panes.Freeze || layout.FitToWidth == nil {
			t.Errorf("%s has the panes %+v, and the layout %+v", sheet, panes, layout)
		}
	}
}

func TestAWorkbookWithNoCounterHasNoBill(t *testing.T) {
	d := &Document{Full: true, Made: december}
	d.Rows = []report.Row{{Series: report.Series{Device: "th-1", Point: "temperature"}, From: november, To: december, Mean: new(21.5)}}
	d.Meters = d.Rows
	book := openWorkbook(t, d)
	if got := book.GetSheetList(); !slices.Equal(got, []string{"Summary", "Notes", "Report"}) {
		t.Errorf("the sheets are %q", got)
	}
	mustContain(t, shown(t, book, "Report"), "|21.5|")
}
