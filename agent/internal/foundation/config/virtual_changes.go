package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Redefinitions warns of each virtual meter whose past differs from what it was in the earlier pipeline, which had these devices.
func (b Billing) RedefinitionWarnings(earlier Billing, sources []*sdk.Source, today tariff.Date) (warnings []string) {
	sources = earlier.withVirtualMeters(sources)
	for _, was := range earlier.VirtualMeters {
		if was.From > today {
			continue
		}
		change := "it is gone"
		if i := was.member(was.Name, b.VirtualMeters); i >= 0 {
			change = b.VirtualMeters[i].changeOfPast(was, sources, today)
		}
		if change != "" {
			warnings = append(warnings, fmt.Sprintf(`virtual meter %q: this changes past reports, since %s. Keep the names of meters that were retired. `+
				`To change it only from a date on, keep its old table with to = "%s", and add one of another name with from = "%[3]s"`, was.Name, change, today+1))
		}
	}
	return warnings
}

// changeOfPast says how the meter differs from an earlier one up to today, or returns "".
func (v VirtualMeter) changeOfPast(was VirtualMeter, sources []*sdk.Source, today tariff.Date) string {
	pastEnd := func(m VirtualMeter) tariff.Date { return min(cmp.Or(m.To, today), today) }
	switch {
	case v.From != was.From || pastEnd(v) != pastEnd(was):
		return "its dates have changed"
	case v.ExactShare().Cmp(was.ExactShare()) != 0:
		return "its share has changed"
	case v.PerInput != was.PerInput || v.PerPoint != was.PerPoint:
		return "it is divided by something else"
	}
	for _, name := range slices.Sorted(maps.Keys(was.Tags)) {
		if v.Tags[name] != was.Tags[name] {
			return fmt.Sprintf("its tag %q has changed", name)
		}
	}
	devices, _ := matchCounters(sources, v.Input, v.Point, nil)
	producers, _ := matchCounters(sources, v.PerInput, v.PerPoint, nil)
	return cmp.Or(changeOfList("add", was.Add, v.Add, devices), changeOfList("subtract", was.Subtract, v.Subtract, devices), changeOfList("per", was.Per, v.Per, producers))
}

// changeOfList names a member that a list has lost, or one of the earlier devices that it has gained. A new device has no past to change.
func changeOfList(key string, before, after, devices []string) string {
	matcher := func(patterns []string) func(string) bool {
		selector := Select(patterns...)
		return func(name string) bool { return len(patterns) > 0 && selector.Match(name) }
	}
	had := matcher(before)
	has := matcher(after)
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
