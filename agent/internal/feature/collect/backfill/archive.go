package backfill

import (
	"fmt"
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
	// maxRunsPerRead ends the search for a point that has never been Good, such
	// as a new one, which would otherwise read the history of every device.
	maxRunsPerRead = 1024
)

// Archive finds the stored readings around a time. The ledger says where they
// are, so the cost does not grow with the store.
type Archive struct{ Store *store.Store }

// window is a half-open period of one device.
type window struct {
	key      ledger.Key
	from, to time.Time
}

// LastGood implements [check.Archive]. With an error, it returns what it has found.
func (a Archive) LastGood(lookups []check.Lookup) ([][]host.SlotValue, error) {
	found := make([][]host.SlotValue, len(lookups))
	byKey := make(map[ledger.Key][]int, len(lookups))
	for i, lookup := range lookups {
		found[i] = make([]host.SlotValue, len(lookup.Source.Points))
		key := ledger.KeyOf(lookup.Source)
		byKey[key] = append(byKey[key], i)
	}
	windows, err := a.lastGoodSlots(lookups)
	if err != nil {
		return found, err
	}
	err = a.read(windows, func(r *sdk.Reading) {
		for _, i := range byKey[ledger.KeyOf(r.Source)] {
			lookup := lookups[i]
			for _, point := range lookup.Points {
				at := check.PointIn(r.Source, lookup.Source, point)
				if at >= 0 && !r.Values[at].IsZero() && r.Slot.Before(lookup.Before) {
					found[i][point] = host.SlotValue{Slot: r.Slot, Value: r.Values[at]}
				}
			}
		}
	})
	return found, err
}

// lastGoodSlots returns the slots in which the lookups' points were last Good, for each the latest first.
func (a Archive) lastGoodSlots(lookups []check.Lookup) ([]window, error) {
	// Nothing is stored while the ledger is in use.
	const lookupsPerTurn = 25
	var windows []window
	for chunk := range slices.Chunk(lookups, lookupsPerTurn) {
		err := a.Store.Ledger(func(l *ledger.Ledger) error {
			for _, lookup := range chunk {
				search := searchBack
				if lookup.Shallow {
					search = lastReadingSlot
				}
				slots, err := search(l, lookup)
				if err != nil {
					return err
				}
				for _, slot := range slots {
					windows = append(windows, window{ledger.KeyOf(lookup.Source), slot, slot.Add(1)})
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

// lastReadingSlot uses only the device's last run, which the ledger has in memory.
func lastReadingSlot(l *ledger.Ledger, lookup check.Lookup) ([]time.Time, error) {
	state, err := l.State(ledger.KeyOf(lookup.Source), lookup.Before)
	if state == nil || state.Last == nil {
		return nil, err
	}
	last := state.Last
	if last.Outage {
		return []time.Time{last.From.Add(-last.Interval)}, err
	}
	return []time.Time{last.Within(last.From, lookup.Before).Last()}, err
}

// searchBack reads ever more of the ledger, since most searches end in the last few runs.
func searchBack(l *ledger.Ledger, lookup check.Lookup) ([]time.Time, error) {
	var slots []time.Time
	missing := slices.Clone(lookup.Points)
	to := lookup.Before
	for limit := 4; len(missing) > 0 && limit <= maxRunsPerRead; limit *= 4 {
		runs, err := l.RunsBefore(ledger.KeyOf(lookup.Source), to, limit)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			if lookup.Before.Sub(run.To) > maxLookBack {
				return slots, nil
			}
			wanted := len(missing)
			missing = slices.DeleteFunc(missing, goodIn(run, lookup.Source))
			if len(missing) < wanted {
				slots = append(slots, run.Within(run.From, to).Last())
			}
			to = run.From
		}
		if len(runs) < limit {
			break
		}
	}
	return slots, nil
}

// goodIn returns a test of whether a point of the source is Good in a run.
func goodIn(run ledger.Run, source *sdk.Source) func(point int) bool {
	qualities := run.Qualities()
	return func(point int) bool {
		name := source.Points[point].Name
		return qualities.Point(name) == sdk.Good && slices.Contains(run.Layout.Names, name)
	}
}

// nextGoodSlots returns the first count slots from a time on in which any of the points is Good.
func (a Archive) nextGoodSlots(source *sdk.Source, points []int, from time.Time, count int64) ([]window, error) {
	key := ledger.KeyOf(source)
	var runs []ledger.Run
	err := a.Store.Ledger(func(l *ledger.Ledger) error {
		found, err := l.Runs(key, from, from.Add(maxLookBack))
		runs = slices.Clone(found)
		return err
	})
	var windows []window
	for _, run := range runs {
		run = run.Within(from, run.To)
		slots := min(run.Slots(), count)
		if slots > 0 && slices.ContainsFunc(points, goodIn(run, source)) {
			windows = append(windows, window{key, run.From, run.From.Add(time.Duration(slots) * run.Interval)})
			count -= slots
		}
	}
	return windows, err
}

// read yields the readings in the windows, in the order of their slots. Windows
// that are close share a query, so it can yield a few from between them too.
func (a Archive) read(windows []window, yield func(*sdk.Reading)) error {
	const near = 10 * time.Second
	reader := a.Store.Reader()
	defer reader.Close()
	windows = slices.SortedFunc(slices.Values(windows), func(a, b window) int { return a.from.Compare(b.from) })
	for len(windows) > 0 {
		keys := map[ledger.Key]bool{}
		q := store.Query{
			From:   windows[0].from,
			To:     windows[0].to,
			Source: func(s *sdk.Source) bool { return keys[ledger.KeyOf(s)] },
		}
		for len(windows) > 0 && !windows[0].from.After(q.To.Add(near)) {
			keys[windows[0].key] = true
			if windows[0].to.After(q.To) {
				q.To = windows[0].to
			}
			windows = windows[1:]
		}
		err := reader.Query(q, func(record sdk.Record) error {
			if r, ok := record.(*sdk.Reading); ok && r.Revision > 0 {
				yield(r)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("reading stored values to compare with: %w", err)
		}
	}
	return nil
}
