package tariff

import (
	"fmt"
	"time"
)

// Clash says why two windows cannot price the same point, or returns nil.
func Clash(a, b Window) error {
	if a.SameRate(b) {
		return nil
	}
	date, ok := sharedDate(a, b)
	if !ok {
		return nil
	}
	hasDates := a.From+a.To+b.From+b.To != 0
	when := date.UTC().Format("2 January")
	if hasDates {
		when = date.String()
	}

	switch {
	case a.Name == b.Name:
		return fmt.Errorf(`two tariffs named %q differ in price on %s; to change a price, end the old one with "to" on the date in the new one's "from", or else give each price a name of its own`, a.Name, when)
	case a.isFallback() != b.isFallback():
		return nil
	case a.isFallback():
		return fmt.Errorf("the tariffs %q and %q both take all the remaining time on %s; give one of them hours, days, a season or other dates", a.Name, b.Name, when)
	}

	quarter := firstShared(a.Hours, b.Hours, QuartersPerDay)
	day := sharedDayName(a.Days, b.Days)
	if quarter < 0 || day == "" {
		return nil
	}
	if hasDates {
		return fmt.Errorf("the tariffs %q and %q overlap, as at %s on a %s, and both hold on %s; a time can have only one price", a.Name, b.Name, ClockTime(quarter), day, when)
	}
	return fmt.Errorf("the tariffs %q and %q overlap, as at %s on a %s that is %s; a time can have only one price", a.Name, b.Name, ClockTime(quarter), day, when)
}

// sharedDayName names a kind of day that both lists cover, or returns "".
func sharedDayName(a, b Spans) string {
	if weekday := firstShared(a, b, daysPerWeek); weekday >= 0 {
		return time.Weekday(weekday).String()
	}
	if a.NamesHolidays() && b.NamesHolidays() {
		return "holiday"
	}
	return ""
}

// sharedDate returns a date that is within the dates and the seasons of both windows.
func sharedDate(a, b Window) (Date, bool) {
	// Every date of the year comes up within eight years, 29 February included.
	const maxDays = 8 * 366
	date, step := searchStart(a, b)
	for range maxDays {
		if !a.holdsOn(date) || !b.holdsOn(date) {
			break
		}
		monthDay := monthDayOf(date.UTC())
		if a.Season.contains(monthDay) && b.Season.contains(monthDay) {
			return date, true
		}
		date += step
	}
	return 0, false
}

// searchStart returns one end of the dates on which both windows can hold, and the direction to the other end.
func searchStart(a, b Window) (date, step Date) {
	switch {
	case a.From != 0 || b.From != 0:
		return max(a.From, b.From), 1
	case a.To != 0 && b.To != 0:
		return min(a.To, b.To) - 1, -1
	case a.To != 0 || b.To != 0:
		return max(a.To, b.To) - 1, -1
	}
	// Neither has dates, so any year will do.
	return DateOf(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)), 1
}

// firstShared returns the first number below limit that is in both lists, or -1.
func firstShared(a, b Spans, limit int) int {
	for n := range limit {
		if a.contains(n) && b.contains(n) {
			return n
		}
	}
	return -1
}
