package summary

import (
	"slices"
	"time"
)

// An outline is a series' cells without their values: the slots, the origins, and where the facts change. The points
// of a device mostly have the same outline, which a block then stores once.
//
// It is made of runs. A run is cells with one interval, grain, facts and origins, whose slots lie on one grid.

// outlineCoder has the state that writing an outline and reading it share.
type outlineCoder struct {
	// next is the slot after the cell before.
	next, interval, collected int64

	runLengths, offsets, intervals, gaps, counts, holes sequence
	originCounts, originSlots, revisions, collectedAt   sequence
}

const grainBits = 2

// fullCount returns how many slots a cell has if it goes on for as long as its grain usually allows.
func fullCount(c *Cell) int64 {
	period := Day
	switch c.Grain {
	case Fine:
		period = Quarter
	case Hours:
		period = int64(time.Hour)
	}
	if c.Interval >= period {
		return 1
	}
	return (Floor(c.First, period)+period-c.First-1)/c.Interval + 1
}

// runLength returns how many of the cells are in the first one's run.
func runLength(cells []Cell) int {
	first := &cells[0]
	for i := 1; i < len(cells); i++ {
		c := &cells[i]
		isAlike := c.Interval == first.Interval && c.Grain == first.Grain && c.Facts == first.Facts
		if !isAlike || (c.First-first.First)%c.Interval != 0 || !slices.Equal(c.Origins, first.Origins) {
			return i
		}
	}
	return len(cells)
}

// writeOutline writes the outline of the cells of a block that begins at start. It calls onRun with each run's facts.
func writeOutline(w *bitWriter, start int64, cells []Cell, onRun func(facts string)) {
	o := outlineCoder{next: start}
	for w.flag(len(cells) > 0) {
		run := cells[:runLength(cells)]
		cells = cells[len(run):]
		onRun(run[0].Facts)
		o.writeRun(w, run)
	}
}

func (o *outlineCoder) writeRun(w *bitWriter, run []Cell) {
	first := &run[0]
	w.unsigned(&o.runLengths, uint64(len(run)))
	w.signed(&o.offsets, first.First-o.next)
	if w.flag(first.Interval != o.interval) {
		w.signed(&o.intervals, first.Interval)
	}
	w.bits(uint64(first.Grain), grainBits)
	o.writeOrigins(w, first)
	o.interval = first.Interval
	o.next = first.First

	for i := range run {
		c := &run[i]
		if w.flag(c.First != o.next) {
			w.unsigned(&o.gaps, uint64((c.First-o.next)/c.Interval-1))
		}
		if w.flag(c.Count != fullCount(c)) {
			w.unsigned(&o.counts, uint64(c.Count-1))
		}
		if c.Grain != Fine {
			w.unsigned(&o.holes, uint64(c.Holes))
		}
		o.next = c.First + c.Count*c.Interval
	}
}

func (o *outlineCoder) writeOrigins(w *bitWriter, c *Cell) {
	if w.flag(slices.Equal(c.Origins, polledOnce)) {
		return
	}
	w.unsigned(&o.originCounts, uint64(len(c.Origins)))
	for i, origin := range c.Origins {
		if i > 0 {
			w.signed(&o.originSlots, (origin.From-c.First)/c.Interval)
		}
		w.unsigned(&o.revisions, uint64(origin.Revision))
		w.flag(origin.Imported)
		w.signed(&o.collectedAt, origin.Collected-o.collected)
		o.collected = origin.Collected
	}
}

// readOutline appends the cells of an outline. It calls nextFacts for each run.
func readOutline(cells []Cell, r *bitReader, start int64, nextFacts func() string) []Cell {
	o := outlineCoder{next: start}
	for r.flag() {
		cells = o.readRun(cells, r, nextFacts())
	}
	return cells
}

func (o *outlineCoder) readRun(cells []Cell, r *bitReader, facts string) []Cell {
	length := r.length(&o.runLengths)
	o.next += r.signed(&o.offsets)
	if r.flag() {
		o.interval = r.signed(&o.intervals)
	}
	if o.interval <= 0 {
		r.fail()
		return cells
	}
	grain := Grain(r.bits(grainBits))
	origins := o.readOrigins(r)

	for range length {
		cells = append(cells, Cell{First: o.next, Interval: o.interval, Grain: grain, Facts: facts, Origins: origins})
		c := &cells[len(cells)-1]
		if r.flag() {
			c.First += (int64(r.unsigned(&o.gaps)) + 1) * c.Interval
		}
		if r.flag() {
			c.Count = int64(r.unsigned(&o.counts)) + 1
		} else {
			c.Count = fullCount(c)
		}
		if grain != Fine {
			c.Holes = int64(r.unsigned(&o.holes))
		}
		o.next = c.First + c.Count*c.Interval
	}
	return cells
}

func (o *outlineCoder) readOrigins(r *bitReader) []Origin {
	if r.flag() {
		return polledOnce
	}
	var origins []Origin
	for i := range r.length(&o.originCounts) {
		var origin Origin
		if i > 0 {
			origin.From = o.next + r.signed(&o.originSlots)*o.interval
		}
		origin.Revision = int(r.unsigned(&o.revisions))
		origin.Imported = r.flag()
		o.collected += r.signed(&o.collectedAt)
		origin.Collected = o.collected
		origins = append(origins, origin)
	}
	return origins
}
