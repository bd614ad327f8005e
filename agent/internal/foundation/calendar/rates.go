package calendar

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// ratesOf joins the windows that have one name and price, and whose dates meet,
// since they share a row. It returns these rates in the order of their rows,
// with [NoTariff] last, and the index of each window's rate.
func ratesOf(windows []tariff.Window) (rates []tariff.Window, rateOfWindow []int) {
	rateOfWindow = make([]int, len(windows))
	for _, i := range rowOrder(windows) {
		w := windows[i]
		index := slices.IndexFunc(rates, func(rate tariff.Window) bool {
			return rate.SameRate(w) && (rate.To == 0 || rate.To >= w.From)
		})
		if index < 0 {
			index = len(rates)
			rates = append(rates, tariff.Window{Name: w.Name, Price: w.Price, From: w.From, To: w.To})
		}
		rates[index].To = laterEnd(rates[index].To, w.To)
		rateOfWindow[i] = index
	}
	return append(rates, tariff.Window{Name: NoTariff}), rateOfWindow
}

// rowOrder returns the windows' indexes, by where each name first appears and then by date.
func rowOrder(windows []tariff.Window) []int {
	firstWithName := func(i int) int {
		return slices.IndexFunc(windows, func(other tariff.Window) bool { return other.Name == windows[i].Name })
	}
	order := indexes(len(windows))
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(firstWithName(a), firstWithName(b)), cmp.Compare(windows[a].From, windows[b].From))
	})
	return order
}

// laterEnd compares two end dates, of which the zero date stands for no end.
func laterEnd(a, b tariff.Date) tariff.Date {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}
