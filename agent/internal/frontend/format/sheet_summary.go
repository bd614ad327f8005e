package format

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

const title = "Consumption report"

// summarySheet is the page that is handed in. What is in doubt comes before any figure.
func (b *bill) summarySheet() sheet {
	lines := []line{titleLine(title, 16)}
	lines = append(lines, b.verdictLines()...)
	lines = append(lines, line{})
	lines = append(lines, b.factLines()...)
	lines = append(lines, b.totalLines()...)
	lines = append(lines, b.groupLines()...)
	lines = append(lines, b.totalByTariffLines()...)
	lines = append(lines, line{})
	lines = append(lines, b.footnoteLines()...)
	return sheetOf(summarySheetName, false, lines)
}

func titleLine(text string, fontSize float64) line {
	c := textCell(text)
	c.bold = true
	c.fontSize = fontSize
	return line{cells: []cell{c}, spans: true}
}

func sentenceLine(t tone, format string, args ...any) line {
	c := paragraphCell(fmt.Sprintf(format, args...))
	c.tone = t
	c.bold = t == good || t == bad
	return line{cells: []cell{c}, spans: true}
}

// verdictLines say what keeps the figures from being whole and exact, or that nothing does.
func (b *bill) verdictLines() []line {
	var lines []line
	add := func(t tone, format string, args ...any) { lines = append(lines, sentenceLine(t, format, args...)) }
	if len(b.Questions) > 0 {
		names := convert(b.Questions, func(q report.Question) string { return MeterName(q.Series) })
		add(bad, "NOT FINAL: %s, on %s. A step that nothing explains is not booked, so consumption and cost may be wrong. The sheet %s says how to settle each.",
			english.Plural(len(b.Questions), "open question", ""), Some(slices.Compact(names)), notesSheetName)
	}
	for _, absent := range b.Unreachable {
		add(bad, "NOT FINAL: this lacks the records of the fleet's member %s, which could not be reached: %s", absent.Member, absent.Reason)
	}
	if !b.WholeFrom.IsZero() {
		add(bad, "MISSING: the store has lost or removed readings from before %s that the summaries do not have.", b.WholeFrom.In(b.Made.Location()).Format(time.DateTime))
	}
	if names := b.meterNames(func(r *report.Row) bool { return r.Consumption == nil }); len(names) > 0 {
		add(bad, "MISSING: no figure for %s: %s. A sum that needs such a figure is unknown.", english.Plural(len(names), "meter", ""), Some(names))
	}
	if len(b.Rows) == 0 {
		add(bad, "MISSING: no stored reading of a numeric point matches.")
	}
	if names := b.meterNames(func(r *report.Row) bool { return r.Consumption != nil && r.Partial }); len(names) > 0 {
		add(doubtful, "INCOMPLETE: the readings of %s cover only part of the period: %s.", english.Plural(len(names), "meter", ""), Some(names))
	}
	if names := b.meterNames(func(r *report.Row) bool { return r.Consumption != nil && r.Estimated && !r.Partial }); len(names) > 0 {
		add(doubtful, "ESTIMATED: the consumption of %s rests on an estimate: %s.", english.Plural(len(names), "meter", ""), Some(names))
	}
	var parts []string
	if n := countDoubtful(b.Costs); n > 0 && b.priced {
		parts = append(parts, english.Plural(n, "line", "")+" of the sheet "+costSheetName)
	}
	if n := countDoubtful(b.Rows); n > 0 {
		parts = append(parts, english.Plural(n, "row", "")+" of the sheet "+rowsSheetName)
	}
	if len(parts) > 0 {
		add(doubtful, "ESTIMATED or without a figure: %s.", strings.Join(parts, ", and "))
	}
	if b.To.After(b.Made) {
		add(doubtful, "INCOMPLETE: the period is not over. The figures reach to the last reading before this report was made.")
	}
	if len(lines) == 0 {
		add(good, "No open questions, no missing meters and no estimates.")
	}
	for _, notice := range b.Notices {
		add(doubtful, "%s", notice)
	}
	return lines
}

func (b *bill) meterNames(matches func(*report.Row) bool) []string {
	var names []string
	for i := range b.meters {
		if matches(&b.meters[i]) {
			names = append(names, MeterName(b.meters[i].Series))
		}
	}
	return names
}

func countDoubtful(rows []report.Row) int {
	n := 0
	for i := range rows {
		if rows[i].Estimated || rows[i].Counter && rows[i].Consumption == nil {
			n++
		}
	}
	return n
}

func (b *bill) factLines() []line {
	var lines []line
	add := func(label string, value cell) {
		name := textCell(label)
		name.bold = true
		lines = append(lines, line{cells: []cell{name, value}, spans: true})
	}
	add("Site", textCell(b.Site))
	add("From", timeCell(b.From, minuteFormat))
	add("Up to", timeCell(b.To, minuteFormat))
	add("Time zone", textCell(b.zoneName()))
	add("Made", timeCell(b.Made, minuteFormat))
	if b.Selection != "" {
		add("Selection", paragraphCell(b.Selection))
	}
	if len(b.Corrections) > 0 {
		undone := 0
		for _, c := range b.Corrections {
			if c.Undone != nil {
				undone++
			}
		}
		add("Corrections", textCell(fmt.Sprintf("%d applied and %d undone; see the sheet %s", len(b.Corrections)-undone, undone, notesSheetName)))
	}
	return lines
}

