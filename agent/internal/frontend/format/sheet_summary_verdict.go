package format

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
)

// verdict is the sentences at the top of the summary.
type verdict struct{ lines []line }

// verdictLines say what keeps the figures from being whole and exact, or that nothing does.
func verdictLines(d *Document, b *bill) []line {
	var v verdict
	v.addNotFinal(d)
	v.addMissing(d, b.meters)
	v.addEstimatedMeters(b.meters)
	v.addEstimatedRows(d, b.charges.priced)
	if d.To.After(d.Made) {
		v.add(warning, "INCOMPLETE: the period is not over. The figures reach to the last reading before this report was made.")
	}

	if len(v.lines) == 0 {
		v.add(good, "No open questions, no missing meters and no estimates.")
	}
	for _, notice := range d.Notices {
		v.add(warning, "%s", notice)
	}
	return v.lines
}

func (v *verdict) add(t tone, format string, args ...any) {
	v.lines = append(v.lines, sentenceLine(t, format, args...))
}

func (v *verdict) addNotFinal(d *Document) {
	if len(d.Questions) > 0 {
		names := mapSlice(d.Questions, func(q report.Question) string { return MeterName(q.Series) })
		names = slices.Compact(names)
		v.add(bad, "NOT FINAL: %s, on %s. A step that nothing explains is not booked, so consumption and cost may be wrong. The sheet %s says how to settle each.",
			english.Plural(len(d.Questions), "open question", ""), JoinNames(names), notesSheetName)
	}
	for _, absent := range d.Unreachable {
		v.add(bad, "NOT FINAL: this lacks the records of the fleet's member %s, which could not be reached: %s",
			absent.Name(), absent.Explanation())
	}
}

func (v *verdict) addMissing(d *Document, meters []report.Row) {
	if !d.WholeFrom.IsZero() {
		v.add(bad, "MISSING: the store has lost or removed readings from before %s that the summaries do not have.",
			d.WholeFrom.In(d.Made.Location()).Format(time.DateTime))
	}
	names := meterNames(meters, func(r *report.Row) bool { return r.Consumption == nil })
	if len(names) > 0 {
		v.add(bad, "MISSING: no figure for %s: %s. A sum that needs such a figure is unknown.",
			english.Plural(len(names), "meter", ""), JoinNames(names))
	}
	if d.RowCount() == 0 {
		v.add(bad, "MISSING: no stored reading of a numeric point matches.")
	}
}

func (v *verdict) addEstimatedMeters(meters []report.Row) {
	partial := meterNames(meters, func(r *report.Row) bool { return r.Consumption != nil && r.Partial })
	if len(partial) > 0 {
		v.add(warning, "INCOMPLETE: the readings of %s cover only part of the period: %s.",
			english.Plural(len(partial), "meter", ""), JoinNames(partial))
	}
	estimated := meterNames(meters, func(r *report.Row) bool { return r.Consumption != nil && r.Estimated && !r.Partial })
	if len(estimated) > 0 {
		v.add(warning, "ESTIMATED: the consumption of %s rests on an estimate: %s.",
			english.Plural(len(estimated), "meter", ""), JoinNames(estimated))
	}
}

func (v *verdict) addEstimatedRows(d *Document, hasCostSheet bool) {
	var parts []string
	if n := countInexact(eachRow(d.Costs)); n > 0 && hasCostSheet {
		parts = append(parts, english.Plural(n, "line", "")+" of the sheet "+costSheetName)
	}
	if n := countInexact(d.AllRows()); n > 0 {
		parts = append(parts, english.Plural(n, "row", "")+" of the sheet "+rowsSheetName)
	}
	if len(parts) > 0 {
		v.add(warning, "ESTIMATED or without a figure: %s.", strings.Join(parts, ", and "))
	}
}

func meterNames(meters []report.Row, matches func(*report.Row) bool) []string {
	var names []string
	for i := range meters {
		if matches(&meters[i]) {
			names = append(names, MeterName(meters[i].Series))
		}
	}
	return names
}

// countInexact counts the rows that are estimated or have no figure.
func countInexact(rows iter.Seq[*report.Row]) int {
	count := 0
	for row := range rows {
		if row.Estimated || row.TooCoarse || (row.Counter && row.Consumption == nil) {
			count++
		}
	}
	return count
}
