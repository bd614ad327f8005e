package calendar

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
)

// label is the same for all the quarter hours of one row.
type label struct {
	period int64 // rises with time
	shift  int   // the index of the first shift with the name, or the number of shifts
	rate   int   // the index into the labeller's rates
}

func (l label) compare(other label) int {
	return cmp.Or(cmp.Compare(l.period, other.period), cmp.Compare(l.shift, other.shift), cmp.Compare(l.rate, other.rate))
}

// labeller labels consecutive quarter hours.
type labeller struct {
	Calendar
	by           By
	windows      []tariff.Window
	rates        []tariff.Window
	rateOfWindow []int
	clock        *wallClock

	// dateStarts has the instant at which each date began, from firstDate on.
	firstDate  tariff.Date
	dateStarts []int64

	day    tariff.Day                         // the date that the clock shows
	shifts [tariff.QuartersPerDay]workedShift // by quarter hour, for the latest date that the clock has reached
	// lastShift, lastHour and lastOffset are the shift, the hour and the zone offset of the previous quarter hour.
	lastShift  workedShift
	lastHour   wallTime
	lastOffset int
	// hours counts the hours so far. The count serves as the label of the present hour.
	hours int64
}

func (c Calendar) newLabeller(from int64, by By, windows []tariff.Window) *labeller {
	l := &labeller{Calendar: c, by: by, windows: windows, clock: newWallClock(c.Zone, from)}
	l.rates, l.rateOfWindow = ratesOf(windows)
	return l
}

// next labels the quarter hour that begins at t, which follows the one labelled last.
func (l *labeller) next(t int64) label {
	l.clock.advance(t)
	l.enterDate(t)

	var result label
	// A shift that runs past the end of a day still belongs to that day, with its breaks.
	began := l.clock.reached
	if l.by.Shift {
		shift := l.shift()
		result.shift = shift.rule
		if shift.rule < len(l.Shifts) {
			name := l.Shifts[shift.rule].Name
			result.shift = slices.IndexFunc(l.Shifts, func(r ShiftRule) bool { return r.Name == name })
		}
		began = cmp.Or(shift.began, began)
	}
	result.period = l.period(t, began)
	if l.by.Tariff {
		result.rate = l.rate()
	}
	return result
}

// enterDate does what is needed once for each date.
func (l *labeller) enterDate(t int64) {
	date := l.clock.reached.date()
	if l.firstDate == 0 {
		l.firstDate = date
	}
	if int(date-l.firstDate) < len(l.dateStarts) {
		return
	}
	// A zone that moves across the date line skips a date.
	for int(date-l.firstDate) >= len(l.dateStarts) {
		l.dateStarts = append(l.dateStarts, t)
	}
	if l.by.Shift {
		l.loadShifts(date)
	}
}

// loadShifts notes the shift of each quarter hour of a date.
func (l *labeller) loadShifts(date tariff.Date) {
	for quarter := range l.shifts {
		l.shifts[quarter] = workedShift{rule: len(l.Shifts)}
	}
	l.eachShiftQuarter(date, func(quarter int, shift workedShift, isBreak bool) {
		switch {
		case !isBreak:
			l.shifts[quarter] = shift
		case l.shifts[quarter].began == 0: // Otherwise another shift is worked in the break.
			l.shifts[quarter].began = shift.began
		}
	})
}

// startOf returns the instant at which a date began, or end if the clock has not reached it.
func (l *labeller) startOf(date tariff.Date, end int64) int64 {
	i := max(0, int(date-l.firstDate))
	if i >= len(l.dateStarts) {
		return end
	}
	return l.dateStarts[i]
}

// shift returns the present shift. When each row is a single shift, each stretch between two shifts gets a row of its
// own.
func (l *labeller) shift() workedShift {
	shift := l.shifts[l.clock.reached.quarter()]
	if shift.rule == len(l.Shifts) && l.by.Period == Shift {
		shift.began = l.clock.reached
		if l.lastShift.rule == shift.rule && l.lastShift.began != 0 {
			shift = l.lastShift
		}
	}
	l.lastShift = shift
	return shift
}

// period returns a number that is the same throughout one period.
func (l *labeller) period(t int64, began wallTime) int64 {
	date := (began - wallTime(l.DayStart/quarterHour)).date()
	switch l.by.Period {
	case Quarter:
		return t
	case Hour:
		// An hour that the clock shows twice is two rows.
		if hour := l.clock.shown / tariff.QuartersPerHour; hour != l.lastHour || l.clock.offset != l.lastOffset {
			l.lastHour = hour
			l.lastOffset = l.clock.offset
			l.hours++
		}
		return l.hours
	case Shift:
		return int64(began)
	case Day:
		return int64(date)
	case Week:
		return int64(date / 7) // Dates count from a Monday.
	case Month:
		year, month, _ := date.UTC().Date()
		return int64(year)*12 + int64(month)
	case Year:
		return int64(date.UTC().Year())
	}
	return 0
}

// rate returns the index of the present rate.
func (l *labeller) rate() int {
	if date := l.clock.shown.date(); date != l.day.Date {
		l.day = l.Day(date)
	}
	window := tariff.At(l.windows, l.day, l.clock.shown.quarter())
	if window < 0 {
		return len(l.rates) - 1
	}
	return l.rateOfWindow[window]
}
