package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// CheckNames refuses a name or glob that matches nothing the store has ever
// had, since a typo among several would leave a meter out of a total in silence.
func CheckNames(reader *store.Reader, q api.Selection, points []string) error {
	names, err := namesOf(reader, q, points)
	return cmp.Or(err, names.check(q, points))
}

// Names is what a store has for each flag that is given to choose among: what the flag before it has left.
type Names struct{ Inputs, Devices, Points []string }

func (n Names) with(other Names) Names {
	return Names{append(n.Inputs, other.Inputs...), append(n.Devices, other.Devices...), append(n.Points, other.Points...)}
}

func (n Names) check(q api.Selection, points []string) error {
	scope := "in the store"
	match := func(flag, noun string, patterns, names []string) error {
		err := AllMatch(flag, noun+" "+scope, config.Select(patterns...), slices.Clone(names))
		if len(patterns) > 0 {
			scope = "of " + strings.Join(patterns, " or ")
		}
		return err
	}
	return cmp.Or(match("--input", "polled input", q.Inputs, n.Inputs), match("--device", "device", q.Devices, n.Devices), match("--point", "point", points, n.Points))
}

func namesOf(reader *store.Reader, q api.Selection, points []string) (n Names, err error) {
	if len(q.Inputs)+len(q.Devices)+len(points) > 0 {
		err = reader.Readings.Ledger(func(l *ledger.Ledger) (err error) {
			n, err = namesIn(reader, l, q, points)
			return err
		})
	}
	return n, err
}

func namesIn(reader *store.Reader, l *ledger.Ledger, q api.Selection, points []string) (n Names, err error) {
	keys := l.Keys()
	narrow := func(patterns []string, name func(ledger.Key) string) (names []string) {
		for i := 0; i < len(keys) && len(patterns) > 0; i++ {
			names = append(names, name(keys[i]))
		}
		selector := config.Select(patterns...)
		keys = slices.DeleteFunc(keys, func(k ledger.Key) bool { return !selector.Match(name(k)) })
		return slices.Compact(names)
	}
	n.Inputs = narrow(q.Inputs, func(k ledger.Key) string { return k.Input })
	n.Devices = narrow(q.Devices, func(k ledger.Key) string { return k.Device })
	if len(points) == 0 {
		return n, nil
	}
	roll, err := reader.Readings.LastRoll()
	if err != nil {
		return n, err
	}
	names := map[string]bool{}
	for _, s := range roll {
		if _, selected := slices.BinarySearchFunc(keys, ledger.KeyOf(s), ledger.Key.Compare); selected {
			for _, p := range s.Points {
				names[p.Name] = true
			}
		}
	}
	n.Points = slices.Collect(maps.Keys(names))
	if n.check(api.Selection{}, points) == nil { // which spares reading the whole ledger
		return n, nil
	}
	for _, key := range keys {
		runs, err := l.Runs(key, earliest, latest)
		if err != nil {
			return n, err
		}
		for _, run := range runs {
			for _, name := range run.Layout.Names {
				names[name] = true
			}
		}
	}
	n.Points = slices.Collect(maps.Keys(names))
	return n, nil
}

// AllMatch refuses a flag's pattern that matches none of the names.
func AllMatch(flag, noun string, selector config.Selector, names []string) error {
	slices.Sort(names)
	if misses := selector.Misses(noun, slices.Compact(names)); len(misses) > 0 {
		return wrong("%s %s", flag, misses[0].Message)
	}
	return nil
}
