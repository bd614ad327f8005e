package config

import (
	"cmp"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// RedefinitionWarnings warns of each virtual meter whose past differs from
// what it was in the earlier pipeline, which had these devices.
func (b Billing) RedefinitionWarnings(earlier Billing, sources []*sdk.Source, today tariff.Date) []string {
	var warnings []string
	sources = earlier.withVirtualMeters(sources)
	for _, old := range earlier.VirtualMeters {
		if old.From > today {
			continue // It has no past yet.
		}
		change := "it is gone"
		if current := old.sibling(old.Name, b.VirtualMeters); current != nil {
			change = current.changeOfPast(old, sources, today)
		}
		if change == "" {
			continue
		}
		const format = `virtual meter %q: this changes past reports, since %s. Keep the names of meters that were retired. ` +
			`To change it only from a date on, keep its old table with to = "%s", and add one of another name with from = "%[3]s"`
		warnings = append(warnings, fmt.Sprintf(format, old.Name, change, today+1))
	}
	return warnings
}

// changeOfPast says how the meter differs from an earlier one up to today, or returns "".
func (v VirtualMeter) changeOfPast(old VirtualMeter, sources []*sdk.Source, today tariff.Date) string {
	pastEnd := func(m VirtualMeter) tariff.Date { return min(cmp.Or(m.To, today), today) }
	switch {
	case v.From != old.From || pastEnd(v) != pastEnd(old):
		return "its dates have changed"
	case v.ExactShare().Cmp(old.ExactShare()) != 0:
		return "its share has changed"
	case v.PerInput != old.PerInput || v.PerPoint != old.PerPoint:
		return "it is divided by something else"
	}
	for _, name := range sortedKeys(old.Tags) {
		if v.Tags[name] != old.Tags[name] {
			return fmt.Sprintf("its tag %q has changed", name)
		}
	}

	devices := devicesWithCounter(sources, v.Input, v.Point)
	if change := changeOfList("add", old.Add, v.Add, devices); change != "" {
		return change
	}
	if change := changeOfList("subtract", old.Subtract, v.Subtract, devices); change != "" {
		return change
	}
	return changeOfList("per", old.Per, v.Per, devicesWithCounter(sources, v.PerInput, v.PerPoint))
}

// changeOfList names a pattern that a list has lost, or one of the earlier
// devices that it has gained. A new device has no past to change.
func changeOfList(key string, before, after, devices []string) string {
	had := listMatcher(before)
	has := listMatcher(after)
	for _, pattern := range before {
		if !has(pattern) {
			return fmt.Sprintf("%s no longer has %q", key, pattern)
		}
	}
	for _, device := range devices {
		if has(device) && !had(device) {
			return fmt.Sprintf("%s now has %q", key, device)
		}
	}
	return ""
}

// listMatcher is like a Selector's Match, except that an empty list matches nothing.
func listMatcher(patterns []string) func(name string) bool {
	selector := Select(patterns...)
	return func(name string) bool { return len(patterns) > 0 && selector.Match(name) }
}
