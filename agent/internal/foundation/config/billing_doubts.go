package config

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/tariff"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// doubts names the patterns that select no counter, be it a device's or a virtual meter's.
func (t Tariff) doubts(sources []*sdk.Source, b Billing) (doubts []string) {
	inputs := map[string]bool{}
	devices := map[string]bool{}
	counters := map[string]bool{}
	for _, s := range b.withVirtualMeters(sources) {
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
	misses := t.Inputs.Misses("input", slices.Sorted(maps.Keys(inputs)))
	if len(misses) == 0 {
		misses = t.Devices.Misses("device", slices.Sorted(maps.Keys(devices)))
	}
	if len(misses) == 0 && len(counters) == 0 {
		misses = []Miss{{Message: "it prices nothing, since none of its devices has a point with counter = true"}}
	} else if len(misses) == 0 {
		misses = t.Points.Misses("counter", slices.Sorted(maps.Keys(counters)))
	}
	if t.Days.NamesHolidays() && len(b.Calendar.Holidays) == 0 {
		misses = append(misses, Miss{Message: `it is for holidays, and there are none; list them under [calendar], as in holidays = ["2027-01-01"]`})
	}
	for _, miss := range misses {
		doubts = append(doubts, fmt.Sprintf("tariff %q: %s", t.Name, miss.Message))
	}
	return doubts
}

// doubts names the patterns that select no counter, and a device that cancels itself out.
// disabled has the names of each input's disabled devices, whose past a virtual meter still needs.
func (v VirtualMeter) doubts(sources []*sdk.Source, disabled map[string][]string, all []VirtualMeter) (doubts []string) {
	isVirtual := func(name string) bool { return v.member(name, all) >= 0 }
	patterns := slices.DeleteFunc(slices.Concat(v.Add, v.Subtract), isVirtual)
	devices, messages := matchCounters(sources, v.Input, v.Point, withoutMatches(patterns, disabled[v.Input]))
	added := Select(v.Add...)
	subtracted := Select(v.Subtract...)
	both := slices.IndexFunc(devices, func(name string) bool {
		// A glob passes over a device that the other list names.
		return added.Match(name) && subtracted.Match(name) && slices.Contains(v.Add, name) == slices.Contains(v.Subtract, name)
	})
	if len(v.Subtract) > 0 && both >= 0 {
		messages = append(messages, fmt.Sprintf("%q matches both add and subtract", devices[both]))
	}
	if len(v.Per) > 0 {
		_, perMessages := matchCounters(sources, v.PerInput, v.PerPoint, withoutMatches(v.Per, disabled[v.PerInput]))
		messages = append(messages, perMessages...)
	}
	for _, message := range messages {
		doubts = append(doubts, fmt.Sprintf("virtual meter %q: %s", v.Name, message))
	}
	return doubts
}

// withoutMatches returns the patterns that match none of the names.
func withoutMatches(patterns, names []string) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return slices.ContainsFunc(names, Select(pattern).Match) })
}

// excessShares names the virtual meters that take shares of the same thing at the same time, and together more than all of it.
func excessShares(all []VirtualMeter) (doubts []string) {
	wholeOf := func(v VirtualMeter) string {
		return fmt.Sprintf("%q %q %q %q", v.Input, v.Point, slices.Sorted(slices.Values(v.Add)), slices.Sorted(slices.Values(v.Subtract)))
	}
	byWhole := map[string][]VirtualMeter{}
	for _, v := range all {
		if !v.Share.IsZero() && len(v.Per) == 0 {
			byWhole[wholeOf(v)] = append(byWhole[wholeOf(v)], v)
		}
	}
	for _, whole := range slices.Sorted(maps.Keys(byWhole)) {
		// The sum can rise only on a date on which one of them begins.
		for _, v := range byWhole[whole] {
			names, sum := sharesOn(v.From, byWhole[whole])
			if sum.Cmp(big.NewRat(1, 1)) > 0 {
				share, _ := sum.Float64()
				doubts = append(doubts, fmt.Sprintf("the virtual meters %s take %.6g %% of %s between them, so some of it is billed twice",
					english.OxfordWordSeries(names, "and"), 100*share, strings.Join(v.Add, " + ")))
				break
			}
		}
	}
	return doubts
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

// matchCounters returns the input's devices that have this counter, and says what matches nothing.
func matchCounters(sources []*sdk.Source, input, point string, patterns []string) (devices, messages []string) {
	inputs := map[string]bool{}
	counters := map[string]bool{}
	for _, s := range sources {
		inputs[s.Input] = true
		for _, p := range s.Points {
			if s.Input != input || !p.Counter {
				continue
			}
			counters[p.Name] = true
			if p.Name == point {
				devices = append(devices, s.Device)
			}
		}
	}
	// The input and the point are names, never globs.
	exactly := func(name string) Selector { return Selector{patterns: []pattern{{text: name}}} }
	misses := exactly(input).Misses("input", slices.Sorted(maps.Keys(inputs)))
	if len(misses) == 0 {
		misses = exactly(point).Misses("counter", slices.Sorted(maps.Keys(counters)))
	}
	if len(misses) == 0 {
		misses = Select(patterns...).Misses(fmt.Sprintf("device with the counter %q", point), devices)
		for i := range misses {
			misses[i].Message += " (if it was retired or renamed, keep its name, since past reports need it)"
		}
	}
	for _, miss := range misses {
		messages = append(messages, miss.Message)
	}
	return devices, messages
}
