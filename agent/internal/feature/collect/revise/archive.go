package revise

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxLookBack is how old a value can be and still be worth comparing with.
	maxLookBack = 400 * 24 * time.Hour
	// maxRunsPerSearch ends the search for a point that has never been Good, such
	// as a new one, which would otherwise read the history of every device.
	maxRunsPerSearch = 1400
	// lookupsPerLock is small, since nothing is stored while the ledger is in use.
	lookupsPerLock = 25
	// Windows that are no further apart than maxQueryGap share a query.
	maxQueryGap = 10 * time.Second
)

// Archive finds the stored readings around a time. The ledger says where they
// are, so the cost does not grow with the store.
type Archive struct {
	Store *store.Store
}

// Window is the period [From, To) of one device.
type Window struct {
	Device   ledger.Key
	From, To time.Time
}

func (w Window) contains(t time.Time) bool { return !t.Before(w.From) && t.Before(w.To) }

// LastGood implements [check.Archive]. With an error, it returns what it has found.
func (a Archive) LastGood(lookups []check.Lookup) ([][]host.SlotValue, error) {
	found := make([][]host.SlotValue, len(lookups))
	byDevice := make(map[ledger.Key][]int, len(lookups))
	for i, lookup := range lookups {
		found[i] = make([]host.SlotValue, len(lookup.Source.Points))
		key := ledger.KeyOf(lookup.Source)
		byDevice[key] = append(byDevice[key], i)
	}

	windows, err := a.LastGoodSlots(lookups...)
	if err != nil {
		return found, err
	}
	err = a.Read(windows, func(reading *sdk.Reading) {
		for _, i := range byDevice[ledger.KeyOf(reading.Source)] {
			copyGoodValues(found[i], reading, lookups[i])
		}
	})
	return found, err
}

// copyGoodValues copies into found, by point, those of a reading's values that a lookup asks for.
func copyGoodValues(found []host.SlotValue, reading *sdk.Reading, lookup check.Lookup) {
	if !reading.Slot.Before(lookup.Before) {
		return
	}
	for _, point := range lookup.Points {
		i := check.PointIn(reading.Source, lookup.Source, point)
		if i >= 0 && !reading.Values[i].IsZero() {
			found[point] = host.SlotValue{Slot: reading.Slot, Value: reading.Values[i]}
		}
	}
}

