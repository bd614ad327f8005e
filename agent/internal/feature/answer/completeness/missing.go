package completeness

import (
	"cmp"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

const (
	day       = 24 * time.Hour
	meanMonth = 730*time.Hour + 30*time.Minute
)

// missingRows returns the times of the rows that a spacing calls for between two rows, as runs.
func missingRows(last, next time.Time, spacing time.Duration, zone *time.Location) []ledger.Run {
	distance := next.Sub(last)
	steps := distance.Round(spacing) / spacing
	if distance < spacing/10*17 { // a row can be late without the next being missing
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

// calendarSteps returns the way of counting days or months that leads from last most nearly to next, or nil
// if none does. Even steps would date a missing 1 February in January, and a midnight in summer on the evening before.
func calendarSteps(last, next time.Time, spacing time.Duration, steps int, zone *time.Location) func(step int) time.Time {
	var ways []func(int) time.Time
	for _, start := range []time.Time{last.In(zone), last.UTC()} {
		if months := int(spacing.Round(meanMonth) / meanMonth); months > 0 && agree(spacing, time.Duration(months)*meanMonth, 0) {
			if following := start.AddDate(0, 0, 1); following.Day() == 1 { // read on each month's last day
				ways = append(ways, func(step int) time.Time { return following.AddDate(0, step*months, -1) })
			} else {
				ways = append(ways, func(step int) time.Time { return start.AddDate(0, step*months, 0) })
			}
		}
		if days := int(spacing.Round(day) / day); days > 0 && agree(spacing, time.Duration(days)*day, 0) {
			ways = append(ways, func(step int) time.Time { return start.AddDate(0, 0, step*days) })
		}
	}
	var best func(int) time.Time
	leastError := spacing / 4
	for _, way := range ways {
		if off := way(steps).Sub(next).Abs(); off < leastError {
			best = way
			leastError = off
		}
	}
	return best
}
