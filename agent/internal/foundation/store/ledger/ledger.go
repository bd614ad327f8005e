// Package ledger knows what became of every slot of every device. It keeps
// runs of equal quality, so a healthy device costs one row.
//
// The ledger is a function of the store's records, taken in order. It is saved
// now and then with the position that it has reached, and whoever opens it
// applies the records after that.
//
// Start with [Run] and [Ledger.Add]. roll.go has the devices that must have a record for each slot, and file.go,
// load.go, loadruns.go and save.go have ledger.db.
package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Key names a device.
type Key struct{ Site, Input, Device string }

// KeyOf returns the key of a source.
func KeyOf(s *sdk.Source) Key { return Key{Site: s.Site, Input: s.Input, Device: s.Device} }

// Compare orders keys by site, input and device.
func (k Key) Compare(other Key) int {
	return cmp.Or(
		cmp.Compare(k.Site, other.Site),
		cmp.Compare(k.Input, other.Input),
		cmp.Compare(k.Device, other.Device),
	)
}

// Period is the time from From up to but not including To.
type Period struct{ From, To time.Time }

// Ledger has each device's latest runs in memory, and reads earlier ones from
// its file when they are needed. It is not safe for concurrent use.
type Ledger struct {
	devices      map[Key]*device
	lastDeviceID int64
	layouts      layoutTable
	file         file
}

// device is what the ledger has in memory of one device.
type device struct {
	id int64

	onRoll   bool
	since    time.Time // its first slot on this schedule
	schedule clock.Schedule

	inherited        []Period
	inheritedChanged bool

	// runs holds every run that starts at loadedFrom or later, but for the skipped ones, and always the last one.
	runs       []Run
	loadedFrom time.Time
	skipped    *savedRuns // nil if there are none
	// beforeLoaded is the saved run just before the runs in memory, and lastSaved is the last run in the file.
	beforeLoaded, lastSaved runRef

	// lastLayout caches the layout of lastSource, so that most records need no search for theirs.
	lastSource *sdk.Source
	lastLayout *Layout

	// changed and runsChanged say whether the device's row, and the rows of its runs, have yet to be saved.
	changed, runsChanged bool
}

func (d *device) allLoaded() bool { return d.loadedFrom.Equal(beginningOfTime) }

// New returns an empty ledger that cannot be saved.
func New() *Ledger { return &Ledger{devices: map[Key]*device{}} }

// device returns the device with a key, and adds it if it is new.
func (l *Ledger) device(key Key) *device {
	d := l.devices[key]
	if d == nil {
		l.lastDeviceID++
		d = &device{id: l.lastDeviceID, loadedFrom: beginningOfTime, changed: true}
		l.devices[key] = d
	}
	return d
}

// Keys returns every device that the ledger knows, in order.
func (l *Ledger) Keys() []Key { return slices.SortedFunc(maps.Keys(l.devices), Key.Compare) }

// Add enters a reading or an outage in place of whatever the ledger had
// for its slots. It ignores other records, and readings that have no slot.
func (l *Ledger) Add(record sdk.Record) error {
	var source *sdk.Source
	var run Run
	polled := false
	switch r := record.(type) {
	case *sdk.Reading:
		if r.Flags&sdk.ClockSuspect != 0 {
			return nil
		}
		source = r.Source
		run = runOfReading(r)
		polled = r.Revision == 1 && r.Flags&(sdk.Backfilled|sdk.Imported) == 0
	case *sdk.Outage:
		source = r.Source
		run = runOfOutage(r)
	default:
		return nil
	}

	d := l.device(KeyOf(source))
	if err := l.loadPeriod(d, run.From, run.To); err != nil {
		return err
	}
	if d.lastSource != source {
		d.lastSource = source
		d.lastLayout = l.layouts.ofSource(source)
	}
	run.Layout = d.lastLayout
	run.Joined = d.onRoll && run.From.Equal(d.since)
	if polled {
		d.endOutageWith(run)
	}
	d.runs = insertRun(d.runs, run)
	d.runsChanged = true
	return nil
}

// endOutageWith shortens an outage in which a slot has now been polled, so that it ends with that slot. This happens
// when the clock had jumped ahead, which recorded the skipped slots as an outage, and has since been set back.
func (d *device) endOutageWith(polled Run) {
	first, end := overlapping(d.runs, polled.From, polled.To)
	if first == end {
		return
	}
	last := &d.runs[end-1]
	if last.Outage && last.Quality == sdk.BadOutOfService && last.To.After(polled.To) {
		last.To = polled.To
	}
}

// Put enters a run of another ledger in place of whatever this one had for its slots.
func (l *Ledger) Put(key Key, run Run) error {
	d := l.device(key)
	if err := l.loadPeriod(d, run.From, run.To); err != nil {
		return err
	}
	run.Layout = l.layouts.ofNames(run.Layout.Names)
	d.runs = insertRun(d.runs, run)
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
	if err := l.loadPeriod(d, from, to); err != nil {
		return nil, err
	}
	first, end := overlapping(d.runs, from, to)
	return d.runs[first:end], nil
}

// Taken reports whether the device has a reading for this slot, or, from a
// time when its interval was shorter, for any slot that starts within it.
func (l *Ledger) Taken(s *sdk.Source, slot time.Time) (bool, error) {
	end := slot.Add(s.Interval)
	runs, err := l.Runs(KeyOf(s), slot, end)
	if err != nil {
		return false, err
	}
	for _, run := range runs {
		first := run.Schedule().Ceil(slot)
		if !run.Outage && first.Before(end) && first.Before(run.To) {
			return true, nil
		}
	}
	return false, nil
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
	for _, run := range runs {
		// After a change of interval, a run's last slot can begin before the outage and end inside it, as an hourly
		// slot at 10:00 does for an outage of minutes from 10:05. That slot is no record for any slot of the outage.
		if run.Last().Before(o.From) {
			continue
		}
		parts = appendPart(parts, o, from, run.From)
		from = schedule.Ceil(run.To)
	}
	return appendPart(parts, o, from, o.To), nil
}

// appendPart appends the part of an outage in [from, to), unless that is empty.
func appendPart(parts []*sdk.Outage, o *sdk.Outage, from, to time.Time) []*sdk.Outage {
	if !from.Before(to) {
		return parts
	}
	part := *o
	part.From = from
	part.To = to
	return append(parts, &part)
}
