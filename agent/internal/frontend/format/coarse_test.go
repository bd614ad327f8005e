package format

import (
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

func TestABillWhoseTariffsAreTooCoarseHasAnUnknownCost(t *testing.T) {
	d := twoWorkshops()
	for _, rows := range [][]report.Row{d.Costs, d.MeterCosts, d.TotalsByTariff} {
		for i := range rows {
			rows[i].Consumption = nil
			rows[i].Cost = nil
			rows[i].TooCoarse = true
		}
	}
	for i := range d.Meters {
		d.Meters[i].Cost = nil
	}

	book := openWorkbook(t, d)
	for _, sheet := range []string{summarySheetName, metersSheetName, costSheetName} {
		text := shown(t, book, sheet)
		mustContain(t, text, "|unknown|", "cost unknown")
		if strings.Contains(text, "|exact") || strings.Contains(text, "|0.00|") {
			t.Errorf("the sheet %s is\n%s", sheet, text)
		}
	}

	var printed strings.Builder
	if err := WriteJSON(&printed, d); err != nil {
		t.Fatal(err)
	}
	if strings.Count(printed.String(), `"billed":`) != strings.Count(printed.String(), `"billed":null`) {
		t.Errorf("something is billed in %s", printed.String())
	}
}

func TestGoodSlotsThatAreNotKnownAreNull(t *testing.T) {
	d := twoWorkshops()
	d.Rows[0].GoodUnknown = true
	var printed strings.Builder
	if err := WriteJSON(&printed, d); err != nil {
		t.Fatal(err)
	}
	mustContain(t, printed.String(), `"good":null,"expected":720,"completeness":null`)
}
