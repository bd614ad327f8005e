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

// RepricingWarning returns a warning if time before now had a price in the earlier
// pipeline, and has another or none in this one. Otherwise it returns "".
func (b Billing) RepricingWarning(earlier Billing, sources []*sdk.Source, zone *time.Location, now time.Time) string {
	b.Calendar.Zone = zone
	earlier.Calendar.Zone = zone
	sameDays := maps.Equal(b.Calendar.Holidays, earlier.Calendar.Holidays) &&
		maps.Equal(b.Calendar.Workdays, earlier.Calendar.Workdays)
	from := repricingStart(min(b.firstDate(now), earlier.firstDate(now)), now)
	to := now.Truncate(quarterHour).UnixNano()

	compared := map[string]bool{} // Counters that have the same tables need only one comparison.
	for _, s := range b.withVirtualMeters(sources) {
		for _, p := range s.Points {
			if !p.Counter {
				continue
			}
			oldWindows, oldTables := earlier.windowsOf(s, p)
			newWindows, newTables := b.windowsOf(s, p)
			key := fmt.Sprint(oldTables, newTables)
			unchanged := sameDays && reflect.DeepEqual(oldWindows, newWindows)
			if compared[key] || len(oldWindows) == 0 || unchanged {
				continue
			}
			compared[key] = true

			oldPrices := pricesOf(earlier.Calendar, oldWindows, from, to)
			newPrices := pricesOf(b.Calendar, newWindows, from, to)
			if change := lastPriceChange(oldPrices, newPrices); change != nil {
				return change.warning(s.Device, p.Name, zone, now)
			}
		}
	}
	return ""
}

// repricingStart returns the time from which prices are compared, in Unix nanoseconds. Before the
// first date that either pipeline names, every year is alike, so a year and a week of that is enough.
func repricingStart(firstDate tariff.Date, now time.Time) int64 {
	start := firstDate.UTC().AddDate(-1, 0, -7)
	limit := tariff.DateOf(now).UTC().AddDate(-maxRepricingYears, 0, 0)
	return max(start.UnixNano(), limit.UnixNano())
}

// firstDate returns the earliest date that a price or the calendar names, or else today.
func (b Billing) firstDate(now time.Time) tariff.Date {
	dates := []tariff.Date{tariff.DateOf(now)}
	dates = slices.AppendSeq(dates, maps.Keys(b.Calendar.Holidays))
	dates = slices.AppendSeq(dates, maps.Keys(b.Calendar.Workdays))
	for _, t := range b.Tariffs {
		dates = append(dates, t.From, t.To)
	}
	dates = slices.DeleteFunc(dates, func(date tariff.Date) bool { return date == 0 })
	return slices.Min(dates)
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
		row := rows[part.Row]
		runs[i] = calendar.Row{From: part.From, To: part.To, Tariff: row.Tariff, Price: row.Price}
	}
	return runs
}

type priceChange struct{ before, after calendar.Row }

// lastPriceChange compares two lists of runs that cover the same time. It returns nil if every price stands.
func lastPriceChange(before, after []calendar.Row) *priceChange {
	for len(before) > 0 && len(after) > 0 {
		oldRun := before[len(before)-1]
		newRun := after[len(after)-1]
		if oldRun.Price != nil && (newRun.Price == nil || *newRun.Price != *oldRun.Price) {
			return &priceChange{before: oldRun, after: newRun}
		}
		// Step back past whichever run begins later, or past both.
		if oldRun.From >= newRun.From {
			before = before[:len(before)-1]
		}
		if newRun.From >= oldRun.From {
			after = after[:len(after)-1]
		}
	}
	return nil
}

func (c priceChange) warning(device, point string, zone *time.Location, now time.Time) string {
	lastQuarter := time.Unix(0, min(c.before.To, c.after.To)).Add(-quarterHour).In(zone)
	price := "has no price"
	if c.after.Price != nil {
		price = fmt.Sprintf("costs %s (%s)", formatNumber(*c.after.Price), c.after.Tariff)
	}
	tomorrow := tariff.DateOf(now.In(zone)) + 1
	return fmt.Sprintf(`this reprices past reports: at %s, for example, %s of %s cost %s (%s) and now %s. `+
		`To change a price only from a date on, keep its old table with to = "%s", and add the new one with from = "%[7]s"`,
		lastQuarter.Format("2006-01-02 15:04"), point, device, formatNumber(*c.before.Price), c.before.Tariff, price, tomorrow)
}
