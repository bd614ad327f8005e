package format

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/xuri/excelize/v2"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
)

var (
	shanghai = time.FixedZone("Asia/Shanghai", 8*3600)
	november = time.Date(2026, 11, 1, 0, 0, 0, 0, shanghai)
	december = november.AddDate(0, 1, 0)
)

func number(text string) *decimal.Decimal { return new(decimal.RequireFromString(text)) }

// month returns a whole November of a meter, or with no device of a sum.
func month(device, group, consumption string) report.Row {
	return report.Row{
		Series: report.Series{Site: "plant", Input: "meters", Device: device, Point: "energy", Unit: "kWh", Counter: true},
		Group:  group, From: november, To: december, Consumption: number(consumption), Good: 720, Expected: 720, Completeness: 1,
	}
}

func atPrice(r report.Row, tariff string, price float64) report.Row {
	r.Tariff = tariff
	r.Price = &price
	r.Cost = new(r.Consumption.Mul(decimal.NewFromFloat(price)))
	return r
}

// twoWorkshops is a bill with nothing in doubt. Each workshop's tariffs cost 50.505 and 20.505.
func twoWorkshops() *Document {
	d := &Document{Full: true, Site: "plant", Made: december.Add(9 * time.Hour)}
	d.By = calendar.By{Period: calendar.Month}
	d.GroupBy = "workshop"
	d.From = november
	d.To = december
	for _, name := range []string{"一车间", "二车间"} {
		meter := month(name+"总表", "", "142.02")
		meter.Opening = number("4000")
		meter.Closing = number("4142.02")
		meter.Ratio = 2
		meter.OpeningRatio = 2
		meter.Tags = map[string]string{"workshop": name}
		meter.Cost = number("71.01")
		d.Meters = append(d.Meters, meter)
		d.MeterCosts = append(d.MeterCosts,
			atPrice(month(meter.Device, "", "101.01"), "peak", 0.5),
			atPrice(month(meter.Device, "", "41.01"), "night", 0.5),
		)
		d.Groups = append(d.Groups, month("", name, "142.02"))
		d.Costs = append(d.Costs,
			atPrice(month("", name, "101.01"), "peak", 0.5),
			atPrice(month("", name, "41.01"), "night", 0.5),
		)
	}
	d.Rows = slices.Clone(d.Groups)
	d.Totals = []report.Row{month("", "", "284.04")}
	d.Totals[0].Members = 2
	d.Totals[0].PeakDemand = number("12.5")
	d.Totals[0].PeakAt = november.Add(10 * time.Hour)
	d.TotalsByTariff = []report.Row{atPrice(month("", "", "202.02"), "peak", 0.5), atPrice(month("", "", "82.02"), "night", 0.5)}
	return d
}

func openWorkbook(t *testing.T, d *Document) *excelize.File {
	t.Helper()
	var file bytes.Buffer
	if err := WriteWorkbook(&file, d); err != nil {
		t.Fatal(err)
	}
	book, err := excelize.OpenReader(&file)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { book.Close() })
	return book
}

// shown returns a sheet as a spreadsheet shows it, with a bar between cells.
func shown(t *testing.T, book *excelize.File, sheet string) string {
	t.Helper()
	rows, err := book.GetRows(sheet)
	if err != nil {
		t.Fatal(err)
	}
	lines := mapSlice(rows, func(cells []string) string { return strings.Join(cells, "|") })
	return strings.Join(lines, "\n") + "\n"
}

func mustContain(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("there is no\n%s\nin\n%s", want, text)
		}
	}
}
