package view

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"
	"github.com/xuri/excelize/v2"

	"github.com/rollcall-agent/rollcall/agent/internal/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/report"
	"github.com/rollcall-agent/rollcall/internal/csvrows"
	"github.com/rollcall-agent/rollcall/internal/escape"
)

// ReportColumn gives a string, a json.Number, a bool, a time.Time, or nil for what is not known.
type ReportColumn struct {
	Name  string
	Value func(*report.Row) any
	// Only, if it is set, says which rows can have a value.
	Only func(*report.Row) bool
}

// ReportColumns returns the columns of a report, in every format.
func ReportColumns(by report.Grouping) []ReportColumn {
	type row = *report.Row
	counter, other := func(r row) bool { return r.Counter }, func(r row) bool { return !r.Counter }
	columns := []ReportColumn{
		{"site", func(r row) any { return r.Site }, nil},
		{"input", func(r row) any { return r.Input }, nil},
		{"device", func(r row) any { return r.Device }, nil},
		{"point", func(r row) any { return r.Point }, nil},
		{"unit", func(r row) any { return r.Unit }, nil},
		{"from", func(r row) any { return r.From }, nil},
		{"to", func(r row) any { return r.To }, nil},
		{"tariff", func(r row) any { return r.Tariff }, nil},
		{"consumption", func(r row) any { return decimalFigure(r.Consumption) }, counter},
		{"price", func(r row) any { return floatFigure(r.Price) }, counter},
		{"cost", func(r row) any { return decimalFigure(r.Cost) }, counter},
		{"min", func(r row) any { return floatFigure(r.Min) }, other},
		{"mean", func(r row) any { return floatFigure(r.Mean) }, other},
		{"max", func(r row) any { return floatFigure(r.Max) }, other},
		{"good", func(r row) any { return json.Number(strconv.FormatInt(r.Good, 10)) }, nil},
		{"expected", func(r row) any { return json.Number(strconv.FormatInt(r.Expected, 10)) }, nil},
		{"completeness", func(r row) any { return floatFigure(&r.Completeness) }, nil},
		{"estimated", func(r row) any { return r.Estimated }, nil},
	}
	return slices.DeleteFunc(columns, func(c ReportColumn) bool {
		return by != report.ByTariff && (c.Name == "tariff" || c.Name == "price" || c.Name == "cost")
	})
}

func decimalFigure(d *decimal.Decimal) any {
	if d == nil {
		return nil
	}
	return json.Number(d.String())
}

func floatFigure(f *float64) any {
	if f == nil {
		return nil
	}
	return json.Number(strconv.FormatFloat(*f, 'f', -1, 64))
}

// WriteReportJSON writes {"rows":[…]}.
func WriteReportJSON(w io.Writer, by report.Grouping, rows []report.Row) error {
	return WritePartialJSON(w, by, rows, nil)
}

// WritePartialJSON also names the members of a fleet whose records the rows lack.
func WritePartialJSON(w io.Writer, by report.Grouping, rows []report.Row, absent fleet.Unreachable) error {
	columns := ReportColumns(by)
	out := []byte(`{"rows":[`)
	for i := range rows {
		if i > 0 {
			out = append(out, ',')
		}
		separator := "{"
		for _, c := range columns {
			if c.Only != nil && !c.Only(&rows[i]) {
				continue
			}
			value, err := json.Marshal(c.Value(&rows[i]))
			if err != nil {
				return err
			}
			out, separator = append(append(out, separator+`"`+c.Name+`":`...), value...), ","
		}
		out = append(out, '}')
	}
	if out = append(out, ']'); len(absent) > 0 {
		list, _ := json.Marshal(absent) // texts
		out = append(append(out, `,"unreachable":`...), list...)
	}
	_, err := w.Write(append(out, "}\n"...))
	return err
}

// WriteReportCSV writes a table with a header.
func WriteReportCSV(w io.Writer, by report.Grouping, rows []report.Row) error {
	columns := ReportColumns(by)
	out, cells := csv.NewWriter(w), make([]string, len(columns))
	for i, c := range columns {
		cells[i] = c.Name
	}
	_ = out.Write(cells) // buffered; a failure shows in Error
	for r := range rows {
		for i, c := range columns {
			switch v := c.Value(&rows[r]).(type) {
			case nil:
				cells[i] = ""
			case string:
				cells[i] = csvrows.Text(v)
			case time.Time:
				cells[i] = v.Format(time.RFC3339)
			default:
				cells[i] = fmt.Sprint(v)
			}
		}
		_ = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}

// WriteReportXLSX writes a workbook.
func WriteReportXLSX(w io.Writer, by report.Grouping, rows []report.Row) error {
	if len(rows) >= excelize.TotalRows {
		return wrong("a sheet cannot hold %d rows; choose a shorter period, or --csv", len(rows))
	}
	book := excelize.NewFile()
	defer book.Close()
	if err := fillReportSheet(book, ReportColumns(by), rows); err != nil {
		return fmt.Errorf("making the workbook: %w", err)
	}
	return book.Write(w)
}

// fillReportSheet writes users' text in cells of the type and format text, so it is never a formula.
func fillReportSheet(book *excelize.File, columns []ReportColumn, rows []report.Row) error {
	const name, textFormat = "Report", 49
	text, badText := book.NewStyle(&excelize.Style{NumFmt: textFormat})
	date, badDate := book.NewStyle(&excelize.Style{CustomNumFmt: new("yyyy-mm-dd hh:mm")})
	badName := book.SetSheetName(book.GetSheetName(0), name)
	sheet, err := book.NewStreamWriter(name)
	if err := errors.Join(badText, badDate, badName, err); err != nil {
		return err
	}
	// A spreadsheet's times have no zone, and one hour of the year comes twice.
	columns = append(slices.Clone(columns), ReportColumn{Name: "utc_offset", Value: func(r *report.Row) any { return r.From.Format("-07:00") }})
	cells := make([]any, len(columns))
	for i, c := range columns {
		cells[i] = c.Name
	}
	err = errors.Join(sheet.SetColWidth(1, len(columns), 17),
		sheet.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}), sheet.SetRow("A1", cells))
	for r := 0; r < len(rows) && err == nil; r++ {
		for i, c := range columns {
			switch v := c.Value(&rows[r]).(type) {
			case string:
				cells[i] = excelize.Cell{StyleID: text, Value: escape.Lines(v)}
			case time.Time:
				cells[i] = excelize.Cell{StyleID: date, Value: v}
			case json.Number:
				cells[i], _ = v.Float64() // it was printed from a number
			default:
				cells[i] = v
			}
		}
		err = sheet.SetRow("A"+strconv.Itoa(r+2), cells)
	}
	return errors.Join(err, sheet.Flush())
}