// LastGoodSlots returns the slots in which the lookups' points were last Good, for each lookup the latest first.
func (a Archive) LastGoodSlots(lookups ...check.Lookup) ([]Window, error) {
	var windows []Window
	for chunk := range slices.Chunk(lookups, lookupsPerLock) {
		err := a.Store.Readings.LockLedger(func(l *ledger.Ledger) error {
			for _, lookup := range chunk {
				slots, err := findLastGoodSlots(l, lookup)
				if err != nil {
					return err
				}
				key := ledger.KeyOf(lookup.Source)
				for _, slot := range slots {
					windows = append(windows, Window{Device: key, From: slot, To: slot.Add(time.Nanosecond)})
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return windows, nil
}

func findLastGoodSlots(l *ledger.Ledger, lookup check.Lookup) ([]time.Time, error) {
	if lookup.Shallow {
		return lastReadingSlot(l, lookup)
	}
	return searchBack(l, lookup)
}

// lastReadingSlot uses only the device's last run, which the ledger has in memory.
func lastReadingSlot(l *ledger.Ledger, lookup check.Lookup) ([]time.Time, error) {
	state, err := l.State(ledger.KeyOf(lookup.Source), lookup.Before)
	if err != nil {
		return nil, err
	}
	if state == nil || state.Last == nil {
		return nil, nil
	}

	last := state.Last
	if last.Outage {
		return []time.Time{last.From.Add(-last.Interval)}, nil
	}
	return []time.Time{last.Within(last.From, lookup.Before).Last()}, nil
}

// searchBack stops as soon as it has found each point, which is mostly in the last few runs.
func searchBack(l *ledger.Ledger, lookup check.Lookup) ([]time.Time, error) {
	var slots []time.Time
	missing := slices.Clone(lookup.Points)
	runsRead := 0
	err := l.History(ledger.KeyOf(lookup.Source)).WalkBack(lookup.Before, func(run ledger.Run) bool {
		if lookup.Before.Sub(run.To) > maxLookBack {
			return false
		}
		missingBefore := len(missing)
		missing = slices.DeleteFunc(missing, isGoodIn(run, lookup.Source))
		if len(missing) < missingBefore {
			slots = append(slots, run.Within(run.From, lookup.Before).Last())
		}
		runsRead++
		return len(missing) > 0 && runsRead < maxRunsPerSearch
	})
	return slots, err
}

// isGoodIn returns a test of whether a point of the source is Good in a run. It may have been Good anywhere in a
// counted run, so a search ends there, and finds that the reading is gone.
func isGoodIn(run ledger.Run, source *sdk.Source) func(point int) bool {
	qualities := run.Qualities()
	return func(point int) bool {
		name := source.Points[point].Name
		return (qualities.Point(name) == sdk.Good || run.IsCounted()) && slices.Contains(run.Layout.Names, name)
	}
}

// NextGoodSlots returns the first count slots from a time on in which any of the points is Good.
func (a Archive) NextGoodSlots(source *sdk.Source, points []int, from time.Time, count int64) ([]Window, error) {
	key := ledger.KeyOf(source)
	var windows []Window
	err := a.Store.Readings.LockLedger(func(l *ledger.Ledger) error {
		windows = nil
		left := count
		runsRead := 0
		return l.History(key).Walk(from, from.Add(maxLookBack), func(run ledger.Run) bool {
			run = run.Within(from, run.To)
			slots := min(run.Slots(), left)
			if slots > 0 && slices.ContainsFunc(points, isGoodIn(run, source)) {
				to := run.From.Add(time.Duration(slots) * run.Interval)
				windows = append(windows, Window{Device: key, From: run.From, To: to})
				left -= slots
			}
			runsRead++
			return left > 0 && runsRead < maxRunsPerSearch
		})
	})
	return windows, err
}

// Read yields the readings in the windows, in the order of their slots. Windows
// that are close share a query, so it can yield a few from between them too.
func (a Archive) Read(windows []Window, yield func(*sdk.Reading)) error {
	return readAround(a.Store.QueryReadings, windows, func(reading *sdk.Reading) error {
		yield(reading)
		return nil
	})
}

// QueryFunc is [store.Store.QueryReadings], or the like for a store that is only read.
type QueryFunc func(store.Query, func(sdk.Record) error) error

// ReadWindows yields the readings in the windows and no others, in the order of their slots.
func ReadWindows(query QueryFunc, windows []Window, yield func(*sdk.Reading) error) error {
	byDevice := map[ledger.Key][]Window{}
	for _, window := range windows {
		byDevice[window.Device] = append(byDevice[window.Device], window)
	}
	return readAround(query, windows, func(reading *sdk.Reading) error {
		hasSlot := func(w Window) bool { return w.contains(reading.Slot) }
		if !slices.ContainsFunc(byDevice[ledger.KeyOf(reading.Source)], hasSlot) {
			return nil
		}
		return yield(reading)
	})
}

func readAround(query QueryFunc, windows []Window, yield func(*sdk.Reading) error) error {
	for next := range queriesFor(windows) {
		if err := query(next, onlyReadings(yield)); err != nil {
			return fmt.Errorf("reading stored values to compare with: %w", err)
		}
	}
	return nil
}

// queriesFor yields, in order, the queries that cover some windows.
func queriesFor(windows []Window) iter.Seq[store.Query] {
	return func(yield func(store.Query) bool) {
		left := slices.SortedFunc(slices.Values(windows), func(a, b Window) int { return a.From.Compare(b.From) })
		for len(left) > 0 {
			query, covered := queryForFirst(left)
			left = left[covered:]
			if !yield(query) {
				return
			}
		}
	}
}

// queryForFirst returns a query for the first of some sorted windows and those
// that follow it closely, and how many windows that covers.
func queryForFirst(windows []Window) (query store.Query, covered int) {
	devices := map[ledger.Key]bool{}
	query = store.Query{
		From:   windows[0].From,
		To:     windows[0].To,
		Source: func(source *sdk.Source) bool { return devices[ledger.KeyOf(source)] },
	}
	for _, window := range windows {
		if window.From.After(query.To.Add(maxQueryGap)) {
			break
		}
		devices[window.Device] = true
		if window.To.After(query.To) {
			query.To = window.To
		}
		covered++
	}
	return query, covered
}

// onlyReadings passes on the records of a query that are readings and occupy a slot. It leaves out
// outages, and readings that were taken while the clock was wrong.
func onlyReadings(yield func(*sdk.Reading) error) func(sdk.Record) error {
	return func(record sdk.Record) error {
		reading, ok := record.(*sdk.Reading)
		if !ok || reading.Revision == 0 {
			return nil
		}
		return yield(reading)
	}
}
