// Package ledger knows what became of every slot of every device. It keeps
// runs of equal quality, so a healthy device costs a few bytes.
//
// The ledger is a function of the store's records, taken in order. It is saved
// now and then with the position that it has reached, and whoever opens it
// applies the records after that.
//
// Start with [Run], [Ledger.Add] and [History]. roll.go has the devices that must have a record for each slot.
//
// A device's runs are in ledger.db, packed in chunks that divide all time among them (chunk.go, encoding.go, mix.go).
// In memory are only patches, which lie over the chunks: the device's latest runs, and the few runs around each change
// since the last save (device.go). coarsen.go gives up old detail, and release.go has the file of format 1.
package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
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
	devices deviceTable
	file    *file
}

// New returns an empty ledger that cannot be saved.
func New() *Ledger {
	f := &file{}
	return &Ledger{file: f, devices: deviceTable{file: f, byKey: map[Key]*device{}, bySource: map[*sdk.Source]*device{}}}
}

// Keys returns every device that the ledger knows, in order.
func (l *Ledger) Keys() []Key { return slices.SortedFunc(maps.Keys(l.devices.byKey), Key.Compare) }

// Add enters a reading or an outage in place of whatever the ledger had
// for its slots. It ignores other records, and readings that have no slot.
func (l *Ledger) Add(record sdk.Record) error {
	switch r := record.(type) {
	case *sdk.Reading:
		row := frame.Row{Source: r.Source, Slot: nanosOf(r.Slot), Revision: r.Revision, Flags: r.Flags, Problems: r.Problems}
		return l.AddRow(&row)
	case *sdk.Outage:
		d := l.devices.ofSource(r.Source)
		o := outcome{interval: int64(r.Source.Interval), quality: r.Quality, reason: r.Reason, outage: true, layout: d.layout}
		from := nanosOf(r.From)
		return d.add(entry{from: from, to: nanosOf(r.To), joined: d.joinsAt(from)}, &o, false)
	}
	return nil
}

// AddRow is [Ledger.Add] for a reading in a frame. It allocates nothing for a slot that continues the device's last run.
func (l *Ledger) AddRow(row *frame.Row) error {
	if row.Flags&sdk.ClockSuspect != 0 {
		return nil
	}
	d := l.devices.ofSource(row.Source)
	o := outcome{interval: int64(row.Source.Interval), quality: sdk.Good, layout: d.layout}
	if len(row.Problems) > 0 {
		o.quality = row.Quality()
		worst := slices.IndexFunc(row.Problems, func(p sdk.Problem) bool { return p.Quality == o.quality })
		o.reason = row.Problems[worst].Reason
		o.points = d.points.textOf(d.layout, row.Problems)
	}
	polled := row.Revision == 1 && row.Flags&(sdk.Backfilled|sdk.Imported) == 0
	return d.add(entry{from: row.Slot, to: row.Slot + o.interval, joined: d.joinsAt(row.Slot)}, &o, polled)
}

// Put enters a plain run of another ledger in place of whatever this one had for its slots.
func (l *Ledger) Put(key Key, run Run) error {
	o := outcome{
		interval: int64(run.Interval),
		quality:  run.Quality,
		outage:   run.Outage,
		points:   run.Points,
		reason:   run.Reason,
		layout:   l.file.layouts.ofNames(run.Layout.Names),
	}
	return l.devices.ofKey(key).add(entry{from: nanosOf(run.From), to: nanosOf(run.To), joined: run.Joined}, &o, false)
}

// Runs returns a device's runs that reach into [from, to), whole and in order. For a long period, use [History.Walk].
func (l *Ledger) Runs(key Key, from, to time.Time) ([]Run, error) {
	var runs []Run
	err := l.History(key).Walk(from, to, func(run Run) bool {
		runs = append(runs, run)
		return true
	})
	return runs, err
}

// RunsBefore returns at most limit of a device's runs that start before a time, the latest first.
func (l *Ledger) RunsBefore(key Key, t time.Time, limit int) ([]Run, error) {
	var runs []Run
	err := l.History(key).WalkBack(t, func(run Run) bool {
		runs = append(runs, run)
		return len(runs) < limit
	})
	return runs, err
}

// RunsAround returns, in order, a device's runs that start in [from, to),
// and up to margin more on each side. The margin must be at least 1.
func (l *Ledger) RunsAround(key Key, from, to time.Time, margin int) ([]Run, error) {
	folded, err := l.History(key).Folded(from, to, margin)
	runs := make([]Run, 0, len(folded))
	for _, run := range folded {
		runs = slices.AppendSeq(runs, run.Unfold())
	}
	return runs, err
}

// Taken reports whether the device has a reading for this slot, or, from a
// time when its interval was shorter, for any slot that starts within it.
func (l *Ledger) Taken(s *sdk.Source, slot time.Time) (bool, error) {
	return l.RowTaken(&frame.Row{Source: s, Slot: nanosOf(slot)})
}

// RowTaken is [Ledger.Taken] for the slot of a reading in a frame.
func (l *Ledger) RowTaken(row *frame.Row) (bool, error) {
	d := l.devices.find(row.Source)
	if d == nil {
		return false, nil
	}
	if last := d.last(); last == nil || last.to <= row.Slot {
		return false, nil
	}

	taken := false
	end := row.Slot + int64(row.Source.Interval)
	err := d.walk(row.Slot, end, func(e entry) bool {
		rest := e.cutFrom(row.Slot)
		taken = !e.outage && rest.from < min(end, rest.to)
		return !taken
	})
	return taken, err
}

// Clip returns the parts of an outage whose slots have no record yet.
func (l *Ledger) Clip(o *sdk.Outage) ([]*sdk.Outage, error) {
	runs, err := l.Runs(KeyOf(o.Source), o.From, o.To)
	if err != nil {
		return nil, err
	}

	var parts []*sdk.Outage
	schedule := Run{From: o.From, Interval: o.Source.Interval}.Schedule()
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
