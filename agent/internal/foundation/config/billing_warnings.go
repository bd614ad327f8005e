package config

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Warnings lists the settings that are probably unintended, given the pipeline's devices and inputs. They are not
// treated as mistakes, since a meter that has left the pipeline still needs its last bill.
func (b Billing) Warnings(sources []*sdk.Source, inputs []*Input) []string {
	var warnings []string
	priceable := b.withVirtualMeters(sources)
	for _, t := range b.Tariffs {
		for _, message := range t.warnings(priceable, b.Calendar) {
			warning := fmt.Sprintf("tariff %q: %s", t.Name, message)
			// The tables of one name often have the same patterns.
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}

	disabled := map[string][]string{}
	for _, in := range inputs {
		for _, d := range in.Disabled {
			disabled[in.Name] = append(disabled[in.Name], d.Name)
		}
	}
	for _, v := range b.VirtualMeters {
		for _, message := range v.warnings(sources, disabled, b.VirtualMeters) {
			warnings = append(warnings, fmt.Sprintf("virtual meter %q: %s", v.Name, message))
		}
	}
	return append(warnings, excessShareWarnings(b.VirtualMeters)...)
}

func (t Tariff) warnings(sources []*sdk.Source, c calendar.Calendar) []string {
	messages := t.unmatchedPatterns(sources)
	if t.Days.NamesHolidays() && len(c.Holidays) == 0 {
		messages = append(messages, `it is for holidays, and there are none; list them under [calendar], as in holidays = ["2027-01-01"]`)
	}
	return messages
}

// unmatchedPatterns returns a message for each pattern that matches nothing. It checks inputs, devices and points in
// that order, and stops at the first of the three that has such patterns.
func (t Tariff) unmatchedPatterns(sources []*sdk.Source) []string {
	inputs := map[string]bool{}
	devices := map[string]bool{}
	counters := map[string]bool{}
	for _, s := range sources {
		inputs[s.Input] = true
		if !t.Inputs.Match(s.Input) {
			continue
		}
		devices[s.Device] = true
		for _, p := range s.Points {
			if p.Counter && t.Devices.Match(s.Device) {
				counters[p.Name] = true
			}
		}
	}

	if misses := t.Inputs.Misses("input", sortedKeys(inputs)); len(misses) > 0 {
		return messagesOf(misses)
	}
	if misses := t.Devices.Misses("device", sortedKeys(devices)); len(misses) > 0 {
		return messagesOf(misses)
	}
	if len(counters) == 0 {
		return []string{"it prices nothing, since none of its devices has a point with counter = true"}
	}
	return messagesOf(t.Points.Misses("counter", sortedKeys(counters)))
}

func messagesOf(misses []Miss) []string {
	var messages []string
	for _, miss := range misses {
		messages = append(messages, miss.Message)
	}
	return messages
}

// warnings names the patterns that select no counter, and a device that cancels itself out.
// disabled has the names of each input's disabled devices, whose past a virtual meter still needs.
func (v VirtualMeter) warnings(sources []*sdk.Source, disabled map[string][]string, all []VirtualMeter) []string {
	isVirtual := func(name string) bool { return v.sibling(name, all) != nil }
	patterns := withoutMatches(slices.DeleteFunc(v.terms(), isVirtual), disabled[v.Input])
	messages := unmatchedCounters(sources, v.Input, v.Point, patterns)

	if device, ok := v.cancelledDevice(sources); ok {
		messages = append(messages, fmt.Sprintf("%q matches both add and subtract", device))
	}
	if len(v.Per) > 0 {
		patterns := withoutMatches(v.Per, disabled[v.PerInput])
		messages = append(messages, unmatchedCounters(sources, v.PerInput, v.PerPoint, patterns)...)
	}
	return messages
}

// cancelledDevice returns the first device that the meter both adds and subtracts.
func (v VirtualMeter) cancelledDevice(sources []*sdk.Source) (string, bool) {
	if len(v.Subtract) == 0 {
		return "", false
	}
	added := Select(v.Add...)
	subtracted := Select(v.Subtract...)
	for _, name := range devicesWithCounter(sources, v.Input, v.Point) {
		// A glob skips a device that the other list names exactly, so that device does not cancel out.
		namedByOneList := slices.Contains(v.Add, name) != slices.Contains(v.Subtract, name)
		if added.Match(name) && subtracted.Match(name) && !namedByOneList {
			return name, true
		}
	}
	return "", false
}

// withoutMatches returns the patterns that match none of the names.
func withoutMatches(patterns, names []string) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
		return slices.ContainsFunc(names, Select(pattern).Match)
	})
}

