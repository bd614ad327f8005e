package ledger

import (
	"cmp"
	"database/sql"
	"slices"
	"sort"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// readAhead is how many entries after a change are loaded with it, since the next record is likely to follow it.
	readAhead = 8
	// A patch is halved at maxPatchEntries, so that the cost of a change does not depend on the order of the records.
	maxPatchEntries = 256
)

// deviceTable has a ledger's devices.
type deviceTable struct {
	file  *file
	all   []*device // in the order of their ids
	byKey map[Key]*device
	// bySource has each device under its last source, which is quicker to look up than three names.
	bySource map[*sdk.Source]*device
}

func (t *deviceTable) add(d *device) {
	d.file = t.file
	t.all = append(t.all, d)
	t.byKey[d.key] = d
}

// ofKey returns the device with a key, and adds it if it is new.
func (t *deviceTable) ofKey(key Key) *device {
	if d := t.byKey[key]; d != nil {
		return d
	}
	d := &device{key: key, id: 1, tail: patch{start: beginningOfTime, stop: endOfTime}, changed: true, isNew: true}
	if len(t.all) > 0 {
		d.id = t.all[len(t.all)-1].id + 1
	}
	t.add(d)
	return d
}

// ofSource is ofKey, and also sets the device's layout.
func (t *deviceTable) ofSource(source *sdk.Source) *device {
	if d := t.bySource[source]; d != nil {
		return d
	}
	d := t.ofKey(KeyOf(source))
	delete(t.bySource, d.source)
	t.bySource[source] = d
	d.source = source
	d.layout = t.file.layouts.ofSource(source)
	return d
}

// find returns nil for a device that the ledger does not know.
func (t *deviceTable) find(source *sdk.Source) *device {
	if d := t.bySource[source]; d != nil {
		return d
	}
	return t.byKey[KeyOf(source)]
}

// withID returns nil if there is no such device.
func (t *deviceTable) withID(id int64) *device {
	i, found := slices.BinarySearchFunc(t.all, id, func(d *device, id int64) int { return cmp.Compare(d.id, id) })
	if !found {
		return nil
	}
	return t.all[i]
}

// patch is all the entries of the time [start, stop), whatever the file has for it. No run crosses its ends.
type patch struct {
	start, stop int64
	entries     []entry
}

// hasNeighboursOf reports whether the patch has the runs on both sides of [from, to), which a change there can join.
func (p *patch) hasNeighboursOf(from, to int64) bool {
	if len(p.entries) == 0 {
		return p.start == beginningOfTime && p.stop == endOfTime
	}
	hasEarlier := p.start == beginningOfTime || p.entries[0].from < from
	hasLater := p.stop == endOfTime || p.entries[len(p.entries)-1].lastRun().from >= to
	return hasEarlier && hasLater
}

// within returns a copy of the part of the patch that lies in [start, stop).
func (p *patch) within(start, stop int64) patch {
	part := patch{start: max(p.start, start), stop: min(p.stop, stop)}
	for _, e := range p.entries[firstEndingAfter(p.entries, part.start):] {
		if e.from >= part.stop {
			break
		}
		e = e.cutFrom(part.start).cutBefore(part.stop)
		if e.every == 0 {
			e.to = min(e.to, part.stop)
		}
		if e.from < e.to {
			part.entries = append(part.entries, e)
		}
	}
	return part
}

// device is what the ledger has in memory of one device.
type device struct {
	// tail has the latest entries, and always the last. patches has the changes before it since the last save, in order.
	tail    patch
	patches []patch

	// layout is that of source, the source of the last record.
	source *sdk.Source
	layout *Layout
	// good and other are the last outcomes, which further entries can share.
	good, other *outcome
	points      pointsCache
	// changes counts the records that did more than extend a Good last run.
	changes uint64

	onRoll   bool
	since    int64 // its first slot on this schedule
	schedule clock.Schedule

	key       Key
	id        int64
	file      *file
	inherited []Period
	// chunksEnd is where the last run ended when the tail was last written to the chunks.
	chunksEnd int64
	// releaseRun is the start of the last run, while the runs are still in the table of format 1.
	releaseRun sql.NullInt64

	// These say what has yet to be saved: anything at all, the device's row, its tail, and its inherited periods.
	isNew, changed, tailChanged, inheritedChanged bool
}

