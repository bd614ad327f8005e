package calendar

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// Part is a half-open run of quarter hours, in Unix nanoseconds, and the index of its row.
type Part struct {
	From, To int64
	Row      int
}

// Row is one period, or what one shift or one price has of it.
type Row struct {
	// From and To are the period's, cut by the report's ends and by the dates of
	// the price. A period that is split by shift lasts until its last shift ends,
	// and the next begins there.
	From, To      int64
	Shift, Tariff string
	Price         *float64
}

// Cut divides [from, to), which are on quarter hours, into rows. The parts are
// in order and cover all of it. The rows are by period, then by shift and by
// tariff in the order of their tables. One name with two prices gives two rows.
func (c Calendar) Cut(from, to int64, by By, windows []tariff.Window) ([]Row, []Part) {
	by.Shift = by.Shift || by.Period == Shift
	l := c.newLabeller(from, by, windows)
	var expected int64
	if by.Period == Quarter {
		expected = max(0, to/int64(quarterHour)-from/int64(quarterHour))
	}
	parts := make([]Part, 0, expected)
	labels := make([]label, 0, expected)
	for t := from; t < to; t += int64(quarterHour) {
		next := l.next(t)
		if len(labels) == 0 || next != labels[len(labels)-1] {
			parts = append(parts, Part{From: t})
			labels = append(labels, next)
		}
		parts[len(parts)-1].To = t + int64(quarterHour)
	}

	order := make([]int, len(parts))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return labels[a].compare(labels[b]) })

	rows := make([]Row, 0, expected)
	for len(order) > 0 {
		// The parts of one period are now together.
		period := Part{From: to, To: from}
		count := 0
		for count < len(order) && labels[order[count]].period == labels[order[0]].period {
			period.From = min(period.From, parts[order[count]].From)
			period.To = max(period.To, parts[order[count]].To)
			count++
		}
		for n, i := range order[:count] {
			if n == 0 || labels[i] != labels[order[n-1]] {
				rows = append(rows, l.row(labels[i], period))
			}
			parts[i].Row = len(rows) - 1
			// A clock that is set back across midnight returns to a date that has ended.
			rows[len(rows)-1].To = max(rows[len(rows)-1].To, parts[i].To)
		}
		order = order[count:]
	}
	return rows, parts
}

func (l *labeller) row(of label, period Part) Row {
	row := Row{From: period.From, To: period.To}
	if l.by.Shift {
		row.Shift = NoShift
		if of.shift < len(l.Shifts) {
			row.Shift = l.Shifts[of.shift].Name
		}
	}
	if l.by.Tariff {
		rate := l.rates[of.rate]
		row.Tariff = rate.Name
		row.Price = rate.Price
		row.From = max(row.From, l.startOf(rate.From, period.To))
		if rate.To != 0 {
			row.To = min(row.To, l.startOf(rate.To, period.To))
		}
	}
	return row
}
