package format

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

// summaryTables lays out the summary's tables, which all have the same columns and add up to the same totals.
type summaryTables struct {
	amounts amounts
	charges charges
	totals  []report.Row
}

// headingLines begin a table.
func (t summaryTables) headingLines(name, firstColumn string) []line {
	titles := []string{firstColumn, "Point", ">Consumption", "Unit"}
	if t.charges.priced {
		titles = append(titles, ">Cost")
	}
	titles = append(titles, ">Peak demand", "Peak at", ">Completeness", "Status")
	return []line{{}, titleLine(name, sectionFontSize), headerLine(titles...)}
}

func (t summaryTables) figureLine(label string, r *report.Row, c charge) line {
	cells := []cell{paragraphCell(label), textCell(r.Point), t.amounts.consumption(r), textCell(r.Unit)}
	if t.charges.priced {
		cells = append(cells, c.cell(r))
	}
	cells = append(cells,
		t.amounts.cell(r.PeakDemand),
		timeCell(r.PeakAt, minuteFormat),
		completenessCell(r),
		statusCell(r, c),
	)
	return line{cells: cells}
}

func (t summaryTables) totalLine(label string, total *report.Row) line {
	return t.figureLine(label, total, t.charges.ofTotal(total)).asTotal()
}

func (t summaryTables) totalsTable() []line {
	if len(t.totals) == 0 {
		return []line{
			{},
			headerLine("", "", "", "", "", ""), // The empty header gives the sheet its width.
			sentenceLine(plain, "There is no counter to add up. The rows are on the sheet %s.", rowsSheetName),
		}
	}

	lines := t.headingLines("Totals", "Of")
	for i := range t.totals {
		total := &t.totals[i]
		lines = append(lines, t.totalLine(english.Plural(total.Members, "meter", ""), total))
	}
	return lines
}

// groupsTable lists the groups of each point and unit above their total.
func (t summaryTables) groupsTable(groupBy string, groups []report.Row) []line {
	if len(groups) == 0 {
		return nil
	}

	lines := t.headingLines("By "+groupBy, "Group")
	for _, alike := range splitByQuantity(groups) {
		for i := range alike {
			group := &alike[i]
			lines = append(lines, t.figureLine(group.Group, group, t.charges.of(group)))
		}

		at := slices.IndexFunc(t.totals, func(total report.Row) bool { return isSameQuantity(&total, &alike[0]) })
		if at < 0 {
			continue
		}
		lines = append(lines, t.differenceLines(alike, &t.totals[at])...)
		lines = append(lines, t.totalLine("Total", &t.totals[at]))
	}
	return lines
}

func isSameQuantity(a, b *report.Row) bool { return a.Point == b.Point && a.Unit == b.Unit }

// splitByQuantity returns a list of rows for each point and unit, in the order in which those first appear.
func splitByQuantity(rows []report.Row) [][]report.Row {
	var lists [][]report.Row
	for _, row := range rows {
		at := slices.IndexFunc(lists, func(list []report.Row) bool { return isSameQuantity(&list[0], &row) })
		if at < 0 {
			lists = append(lists, []report.Row{row})
			continue
		}
		lists[at] = append(lists[at], row)
	}
	return lists
}

// differenceLines make the groups add up to their total, where they do not by themselves.
func (t summaryTables) differenceLines(groups []report.Row, total *report.Row) []line {
	consumption := total.Consumption
	cost := t.charges.ofTotal(total).amount
	for i := range groups {
		consumption = subtract(consumption, groups[i].Consumption)
		if c := t.charges.of(&groups[i]); c.priced {
			cost = subtract(cost, c.amount)
		}
	}
	if consumption == nil {
		return nil
	}

	var label string
	switch {
	case consumption.IsPositive():
		label = "In no group"
	case consumption.IsNegative():
		label = "Counted in more than one group"
	case cost != nil && !cost.IsZero():
		label = "Rounding"
	default:
		return nil
	}
	difference := lineOf(
		textCell(label),
		textCell(total.Point),
		t.amounts.cell(consumption),
		textCell(total.Unit),
		numberCell(cost, moneyFormat),
	)
	return []line{difference}
}

func (t summaryTables) tariffsTable() []line {
	var lines []line
	for i := range t.totals {
		total := &t.totals[i]
		if !t.charges.ofTotal(total).priced {
			continue
		}
		for _, r := range t.charges.tariffLines[totalAccountOf(total)] {
			label := r.Tariff
			if r.Price != nil {
				label += " at " + decimal.NewFromFloat(*r.Price).String()
			}
			lines = append(lines, t.figureLine(label, r, lineCharge(r)))
		}
		lines = append(lines, t.totalLine("Total", total))
	}
	if len(lines) == 0 {
		return nil
	}
	return append(t.headingLines("By tariff", "Tariff"), lines...)
}

func (t summaryTables) footnote() []line {
	if len(t.totals) == 0 {
		return nil
	}
	sentences := []string{
		"A total counts consumption once: it leaves out a sub-meter whose parent is in it, and a virtual meter whose members are.",
		"Peak demand is the highest quarter hour's consumption, as a rate for each hour: kW for kWh.",
		"Completeness is the share of the expected readings that are Good.",
	}
	if t.charges.priced {
		sentences = append(sentences, "The cost of each tariff is rounded to two decimals, and then added up.")
	}
	return []line{sentenceLine(plain, "%s", strings.Join(sentences, " "))}
}
