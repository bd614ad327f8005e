package tariff

import (
	"fmt"
	"strings"
	"time"
)

// ParseHours reads a half-open range such as "22:00-06:00".
func ParseHours(text string) (Span, error) {
	from, to, _ := strings.Cut(text, "-")
	var quarters [2]int
	for i, end := range []string{from, to} {
		t, err := time.Parse("15:04", strings.Replace(strings.TrimSpace(end), "24:00", "00:00", 1))
		if err != nil {
			return Span{}, fmt.Errorf(`%q is not a range of times, such as "07:00-23:00"`, text)
		}
		if t.Minute()%15 != 0 {
			return Span{}, fmt.Errorf("%q must begin and end on a quarter hour", text)
		}
		quarters[i] = t.Hour()*4 + t.Minute()/15
	}
	if quarters[0] == quarters[1] && strings.TrimSpace(to) != "24:00" {
		return Span{}, fmt.Errorf(`%q ends as it begins; the whole day is "00:00-24:00"`, text)
	}
	return Span{quarters[0], (quarters[1] + 95) % 96}, nil
}

// ParseDays reads a weekday or a range of them, such as "mon-fri", or "holiday".
func ParseDays(text string) (Span, error) {
	if abbreviates(strings.TrimSpace(text), "holidays") {
		return Holiday, nil
	}
	var days [2]int
	for i, end := range ends(text) {
		for days[i] < 7 && !abbreviates(end, time.Weekday(days[i]).String()) {
			days[i]++
		}
		if days[i] == 7 {
			return Span{}, fmt.Errorf(`%q is not a weekday or a range of them, such as "sat" or "mon-fri", nor "holiday"`, text)
		}
	}
	return Span{days[0], days[1]}, nil
}

func abbreviates(typed, name string) bool {
	return len(typed) >= 3 && strings.HasPrefix(strings.ToLower(name), strings.ToLower(typed))
}

// ParseSeason reads a month, a date or a range of them, such as "jun-sep" or "nov 15-mar 31".
func ParseSeason(text string) (Span, error) {
	var dates [2]int
	for i, end := range ends(text) {
		for _, layout := range []string{"Jan", "January", "Jan 2", "January 2"} {
			t, err := time.Parse(layout, end)
			if err != nil {
				continue
			}
			if i == 1 && !strings.HasSuffix(layout, "2") {
				t = t.AddDate(0, 1, -1)
			}
			dates[i] = monthDayOf(t)
		}
		if dates[i] == 0 {
			return Span{}, fmt.Errorf(`%q is not a part of the year, such as "dec", "jun-sep" or "nov 15-mar 31"`, text)
		}
	}
	return Span{dates[0], dates[1]}, nil
}

func ends(text string) [2]string {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	return [2]string{strings.TrimSpace(first), strings.TrimSpace(last)}
}
