// Package completeness counts the slots that a device was expected to have, and the Good ones.
// Every command, page and alert that states completeness counts here. docs/completeness.md has the definition.
//
// A [Query] reads a [Track] from each ledger that knows a device, and makes the device's [Slots] of them.
package completeness

import (
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Query selects slots. What is counted at any time does not depend on the period that is selected.
type Query struct {
	From, To, Now time.Time
	// Device selects by present names. A nil Device or Point selects all.
	Device      func(ledger.Key) bool
	Point       func(name string) bool
	Overdue     Overdue
	Corrections Corrections
	// Fleet is nil for a query that reads only some of the stores.
	Fleet *Fleet
	// Zone is the calendar by which missing daily and monthly rows are dated. Nil means UTC.
	Zone *time.Location
	// Outlooks, unless it is nil, splits a run that is not Good by whether backfill can still fill its slots.
	Outlooks func(ledger.Key, ledger.Run) []Stretch
}

func (q Query) selects(key ledger.Key) bool { return q.Device == nil || q.Device(key) }

// Concerns reports whether the records under a name can belong to a selected device. The name
// itself counts too, since whoever merges the tracks may know of other renames.
func (q Query) Concerns(stored ledger.Key) bool {
	return q.selects(stored) || slices.ContainsFunc(q.Corrections.PresentNames(stored), q.selects)
}

// Of returns a device's slots, or nil if the ledger has nothing of it.
func (q Query) Of(l *ledger.Ledger, device ledger.Key) (*Slots, error) {
	return q.join(l, device, nil)
}

// Each yields the slots of the selected devices, in order. It merges the tracks of l with others, which were read from
// other ledgers. l may be nil.
func (q Query) Each(l *ledger.Ledger, others []Track, yield func(*Slots) error) error {
	devices := map[ledger.Key][]Track{}
	if l != nil {
		for _, key := range l.Keys() {
			for _, present := range q.Corrections.PresentNames(key) {
				devices[present] = nil
			}
		}
	}
	for _, t := range others {
		for _, part := range q.Corrections.rename(t) {
			devices[part.Key] = append(devices[part.Key], part)
		}
	}

	for _, device := range slices.SortedFunc(maps.Keys(devices), ledger.Key.Compare) {
		if !q.selects(device) {
			continue
		}
		slots, err := q.join(l, device, devices[device])
		if err != nil {
			return err
		}
		if slots == nil {
			continue
		}
		if err := yield(slots); err != nil {
			return err
		}
	}
	return nil
}

// All is [Query.Each], by the devices' names.
func (q Query) All(l *ledger.Ledger, others []Track) (map[ledger.Key]*Slots, error) {
	all := map[ledger.Key]*Slots{}
	err := q.Each(l, others, func(slots *Slots) error {
		all[slots.Key] = slots
		return nil
	})
	return all, err
}

// Tracks returns a ledger's tracks of the selected devices, under their stored names. Another agent passes them to
// [Query.Each] as others.
func (q Query) Tracks(l *ledger.Ledger) ([]Track, error) {
	var tracks []Track
	for _, key := range l.Keys() {
		if !q.Concerns(key) {
			continue
		}
		t, err := q.Track(l, key)
		if err != nil {
			return nil, err
		}
		tracks = append(tracks, t)
	}
	return tracks, nil
}

// join merges a device's tracks in l with the given tracks, which already have its present name, and returns its slots.
func (q Query) join(l *ledger.Ledger, device ledger.Key, tracks []Track) (*Slots, error) {
	var storedNames []ledger.Key
	if l != nil {
		storedNames = q.Corrections.storedNames(device)
	}
	for _, key := range storedNames {
		t, err := q.Track(l, key)
		if err != nil {
			return nil, err
		}
		for _, part := range q.Corrections.rename(t) {
			if part.Key == device {
				tracks = append(tracks, part)
			}
		}
	}

	if len(tracks) == 0 {
		return nil, nil
	}
	return q.slots(q.withLost(exposeSeries(merge(tracks)))), nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
