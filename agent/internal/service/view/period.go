package view

import (
	"math"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
)

// Period is a half-open period as it was typed.
type Period struct{ From, To string }

// The store counts in int64 nanoseconds, and these are its ends.
var earliest, latest = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)

// Resolve returns the period's ends. One that is not given is the store's.
func (p Period) Resolve(now time.Time, zone *time.Location) (from, to time.Time, err error) {
	from = earliest
	to = latest
	if p.From != "" {
		from, err = parseTime("--from", p.From, now, zone)
		if err != nil {
			return from, to, err
		}
	}
	if p.To != "" {
		to, err = parseTime("--to", p.To, now, zone)
		if err != nil {
			return from, to, err
		}
	}
	if !from.Before(to) {
		err = wrong("--from must be before --to; a date alone is the start of that day")
	}
	return from, to, err
}

// byCalendar gives a date that stands alone the time at which the site's days begin, so that it names a whole day.
func (a Local) byCalendar(p Period) (Period, error) {
	if a.Billing == nil || !isDate(p.From) && !isDate(p.To) {
		return p, nil
	}
	billing, err := a.Billing()
	if err != nil {
		return Period{}, err
	}
	for _, end := range []*string{&p.From, &p.To} {
		if isDate(*end) {
			*end = strings.TrimSpace(*end) + " " + billing.Calendar.DayStartText()
		}
	}
	return p, nil
}

func isDate(typed string) bool {
	_, err := time.Parse(time.DateOnly, strings.TrimSpace(typed))
	return err == nil
}

func parseTime(flag, typed string, now time.Time, zone *time.Location) (time.Time, error) {
	if ago, ok := strings.CutPrefix(typed, "-"); ok {
		d, err := settings.ParseDuration(ago)
		if err != nil {
			return now, wrong("%s: %w", flag, err)
		}
		return now.Add(-d), nil
	}
	text := strings.Replace(strings.ToUpper(strings.TrimSpace(typed)), " ", "T", 1)
	if text == "NOW" {
		return now, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		switch t, err := time.ParseInLocation(layout, text, zone); {
		case err != nil:
		case t.Before(earliest):
			return earliest, nil
		case t.After(latest):
			return latest, nil
		case strings.Contains(layout, "Z"):
			return t, nil
		default:
			wall, _ := time.Parse(layout, text) // it has just been read
			return firstShown(wall, zone), nil
		}
	}
	return now, wrong(`%s: %q is not a time; write 2026-01-05, "2026-01-05 08:00", 2026-01-05T08:00:00Z or -24h`, flag, typed)
}

// firstShown returns when the zone's clocks first show this time, or skip it.
// [time.Date] promises neither, and can put a day's start in the day before.
func firstShown(wall time.Time, zone *time.Location) time.Time {
	eve := wall.Add(-24 * time.Hour).In(zone)
	_, offset := eve.Zone()
	t := wall.Add(-time.Duration(offset) * time.Second)
	if _, change := eve.ZoneBounds(); !change.IsZero() && !t.Before(change) {
		_, offset = change.Zone()
		t = wall.Add(-time.Duration(offset) * time.Second)
		if t.Before(change) {
			t = change
		}
	}
	return t.In(zone)
}
