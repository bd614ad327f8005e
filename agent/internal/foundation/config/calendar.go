package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// maxDateRangeDays catches a mistyped year in a range of dates.
const maxDateRangeDays = 366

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

func (l *loader) calendar() calendar.Calendar {
	c := l.checker(l.singleTable("calendar"), "", "[calendar]")
	timesAsText(c.node, "day_start", "holidays", "workdays")
	var t calendarTable
	c.decode(c.split(calendarKeys, &wire.Description{}), &t)

	result := calendar.Calendar{DayStart: c.dayStart(t.DayStart)}
	result.Holidays = c.dates("holidays", t.Holidays, nil)
	result.Workdays = c.dates("workdays", t.Workdays, result.Holidays)
	for _, n := range l.tableList("shifts", "shift") {
		rule, ok := l.shift(n)
		if !ok {
			continue
		}
		extended := result
		extended.Shifts = append(extended.Shifts, rule)
		if err := extended.CheckShifts(); err != nil {
			l.add(n.place, "%v", err)
			continue
		}
		result = extended
	}
	return result
}

func (c checker) dayStart(text string) time.Duration {
	start, err := time.Parse("15:04", strings.TrimSpace(text))
	if err != nil || start.Minute()%15 != 0 {
		c.refuseKey("day_start", `%q is not a time of day on a quarter hour, such as "08:00"`, text)
		return 0
	}
	return time.Duration(start.Hour())*time.Hour + time.Duration(start.Minute())*time.Minute
}

// dates reads a list of dates and ranges, none of which may be among the holidays.
func (c checker) dates(key string, texts []string, holidays map[tariff.Date]bool) map[tariff.Date]bool {
	dates := map[tariff.Date]bool{}
	for i, text := range texts {
		first, last, err := parseDateRange(text)
		for date := first; err == nil && date <= last; date++ {
			dates[date] = true
			if holidays[date] {
				err = fmt.Errorf("%s is also a holiday; take it out of one of the lists", date)
			}
		}
		if err != nil {
			c.refuseItem(key, i, err)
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
		err = fmt.Errorf(`%q is not a date or a range of them, such as "2027-01-01" or "2026-10-01..2026-10-07"`, text)
	case last < first:
		err = fmt.Errorf("%q ends before it begins", text)
	case last-first >= maxDateRangeDays:
		err = fmt.Errorf("%q is longer than the limit of %d days; check its years", text, maxDateRangeDays)
	}
	return first, last, err
}

func (l *loader) shift(n *node) (calendar.ShiftRule, bool) {
	before := len(l.mistakes)
	c := l.checker(n, "shift", "[[shifts]]")
	var t shiftTable
	values := c.split(shiftKeys, &wire.Description{})
	c.require(n, shiftKeys, "")
	c.decode(values, &t)
	if problem := nameProblem(t.Name); problem != "" {
		c.refuseKey("name", "%s", problem)
	}
	var hours tariff.Spans
	if len(t.Hours) > 0 {
		hours = c.spans("hours", t.Hours, tariff.ParseHours)
	}
	days := c.spans("days", t.Days, tariff.ParseDays)
	if len(l.mistakes) > before {
		return calendar.ShiftRule{}, false
	}
	rule, err := calendar.NewShiftRule(t.Name, hours, days)
	if err != nil {
		c.refuseKey("hours", "%v", err)
	}
	return rule, err == nil
}

// spans reads a list of hours, days or seasons.
func (c checker) spans(key string, texts []string, parse func(string) (tariff.Span, error)) (list tariff.Spans) {
	if c.node.fields[key] != nil && len(texts) == 0 {
		c.refuseKey(key, "is empty; leave it out to mean all")
	}
	for i, text := range texts {
		span, err := parse(text)
		if err != nil {
			c.refuseItem(key, i, err)
		}
		list = append(list, span)
	}
	return list
}

// refuseItem refuses one item of a list, unless it has been already.
func (c checker) refuseItem(key string, index int, err error) {
	if item := c.node.fields[key].items[index]; !item.reported {
		c.refuse(item, fmt.Sprintf("%s[%d]", key, index), err.Error())
	}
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

// tomlTimeText tells the kinds apart by the zones that BurntSushi/toml gives them.
func tomlTimeText(t time.Time) string {
	switch t.Location().String() {
	case "date-local":
		return t.Format(time.DateOnly)
	case "time-local":
		return strings.TrimSuffix(t.Format(time.TimeOnly), ":00")
	}
	return t.Format(time.DateTime)
}