// devicesWithCounter returns the names of the input's devices that have this counter.
func devicesWithCounter(sources []*sdk.Source, input, point string) []string {
	var devices []string
	isCounter := func(p sdk.Point) bool { return p.Counter && p.Name == point }
	for _, s := range sources {
		if s.Input == input && slices.ContainsFunc(s.Points, isCounter) {
			devices = append(devices, s.Device)
		}
	}
	return devices
}

// unmatchedCounters says that there is no such input or counter, or else which patterns match no device that has it.
func unmatchedCounters(sources []*sdk.Source, input, point string, patterns []string) []string {
	inputs := map[string]bool{}
	counters := map[string]bool{}
	for _, s := range sources {
		inputs[s.Input] = true
		for _, p := range s.Points {
			if s.Input == input && p.Counter {
				counters[p.Name] = true
			}
		}
	}
	if !inputs[input] {
		return messagesOf(selectExactly(input).Misses("input", sortedKeys(inputs)))
	}
	if !counters[point] {
		return messagesOf(selectExactly(point).Misses("counter", sortedKeys(counters)))
	}

	var messages []string
	noun := fmt.Sprintf("device with the counter %q", point)
	for _, miss := range Select(patterns...).Misses(noun, devicesWithCounter(sources, input, point)) {
		messages = append(messages, miss.Message+" (if it was retired or renamed, keep its name, since past reports need it)")
	}
	return messages
}

// excessShareWarnings names the virtual meters that take shares of the
// same thing at the same time, and together more than all of it.
func excessShareWarnings(all []VirtualMeter) []string {
	byWhole := map[string][]VirtualMeter{}
	for _, v := range all {
		if v.Share.IsZero() || len(v.Per) > 0 {
			continue
		}
		added := slices.Sorted(slices.Values(v.Add))
		subtracted := slices.Sorted(slices.Values(v.Subtract))
		whole := fmt.Sprintf("%q %q %q %q", v.Input, v.Point, added, subtracted)
		byWhole[whole] = append(byWhole[whole], v)
	}

	var warnings []string
	for _, whole := range sortedKeys(byWhole) {
		if warning := excessShareWarning(byWhole[whole]); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// excessShareWarning takes meters that have shares of the same consumption. It returns "" unless the shares add up to
// more than 1 on some date.
func excessShareWarning(meters []VirtualMeter) string {
	// The sum can rise only on a date on which one of them begins.
	for _, v := range meters {
		names, sum := sharesOn(v.From, meters)
		if sum.Cmp(big.NewRat(1, 1)) > 0 {
			total, _ := sum.Float64()
			return fmt.Sprintf("the virtual meters %s take %.6g %% of %s between them, so some of it is billed twice",
				english.OxfordWordSeries(names, "and"), 100*total, strings.Join(v.Add, " + "))
		}
	}
	return ""
}

// sharesOn returns the quoted names of the meters that count on a date, and the sum of their shares.
func sharesOn(date tariff.Date, meters []VirtualMeter) (names []string, sum *big.Rat) {
	sum = new(big.Rat)
	for _, v := range meters {
		if v.From <= date && (v.To == 0 || date < v.To) {
			names = append(names, strconv.Quote(v.Name))
			sum.Add(sum, v.ExactShare())
		}
	}
	return names, sum
}
