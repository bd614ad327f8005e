// Package calendar cuts time into a report's periods, shifts and tariffs.
//
// It labels each quarter hour by what the site's clocks show. No local time is
// ever turned into an instant, so daylight saving needs care in one place only.
// Start with [Calendar.Cut].
package calendar

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// The names of the time that no shift, or no tariff, covers.
const (
	NoShift  = "(no shift)"
	NoTariff = "(no tariff)"
)

// Calendar is how a site divides its time. The zero value has plain days in UTC.
type Calendar struct {
	Zone *time.Location
	// DayStart is the time on the clock at which days, weeks, months and years
	// begin, in whole quarter hours. Tariffs, holidays and shifts ignore it.
	DayStart           time.Duration
	Holidays, Workdays map[tariff.Date]bool
	Shifts             []ShiftRule
}

// Day returns what a date counts as. A holiday counts as a Sunday for the tariffs and shifts that do not name holidays.
// A workday that was moved to a weekend counts as a Monday.
func (c Calendar) Day(date tariff.Date) tariff.Day {
	day := tariff.OrdinaryDay(date)
	weekend := day.Weekday == time.Saturday || day.Weekday == time.Sunday
	switch {
	case c.Holidays[date]:
		day.Holiday = true
		day.Weekday = time.Sunday
	case c.Workdays[date] && weekend:
		day.Weekday = time.Monday
	}
	return day
}

// DayStartText returns DayStart as in "08:00".
func (c Calendar) DayStartText() string { return tariff.ClockTime(int(c.DayStart / quarterHour)) }
