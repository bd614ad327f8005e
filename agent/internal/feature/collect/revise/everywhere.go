package revise

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/merge"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/check"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The methods in this file read one device in this store and all others. They fail unless every store answers.

// RunsElsewhere returns the other stores' runs that have readings in [from, to), cut to it and ordered by their starts.
// They can be folded.
func (r *Reviser) RunsElsewhere(device ledger.Key, from, to time.Time) ([]ledger.Run, error) {
	const requireAll = true
	found, err := r.OtherAgents.Runs([]ledger.Key{device}, from, to, requireAll)
	if err != nil {
		return nil, err
	}
	var runs []ledger.Run
	for _, run := range found[device] {
		run = run.Within(from, to)
		if !run.Outage && run.Slots() > 0 {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b ledger.Run) int { return a.From.Compare(b.From) })
	return runs, nil
}

// WithReadingsElsewhere joins this store's readings in a window with those of the others, slot by slot.
func (r *Reviser) WithReadingsElsewhere(own []*sdk.Reading, window Window) ([]*sdk.Reading, error) {
	theirs, err := r.OtherAgents.Readings([]Window{window})
	if err != nil {
		return nil, err
	}
	all := slices.Concat(own, theirs)
	sortBySlot(all)

	var joined []*sdk.Reading
	for _, versions := range groupBySlot(all) {
		records := make([]sdk.Record, len(versions))
		for i, reading := range versions {
			records[i] = reading
		}
		joined = append(joined, merge.Slot(records)[0].(*sdk.Reading))
	}
	return joined, nil
}

// LastGoodReading returns the last reading before a time in which any store has a point Good. It returns nil if there
// is none, or if it is past the retention.
func (r *Reviser) LastGoodReading(source *sdk.Source, point int, before time.Time) (*sdk.Reading, error) {
	windows, err := Archive{Store: r.Store}.LastGoodSlots(check.Lookup{Source: source, Points: []int{point}, Before: before})
	if err != nil {
		return nil, err
	}
	slot := before.Add(-maxLookBack)
	if len(windows) > 0 {
		slot = windows[0].From
	}
	first, last, err := goodSlotsElsewhere(r, source, point, slot, before)
	isElsewhere := !first.IsZero()
	if err != nil || len(windows) == 0 && !isElsewhere {
		return nil, err
	}
	if isElsewhere {
		slot = last
	}
	return r.readingAt(ledger.KeyOf(source), slot, isElsewhere)
}

// NextGoodReading is [Reviser.LastGoodReading] for the first reading from a time on.
func (r *Reviser) NextGoodReading(source *sdk.Source, point int, from time.Time) (*sdk.Reading, error) {
	windows, err := Archive{Store: r.Store}.NextGoodSlots(source, []int{point}, from, 1)
	if err != nil {
		return nil, err
	}
	slot := from.Add(maxLookBack)
	if len(windows) > 0 {
		slot = windows[0].From
	}
	first, _, err := goodSlotsElsewhere(r, source, point, from, slot.Add(time.Nanosecond))
	isElsewhere := !first.IsZero()
	if err != nil || len(windows) == 0 && !isElsewhere {
		return nil, err
	}
	if isElsewhere {
		slot = first
	}
	return r.readingAt(ledger.KeyOf(source), slot, isElsewhere)
}

// goodSlotsElsewhere returns the first and the last slot in [from, to) in which another store has a point Good, or
// zero times.
func goodSlotsElsewhere(r *Reviser, source *sdk.Source, point int, from, to time.Time) (first, last time.Time, err error) {
	runs, err := r.RunsElsewhere(ledger.KeyOf(source), from, to)
	for run := range ledger.UnfoldWithin(runs, from, to) {
		if !isGoodIn(run, source)(point) {
			continue
		}
		if first.IsZero() || run.From.Before(first) {
			first = run.From
		}
		if run.Last().After(last) {
			last = run.Last()
		}
	}
	return first, last, err
}

func (r *Reviser) readingAt(device ledger.Key, slot time.Time, isElsewhere bool) (*sdk.Reading, error) {
	window := Window{Device: device, From: slot, To: slot.Add(time.Nanosecond)}
	var readings []*sdk.Reading
	err := Archive{Store: r.Store}.Read([]Window{window}, func(reading *sdk.Reading) {
		readings = append(readings, reading)
	})
	if err == nil && isElsewhere {
		readings, err = r.WithReadingsElsewhere(readings, window)
	}
	if err != nil || len(readings) == 0 {
		return nil, err
	}
	return readings[0], nil
}
