package config

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/internal/settings"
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

// readTariffs returns the tables that have no mistake.
func readTariffs(doc *document) []Tariff {
	var tariffs []Tariff
	for _, n := range doc.tableList("tariffs", "window") {
		mistakesBefore := len(doc.mistakes)
		t := readTariff(newNamedChecker(doc, n, "tariff", "[[tariffs]]"))
		if len(doc.mistakes) > mistakesBefore {
			continue
		}
		if err := t.checkClashes(tariffs); err != nil {
			doc.addf(n.location, "%v", err)
			continue
		}
		tariffs = append(tariffs, t)
	}
	return tariffs
}

func readTariff(c checker) Tariff {
	timesAsText(c.node, "from", "to")
	var t tariffTable
	c.read(tariffKeys, &t)

	const whyNoTime = "a price changes at midnight"
	window := tariff.Window{
		Name:   t.Name,
		Price:  t.Price,
		Hours:  readSpans(c, "hours", t.Hours, tariff.ParseHours),
		Days:   readSpans(c, "days", t.Days, tariff.ParseDays),
		Season: readSpans(c, "season", t.Season, tariff.ParseSeason),
		From:   readOptionalDate(c, "from", t.From, whyNoTime),
		To:     readOptionalDate(c, "to", t.To, whyNoTime),
	}
	if window.To != 0 && window.To <= window.From {
		c.refuseKey("to", `must be after "from", since it is the first date on which the price no longer holds`)
	}
	return Tariff{Window: window, Inputs: Select(t.Inputs...), Devices: Select(t.Devices...), Points: Select(t.Points...)}
}

// checkClashes refuses a tariff that claims the same time for the same points as an earlier one.
// Whether different globs meet shows only in a report, which checks again.
func (t Tariff) checkClashes(earlier []Tariff) error {
	for _, other := range earlier {
		if !surelyMeet(t.Inputs, other.Inputs) || !surelyMeet(t.Devices, other.Devices) || !surelyMeet(t.Points, other.Points) {
			continue
		}
		if err := tariff.Clash(other.Window, t.Window); err != nil {
			return err
		}
	}
	return nil
}

// surelyMeet reports whether the patterns alone show that two selectors have a name in common.
func surelyMeet(a, b Selector) bool {
	return a.selectsAll() || b.selectsAll() || slices.ContainsFunc(a.Patterns(), b.Match)
}
