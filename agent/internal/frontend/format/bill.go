package format

import (
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
)

// bill is a document's counters, prepared for the sheets that people read.
//
// Money is rounded as on an invoice: each line of a tariff is rounded to two
// decimals, and the cost of a meter, a group or the total is the sum of its lines.
type bill struct {
	*Document
	amounts
	meters, groups, totals []report.Row
	// tariffLines has the rows by tariff of each meter or group, and of each total.
	tariffLines map[account][]*report.Row
	priced      bool
}

// account is a meter, a group or a total.
type account struct {
	series  report.Series
	group   string
	isTotal bool
}

func accountOf(r *report.Row) account { return account{series: r.Series, group: r.Group} }

func totalAccountOf(r *report.Row) account { return account{series: r.Series, isTotal: true} }

func newBill(d *Document) *bill {
	b := &bill{
		Document:    d,
		meters:      counters(d.Meters),
		groups:      counters(d.Groups),
		totals:      counters(d.Totals),
		tariffLines: map[account][]*report.Row{},
	}
	b.addMissingMeters()
	b.amounts = amountsFor(b.meters, b.groups, b.totals, d.Costs, d.TotalsByTariff)
	b.addTariffLines(d.Costs, accountOf)
	b.addTariffLines(d.MeterCosts, accountOf)
	b.addTariffLines(d.TotalsByTariff, totalAccountOf)
	return b
}

// addMissingMeters gives a line to each meter of the pipeline that has no reading, and so no row.
func (b *bill) addMissingMeters() {
	listed := map[report.Series]bool{}
	for i := range b.meters {
		listed[b.meters[i].Series] = true
	}
	for _, meter := range b.Missing {
		if !listed[meter] {
			b.meters = append(b.meters, report.Row{Series: meter})
		}
	}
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

func (b *bill) addTariffLines(rows []report.Row, accountOf func(*report.Row) account) {
	for i := range rows {
		if r := &rows[i]; r.Counter {
			b.tariffLines[accountOf(r)] = append(b.tariffLines[accountOf(r)], r)
			b.priced = b.priced || r.Tariff != calendar.NoTariff
		}
	}
}

// charge is what a row costs, to two decimals.
type charge struct {
	amount *decimal.Decimal
	// priced says that a price applies, so that an amount of nil is not known.
	priced bool
	// partial says that some of the consumption has no price, and is not in the amount.
	partial bool
	// estimated says that the split between tariffs is, which it can be though the consumption is exact.
	estimated bool
}

// lineCharge is of one tariff, or of a row whose tariffs are not listed.
func lineCharge(r *report.Row) charge {
	if r.Cost == nil {
		return charge{priced: r.Price != nil}
	}
	return charge{amount: new(r.Cost.Round(2)), priced: true}
}

// charge adds up the rounded lines of a row's account.
func (b *bill) charge(r *report.Row, a account) charge {
	lines := b.tariffLines[a]
	if len(lines) == 0 {
		return lineCharge(r)
	}
	var total charge
	sum := decimal.Zero
	allKnown := true
	for _, l := range lines {
		c := lineCharge(l)
		total.priced = total.priced || c.priced
		total.estimated = total.estimated || l.Estimated
		switch {
		case c.amount != nil:
			sum = sum.Add(*c.amount)
		case c.priced:
			allKnown = false
		case l.Consumption == nil || !l.Consumption.IsZero():
			total.partial = true
		}
	}
	switch {
	case !total.priced:
		return charge{}
	case r.Consumption == nil:
	case allKnown:
		total.amount = &sum
	default:
		// A member that has values for part of the period has none for some tariffs. The row still knows what its consumption cost.
		total.amount = lineCharge(r).amount
	}
	return total
}

// cell is coloured as the consumption that it is the cost of.
func (c charge) cell(r *report.Row) cell {
	if c.amount == nil {
		if c.priced {
			return unknownCell()
		}
		return cell{}
	}
	made := numberCell(c.amount, moneyFormat)
	_, made.tone = status(r)
	if c.partial || c.estimated {
		made.tone = max(made.tone, doubtful)
	}
	return made
}

// status says in words why a counter's figure is not whole and exact. It is empty if it is.
func status(r *report.Row) (words []string, t tone) {
	if len(r.Missing) > 0 {
		words = append(words, "no figure for "+Some(r.Missing))
	} else if r.Consumption == nil {
		words = append(words, "no figure")
	}
	if open := OpenQuestions(r); open > 0 {
		words = append(words, english.Plural(open, "open question", ""))
	}
	if len(words) > 0 {
		t = bad
	}
	if r.Consumption == nil || !r.Estimated {
		return words, t
	}
	if r.Partial {
		return append(words, "only part of the period"), max(t, doubtful)
	}
	return append(words, "estimated"), max(t, doubtful)
}

func statusCell(r *report.Row, c charge) cell {
	words, t := status(r)
	if c.estimated && c.amount != nil && !r.Estimated {
		words = append(words, "cost estimated")
		t = max(t, doubtful)
	}
	if c.partial {
		words = append(words, "some of it has no price")
		t = max(t, doubtful)
	}
	if len(words) == 0 {
		return textCell("exact")
	}
	made := paragraphCell(strings.Join(words, "; "))
	made.tone = t
	return made
}
