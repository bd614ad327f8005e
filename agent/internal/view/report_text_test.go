package view

import (
	"bytes"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/rollcall-agent/rollcall/agent/internal/report"
)

func TestAWorkbookSpellsOutControlCharacters(t *testing.T) {
	var row report.Row
	row.Unit = "k\x1b\u009bWh"
	var file bytes.Buffer
	if err := WriteReportXLSX(&file, report.ByTariff, []report.Row{row}); err != nil {
		t.Fatal(err)
	}
	book, err := excelize.OpenReader(&file)
	if err != nil {
		t.Fatal(err)
	}
	defer book.Close()
	if unit, err := book.GetCellValue("Report", "E2"); err != nil || unit != `k\u001b\u009bWh` {
		t.Errorf("the unit is %q, and the error %v", unit, err)
	}
}
