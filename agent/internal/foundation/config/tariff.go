package config

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Tariff is one [[tariffs]] table.
type Tariff struct {
	tariff.Window
	Inputs, Devices, Points Selector
}

type tariffTable struct {
	Name    string   `required:"true" example:"\"peak\"" help:"names the window in reports; tables with one name and price add up"`
	Price   *float64 `example:"0.32" help:"the cost of one of the counter's units"`
	Hours   []string `example:"[\"07:00-23:00\"]" help:"times of day in the site's zone, on quarter hours; by default all"`
	Days    []string `example:"[\"mon-fri\"]" help:"weekdays, or \"holiday\", which wins over the other tables on holidays; by default all"`
	Season  []string `example:"[\"nov 15-mar 31\"]" help:"months or dates, both ends included; by default all. A tariff with no hours, days or season takes the time that no other covers"`
	From    string   `example:"\"2026-11-01\"" help:"the first date on which the table holds; by default it always has"`
	To      string   `example:"\"2027-11-01\"" help:"the first date on which it no longer holds; by default it goes on"`
	Inputs  []string `example:"[\"meters\"]" help:"names or globs of the inputs to price; by default all"`
	Devices []string `example:"[\"m-*\"]" help:"names or globs of the devices to price; by default all"`
	Points  []string `example:"[\"energy\"]" help:"names or globs of the points to price; by default all"`
}

var tariffKeys = settings.Describe[tariffTable]()

// tariffs returns the tables that have no mistake.
func (l *loader) tariffs() []Tariff {
	var all []Tariff
	for _, n := range l.tableList("tariffs", "window") {
		before := len(l.mistakes)
		t := l.tariff(n)
		for _, other := range all {
			// Whether different globs meet shows only in a report, which checks again.
			if len(l.mistakes) > before || !t.pricesTheSameAs(other) {
				continue
			}
			if err := tariff.Clash(other.Window, t.Window); err != nil {
				l.add(n.place, "%v", err)
			}
		}
		if len(l.mistakes) == before {
			all = append(all, t)
		}
	}
	return all
}

func (t Tariff) pricesTheSameAs(other Tariff) bool {
	meet := func(a, b Selector) bool {
		return len(a.patterns) == 0 || len(b.patterns) == 0 || slices.ContainsFunc(a.patterns, func(p pattern) bool { return b.Match(p.text) })
	}
	return meet(t.Inputs, other.Inputs) && meet(t.Devices, other.Devices) && meet(t.Points, other.Points)
}

func (l *loader) tariff(n *node) Tariff {
	c := l.checker(n, "tariff", "[[tariffs]]")
	timesAsText(n, "from", "to")
	var t tariffTable
	values := c.split(tariffKeys, &wire.Description{})
	c.require(n, tariffKeys, "")
	c.decode(values, &t)

	window := tariff.Window{
		Name:   t.Name,
		Price:  t.Price,
		Hours:  c.spans("hours", t.Hours, tariff.ParseHours),
		Days:   c.spans("days", t.Days, tariff.ParseDays),
		Season: c.spans("season", t.Season, tariff.ParseSeason),
		From:   c.optionalDate("from", t.From, "a price changes at midnight"),
		To:     c.optionalDate("to", t.To, "a price changes at midnight"),
	}
	if window.To != 0 && window.To <= window.From {
		c.refuseKey("to", `must be after "from", since it is the first date on which the price no longer holds`)
	}
	return Tariff{Window: window, Inputs: Select(t.Inputs...), Devices: Select(t.Devices...), Points: Select(t.Points...)}
}

// optionalDate returns the zero date if the key is not given. whyNoTime explains a refusal.
func (c checker) optionalDate(key, text, whyNoTime string) tariff.Date {
	if c.node.fields[key] == nil {
		return 0
	}
	date, err := tariff.ParseDate(text)
	if err != nil {
		c.refuseKey(key, "%v; %s", err, whyNoTime)
	}
	return date
}
