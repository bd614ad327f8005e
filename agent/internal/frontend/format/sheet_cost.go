package format

import "github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"

// costSheet has the tariffs of each group, or else of each meter, and their total.
func costSheet(d *Document, b *bill) sheet {
	table := costTable{amounts: b.amounts, byGroup: d.GroupBy != ""}
	payers := b.meters
	if table.byGroup {
		payers = b.groups
	}

	lines := []line{table.header()}
	for i := range payers {
		payer := &payers[i]
		total := b.charges.of(payer)
		if !total.priced {
			continue
		}
		for _, r := range b.charges.tariffLines[accountOf(payer)] {
			lines = append(lines, table.line(r.Tariff, r, lineCharge(r)))
		}
		lines = append(lines, table.line("Total", payer, total).asTotal())
	}
	return tableSheet(costSheetName, lines)
}

// costTable lays out the lines of the sheet of costs.
type costTable struct {
	amounts amounts
	byGroup bool
}

func (t costTable) header() line {
	titles := []string{"Input", "Device"}
	if t.byGroup {
		titles = []string{"Group"}
	}
	titles = append(titles, "Point", "Tariff", "From", "Up to", ">Consumption", "Unit", ">Price", ">Cost", "Status")
	return headerLine(titles...)
}

func (t costTable) line(tariff string, r *report.Row, c charge) line {
	cells := []cell{textCell(r.Input), textCell(r.Device)}
	if t.byGroup {
		cells = []cell{textCell(r.Group)}
	}
	var price cell
	if r.Price != nil {
		price = cell{value: *r.Price, cellStyle: cellStyle{format: priceFormat}}
	}
	cells = append(cells,
		textCell(r.Point),
		textCell(tariff),
		timeCell(r.From, minuteFormat),
		timeCell(r.To, minuteFormat),
		t.amounts.consumption(r),
		textCell(r.Unit),
		price,
		c.cell(r),
		statusCell(r, c),
	)
	return line{cells: cells}
}
