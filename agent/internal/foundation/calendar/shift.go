package calendar

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// ShiftRule is one [[shifts]] table.
type ShiftRule struct {
	Name string
	// days are those on which the shift begins.
	days tariff.Spans
	// hours count quarter hours from the midnight before the shift begins, and go on into the next day.
	hours []tariff.Span
}

// NewShiftRule makes a shift of one or more ranges of hours, in the order in which they are worked.
func NewShiftRule(name string, hours, days tariff.Spans) (ShiftRule, error) {
	if len(hours) == 0 {
		return ShiftRule{}, errors.New(`a shift needs a range of times, such as "08:00-20:00"`)
	}

	rule := ShiftRule{Name: name, days: days}
	end := 0
	for _, span := range hours {
		length := (span.Last - span.First + tariff.QuartersPerDay) % tariff.QuartersPerDay
		for span.First < end {
			span.First += tariff.QuartersPerDay
		}
		span.Last = span.First + length
		end = span.Last + 1
		rule.hours = append(rule.hours, span)
	}
	if end-hours[0].First > tariff.QuartersPerDay {
		return ShiftRule{}, errors.New("the ranges overlap or take more than 24 hours; list them in the order in which they are worked")
	}
	return rule, nil
}

// workedShift is one shift on one date.
type workedShift struct {
	rule int // its index in Calendar.Shifts, or their number for the time outside shifts
	// began is when the shift began, and is set during its breaks too. It is 0 at other times outside shifts.
	began wallTime
}

type shiftQuarterFunc func(quarter int, shift workedShift, isBreak bool)

// eachShiftQuarter calls handle for each quarter hour of a date with each shift
// that covers it or has a break in it, those that began on the day before included.
func (c Calendar) eachShiftQuarter(date tariff.Date, handle shiftQuarterFunc) {
	hasHolidayShifts := slices.ContainsFunc(c.Shifts, func(r ShiftRule) bool { return r.days.NamesHolidays() })
	for _, day := range []tariff.Day{c.Day(date - 1), c.Day(date)} {
		for i, rule := range c.Shifts {
			begins := rule.days.HasWeekday(day.Weekday)
			if day.Holiday && hasHolidayShifts {
				begins = rule.days.NamesHolidays()
			}
			if begins {
				shift := workedShift{rule: i, began: midnight(day.Date) + wallTime(rule.hours[0].First)}
				rule.eachQuarter(shift, date, handle)
			}
		}
	}
}

// eachQuarter calls handle for the quarter hours of one shift, and of its breaks, that fall on the date.
func (r ShiftRule) eachQuarter(shift workedShift, date tariff.Date, handle shiftQuarterFunc) {
	dayBegan := midnight(shift.began.date())
	quarter := r.hours[0].First
	for _, span := range r.hours {
		for ; quarter <= span.Last; quarter++ {
			at := dayBegan + wallTime(quarter)
			if at.date() == date {
				isBreak := quarter < span.First
				handle(at.quarter(), shift, isBreak)
			}
		}
	}
}

// CheckShifts returns an error if two shifts cover the same time: in an
// ordinary week, or where a holiday or a moved workday meets its neighbours.
func (c Calendar) CheckShifts() error {
	ordinary := Calendar{Shifts: c.Shifts}
	monday := tariff.DateOf(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC))
	for date := monday; date < monday+7; date++ {
		if err := ordinary.checkShiftsOn(date, "a "+date.UTC().Weekday().String()); err != nil {
			return err
		}
	}

	special := slices.AppendSeq(slices.Collect(maps.Keys(c.Holidays)), maps.Keys(c.Workdays))
	slices.Sort(special)
	for _, date := range special {
		for _, affected := range []tariff.Date{date, date + 1} {
			dayText := fmt.Sprintf("%s, since [calendar] lists %s", affected, date)
			if err := c.checkShiftsOn(affected, dayText); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c Calendar) checkShiftsOn(date tariff.Date, dayText string) error {
	var err error
	var names [tariff.QuartersPerDay]string
	c.eachShiftQuarter(date, func(quarter int, shift workedShift, isBreak bool) {
		if isBreak {
			return
		}
		name := c.Shifts[shift.rule].Name
		if names[quarter] != "" && err == nil {
			err = fmt.Errorf("the shifts %q and %q overlap, as at %s on %s; a time can be in only one shift",
				names[quarter], name, tariff.ClockTime(quarter), dayText)
		}
		names[quarter] = name
	})
	return err
}
