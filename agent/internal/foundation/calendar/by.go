package calendar

import (
	"fmt"
	"slices"
	"strings"
)

// Period is the stretch of time that a row stands for. "" is the report's whole period.
type Period string

// The periods.
const (
	Quarter Period = "15m"
	Hour    Period = "hour"
	Shift   Period = "shift"
	Day     Period = "day"
	Week    Period = "week"
	Month   Period = "month"
	Year    Period = "year"
)

// By says how a report is cut into rows.
type By struct {
	Period Period
	// Shift and Tariff split each period by name. Shift is also set when the period is [Shift].
	Shift, Tariff bool
}

// ParseBy reads the values of --by, each of which can be a list with commas.
// With none, rows are days. "tariff" alone splits the whole period, and "shift"
// without a period gives a row for each shift that was worked.
func ParseBy(words []string) (By, error) {
	if len(words) == 0 {
		return By{Period: Day}, nil
	}
	var by By
	for word := range strings.SplitSeq(strings.Join(words, ","), ",") {
		period := Period(strings.ToLower(strings.TrimSpace(word)))
		switch {
		case period == "tariff":
			by.Tariff = true
		case period == Shift:
			by.Shift = true
		case !slices.Contains([]Period{Quarter, Hour, Day, Week, Month, Year}, period):
			return By{}, fmt.Errorf("--by must be 15m, hour, shift, day, week, month, year or tariff, not %q", word)
		case by.Period != "" && by.Period != period:
			return By{}, fmt.Errorf("--by has two periods, %s and %s; give one, to which shift and tariff can be added", by.Period, period)
		default:
			by.Period = period
		}
	}
	if by.Shift && by.Period == "" {
		by.Period = Shift
	}
	return by, nil
}
