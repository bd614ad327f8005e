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
	date, found := sharedDate(a, b)
	if !found {
		return nil
	}
	dated := a.From+a.To+b.From+b.To != 0
	when := date.UTC().Format("2 January")
	if dated {
		when = date.String()
	}
	switch {
	case a.Name == b.Name:
		return fmt.Errorf(`two tariffs named %q differ in price on %s; to change a price, end the old one with "to" on the date in the new one's "from", or else give each price a name of its own`, a.Name, when)
	case a.isRest() != b.isRest():
		return nil
	case a.isRest():
		return fmt.Errorf("the tariffs %q and %q both take all the remaining time on %s; give one of them hours, days, a season or other dates", a.Name, b.Name, when)
	}
	quarter := firstShared(a.Hours, b.Hours, QuartersPerDay)
	weekday := firstShared(a.Days, b.Days, 7)
	var day string
	switch {
	case quarter < 0:
		return nil
	case weekday >= 0:
		day = time.Weekday(weekday).String()
	case a.Days.NamesHolidays() && b.Days.NamesHolidays():
		day = "holiday"
	default:
		return nil
	}
	if dated {
		return fmt.Errorf("the tariffs %q and %q overlap, as at %s on a %s, and both hold on %s; a time can have only one price", a.Name, b.Name, ClockTime(quarter), day, when)
	}
	return fmt.Errorf("the tariffs %q and %q overlap, as at %s on a %s that is %s; a time can have only one price", a.Name, b.Name, ClockTime(quarter), day, when)
}

// ClockTime shows the start of a quarter hour of the day, as in "08:15".
func ClockTime(quarter int) string { return fmt.Sprintf("%02d:%02d", quarter/4, quarter%4*15) }

// sharedDate returns a date that is within the dates and the seasons of both windows.
func sharedDate(a, b Window) (Date, bool) {
	// Every date of the year comes up within eight years, 29 February included.
	const searched = 8 * 366
	date := max(a.From, b.From)
	step := Date(1)
	if date == 0 && a.To+b.To == 0 {
		date = DateOf(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC))
	} else if date == 0 {
		date = max(a.To, b.To) - 1
		if a.To != 0 && b.To != 0 {
			date = min(a.To, b.To) - 1
		}
		step = -1
	}
	for range searched {
		if !a.holdsOn(date) || !b.holdsOn(date) {
			break
		}
		monthDay := monthDayOf(date.UTC())
		if a.Season.has(monthDay) && b.Season.has(monthDay) {
			return date, true
		}
		date += step
	}
	return 0, false
}

// firstShared returns the first of a dial's places that is in both lists, or -1.
func firstShared(a, b Spans, places int) int {
	for n := range places {
		if a.has(n) && b.has(n) {
			return n
		}
	}
	return -1
}
