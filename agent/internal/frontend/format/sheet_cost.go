package format

import "github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"

// costSheet has the tariffs of each group, or else of each meter, and their total.
func (b *bill) costSheet() sheet {
	payers := b.meters
	titles := []string{"Input", "Device"}
	if b.GroupBy != "" {
		payers = b.groups
		titles = []string{"Group"}
	}
	lines := []line{headerLine(append(titles, "Point", "Tariff", "From", "Up to", ">Consumption", "Unit", ">Price", ">Cost", "Status")...)}
	for i := range payers {
		payer := &payers[i]
		total := b.charge(payer, accountOf(payer))
		if !total.priced {
			continue
		}
		for _, r := range b.tariffLines[accountOf(payer)] {
			lines = append(lines, b.costLine(r.Tariff, r, lineCharge(r)))
		}
		lines = append(lines, b.costLine("Total", payer, total).asTotal())
	}
	return sheetOf(costSheetName, true, lines)
}

func (b *bill) costLine(tariff string, r *report.Row, c charge) line {
	cells := []cell{textCell(r.Input), textCell(r.Device)}
	if b.GroupBy != "" {
		cells = []cell{textCell(r.Group)}
	}
	var price cell
	if r.Price != nil {
		price = cell{*r.Price, look{format: priceFormat}}
	}
	return lineOf(append(cells, textCell(r.Point), textCell(tariff), timeCell(r.From, minuteFormat), timeCell(r.To, minuteFormat),
		b.consumption(r), textCell(r.Unit), price, c.cell(r), statusCell(r, c))...)
}
