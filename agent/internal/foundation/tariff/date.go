package tariff

import (
	"fmt"
	"strings"
	"time"
)

// Prices and shifts change on quarter hours of the clock.
const (
	QuartersPerHour = 4
	QuartersPerDay  = 24 * QuartersPerHour
)

const (
	minutesPerQuarter = 15
	secondsPerDay     = 24 * 60 * 60
	daysPerWeek       = 7
	minYear           = 1900
)

// Date is a date in no zone. It counts days from Monday, 1 January of the year 1.
// The zero Date stands for none.
type Date int

// UnixEpoch is 1 January 1970.
const UnixEpoch Date = 719162

// DateOf returns the date of a time in its own zone.
func DateOf(t time.Time) Date {
	year, month, day := t.Date()
	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	return UnixEpoch + Date(midnight.Unix()/secondsPerDay)
}

// ParseDate reads a date such as "2026-10-01" or "2026/10/1". The year comes
// first, so that the day is never taken for the month.
func ParseDate(text string) (Date, error) {
	for _, layout := range []string{"2006-1-2", "2006/1/2"} {
		t, err := time.Parse(layout, strings.TrimSpace(text))
		if err == nil && t.Year() >= minYear {
			return DateOf(t), nil
		}
	}
	return 0, fmt.Errorf(`%q is not a date, such as "2026-10-01"`, text)
}

// UTC returns the date's midnight in UTC.
func (d Date) UTC() time.Time { return time.Unix(int64(d-UnixEpoch)*secondsPerDay, 0).UTC() }

func (d Date) String() string { return d.UTC().Format(time.DateOnly) }

// Day is a date with all that a window asks about it.
type Day struct {
	Date Date
	// Weekday is the one that the date counts as, which for a holiday or a moved workday is not its own.
	Weekday time.Weekday
	Holiday bool

	monthDay int
}

// OrdinaryDay returns a date that is neither a holiday nor a moved workday.
func OrdinaryDay(date Date) Day {
	t := date.UTC()
	return Day{Date: date, Weekday: t.Weekday(), monthDay: monthDayOf(t)}
}

// monthDayOf returns a number that orders the dates of a year, such as 1115 for 15 November.
func monthDayOf(t time.Time) int {
	_, month, day := t.Date()
	return int(month)*100 + day
}

// ClockTime shows the start of a quarter hour of the day, as in "08:15".
func ClockTime(quarter int) string {
	return fmt.Sprintf("%02d:%02d", quarter/QuartersPerHour, quarter%QuartersPerHour*minutesPerQuarter)
}
