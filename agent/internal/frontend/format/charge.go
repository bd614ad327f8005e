package format

import (
	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
)

const moneyDecimals = 2

// charges works out what each meter, group and total of a document costs.
//
// Money is rounded as on an invoice: each line of a tariff is rounded to two
// decimals, and the cost of a meter, a group or the total is the sum of its lines.
type charges struct {
	// tariffLines has the rows by tariff of each meter or group, and of each total.
	tariffLines map[account][]*report.Row
	// priced says that a tariff applies to some row.
	priced bool
}

// account is a meter, a group or a total.
type account struct {
	series  report.Series
	group   string
	isTotal bool
}

func accountOf(r *report.Row) account { return account{series: r.Series, group: r.Group} }

func totalAccountOf(r *report.Row) account { return account{series: r.Series, isTotal: true} }

func newCharges(d *Document) charges {
	c := charges{tariffLines: map[account][]*report.Row{}}
	c.addLines(d.Costs, accountOf)
	c.addLines(d.MeterCosts, accountOf)
	c.addLines(d.TotalsByTariff, totalAccountOf)
	return c
}

func (c *charges) addLines(rows []report.Row, accountOf func(*report.Row) account) {
	for i := range rows {
		row := &rows[i]
		if !row.Counter {
			continue
		}
		key := accountOf(row)
		c.tariffLines[key] = append(c.tariffLines[key], row)
		if row.Tariff != calendar.NoTariff {
			c.priced = true
		}
	}
}

// of returns the charge of a meter or a group.
func (c *charges) of(r *report.Row) charge { return sumLines(r, c.tariffLines[accountOf(r)]) }

// ofTotal returns the charge of a total.
func (c *charges) ofTotal(r *report.Row) charge { return sumLines(r, c.tariffLines[totalAccountOf(r)]) }

// charge is what a row costs, to two decimals.
type charge struct {
	amount *decimal.Decimal
	// priced says that a price applies. A nil amount then means that the cost is unknown.
	priced bool
	// partial says that some of the consumption has no price, and is not in the amount.
	partial bool
	// estimated says that the split between tariffs is an estimate. That is possible even if the consumption is exact.
	estimated bool
}

// lineCharge returns the charge of one tariff, or of a row whose tariffs are not listed.
func lineCharge(r *report.Row) charge {
	if r.Cost == nil {
		return charge{priced: r.Price != nil}
	}
	return charge{amount: new(r.Cost.Round(moneyDecimals)), priced: true}
}

// sumLines returns the charge of a row as the sum of its rounded lines by tariff.
func sumLines(r *report.Row, lines []*report.Row) charge {
	if len(lines) == 0 {
		return lineCharge(r)
	}

	var total charge
	sum := decimal.Zero
	allKnown := true
	for _, line := range lines {
		c := lineCharge(line)
		total.priced = total.priced || c.priced
		total.estimated = total.estimated || line.Estimated
		switch {
		case c.amount != nil:
			sum = sum.Add(*c.amount)
		case c.priced:
			allKnown = false
		case line.Consumption == nil || !line.Consumption.IsZero():
			total.partial = true
		}
	}

	if !total.priced {
		return charge{}
	}
	if r.Consumption == nil {
		return total
	}
	if allKnown {
		total.amount = &sum
		return total
	}
	// A meter that has values for only part of the period has none for some tariffs.
	// The row of its group still knows what its consumption cost.
	total.amount = lineCharge(r).amount
	return total
}

// cell returns the cell of the charge, in the colour of the row's consumption or a worse one.
func (c charge) cell(r *report.Row) cell {
	if c.amount == nil && c.priced {
		return unknownCell()
	}
	if c.amount == nil {
		return cell{}
	}

	result := numberCell(c.amount, moneyFormat)
	_, result.tone = status(r)
	if c.partial || c.estimated {
		result.tone = max(result.tone, warning)
	}
	return result
}
