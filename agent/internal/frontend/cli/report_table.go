package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
)

// unknown stands in a table for a figure that is not known. A cell is empty where there is no such figure.
const unknown = "-"

type reportColumn struct {
	title string
	shown bool
	text  func(*report.Row) string
}

func printReportTable(w io.Writer, d *format.Document) error {
	if len(d.Rows) == 0 {
		return nil
	}
	columns := slices.DeleteFunc(reportColumns(d), func(c reportColumn) bool { return !c.shown })
	cells := make([]any, len(columns))
	for i, c := range columns {
		cells[i] = c.title
	}
	t := newTable(w, cells...)
	for row := range d.Rows {
		for i, c := range columns {
			cells[i] = c.text(&d.Rows[row])
		}
		t.row(cells...)
	}
	return t.end()
}

// reportColumns shows a column only where it says something, so that the table fits a terminal.
func reportColumns(d *format.Document) []reportColumn {
	type row = *report.Row
	some := func(matches func(row) bool) bool {
		for i := range d.Rows {
			if matches(&d.Rows[i]) {
				return true
			}
		}
		return false
	}
	counters := some(func(r row) bool { return r.Counter })
	others := some(func(r row) bool { return !r.Counter })
	// Readings are checked against the meter when it is billed, and the peak is then billed too.
	billed := slices.Contains([]calendar.Period{calendar.Week, calendar.Month, calendar.Year}, d.By.Period) && !d.By.Tariff && !d.By.Shift
	readings := billed && some(func(r row) bool { return r.Opening != nil })
	peaks := (billed || d.GroupBy != "" && d.By.Period == calendar.Day) && some(func(r row) bool { return r.PeakDemand != nil })
	timeText := rowTimes(d.Rows)

	return []reportColumn{
		{"SITE", some(func(r row) bool { return r.Site != d.Rows[0].Site }), func(r row) string { return r.Site }},
		{"INPUT", some(func(r row) bool { return r.Input != "" }), func(r row) string { return r.Input }},
		{"DEVICE", d.GroupBy == "", func(r row) string { return r.Device }},
		{"GROUP", d.GroupBy != "", func(r row) string { return r.Group }},
		{"POINT", true, func(r row) string { return r.Point }},
		{"UNIT", some(func(r row) bool { return r.Unit != "" }), func(r row) string { return r.Unit }},
		{"FROM", true, func(r row) string { return timeText(r.From) }},
		{"TO", true, func(r row) string { return timeText(r.To) }},
		{"SHIFT", d.By.Shift, func(r row) string { return r.Shift }},
		{"TARIFF", d.By.Tariff, func(r row) string { return r.Tariff }},
		{"OPENING", readings, func(r row) string { return readingText(r, r.Opening) }},
		{"CLOSING", readings, func(r row) string { return readingText(r, r.Closing) }},
		{"CONSUMPTION", counters, func(r row) string { return decimalText(r.Counter, r.Consumption) }},
		{"UNBOOKED", some(func(r row) bool { return format.OpenQuestions(r) > 0 }), unbookedText},
		{"PRICE", counters && d.By.Tariff, func(r row) string { return floatText(r.Counter, r.Price) }},
		{"COST", counters && d.By.Tariff, func(r row) string { return decimalText(r.Counter, r.Cost) }},
		{"PEAK", peaks, func(r row) string { return decimalText(r.Counter, r.PeakDemand) }},
		{"MIN", others, func(r row) string { return floatText(!r.Counter, r.Min) }},
		{"MEAN", others, func(r row) string { return floatText(!r.Counter, r.Mean) }},
		{"MAX", others, func(r row) string { return floatText(!r.Counter, r.Max) }},
		{"COMPLETENESS", true, completenessText},
		{"ESTIMATED", counters || some(func(r row) bool { return r.Estimated }), estimatedText},
	}
}

// rowTimes returns the shortest way of writing the rows' ends that --from reads back as the same times.
func rowTimes(rows []report.Row) func(time.Time) string {
	layout := time.DateOnly
	texts := map[time.Time]string{} // every series has the same ones
	for i := range rows {
		texts[rows[i].From] = ""
		texts[rows[i].To] = ""
	}
	offsets := map[int]bool{}
	for t := range texts {
		_, offset := t.Zone()
		offsets[offset] = true
		if t.Hour() != 0 || t.Minute() != 0 {
			layout = "2006-01-02T15:04"
		}
	}
	if layout != time.DateOnly && len(offsets) > 1 { // one hour of the year comes twice
		layout += "Z07:00"
	}
	for t := range texts {
		texts[t] = t.Format(layout)
	}
	return func(t time.Time) string { return texts[t] }
}

func decimalText(applies bool, n *decimal.Decimal) string {
	switch {
	case !applies:
		return ""
	case n == nil:
		return unknown
	}
	return n.String()
}

func floatText(applies bool, f *float64) string {
	switch {
	case !applies:
		return ""
	case f == nil:
		return unknown
	}
	return strconv.FormatFloat(*f, 'f', -1, 64)
}

func readingText(r *report.Row, reading *decimal.Decimal) string {
	return decimalText(r.Counter && !r.Virtual, reading)
}

// unbookedText counts the steps if there are several, since they can cancel out.
func unbookedText(r *report.Row) string {
	switch open := format.OpenQuestions(r); open {
	case 0:
		return ""
	case 1:
		return r.Unbooked.String()
	default:
		return fmt.Sprintf("%s (%d steps)", r.Unbooked, open)
	}
}

func completenessText(r *report.Row) string {
	share, known := format.Completeness(r)
	if !known {
		return unknown
	}
	return fmt.Sprintf("%.2f%%", share*100)
}

func estimatedText(r *report.Row) string {
	switch {
	case r.Estimated && r.Partial:
		return "yes, partial"
	case r.Estimated:
		return "yes"
	case r.Partial:
		return "no, partial"
	}
	return "no"
}
