package view

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/internal/settings"
)

// Period is a half-open period as it was typed.
type Period struct {
	From string
	To   string
}

// The store counts time in int64 nanoseconds, and these are the ends of that range.
var (
	earliest = time.Unix(0, math.MinInt64)
	latest   = time.Unix(0, math.MaxInt64)
)

// The limits of a period that is drawn.
const (
	maxDrawnPeriod = 366 * 24 * time.Hour
	firstDrawnYear = 1970
	lastDrawnYear  = 2200
)

// The ways to write a time, with and without an offset from UTC.
var (
	offsetLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00"}
	localLayouts  = []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}
)

// Resolve returns the period's ends. An end that is not given is the earliest or latest time that the store can hold.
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
		return from, to, api.WrongCall("--from must be before --to; a date alone is the start of that day")
	}
	return from, to, nil
}

// ResolveUTC is [Period.Resolve] for the request of an action.
func (p Period) ResolveUTC(now time.Time, zone *time.Location) (api.Period, error) {
	from, to, err := p.Resolve(now, zone)
	return api.Period{From: from.UTC(), To: to.UTC()}, err
}

// resolveBounded resolves the period of a drawing, which needs both ends. It is by default the last hour.
func (p Period) resolveBounded(now time.Time, zone *time.Location) (from, to time.Time, err error) {
	p.From = cmp.Or(p.From, "-1h")
	p.To = cmp.Or(p.To, "now")
	from, to, err = p.Resolve(now, zone)
	if err != nil {
		return from, to, err
	}
	if to.Sub(from) > maxDrawnPeriod || from.Year() < firstDrawnYear || to.Year() > lastDrawnYear {
		return from, to, api.WrongCallf("the period can be at most a year, between %d and %d", firstDrawnYear, lastDrawnYear)
	}
	return from, to, nil
}

// withDayStart gives a date that stands alone the time at which the site's days begin, so that it names a whole day.
func (f Folder) withDayStart(period Period) (Period, error) {
	if !isDate(period.From) && !isDate(period.To) {
		return period, nil
	}
	billing, err := f.Billing()
	if err != nil {
		return Period{}, err
	}
	for _, end := range []*string{&period.From, &period.To} {
		if isDate(*end) {
			*end = strings.TrimSpace(*end) + " " + billing.Calendar.DayStartText()
		}
	}
	return period, nil
}

func isDate(typed string) bool {
	_, err := time.Parse(time.DateOnly, strings.TrimSpace(typed))
	return err == nil
}

// parseTime reads the value of a flag: a time, a date, "now", or a duration before now such as -24h.
func parseTime(flag, typed string, now time.Time, zone *time.Location) (time.Time, error) {
	if ago, ok := strings.CutPrefix(typed, "-"); ok {
		duration, err := settings.ParseDuration(ago)
		if err != nil {
			return now, api.WrongCallf("%s: %v", flag, err)
		}
		return now.Add(-duration), nil
	}

	text := strings.Replace(strings.ToUpper(strings.TrimSpace(typed)), " ", "T", 1)
	if text == "NOW" {
		return now, nil
	}
	for _, layout := range offsetLayouts {
		if parsed, err := time.ParseInLocation(layout, text, zone); err == nil {
			return clampToStore(parsed), nil
		}
	}
	for _, layout := range localLayouts {
		if wall, err := time.Parse(layout, text); err == nil {
			return clampToStore(firstShown(wall, zone)), nil
		}
	}
	return now, api.WrongCallf(`%s: %q is not a time; write 2026-01-05, "2026-01-05 08:00", 2026-01-05T08:00:00Z or -24h`, flag, typed)
}

func clampToStore(t time.Time) time.Time {
	switch {
	case t.Before(earliest):
		return earliest
	case t.After(latest):
		return latest
	}
	return t
}

// firstShown returns the first instant at which the zone's clocks show a wall time, which is given as if in UTC. If a
// change of offset skips that time, it returns the instant of the change. [time.Date] guarantees neither, and can put
// the start of a day in the day before.
func firstShown(wall time.Time, zone *time.Location) time.Time {
	dayBefore := wall.Add(-24 * time.Hour).In(zone)
	_, oldOffset := dayBefore.Zone()
	_, change := dayBefore.ZoneBounds()
	shown := wall.Add(-time.Duration(oldOffset) * time.Second)
	if change.IsZero() || shown.Before(change) {
		return shown.In(zone)
	}

	_, newOffset := change.Zone()
	shown = wall.Add(-time.Duration(newOffset) * time.Second)
	if shown.Before(change) { // the change has skipped the time
		return change.In(zone)
	}
	return shown.In(zone)
}