// last returns the device's last entry, or nil.
func (d *device) last() *entry {
	if len(d.tail.entries) == 0 {
		return nil
	}
	return &d.tail.entries[len(d.tail.entries)-1]
}

func (d *device) joinsAt(slot int64) bool { return d.onRoll && slot == d.since }

// add enters a run with an outcome, which it does not keep.
func (d *device) add(run entry, o *outcome, polled bool) error {
	if run.from >= run.to {
		return nil
	}
	if last := d.last(); last != nil && last.every == 0 && last.isContinuedBy(run.from, o) {
		last.to = run.to
		d.tailChanged = true
		if o.quality != sdk.Good {
			d.changes++
		}
		return nil
	}

	index := d.patchIndex(run.from)
	if !d.patchAt(index).hasNeighboursOf(run.from, run.to) {
		if err := d.loadPatch(run.from, run.to); err != nil {
			return err
		}
		index = d.patchIndex(run.from)
	}
	run.outcome = d.shared(o)
	p := d.patchAt(index)
	p.entries = insertEntry(p.entries, run, polled)
	d.changes++
	d.tailChanged = true

	if len(p.entries) >= maxPatchEntries {
		middle := p.entries[len(p.entries)/2].from
		head := p.within(p.start, middle)
		*p = p.within(middle, p.stop)
		d.patches = slices.Insert(d.patches, index, head)
	}
	return nil
}

// shared returns a copy of an outcome that entries can keep.
func (d *device) shared(o *outcome) *outcome {
	cached := &d.other
	if o.quality == sdk.Good {
		cached = &d.good
	}
	if *cached == nil || **cached != *o {
		*cached = new(*o)
	}
	return *cached
}

// patchIndex returns the index of the first patch that reaches beyond t. The tail's index follows those of the others.
func (d *device) patchIndex(t int64) int {
	return sort.Search(len(d.patches), func(i int) bool { return d.patches[i].stop > t })
}

func (d *device) patchAt(index int) *patch {
	if index == len(d.patches) {
		return &d.tail
	}
	return &d.patches[index]
}

// loadPatch makes a patch that has the neighbours of [from, to).
func (d *device) loadPatch(from, to int64) error {
	loaded := patch{start: beginningOfTime, stop: endOfTime}
	err := d.eachBackward(from, func(e entry) bool {
		loaded.start = e.from
		return false
	})
	if err != nil {
		return err
	}
	later := 0
	err = d.eachForward(loaded.start, endOfTime, func(e entry) bool {
		if later == readAhead {
			loaded.stop = e.from
			return false
		}
		if e.from >= to {
			later++
		}
		loaded.entries = append(loaded.entries, e)
		return true
	})
	if err != nil {
		return err
	}

	// The new patch has all that the others had of its time, so they are cut back.
	d.patches = append(d.patches, d.tail)
	first := d.patchIndex(loaded.start)
	end := sort.Search(len(d.patches), func(i int) bool { return d.patches[i].start >= loaded.stop })
	pieces := []patch{loaded}
	if first < end && d.patches[first].start < loaded.start {
		pieces = slices.Insert(pieces, 0, d.patches[first].within(beginningOfTime, loaded.start))
	}
	if first < end && d.patches[end-1].stop > loaded.stop {
		pieces = append(pieces, d.patches[end-1].within(loaded.stop, endOfTime))
	}
	all := slices.Replace(d.patches, first, end, pieces...)
	d.tail = all[len(all)-1]
	d.patches = all[:len(all)-1]
	return nil
}
