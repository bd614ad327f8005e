package format

import (
	"encoding/json"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

// utcOffsetColumn is needed because a spreadsheet's times have no zone, and an hour repeats when daylight saving ends.
var utcOffsetColumn = column{name: "utc_offset", value: func(r *report.Row) any { return r.From.Format("-07:00") }}

// rowsSheet has the rows as CSV has them, for further sums. Its values are not rounded.
func rowsSheet(d *Document) sheet {
	columns := rowShape(&d.Report).columns(mainColumns, []column{utcOffsetColumn}, detailColumns)
	header := headerLine(mapSlice(columns, func(c column) string { return c.name })...)
	for i, c := range columns {
		if d.RowCount() > 0 && rowCell(c, d.RowAt(0)).align == "" {
			header.cells[i].align = "right"
		}
	}
	return sheet{
		name:    rowsSheetName,
		isTable: true,
		count:   1 + d.RowCount(),
		line: func(i int) line {
			if i == 0 {
				return header
			}
			return line{cells: mapSlice(columns, func(c column) cell { return rowCell(c, d.RowAt(i-1)) })}
		},
	}
}

func rowCell(c column, r *report.Row) cell {
	var result cell
	switch v := flatten(c.value(r)).(type) {
	case string:
		result = textCell(v)
	case time.Time:
		result = timeCell(v, minuteFormat)
	case json.Number:
		result.value, _ = v.Float64() // it was printed from a number
	case bool:
		result.value = v
		result.format = boolFormat
	}
	if c.name == "cost" {
		result.format = moneyFormat
	}
	if r.Counter && (c.name == "consumption" || c.name == "cost") {
		_, result.tone = status(r)
	}
	return result
}