// zoneName gives the offset too, since the machine's own zone has no name.
func (b *bill) zoneName() string {
	start := b.From
	if start.IsZero() {
		start = b.Made
	}
	offsets := start.Format("UTC-07:00")
	if atEnd := b.To.Format("UTC-07:00"); !b.To.IsZero() && atEnd != offsets {
		offsets += " at the start, and " + atEnd + " at the end"
	}
	if name := b.Made.Location().String(); name != "Local" {
		return name + " (" + offsets + ")"
	}
	return offsets
}

// sectionLines begin a table. All the summary's tables have the same columns.
func (b *bill) sectionLines(name, firstColumn string) []line {
	titles := []string{firstColumn, "Point", ">Consumption", "Unit"}
	if b.priced {
		titles = append(titles, ">Cost")
	}
	titles = append(titles, ">Peak demand", "Peak at", ">Completeness", "Status")
	return []line{{}, titleLine(name, 13), headerLine(titles...)}
}

func (b *bill) figureLine(label string, r *report.Row, c charge) line {
	cells := []cell{paragraphCell(label), textCell(r.Point), b.consumption(r), textCell(r.Unit)}
	if b.priced {
		cells = append(cells, c.cell(r))
	}
	return lineOf(append(cells, b.cell(r.PeakDemand), timeCell(r.PeakAt, minuteFormat), completenessCell(r), statusCell(r, c))...)
}

func (b *bill) totalLine(label string, total *report.Row) line {
	return b.figureLine(label, total, b.charge(total, totalAccountOf(total))).asTotal()
}

func (b *bill) totalLines() []line {
	if len(b.totals) == 0 {
		// The header gives the sheet its width.
		return []line{{}, headerLine("", "", "", "", "", ""), sentenceLine(plain, "There is no counter to add up. The rows are on the sheet %s.", rowsSheetName)}
	}
	lines := b.sectionLines("Totals", "Of")
	for i := range b.totals {
		lines = append(lines, b.totalLine(english.Plural(b.totals[i].Members, "meter", ""), &b.totals[i]))
	}
	return lines
}

func isSameQuantity(a, b *report.Row) bool { return a.Point == b.Point && a.Unit == b.Unit }

// groupLines list the groups of each point and unit above their total.
func (b *bill) groupLines() []line {
	if len(b.groups) == 0 {
		return nil
	}
	lines := b.sectionLines("By "+b.GroupBy, "Group")
	rest := slices.Clone(b.groups)
	for len(rest) > 0 {
		first := rest[0]
		isAlike := func(r report.Row) bool { return isSameQuantity(&r, &first) }
		var groups []report.Row
		for _, g := range rest {
			if isAlike(g) {
				groups = append(groups, g)
				lines = append(lines, b.figureLine(g.Group, &g, b.charge(&g, accountOf(&g))))
			}
		}
		rest = slices.DeleteFunc(rest, isAlike)
		if i := slices.IndexFunc(b.totals, isAlike); i >= 0 {
			lines = append(lines, b.differenceLines(groups, &b.totals[i])...)
			lines = append(lines, b.totalLine("Total", &b.totals[i]))
		}
	}
	return lines
}

// differenceLines make the groups add up to their total, where they do not by themselves.
func (b *bill) differenceLines(groups []report.Row, total *report.Row) []line {
	consumption := total.Consumption
	cost := b.charge(total, totalAccountOf(total)).amount
	for i := range groups {
		consumption = subtract(consumption, groups[i].Consumption)
		if c := b.charge(&groups[i], accountOf(&groups[i])); c.priced {
			cost = subtract(cost, c.amount)
		}
	}
	if consumption == nil || consumption.IsZero() && (cost == nil || cost.IsZero()) {
		return nil
	}
	label := "Counted in more than one group"
	if consumption.IsPositive() {
		label = "In no group"
	} else if consumption.IsZero() {
		label = "Rounding"
	}
	cells := []cell{textCell(label), textCell(total.Point), b.cell(consumption), textCell(total.Unit)}
	return []line{lineOf(append(cells, numberCell(cost, moneyFormat))...)}
}

func subtract(a, b *decimal.Decimal) *decimal.Decimal {
	if a == nil || b == nil {
		return nil
	}
	return new(a.Sub(*b))
}

func (b *bill) totalByTariffLines() []line {
	var lines []line
	for i := range b.totals {
		total := &b.totals[i]
		if !b.charge(total, totalAccountOf(total)).priced {
			continue
		}
		for _, r := range b.tariffLines[totalAccountOf(total)] {
			label := r.Tariff
			if r.Price != nil {
				label += " at " + decimal.NewFromFloat(*r.Price).String()
			}
			lines = append(lines, b.figureLine(label, r, lineCharge(r)))
		}
		lines = append(lines, b.totalLine("Total", total))
	}
	if len(lines) == 0 {
		return nil
	}
	return append(b.sectionLines("By tariff", "Tariff"), lines...)
}

func (b *bill) footnoteLines() []line {
	if len(b.totals) == 0 {
		return nil
	}
	sentences := []string{
		"A total counts consumption once: it leaves out a sub-meter whose parent is in it, and a virtual meter whose members are.",
		"Peak demand is the highest quarter hour's consumption, as a rate for each hour: kW for kWh.",
		"Completeness is the share of the expected readings that are Good.",
	}
	if b.priced {
		sentences = append(sentences, "The cost of each tariff is rounded to two decimals, and then added up.")
	}
	return []line{sentenceLine(plain, "%s", strings.Join(sentences, " "))}
}
