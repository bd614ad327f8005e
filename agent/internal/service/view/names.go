package view

import (
	"maps"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// CheckNamesWithCopies refuses a name or glob that matches nothing which the folder's store or any of its copies has
// ever had. Otherwise a typo in one of several names would silently leave a meter out.
func CheckNamesWithCopies(f Folder, selection api.Selection) error {
	read := func(reader *store.Reader) (Names, error) { return storedNames(reader, selection, nil) }
	names, err := readResult(f, read)
	if err != nil || names.check(selection, nil) == nil {
		return err
	}

	held, err := copies.List(f.Settings().DataDir)
	if err != nil {
		return err
	}
	for _, info := range held {
		folder, err := f.Copy(info.Store)
		if err != nil {
			return err
		}
		more, err := readResult(folder, read)
		if err != nil {
			return err
		}
		names = names.with(more)
	}
	return names.check(selection, nil)
}

// checkAllMatch refuses a flag's pattern that matches none of the names.
func checkAllMatch(flag, noun string, selector config.Selector, names []string) error {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if misses := selector.Misses(noun, names); len(misses) > 0 {
		return api.WrongCallf("%s %s", flag, misses[0].Message)
	}
	return nil
}

// Names is what the patterns of a selection are checked against: all inputs, the devices of
// the selected inputs, and the points of the selected devices. A list is empty if it has no pattern to check.
type Names struct {
	Inputs  []string
	Devices []string
	Points  []string
}

func (n Names) with(other Names) Names {
	return Names{
		Inputs:  append(n.Inputs, other.Inputs...),
		Devices: append(n.Devices, other.Devices...),
		Points:  append(n.Points, other.Points...),
	}
}

func (n Names) check(selection api.Selection, points []string) error {
	levels := []struct {
		flag, noun      string
		patterns, names []string
	}{
		{flag: "--input", noun: "polled input", patterns: selection.Inputs, names: n.Inputs},
		{flag: "--device", noun: "device", patterns: selection.Devices, names: n.Devices},
		{flag: "--point", noun: "point", patterns: points, names: n.Points},
	}
	scope := "in the store"
	for _, level := range levels {
		if len(level.patterns) == 0 {
			continue
		}
		if err := checkAllMatch(level.flag, level.noun+" "+scope, config.Select(level.patterns...), level.names); err != nil {
			return err
		}
		scope = "of " + strings.Join(level.patterns, " or ")
	}
	return nil
}

// storedNames is [namesInLedger], but does not open the ledger if there is nothing to check.
func storedNames(reader *store.Reader, selection api.Selection, points []string) (Names, error) {
	if len(selection.Inputs)+len(selection.Devices)+len(points) == 0 {
		return Names{}, nil
	}
	var names Names
	err := reader.Readings.Ledger(func(l *ledger.Ledger) error {
		var err error
		names, err = namesInLedger(reader, l, selection, points)
		return err
	})
	return names, err
}

func namesInLedger(reader *store.Reader, l *ledger.Ledger, selection api.Selection, points []string) (Names, error) {
	var names Names
	keys := l.Keys()
	names.Inputs, keys = narrowKeys(keys, selection.Inputs, func(key ledger.Key) string { return key.Input })
	names.Devices, keys = narrowKeys(keys, selection.Devices, func(key ledger.Key) string { return key.Device })
	if len(points) == 0 {
		return names, nil
	}

	var err error
	names.Points, err = pointNames(reader, l, keys, points)
	return names, err
}

// narrowKeys returns the names that the patterns choose among, and the keys that they select.
func narrowKeys(keys []ledger.Key, patterns []string, nameOf func(ledger.Key) string) ([]string, []ledger.Key) {
	if len(patterns) == 0 {
		return nil, keys
	}
	var names []string
	for _, key := range keys {
		names = append(names, nameOf(key))
	}
	selector := config.Select(patterns...)
	selected := slices.DeleteFunc(keys, func(key ledger.Key) bool { return !selector.Match(nameOf(key)) })
	return slices.Compact(names), selected
}

// pointNames returns the point names of the devices with these sorted keys. If the devices' current points match every
// pattern, it returns only those, which avoids reading the whole ledger.
func pointNames(reader *store.Reader, l *ledger.Ledger, keys []ledger.Key, patterns []string) ([]string, error) {
	roll, err := reader.Readings.LastRoll()
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for _, source := range roll {
		if _, ok := slices.BinarySearchFunc(keys, ledger.KeyOf(source), ledger.Key.Compare); !ok {
			continue
		}
		for _, point := range source.Points {
			found[point.Name] = true
		}
	}
	present := slices.Sorted(maps.Keys(found))
	if len(config.Select(patterns...).Misses("point", present)) == 0 {
		return present, nil
	}

	for _, key := range keys {
		err := l.History(key).WalkFolded(earliest, latest, func(run ledger.Run) bool {
			for _, name := range run.Layout.Names {
				found[name] = true
			}
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.Collect(maps.Keys(found)), nil
}

// selectExactly selects one device, even if its name has the characters of a glob.
func selectExactly(input, device string) api.Selection {
	return api.Selection{Inputs: []string{glob.QuoteMeta(input)}, Devices: []string{glob.QuoteMeta(device)}}
}

// findSource returns the source of that name, or nil.
func findSource(sources []*sdk.Source, name api.Device) *sdk.Source {
	for _, source := range sources {
		if api.DeviceOf(source) == name {
			return source
		}
	}
	return nil
}

// CheckFetched refuses a pattern of a backfill that matched no device. The backfill itself fails only if no pattern
// did.
func CheckFetched(selection api.Selection, result api.BackfillResult) error {
	var inputs, devices []string
	for _, fetched := range result.Devices {
		inputs = append(inputs, fetched.Input)
		devices = append(devices, fetched.Device.Device)
	}
	if err := checkAllMatch("--input", "selected input that has a log", config.Select(selection.Inputs...), inputs); err != nil {
		return err
	}
	return checkAllMatch("--device", "selected device that keeps a log", config.Select(selection.Devices...), devices)
}
