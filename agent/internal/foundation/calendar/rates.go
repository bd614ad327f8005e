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
	nameOrder := func(w tariff.Window) int {
		return slices.IndexFunc(windows, func(other tariff.Window) bool { return other.Name == w.Name })
	}
	order := make([]int, len(windows))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(nameOrder(windows[a]), nameOrder(windows[b])), cmp.Compare(windows[a].From, windows[b].From))
	})
	rateOfWindow = make([]int, len(windows))
	for _, i := range order {
		w := windows[i]
		found := slices.IndexFunc(rates, func(rate tariff.Window) bool { return rate.SameRate(w) && (rate.To == 0 || rate.To >= w.From) })
		if found < 0 {
			found = len(rates)
			rates = append(rates, tariff.Window{Name: w.Name, Price: w.Price, From: w.From, To: w.To})
		}
		if rate := &rates[found]; w.To == 0 || rate.To != 0 && w.To > rate.To {
			rate.To = w.To
		}
		rateOfWindow[i] = found
	}
	return append(rates, tariff.Window{Name: NoTariff}), rateOfWindow
}
