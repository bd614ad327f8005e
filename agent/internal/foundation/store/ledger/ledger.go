// Package ledger knows what became of every slot of every device. It keeps
// runs of equal quality, so a healthy device costs one row.
//
// The ledger is a function of the store's records, taken in order. It is saved
// now and then with the position that it has reached, and whoever opens it
// applies the records after that.
package ledger

import (
	"cmp"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Key names a device.
type Key struct{ Site, Input, Device string }

// KeyOf returns the key of a source.
func KeyOf(s *sdk.Source) Key { return Key{s.Site, s.Input, s.Device} }

// Compare orders keys by site, input and device.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Site, other.Site), cmp.Compare(k.Input, other.Input), cmp.Compare(k.Device, other.Device))
}

// Enrollment is a device on the roll, with the first slot that it is to answer for.
// With no first slot it is a guest, which has records and is not on the roll.
type Enrollment struct {
	Source *sdk.Source
	First  time.Time
	// Owed is for a guest that a reload took off the roll: its last slots, which had no record yet.
	Owed Period
}

// Ledger is not safe for concurrent use.
type Ledger struct {
	db      *sql.DB
	queries sqlite.Prepared
	devices map[Key]*device
	layouts []*Layout // by id; from saved on, they are new
	saved   int

	lastDevice int64 // id
	recalled   []Run // kept for its memory
}

type device struct {
	id       int64
	onRoll   bool
	since    time.Time // its first slot on this schedule
	schedule clock.Schedule
	// recent holds every run that starts at base or later, and always the last one.
	recent []Run
	base   time.Time
	// The saved run before recent, and the saved last one.
	previous, last link

	// The last source seen, and its layout.
	source *sdk.Source
	layout *Layout

	changed, runsChanged bool
}

func (l *Ledger) device(key Key) *device {
	d := l.devices[key]
	if d == nil {
		l.lastDevice++
		d = &device{id: l.lastDevice, base: beginning, changed: true}
		l.devices[key] = d
	}
	return d
}

func (l *Ledger) layout(names []string) *Layout {
	for _, known := range l.layouts {
		if slices.Equal(known.Names, names) {
			return known
		}
	}
	layout := &Layout{Names: names}
	if n := len(l.layouts); n > 0 {
		layout.ID = l.layouts[n-1].ID + 1
	}
	l.layouts = append(l.layouts, layout)
	return layout
}

// Keys returns every device that the ledger knows, in order.
func (l *Ledger) Keys() []Key { return slices.SortedFunc(maps.Keys(l.devices), Key.Compare) }

// Add enters a record, in the stead of whatever the ledger had for its slots.
func (l *Ledger) Add(record sdk.Record) error {
	var source *sdk.Source
	var run Run
	polled := false
	switch r := record.(type) {
	case *sdk.Reading:
		if r.Flags&sdk.ClockSuspect != 0 {
			return nil
		}
		source, run, polled = r.Source, runOfReading(r), r.Revision == 1 && r.Flags&(sdk.Backfilled|sdk.Imported) == 0
	case *sdk.Outage:
		source, run = r.Source, runOfOutage(r)
	default:
		return nil
	}
	d := l.device(KeyOf(source))
	if err := l.recall(d, run.From); err != nil {
		return err
	}
	if d.source != source {
		names := make([]string, len(source.Points))
		for i, p := range source.Points {
			names[i] = p.Name
		}
		d.source = source
		d.layout = l.layout(names)
	}
	run.Layout = d.layout
	run.Joined = d.onRoll && run.From.Equal(d.since)
	if polled {
		d.disprove(run)
	}
	d.recent = insert(d.recent, run)
	d.runsChanged = true
	return nil
}

// Runs returns a device's runs that reach into [from, to), whole and in order.
// The result is valid until the next call to the ledger.
func (l *Ledger) Runs(key Key, from, to time.Time) ([]Run, error) {
	d := l.devices[key]
	if d == nil {
		return nil, nil
	}
	if err := l.recall(d, from); err != nil {
		return nil, err
	}
	first, end := overlapping(d.recent, from, to)
	return d.recent[first:end], nil
}

// Taken reports whether the device has a reading for this slot, or, from a
// time when its interval was shorter, for any slot that starts within it.
func (l *Ledger) Taken(s *sdk.Source, slot time.Time) (bool, error) {
	end := slot.Add(s.Interval)
	runs, err := l.Runs(KeyOf(s), slot, end)
	return slices.ContainsFunc(runs, func(r Run) bool {
		first := r.Schedule().Ceil(slot)
		return !r.Outage && first.Before(end) && first.Before(r.To)
	}), err
}

// Clip returns the parts of an outage whose slots have no record yet.
func (l *Ledger) Clip(o *sdk.Outage) ([]*sdk.Outage, error) {
	runs, err := l.Runs(KeyOf(o.Source), o.From, o.To)
	if err != nil {
		return nil, err
	}
	var parts []*sdk.Outage
	schedule := runOfOutage(o).Schedule()
	from := o.From
	runs = slices.DeleteFunc(slices.Clone(runs), func(r Run) bool { return r.Last().Before(o.From) })
	for _, r := range append(runs, Run{From: o.To, To: o.To}) {
		if from.Before(r.From) {
			part := *o
			part.From, part.To = from, r.From
			parts = append(parts, &part)
		}
		from = schedule.Ceil(r.To)
	}
	return parts, nil
}

// Put enters a run of another ledger, in the stead of whatever this one had for its slots.
func (l *Ledger) Put(key Key, run Run) error {
	d := l.device(key)
	if err := l.recall(d, run.From); err != nil {
		return err
	}
	run.Layout = l.layout(run.Layout.Names)
	d.recent = insert(d.recent, run)
	d.runsChanged = true
	return nil
}
