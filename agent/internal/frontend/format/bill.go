package format

import "github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"

// bill is a document's counters, prepared for the sheets that people read.
type bill struct {
	meters, groups, totals []report.Row
	amounts                amounts
	charges                charges
}

func newBill(d *Document) *bill {
	b := &bill{
		meters:  withMissingMeters(counters(d.Meters), d.Missing),
		groups:  counters(d.Groups),
		totals:  counters(d.Totals),
		charges: newCharges(d),
	}
	b.amounts = amountsFor(b.meters, b.groups, b.totals, d.Costs, d.TotalsByTariff)
	return b
}

// withMissingMeters adds an empty row for each meter of the pipeline that has no reading, and so no row.
func withMissingMeters(meters []report.Row, missing []report.Series) []report.Row {
	listed := map[report.Series]bool{}
	for i := range meters {
		listed[meters[i].Series] = true
	}
	for _, meter := range missing {
		if !listed[meter] {
			meters = append(meters, report.Row{Series: meter})
		}
	}
	return meters
}

func counters(rows []report.Row) []report.Row {
	var found []report.Row
	for i := range rows {
		if rows[i].Counter {
			found = append(found, rows[i])
		}
	}
	return found
}
