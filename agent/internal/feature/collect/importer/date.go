package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The orders in which people write a date.
const (
	dmy = iota
	mdy
	ymd
	orders
)

var orderNames = [orders]string{"dmy", "mdy", "ymd"}

// parseDate returns the day that three fields mean in each order, or the zero
// time. A date that shows its own order means the same day in all of them.
func parseDate(a, b, c string, o Options) ([orders]time.Time, error) {
	day := func(year, month, day string) time.Time { return calendarDay(year, month, day, o.Now) }
	all := func(t time.Time) [orders]time.Time { return [orders]time.Time{t, t, t} }
	var days [orders]time.Time
	switch {
	case len(a) == 4 && atoi(a) > 0, monthNamed(b) > 0 && len(c) == 2 && o.DateOrder == orderNames[ymd]:
		days = all(day(a, b, c))
	case monthNamed(a) > 0:
		days = all(day(c, a, b))
	case monthNamed(b) > 0:
		days = all(day(c, b, a))
	default:
		days = [orders]time.Time{dmy: day(c, b, a), mdy: day(c, a, b), ymd: day(a, b, c)}
	}
	at := slices.IndexFunc(days[:], func(t time.Time) bool { return !t.IsZero() })
	switch {
	case at < 0:
		return days, errors.New("is no date of the calendar; write one such as 2026-01-31")
	case days[at].Year() < firstYear || days[at].Year() > lastYear:
		return days, errRange
	case o.DateOrder != "" && days[slices.Index(orderNames[:], o.DateOrder)].IsZero():
		return days, fmt.Errorf("is no date by --date-order %s", o.DateOrder)
	}
	return days, nil
}

// calendarDay returns the zero time for a day that does not exist.
func calendarDay(year, month, day string, now time.Time) time.Time {
	y := atoi(year)
	m := max(atoi(month), monthNamed(month))
	d := atoi(day)
	switch {
	case len(day) > 2 || len(year) != 2 && len(year) != 4 || year[0] > '9':
		return time.Time{}
	case len(year) == 4:
	case y >= firstYear%100:
		y += 1900
	case 2000+y <= now.Year()+1:
		y += 2000
	default: // nobody has readings of that year, so these two digits are the day
		return time.Time{}
	}
	t := time.Date(y, time.Month(m), d, 0, 0, 0, 0, time.UTC)
	if int(t.Month()) != m || t.Day() != d {
		return time.Time{}
	}
	return t
}

// monthNamed returns the month that an English name or its beginning stands for, or 0.
func monthNamed(name string) int {
	if len(name) < 3 || name[0] <= '9' {
		return 0
	}
	for m := time.January; m <= time.December; m++ {
		if strings.HasPrefix(strings.ToLower(m.String()), name) {
			return int(m)
		}
	}
	return 0
}

// settleDates finds the one order that reads the whole column, and sets each
// row's time to what its wall clock showed, as if in UTC.
func settleDates(rows []*row, o Options, column string, m *mistakes) bool {
	possible := []int{dmy, mdy, ymd}
	if o.DateOrder != "" {
		possible = []int{slices.Index(orderNames[:], o.DateOrder)}
	}
	var witness *row
	for _, r := range rows {
		left := slices.DeleteFunc(slices.Clone(possible), func(order int) bool { return r.stamp.days[order].IsZero() })
		if len(left) == 0 {
			m.add(r.line, column, "%q has its day and month in another order than %q on line %d; correct one of them", r.typed, witness.typed, witness.line)
			return false
		}
		if len(left) < len(possible) {
			possible = left
			witness = r
		}
	}
	for _, r := range rows {
		day := r.stamp.days[possible[0]]
		if slices.ContainsFunc(possible, func(order int) bool { return !r.stamp.days[order].Equal(day) }) {
			var choices []string
			for _, order := range possible {
				choices = append(choices, fmt.Sprintf("--date-order %s for %s", orderNames[order], r.stamp.days[order].Format("2 January 2006")))
			}
			m.add(r.line, column, "%q is ambiguous, and no other row settles it; give %s", r.typed, strings.Join(choices, ", or "))
			return false
		}
		r.at = day.Add(r.stamp.clock)
	}
	return true
}
