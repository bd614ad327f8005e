package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
)

// maxDateRangeDays catches a mistyped year in a range of dates.
const maxDateRangeDays = 366

// quarterHour is the step in which days, shifts and prices can change.
const quarterHour = 15 * time.Minute

type calendarTable struct {
	DayStart string   `default:"00:00" help:"the time at which a report's days, weeks, months and years begin, on a quarter hour"`
	Holidays []string `example:"[\"2026-10-01..2026-10-07\", \"2027-01-01\"]" help:"dates, or ranges with both ends included. They count as Sundays, unless a tariff or a shift names \"holiday\""`
	Workdays []string `example:"[\"2026-10-10\"]" help:"weekend dates that count as Mondays"`
}

type shiftTable struct {
	Name  string   `required:"true" example:"\"night\"" help:"names the shift in reports; several tables can have one name"`
	Hours []string `required:"true" example:"[\"20:00-08:00\"]" help:"times of day in the site's zone, on quarter hours, in the order in which they are worked"`
	Days  []string `example:"[\"mon-fri\"]" help:"the weekdays on which it begins, or \"holiday\"; by default all"`
}

var (
	calendarKeys = settings.Describe[calendarTable]()
	shiftKeys    = settings.Describe[shiftTable]()
)

// readCalendar reads [calendar], and those of [[shifts]] that have no mistake.
func readCalendar(doc *document) calendar.Calendar {
	c := doc.singleTable("calendar")
	timesAsText(c.node, "day_start", "holidays", "workdays")
	var t calendarTable
	c.read(calendarKeys, &t)

	result := calendar.Calendar{DayStart: t.dayStart(c)}
	result.Holidays = readDates(c, "holidays", t.Holidays, nil)
	result.Workdays = readDates(c, "workdays", t.Workdays, result.Holidays)

	for _, n := range doc.tableList("shifts", "shift") {
		rule, ok := readShift(newNamedChecker(doc, n, "shift", "[[shifts]]"))
		if !ok {
			continue
		}
		extended := result
		extended.Shifts = append(extended.Shifts, rule)
		if err := extended.CheckShifts(); err != nil {
			doc.addf(n.location, "%v", err)
			continue
		}
		result = extended
	}
	return result
}

func (t calendarTable) dayStart(c checker) time.Duration {
	clock, err := time.Parse("15:04", strings.TrimSpace(t.DayStart))
	start := time.Duration(clock.Hour())*time.Hour + time.Duration(clock.Minute())*time.Minute
	if err != nil || start%quarterHour != 0 {
		c.refuseKey("day_start", `%q is not a time of day on a quarter hour, such as "08:00"`, t.DayStart)
		return 0
	}
	return start
}

// readDates reads a list of dates and ranges, none of which may be among the holidays.
func readDates(c checker, key string, texts []string, holidays map[tariff.Date]bool) map[tariff.Date]bool {
	dates := map[tariff.Date]bool{}
	for i, text := range texts {
		first, last, err := parseDateRange(text)
		if err != nil {
			c.refuseItem(key, i, err)
			continue
		}
		for date := first; date <= last; date++ {
			dates[date] = true
			if holidays[date] {
				c.refuseItem(key, i, fmt.Errorf("%s is also a holiday; take it out of one of the lists", date))
				break
			}
		}
	}
	return dates
}

func parseDateRange(text string) (first, last tariff.Date, err error) {
	firstText, lastText, isRange := strings.Cut(text, "..")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := tariff.ParseDate(firstText)
	last, lastErr := tariff.ParseDate(lastText)
	switch {
	case firstErr != nil || lastErr != nil:
		return 0, 0, fmt.Errorf(`%q is not a date or a range of them, such as "2027-01-01" or "2026-10-01..2026-10-07"`, text)
	case last < first:
		return 0, 0, fmt.Errorf("%q ends before it begins", text)
	case last-first >= maxDateRangeDays:
		return 0, 0, fmt.Errorf("%q is longer than the limit of %d days; check its years", text, maxDateRangeDays)
	}
	return first, last, nil
}

// readShift reports false if the table has a mistake.
func readShift(c checker) (calendar.ShiftRule, bool) {
	mistakesBefore := len(c.doc.mistakes)
	var t shiftTable
	c.read(shiftKeys, &t)
	if err := naming.Check(t.Name); err != nil {
		c.refuseKey("name", "%v", err)
	}
	var hours tariff.Spans
	if len(t.Hours) > 0 { // An empty list does not mean all hours here. NewShiftRule refuses it.
		hours = readSpans(c, "hours", t.Hours, tariff.ParseHours)
	}
	days := readSpans(c, "days", t.Days, tariff.ParseDays)
	if len(c.doc.mistakes) > mistakesBefore {
		return calendar.ShiftRule{}, false
	}

	rule, err := calendar.NewShiftRule(t.Name, hours, days)
	if err != nil {
		c.refuseKey("hours", "%v", err)
		return calendar.ShiftRule{}, false
	}
	return rule, true
}

// readSpans reads a list of hours, days or seasons.
func readSpans(c checker, key string, texts []string, parse func(string) (tariff.Span, error)) tariff.Spans {
	if c.node.has(key) && len(texts) == 0 {
		c.refuseKey(key, "is empty; leave it out to mean all")
	}
	var spans tariff.Spans
	for i, text := range texts {
		span, err := parse(text)
		if err != nil {
			c.refuseItem(key, i, err)
		}
		spans = append(spans, span)
	}
	return spans
}

// readOptionalDate returns the zero date if the key is not given. whyNoTime explains the refusal of a time of day.
func readOptionalDate(c checker, key, text, whyNoTime string) tariff.Date {
	if !c.node.has(key) {
		return 0
	}
	date, err := tariff.ParseDate(text)
	if err != nil {
		c.refuseKey(key, "%v; %s", err, whyNoTime)
	}
	return date
}

// timesAsText lets these keys hold TOML's own dates and times, which have no quotes.
func timesAsText(table *node, keys ...string) {
	for _, key := range keys {
		field := table.fields[key]
		if field == nil {
			continue
		}
		for _, n := range append([]*node{field}, field.items...) {
			if t, isTime := n.scalar.(time.Time); isTime {
				n.scalar = tomlTimeText(t)
			}
		}
	}
}

// tomlTimeText formats a TOML date, time or date-time. BurntSushi/toml shows which it is by the name of its zone.
func tomlTimeText(t time.Time) string {
	switch t.Location().String() {
	case "date-local":
		return t.Format(time.DateOnly)
	case "time-local":
		return strings.TrimSuffix(t.Format(time.TimeOnly), ":00")
	}
	return t.Format(time.DateTime)
}
