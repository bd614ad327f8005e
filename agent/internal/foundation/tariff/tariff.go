// Package tariff says which named window of the day, week and year a time is in.
package tariff

import (
	"slices"
	"time"
)

// Span is a closed range on a dial. It goes round the end if Last is less than First.
type Span struct{ First, Last int }

// Spans with no member stands for the whole dial.
type Spans []Span

func (list Spans) has(n int) bool {
	return len(list) == 0 || slices.ContainsFunc(list, func(s Span) bool {
		if s.First <= s.Last {
			return s.First <= n && n <= s.Last
		}
		return n >= s.First || n <= s.Last
	})
}

// Holiday is the member of a list of days that stands for holidays. It lies beyond the weekdays.
var Holiday = Span{holiday, holiday}

const holiday = 7

// HasWeekday reports whether a list of days covers this weekday.
func (list Spans) HasWeekday(day time.Weekday) bool { return list.has(int(day)) }

// NamesHolidays reports whether a list of days has [Holiday] as a member.
func (list Spans) NamesHolidays() bool { return slices.Contains(list, Holiday) }

// Window is the time that has one price.
type Window struct {
	Name  string
	Price *float64 // nil if there is none
	// Hours counts quarter hours from midnight, Days from Sunday, and Season is month × 100 + day.
	Hours, Days, Season Spans
	// From and To are the half-open dates on which the window holds. Zero leaves that end open.
	From, To Date
}

// isRest reports whether the window takes the time that no other covers.
func (w Window) isRest() bool { return len(w.Hours)+len(w.Days)+len(w.Season) == 0 }

func (w Window) holdsOn(date Date) bool { return w.From <= date && (w.To == 0 || date < w.To) }

// SameRate reports whether two windows have the same name and price.
func (w Window) SameRate(other Window) bool {
	if w.Price == nil || other.Price == nil {
		return w.Name == other.Name && w.Price == other.Price
	}
	return w.Name == other.Name && *w.Price == *other.Price
}

// At returns the index of the window that covers a quarter hour of a day, or -1.
// A window for holidays wins over the others, and those win over the rest.
func At(windows []Window, day Day, quarter int) int {
	ordinary := -1
	rest := -1
	for i := range windows {
		w := &windows[i]
		switch {
		case !w.holdsOn(day.Date) || !w.Hours.has(quarter) || !w.Season.has(day.monthDay):
		case day.Holiday && w.Days.NamesHolidays():
			return i
		case w.isRest():
			rest = i
		case ordinary < 0 && w.Days.HasWeekday(day.Weekday):
			ordinary = i
		}
	}
	if ordinary < 0 {
		return rest
	}
	return ordinary
}
