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
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/cli/text"
	"github.com/rollcall-agent/rollcall/agent/internal/frontend/format"
)

// unknownFigure stands in a table for a figure that is not known. A cell is empty where there is no such figure.
const unknownFigure = "-"

type reportColumn struct {
	title string
	cell  func(*report.Row) string
}

// reportColumns is a table's columns from left to right.
type reportColumns []reportColumn

func (c *reportColumns) add(title string, cell func(*report.Row) string) {
	*c = append(*c, reportColumn{title: title, cell: cell})
}

// printReportTable shows a column only where it says something, so that the table fits a terminal.
func printReportTable(w io.Writer, document *format.Document, survey *rowSurvey) error {
	if document.RowCount() == 0 {
		return nil
	}
	columns := slices.Concat(labelColumns(document, survey), counterColumns(document, survey), statisticColumns(survey))

	cells := make([]any, len(columns))
	for i, column := range columns {
		cells[i] = column.title
	}
	t := text.NewTable(w, cells...)
	for row := range document.AllRows() {
		for i, column := range columns {
			cells[i] = column.cell(row)
		}
		t.Row(cells...)
	}
	return t.Flush()
}

// labelColumns say which series and which time a row is about.
func labelColumns(document *format.Document, survey *rowSurvey) reportColumns {
	var columns reportColumns
	if survey.hasSeveralSites {
		columns.add("SITE", func(r *report.Row) string { return r.Site })
	}
	if survey.hasInput {
		columns.add("INPUT", func(r *report.Row) string { return r.Input })
	}
	if document.GroupBy == "" {
		columns.add("DEVICE", func(r *report.Row) string { return r.Device })
	} else {
		columns.add("GROUP", func(r *report.Row) string { return r.Group })
	}
	columns.add("POINT", func(r *report.Row) string { return r.Point })
	if survey.hasUnit {
		columns.add("UNIT", func(r *report.Row) string { return r.Unit })
	}

	times := formatRowTimes(survey.times)
	columns.add("FROM", func(r *report.Row) string { return times[r.From] })
	columns.add("TO", func(r *report.Row) string { return times[r.To] })
	if document.By.Shift {
		columns.add("SHIFT", func(r *report.Row) string { return r.Shift })
	}
	if document.By.Tariff {
		columns.add("TARIFF", func(r *report.Row) string { return r.Tariff })
	}
	return columns
}

// counterColumns have the figures of counters.
func counterColumns(document *format.Document, survey *rowSurvey) reportColumns {
	by := document.By
	hasCounters := survey.hasCounter
	// Weeks, months and years are billing periods. A bill is checked against the meter's readings, and charges for the
	// peak too.
	billingPeriods := []calendar.Period{calendar.Week, calendar.Month, calendar.Year}
	isBill := slices.Contains(billingPeriods, by.Period) && !by.Tariff && !by.Shift
	isGroupsByDay := document.GroupBy != "" && by.Period == calendar.Day

	var columns reportColumns
	if isBill && survey.hasOpening {
		columns.add("OPENING", func(r *report.Row) string { return meterReadingCell(r, r.Opening) })
		columns.add("CLOSING", func(r *report.Row) string { return meterReadingCell(r, r.Closing) })
	}
	if hasCounters {
		columns.add("CONSUMPTION", func(r *report.Row) string { return decimalCell(r.Counter, r.Consumption) })
	}
	if survey.hasQuestion {
		columns.add("UNBOOKED", unbookedCell)
	}
	if hasCounters && by.Tariff {
		columns.add("PRICE", func(r *report.Row) string { return floatCell(r.Counter, r.Price) })
		columns.add("COST", func(r *report.Row) string { return decimalCell(r.Counter, r.Cost) })
	}
	if (isBill || isGroupsByDay) && survey.hasPeak {
		columns.add("PEAK", func(r *report.Row) string { return decimalCell(r.Counter, r.PeakDemand) })
	}
	return columns
}

// statisticColumns have the figures of the points that are no counters, and say how far a row can be trusted.
func statisticColumns(survey *rowSurvey) reportColumns {
	var columns reportColumns
	if survey.hasStatistics {
		columns.add("MIN", func(r *report.Row) string { return floatCell(!r.Counter, r.Min) })
		columns.add("MEAN", func(r *report.Row) string { return floatCell(!r.Counter, r.Mean) })
		columns.add("MAX", func(r *report.Row) string { return floatCell(!r.Counter, r.Max) })
	}
	columns.add("COMPLETENESS", completenessCell)
	if survey.hasCounter || survey.hasEstimate {
		columns.add("ESTIMATED", estimatedCell)
	}
	return columns
}

// formatRowTimes writes the rows' ends in the shortest way that --from reads back as the same times.
// Each is formatted only once, since every series has the same ones.
func formatRowTimes(times map[time.Time]bool) map[time.Time]string {
	layout := time.DateOnly
	offsets := map[int]bool{}
	for t := range times {
		_, offset := t.Zone()
		offsets[offset] = true
		if t.Hour() != 0 || t.Minute() != 0 {
			layout = "2006-01-02T15:04"
		}
	}
	if layout != time.DateOnly && len(offsets) > 1 {
		layout += "Z07:00" // When the clocks go back, one hour comes twice.
	}

	formatted := make(map[time.Time]string, len(times))
	for t := range times {
		formatted[t] = t.Format(layout)
	}
	return formatted
}

func decimalCell(applies bool, value *decimal.Decimal) string {
	switch {
	case !applies:
		return ""
	case value == nil:
		return unknownFigure
	}
	return value.String()
}

func floatCell(applies bool, value *float64) string {
	switch {
	case !applies:
		return ""
	case value == nil:
		return unknownFigure
	}
	return strconv.FormatFloat(*value, 'f', -1, 64)
}

func meterReadingCell(row *report.Row, reading *decimal.Decimal) string {
	return decimalCell(row.Counter && !row.Virtual, reading)
}

// unbookedCell counts the steps if there are several, since they can cancel out.
func unbookedCell(row *report.Row) string {
	steps := format.OpenQuestions(row)
	switch steps {
	case 0:
		return ""
	case 1:
		return row.Unbooked.String()
	}
	return fmt.Sprintf("%s (%d steps)", row.Unbooked, steps)
}

func completenessCell(row *report.Row) string {
	share, ok := format.Completeness(row)
	if !ok {
		return unknownFigure
	}
	return fmt.Sprintf("%.2f%%", share*100)
}

func estimatedCell(row *report.Row) string {
	cell := "no"
	if row.Estimated {
		cell = "yes"
	}
	if row.Partial {
		cell += ", partial"
	}
	return cell
}
