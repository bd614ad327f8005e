package format

import (
	"slices"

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

func hasRatio(r *report.Row) bool { return r.Ratio != 0 && r.Ratio != 1 }

// hasOwnPeriod reports whether a meter had the selected tags for only a part of the period.
func (b *bill) hasOwnPeriod(r *report.Row) bool {
	return !r.From.IsZero() && (!r.From.Equal(b.From) || !r.To.Equal(b.To))
}

func (b *bill) meterColumns() []meterColumn {
	charge := func(r *report.Row) charge { return b.charge(r, accountOf(r)) }
	return []meterColumn{
		{"Input", func(r *report.Row) cell { return textCell(r.Input) }, nil},
		{"Device", func(r *report.Row) cell { return textCell(r.Device) }, nil},
		{"Point", func(r *report.Row) cell { return textCell(r.Point) }, nil},
		{"Parent", func(r *report.Row) cell { return textCell(r.Parent) }, func(r *report.Row) bool { return r.Parent != "" }},
		{"Tags", func(r *report.Row) cell { return paragraphCell(tagsText(r.Tags)) }, func(r *report.Row) bool { return len(r.Tags) > 0 }},
		{"From", func(r *report.Row) cell { return timeCell(r.From, minuteFormat) }, b.hasOwnPeriod},
		{"Up to", func(r *report.Row) cell { return timeCell(r.To, minuteFormat) }, b.hasOwnPeriod},
		{">Opening on the display", func(r *report.Row) cell { return b.cell(onDisplay(r.Opening, r.OpeningRatio)) }, hasRatio},
		{">Closing on the display", func(r *report.Row) cell { return b.cell(onDisplay(r.Closing, r.Ratio)) }, hasRatio},
		{">Ratio", ratioCell, nil},
		{">Opening", func(r *report.Row) cell { return b.cell(r.Opening) }, nil},
		{">Closing", func(r *report.Row) cell { return b.cell(r.Closing) }, nil},
		{">Adjusted", func(r *report.Row) cell { return b.cell(adjustment(r)) }, func(r *report.Row) bool { return adjustment(r) != nil }},
		{">Consumption", b.consumption, nil},
		{"Unit", func(r *report.Row) cell { return textCell(r.Unit) }, nil},
		{">Not booked", b.unbookedCell, func(r *report.Row) bool { return OpenQuestions(r) > 0 }},
		{">Cost", func(r *report.Row) cell { return charge(r).cell(r) }, func(*report.Row) bool { return b.priced }},
		{">Peak demand", func(r *report.Row) cell { return b.cell(r.PeakDemand) }, nil},
		{"Peak at", func(r *report.Row) cell { return timeCell(r.PeakAt, minuteFormat) }, nil},
		{">Completeness", completenessCell, nil},
		{"Status", func(r *report.Row) cell { return statusCell(r, charge(r)) }, nil},
	}
}

// metersSheet has a line for each counter, over the whole period.
func (b *bill) metersSheet() sheet {
	columns := slices.DeleteFunc(b.meterColumns(), func(c meterColumn) bool {
		return c.isNeeded != nil && !slices.ContainsFunc(b.meters, func(r report.Row) bool { return c.isNeeded(&r) })
	})
	lines := []line{headerLine(convert(columns, func(c meterColumn) string { return c.title })...)}
	for i := range b.meters {
		lines = append(lines, line{cells: convert(columns, func(c meterColumn) cell { return c.cell(&b.meters[i]) })})
	}
	return sheetOf(metersSheetName, true, lines)
}

// onDisplay returns a stored reading as it was before the transformers' ratio.
func onDisplay(reading *decimal.Decimal, ratio float64) *decimal.Decimal {
	if reading == nil || ratio == 0 {
		return nil
	}
	return new(reading.DivRound(decimal.NewFromFloat(ratio), 6))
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

func (b *bill) unbookedCell(r *report.Row) cell {
	if OpenQuestions(r) == 0 {
		return cell{}
	}
	c := b.cell(&r.Unbooked)
	c.tone = bad
	return c
}
