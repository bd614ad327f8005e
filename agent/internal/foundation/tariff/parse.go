package tariff

import (
	"fmt"
	"strings"
	"time"
)

// minAbbreviation is the least number of letters that can stand for a day's name.
const minAbbreviation = 3

// ParseHours reads a half-open range such as "22:00-06:00".
func ParseHours(text string) (Span, error) {
	from, to, _ := strings.Cut(text, "-")
	start, err := parseQuarter(from, text)
	if err != nil {
		return Span{}, err
	}
	end, err := parseQuarter(to, text)
	if err != nil {
		return Span{}, err
	}
	if start == end && strings.TrimSpace(to) != "24:00" {
		return Span{}, fmt.Errorf(`%q ends as it begins; the whole day is "00:00-24:00"`, text)
	}
	return Span{First: start, Last: (end - 1 + QuartersPerDay) % QuartersPerDay}, nil
}

// parseQuarter reads one end of a range of times. Its errors quote the whole range.
func parseQuarter(text, wholeRange string) (int, error) {
	text = strings.Replace(strings.TrimSpace(text), "24:00", "00:00", 1)
	t, err := time.Parse("15:04", text)
	if err != nil {
		return 0, fmt.Errorf(`%q is not a range of times, such as "07:00-23:00"`, wholeRange)
	}
	if t.Minute()%minutesPerQuarter != 0 {
		return 0, fmt.Errorf("%q must begin and end on a quarter hour", wholeRange)
	}
	return t.Hour()*QuartersPerHour + t.Minute()/minutesPerQuarter, nil
}

// ParseDays reads a weekday or a range of them, such as "mon-fri", or "holiday".
func ParseDays(text string) (Span, error) {
	if abbreviates(strings.TrimSpace(text), "holidays") {
		return Holiday, nil
	}
	from, to := splitRange(text)
	first, firstOK := parseWeekday(from)
	last, lastOK := parseWeekday(to)
	if !firstOK || !lastOK {
		return Span{}, fmt.Errorf(`%q is not a weekday or a range of them, such as "sat" or "mon-fri", nor "holiday"`, text)
	}
	return Span{First: int(first), Last: int(last)}, nil
}

func parseWeekday(text string) (time.Weekday, bool) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if abbreviates(text, day.String()) {
			return day, true
		}
	}
	return 0, false
}

func abbreviates(typed, name string) bool {
	return len(typed) >= minAbbreviation && strings.HasPrefix(strings.ToLower(name), strings.ToLower(typed))
}

// ParseSeason reads a month, a date or a range of them, such as "jun-sep" or "nov 15-mar 31".
func ParseSeason(text string) (Span, error) {
	from, to := splitRange(text)
	first, firstOK := parseMonthOrDate(from)
	last, lastOK := parseMonthOrDate(to)
	if !firstOK || !lastOK {
		return Span{}, fmt.Errorf(`%q is not a part of the year, such as "dec", "jun-sep" or "nov 15-mar 31"`, text)
	}
	return Span{First: first.First, Last: last.Last}, nil
}

// parseMonthOrDate returns all dates of a month, or the one date. A text with
// no year is parsed as in the year 0, which is a leap year, so February has 29 days.
func parseMonthOrDate(text string) (Span, bool) {
	for _, layout := range []string{"Jan", "January"} {
		if t, err := time.Parse(layout, text); err == nil {
			return Span{First: monthDayOf(t), Last: monthDayOf(t.AddDate(0, 1, -1))}, true
		}
		if t, err := time.Parse(layout+" 2", text); err == nil {
			return Span{First: monthDayOf(t), Last: monthDayOf(t)}, true
		}
	}
	return Span{}, false
}

// splitRange returns the ends of "a-b". A text with no dash is both ends.
func splitRange(text string) (first, last string) {
	first, last, ok := strings.Cut(text, "-")
	if !ok {
		last = first
	}
	return strings.TrimSpace(first), strings.TrimSpace(last)
}
