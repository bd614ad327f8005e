package format

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

// meterColumn is a column of the sheet of meters.
type meterColumn struct {
	title string
	cell  func(*report.Row) cell
	// isNeeded says which meters need the column, so that it is left out if none does. If it is nil, all do.
	isNeeded func(*report.Row) bool
}

// isNeededBy reports whether the column has something to show for these meters.
func (c meterColumn) isNeededBy(meters []report.Row) bool {
	if c.isNeeded == nil {
		return true
	}
	for i := range meters {
		if c.isNeeded(&meters[i]) {
			return true
		}
	}
	return false
}

func hasParent(r *report.Row) bool        { return r.Parent != "" }
func hasTags(r *report.Row) bool          { return len(r.Tags) > 0 }
func hasRatio(r *report.Row) bool         { return r.Ratio != 0 && r.Ratio != 1 }
func hasAdjustment(r *report.Row) bool    { return adjustment(r) != nil }
func hasOpenQuestions(r *report.Row) bool { return OpenQuestions(r) > 0 }

// metersTable lays out the sheet of meters.
type metersTable struct {
	amounts  amounts
	charges  charges
	from, to time.Time // of the whole report
}

// hasOwnPeriod reports whether a meter had the selected tags for only a part of the period.
func (t metersTable) hasOwnPeriod(r *report.Row) bool {
	return !r.From.IsZero() && (!r.From.Equal(t.from) || !r.To.Equal(t.to))
}

func (t metersTable) columns() []meterColumn {
	return []meterColumn{
		{title: "Input", cell: func(r *report.Row) cell { return textCell(r.Input) }},
		{title: "Device", cell: func(r *report.Row) cell { return textCell(r.Device) }},
		{title: "Point", cell: func(r *report.Row) cell { return textCell(r.Point) }},
		{
			title:    "Parent",
			cell:     func(r *report.Row) cell { return textCell(r.Parent) },
			isNeeded: hasParent,
		},
		{
			title:    "Tags",
			cell:     func(r *report.Row) cell { return paragraphCell(tagsText(r.Tags)) },
			isNeeded: hasTags,
		},
		{
			title:    "From",
			cell:     func(r *report.Row) cell { return timeCell(r.From, minuteFormat) },
			isNeeded: t.hasOwnPeriod,
		},
		{
			title:    "Up to",
			cell:     func(r *report.Row) cell { return timeCell(r.To, minuteFormat) },
			isNeeded: t.hasOwnPeriod,
		},
		{
			title:    ">Opening on the display",
			cell:     func(r *report.Row) cell { return t.amounts.cell(onDisplay(r.Opening, r.OpeningRatio)) },
			isNeeded: hasRatio,
		},
		{
			title:    ">Closing on the display",
			cell:     func(r *report.Row) cell { return t.amounts.cell(onDisplay(r.Closing, r.Ratio)) },
			isNeeded: hasRatio,
		},
		{title: ">Ratio", cell: ratioCell},
		{title: ">Opening", cell: func(r *report.Row) cell { return t.amounts.cell(r.Opening) }},
		{title: ">Closing", cell: func(r *report.Row) cell { return t.amounts.cell(r.Closing) }},
		{
			title:    ">Adjusted",
			cell:     func(r *report.Row) cell { return t.amounts.cell(adjustment(r)) },
			isNeeded: hasAdjustment,
		},
		{title: ">Consumption", cell: t.amounts.consumption},
		{title: "Unit", cell: func(r *report.Row) cell { return textCell(r.Unit) }},
		{
			title:    ">Not booked",
			cell:     t.unbookedCell,
			isNeeded: hasOpenQuestions,
		},
		{
			title:    ">Cost",
			cell:     func(r *report.Row) cell { return t.charges.of(r).cell(r) },
			isNeeded: func(*report.Row) bool { return t.charges.priced },
		},
		{title: ">Peak demand", cell: func(r *report.Row) cell { return t.amounts.cell(r.PeakDemand) }},
		{title: "Peak at", cell: func(r *report.Row) cell { return timeCell(r.PeakAt, minuteFormat) }},
		{title: ">Completeness", cell: completenessCell},
		{title: "Status", cell: func(r *report.Row) cell { return statusCell(r, t.charges.of(r)) }},
	}
}

// metersSheet has a line for each counter, over the whole period.
func metersSheet(d *Document, b *bill) sheet {
	table := metersTable{amounts: b.amounts, charges: b.charges, from: d.From, to: d.To}
	var columns []meterColumn
	var titles []string
	for _, column := range table.columns() {
		if column.isNeededBy(b.meters) {
			columns = append(columns, column)
			titles = append(titles, column.title)
		}
	}

	lines := []line{headerLine(titles...)}
	for i := range b.meters {
		cells := mapSlice(columns, func(c meterColumn) cell { return c.cell(&b.meters[i]) })
		lines = append(lines, line{cells: cells})
	}
	return tableSheet(metersSheetName, lines)
}

// onDisplay returns a stored reading as it was before the transformers' ratio.
func onDisplay(reading *decimal.Decimal, ratio float64) *decimal.Decimal {
	if reading == nil || ratio == 0 {
		return nil
	}
	const decimals = 6
	return new(reading.DivRound(decimal.NewFromFloat(ratio), decimals))
}

func ratioCell(r *report.Row) cell {
	var c cell
	switch {
	case r.Virtual:
		c = textCell("virtual")
	case r.Ratio == 0:
		return c
	case r.OpeningRatio != 0 && r.OpeningRatio != r.Ratio:
		c = textCell(decimal.NewFromFloat(r.OpeningRatio).String() + ", then " + decimal.NewFromFloat(r.Ratio).String())
	default:
		c.value = r.Ratio
	}
	c.align = "right"
	return c
}

// adjustment returns by how much the consumption differs from closing less
// opening, as after a wrap, an exchange or a jump. It is nil if they agree.
func adjustment(r *report.Row) *decimal.Decimal {
	difference := subtract(r.Consumption, subtract(r.Closing, r.Opening))
	if difference == nil || difference.IsZero() {
		return nil
	}
	return difference
}

func (t metersTable) unbookedCell(r *report.Row) cell {
	if OpenQuestions(r) == 0 {
		return cell{}
	}
	c := t.amounts.cell(&r.Unbooked)
	c.tone = bad
	return c
}

// subtract returns nil if either number is not known.
func subtract(a, b *decimal.Decimal) *decimal.Decimal {
	if a == nil || b == nil {
		return nil
	}
	return new(a.Sub(*b))
}
