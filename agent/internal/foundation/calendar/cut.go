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

// Row is one period, or the part of a period that belongs to one shift or has one price.
type Row struct {
	// From and To are the period's bounds, clipped to the report's range and to the dates of the price. A period that
	// is split by shift lasts until its last shift ends, and the next period begins there.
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
	parts, labels := l.labelParts(from, to)

	// order lists the parts by label, which puts those of one period together, and within it those of one row.
	order := indexes(len(parts))
	slices.SortFunc(order, func(a, b int) int { return labels[a].compare(labels[b]) })

	rows := make([]Row, 0, expectedRows(from, to, by))
	for len(order) > 0 {
		period, count := firstPeriod(order, parts, labels)
		for n, i := range order[:count] {
			if n == 0 || labels[i] != labels[order[n-1]] {
				rows = append(rows, l.row(labels[i], period))
			}
			last := len(rows) - 1
			parts[i].Row = last
			// A clock that is set back across midnight returns to a date that has ended.
			rows[last].To = max(rows[last].To, parts[i].To)
		}
		order = order[count:]
	}
	return rows, parts
}

// expectedRows returns a capacity for the lists of a report by quarter hours, which are long. For other reports it
// returns 0.
func expectedRows(from, to int64, by By) int64 {
	if by.Period != Quarter {
		return 0
	}
	return max(0, to/int64(quarterHour)-from/int64(quarterHour))
}

// indexes returns the numbers from 0 to n-1.
func indexes(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

// labelParts divides [from, to) into runs of quarter hours that have one label.
func (l *labeller) labelParts(from, to int64) ([]Part, []label) {
	expected := expectedRows(from, to, l.by)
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
	return parts, labels
}

// firstPeriod returns the extent of the period with which order begins, and how many parts it has.
func firstPeriod(order []int, parts []Part, labels []label) (extent Part, count int) {
	extent = parts[order[0]]
	for _, i := range order {
		if labels[i].period != labels[order[0]].period {
			break
		}
		extent.From = min(extent.From, parts[i].From)
		extent.To = max(extent.To, parts[i].To)
		count++
	}
	return extent, count
}

func (l *labeller) row(rowLabel label, period Part) Row {
	row := Row{From: period.From, To: period.To}
	if l.by.Shift {
		row.Shift = NoShift
		if rowLabel.shift < len(l.Shifts) {
			row.Shift = l.Shifts[rowLabel.shift].Name
		}
	}
	if l.by.Tariff {
		rate := l.rates[rowLabel.rate]
		row.Tariff = rate.Name
		row.Price = rate.Price
		row.From = max(row.From, l.startOf(rate.From, period.To))
		if rate.To != 0 {
			row.To = min(row.To, l.startOf(rate.To, period.To))
		}
	}
	return row
}
