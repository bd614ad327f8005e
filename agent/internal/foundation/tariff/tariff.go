// Package tariff says which named window of the day, week and year a time is in.
//
// [At] picks the [Window] for a quarter hour, and [Clash] finds two windows that would both claim one.
package tariff

import (
	"slices"
	"time"
)

// Span is a closed range of the quarter hours of a day, the days of a week or the dates of a year.
// It wraps round the end if Last is less than First.
type Span struct{ First, Last int }

func (s Span) contains(n int) bool {
	if s.First <= s.Last {
		return s.First <= n && n <= s.Last
	}
	return n >= s.First || n <= s.Last
}

// Spans is a union of spans. An empty list covers everything.
type Spans []Span

func (s Spans) contains(n int) bool {
	for _, span := range s {
		if span.contains(n) {
			return true
		}
	}
	return len(s) == 0
}

// Holiday is the entry in a list of days that stands for holidays. It lies beyond the weekdays.
var Holiday = Span{First: daysPerWeek, Last: daysPerWeek}

// HasWeekday reports whether a list of days covers this weekday.
func (s Spans) HasWeekday(day time.Weekday) bool { return s.contains(int(day)) }

// NamesHolidays reports whether a list of days includes [Holiday].
func (s Spans) NamesHolidays() bool { return slices.Contains(s, Holiday) }

// Window is the time that has one price.
type Window struct {
	Name  string
	Price *float64 // nil if there is none
	// Hours counts quarter hours from midnight, Days from Sunday, and Season is month × 100 + day.
	Hours, Days, Season Spans
	// From and To are the half-open dates on which the window holds. Zero leaves that end open.
	From, To Date
}

// isFallback reports whether the window takes the time that no other covers.
func (w Window) isFallback() bool { return len(w.Hours)+len(w.Days)+len(w.Season) == 0 }

func (w Window) holdsOn(date Date) bool { return w.From <= date && (w.To == 0 || date < w.To) }

// SameRate reports whether two windows have the same name and price.
func (w Window) SameRate(other Window) bool {
	if w.Price == nil || other.Price == nil {
		return w.Name == other.Name && w.Price == other.Price
	}
	return w.Name == other.Name && *w.Price == *other.Price
}

// At returns the index of the window that covers a quarter hour of a day, or -1.
// A window for holidays wins over the others, and those win over the one for the remaining time.
func At(windows []Window, day Day, quarter int) int {
	ordinary := -1
	fallback := -1
	for i := range windows {
		w := &windows[i]
		if !w.holdsOn(day.Date) || !w.Hours.contains(quarter) || !w.Season.contains(day.monthDay) {
			continue
		}
		switch {
		case day.Holiday && w.Days.NamesHolidays():
			return i
		case w.isFallback():
			fallback = i
		case ordinary < 0 && w.Days.HasWeekday(day.Weekday):
			ordinary = i
		}
	}
	if ordinary < 0 {
		return fallback
	}
	return ordinary
}
