package completeness

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

const (
	day       = 24 * time.Hour
	meanMonth = 730*time.Hour + 30*time.Minute
	// minGapTenths is the distance between two rows, in tenths of the spacing, from which a row counts as missing. A
	// shorter distance is taken for a row that came late.
	minGapTenths = 17
)

// missingRows returns the times of the rows that a spacing calls for between two rows, as runs.
func missingRows(last, next time.Time, spacing time.Duration, zone *time.Location) []ledger.Run {
	distance := next.Sub(last)
	steps := distance.Round(spacing) / spacing
	if distance < spacing/10*minGapTenths {
		return nil
	}

	dateOf := calendarSteps(last, next, spacing, int(steps), cmp.Or(zone, time.UTC))
	if dateOf == nil {
		interval := (distance-1)/steps + 1
		return []ledger.Run{{From: last.Add(interval), To: next, Interval: interval}}
	}

	runs := make([]ledger.Run, steps-1)
	for i := range runs {
		from := dateOf(i + 1).UTC()
		to := dateOf(i + 2).UTC()
		if i == len(runs)-1 {
			to = next
		}
		runs[i] = ledger.Run{From: from, To: to, Interval: to.Sub(from)}
	}
	return runs
}

// dateFunc returns the time of the row that comes so many steps after a known one.
type dateFunc func(step int) time.Time

// calendarSteps returns the way of counting days or months that leads from last most nearly to next, or nil if none
// does. Steps of equal length would date a missing row of 1 February in January, and a missing midnight in summer time
// on the evening before.
func calendarSteps(last, next time.Time, spacing time.Duration, steps int, zone *time.Location) dateFunc {
	candidates := slices.Concat(calendarsFrom(last.In(zone), spacing), calendarsFrom(last.UTC(), spacing))
	var best dateFunc
	minError := spacing / 4
	for _, dateOf := range candidates {
		if offset := dateOf(steps).Sub(next).Abs(); offset < minError {
			best = dateOf
			minError = offset
		}
	}
	return best
}

// calendarsFrom returns the ways of counting whole months or days from start that fit a spacing.
func calendarsFrom(start time.Time, spacing time.Duration) []dateFunc {
	var calendars []dateFunc
	months := int(spacing.Round(meanMonth) / meanMonth)
	if months > 0 && agree(spacing, time.Duration(months)*meanMonth, 0) {
		calendars = append(calendars, everyMonths(start, months))
	}
	days := int(spacing.Round(day) / day)
	if days > 0 && agree(spacing, time.Duration(days)*day, 0) {
		calendars = append(calendars, func(step int) time.Time { return start.AddDate(0, 0, step*days) })
	}
	return calendars
}

// everyMonths keeps to the day of the month, or to each month's last day if start is on one.
func everyMonths(start time.Time, months int) dateFunc {
	if nextDay := start.AddDate(0, 0, 1); nextDay.Day() == 1 {
		return func(step int) time.Time { return nextDay.AddDate(0, step*months, -1) }
	}
	return func(step int) time.Time { return start.AddDate(0, step*months, 0) }
}
