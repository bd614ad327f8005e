package format

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

// The names of the sheets.
const (
	summarySheetName = "Summary"
	metersSheetName  = "Meters"
	costSheetName    = "Cost"
	notesSheetName   = "Notes"
	rowsSheetName    = "Report"
)

// WriteWorkbook writes an .xlsx file of a document that is Full.
func WriteWorkbook(w io.Writer, d *Document) error {
	b := newBill(d)
	sheets := []sheet{b.summarySheet()}
	if len(b.meters) > 0 {
		sheets = append(sheets, b.metersSheet())
	}
	if b.priced {
		sheets = append(sheets, b.costSheet())
	}
	sheets = append(sheets, b.notesSheet(), rowsSheet(d))

	book := &workbook{file: excelize.NewFile(), styles: map[look]int{}}
	defer book.file.Close()
	if !d.From.IsZero() && !d.To.IsZero() {
		book.period = d.From.Format("2006-01-02 15:04") + " to " + d.To.Format("2006-01-02 15:04")
	}
	if err := book.file.SetSheetName(book.file.GetSheetName(0), sheets[0].name); err != nil {
		return err
	}
	made := d.Made.UTC().Format(time.RFC3339)
	if err := book.file.SetDocProps(&excelize.DocProperties{Title: title, Creator: "Rollcall", Created: made, Modified: made}); err != nil {
		return err
	}
	for _, s := range sheets {
		if err := book.add(s); err != nil {
			return fmt.Errorf("making the workbook: %w", err)
		}
	}
	return book.file.Write(w)
}

// utcOffsetColumn is there because a spreadsheet's times have no zone, and one hour of the year comes twice.
var utcOffsetColumn = column{"utc_offset", func(r *report.Row) any { return r.From.Format("-07:00") }, nil}

// rowsSheet has the rows as CSV has them, for further sums. Its values are not rounded.
func rowsSheet(d *Document) sheet {
	columns := rowShape(&d.Report).columns(mainColumns, []column{utcOffsetColumn}, detailColumns)
	header := headerLine(convert(columns, func(c column) string { return c.name })...)
	for i, c := range columns {
		if len(d.Rows) > 0 && rowCell(c, &d.Rows[0]).align == "" {
			header.cells[i].align = "right"
		}
	}
	return sheet{
		name:    rowsSheetName,
		isTable: true,
		count:   1 + len(d.Rows),
		line: func(i int) line {
			if i == 0 {
				return header
			}
			return line{cells: convert(columns, func(c column) cell { return rowCell(c, &d.Rows[i-1]) })}
		},
	}
}

func rowCell(c column, r *report.Row) cell {
	var made cell
	switch v := flatten(c.value(r)).(type) {
	case string:
		made = textCell(v)
	case time.Time:
		made = timeCell(v, minuteFormat)
	case json.Number:
		made.value, _ = v.Float64() // it was printed from a number
	case bool:
		made.value = v
		made.format = truthFormat
	}
	if c.name == "cost" {
		made.format = moneyFormat
	}
	if r.Counter && (c.name == "consumption" || c.name == "cost") {
		_, made.tone = status(r)
	}
	return made
}
