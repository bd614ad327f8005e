package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxRepricingYears is how far back a changed price is looked for.
const maxRepricingYears = 20

// Repricing returns a warning if time before now had a price in the earlier
// pipeline, and has another or none in this one. Otherwise it returns "".
func (b Billing) RepricingWarning(earlier Billing, sources []*sdk.Source, zone *time.Location, now time.Time) string {
	b.Calendar.Zone = zone
	earlier.Calendar.Zone = zone
	sameDays := maps.Equal(b.Calendar.Holidays, earlier.Calendar.Holidays) && maps.Equal(b.Calendar.Workdays, earlier.Calendar.Workdays)
	// Before the first date that either names, every year is alike.
	firstDate := min(b.firstDate(now), earlier.firstDate(now), tariff.DateOf(now))
	from := max(firstDate.UTC().AddDate(-1, 0, -7).UnixNano(), tariff.DateOf(now).UTC().AddDate(-maxRepricingYears, 0, 0).UnixNano())
	to := now.Truncate(15 * time.Minute).UnixNano()

	compared := map[string]bool{}
	for _, s := range b.withVirtualMeters(sources) {
		for _, p := range s.Points {
			if !p.Counter {
				continue
			}
			oldWindows, oldTables := earlier.windowsOf(s, p)
			newWindows, newTables := b.windowsOf(s, p)
			key := fmt.Sprint(oldTables, newTables)
			if compared[key] || len(oldWindows) == 0 || sameDays && reflect.DeepEqual(oldWindows, newWindows) {
				continue
			}
			compared[key] = true
			change := lastPriceChange(pricesOf(earlier.Calendar, oldWindows, from, to), pricesOf(b.Calendar, newWindows, from, to))
			if change != nil {
				return change.warning(s.Device, p.Name, zone, now)
			}
		}
	}
	return ""
}

// firstDate returns the earliest date that a price or the calendar names, or else today.
func (b Billing) firstDate(now time.Time) tariff.Date {
	dates := []tariff.Date{tariff.DateOf(now)}
	dates = slices.AppendSeq(dates, maps.Keys(b.Calendar.Holidays))
	dates = slices.AppendSeq(dates, maps.Keys(b.Calendar.Workdays))
	for _, t := range b.Tariffs {
		dates = append(dates, t.From, t.To)
	}
	return slices.Min(slices.DeleteFunc(dates, func(date tariff.Date) bool { return date == 0 }))
}

// windowsOf returns the windows that price a counter, and the indexes of their tables.
func (b Billing) windowsOf(s *sdk.Source, p sdk.Point) (windows []tariff.Window, tables []int) {
	for i, t := range b.Tariffs {
		if t.Inputs.Match(s.Input) && t.Devices.Match(s.Device) && t.Points.Match(p.Name) {
			windows = append(windows, t.Window)
			tables = append(tables, i)
		}
	}
	return windows, tables
}

// pricesOf returns a row for each run of time with one price, in order.
func pricesOf(c calendar.Calendar, windows []tariff.Window, from, to int64) []calendar.Row {
	rows, parts := c.Cut(from, to, calendar.By{Tariff: true}, windows)
	runs := make([]calendar.Row, len(parts))
	for i, part := range parts {
		runs[i] = calendar.Row{From: part.From, To: part.To, Tariff: rows[part.Row].Tariff, Price: rows[part.Row].Price}
	}
	return runs
}

type priceChange struct{ was, is calendar.Row }

// lastPriceChange compares two lists of runs that cover the same time. It returns nil if every price stands.
func lastPriceChange(before, after []calendar.Row) *priceChange {
	for len(before) > 0 && len(after) > 0 {
		was := before[len(before)-1]
		is := after[len(after)-1]
		if was.Price != nil && (is.Price == nil || *is.Price != *was.Price) {
			return &priceChange{was, is}
		}
		if was.From >= is.From {
			before = before[:len(before)-1]
		}
		if is.From >= was.From {
			after = after[:len(after)-1]
		}
	}
	return nil
}

func (c priceChange) warning(device, point string, zone *time.Location, now time.Time) string {
	lastQuarter := time.Unix(0, min(c.was.To, c.is.To)).Add(-15 * time.Minute).In(zone)
	price := "has no price"
	if c.is.Price != nil {
		price = fmt.Sprintf("costs %s (%s)", number(*c.is.Price), c.is.Tariff)
	}
	tomorrow := tariff.DateOf(now.In(zone)) + 1
	return fmt.Sprintf(`this reprices past reports: at %s, for example, %s of %s cost %s (%s) and now %s. `+
		`To change a price only from a date on, keep its old table with to = "%s", and add the new one with from = "%[7]s"`,
		lastQuarter.Format("2006-01-02 15:04"), point, device, number(*c.was.Price), c.was.Tariff, price, tomorrow)
}
