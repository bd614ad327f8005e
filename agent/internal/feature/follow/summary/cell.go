package summary

import (
	"cmp"
	"slices"
	"time"
)

// Times and durations in this package are Unix nanoseconds, as in the store.
const (
	Quarter = int64(15 * time.Minute)
	Day     = int64(24 * time.Hour)
)

// Floor rounds t down to a multiple of step, also if t is negative.
func Floor(t, step int64) int64 { return t - (t%step+step)%step }

// Grain says which questions about time a cell can still answer.
type Grain uint8

// The grains, from the finest on. Hours and days are those of the site's calendar when the cell was made.
const (
	// Fine is consecutive Good slots within one quarter hour.
	Fine Grain = iota
	// Quarters is for a counter, whose samples then give its total at every quarter hour.
	Quarters
	// Hours is for another point, whose cell then lies within one hour.
	Hours
	// Days is a cell within one day. A counter's samples then give its total only where days begin.
	Days
)

// Cell summarizes a run of one point's slots within a UTC day. It records which slots it spans, so readings that
// arrive later can be added beside it even after its own readings have been removed.
type Cell struct {
	// The slots are Count in number, Interval apart, from First on. The first and the last have a Good value.
	First, Interval, Count int64
	// Holes is how many of the slots have no Good value. Their places are not kept. It is 0 in a Fine cell.
	Holes int64
	Grain Grain
	// Min, Max and Sum are for a point that is not a counter.
	Min, Max, Sum float64
	// Samples are for a counter. See [CellMaker] for which values are kept.
	Samples []Sample
	// Facts is the point's [Facts], encoded. It is empty in a cell from before facts were kept.
	Facts string
	// Origins are in order, and may be shared with other cells. A cell from before origins were kept has none.
	Origins []Origin
	// Adopted is when the cell's store adopted its quarter hour, or 0. It is set by code that combines overlapping
	// cells, and is never stored.
	Adopted int64
	// Apportioned says that Sum is an estimate, because some of the cell's slots were assigned to another cell. It is
	// set by code that combines overlapping cells, and is never stored.
	Apportioned bool
}

// Sample is a counter's value at a slot.
type Sample struct {
	At    int64
	Value float64
	// Climbed says that samples just before this one were left out. The counter neither fell nor rose unusually among
	// them.
	Climbed bool
}

// Last returns the cell's last slot.
func (c *Cell) Last() int64 { return c.First + (c.Count-1)*c.Interval }

// Good returns how many of the cell's slots have a Good value.
func (c *Cell) Good() int64 { return c.Count - c.Holes }

// Overlaps reports whether the cell reaches into the closed range [first, last].
func (c *Cell) Overlaps(first, last int64) bool { return c.First <= last && first <= c.Last() }

func (c *Cell) contains(other *Cell) bool {
	return c.First <= other.First && other.Last() <= c.Last()
}

// notReplaced returns the old cells that the fresh ones do not wholly replace. Both lists are in order.
func notReplaced(old, fresh []Cell) []Cell {
	var kept []Cell
	for _, c := range old {
		for len(fresh) > 0 && fresh[0].Last() < c.First {
			fresh = fresh[1:]
		}
		if len(fresh) == 0 || !fresh[0].contains(&c) && !c.isRestoredBy(fresh) {
			kept = append(kept, c)
		}
	}
	return kept
}

// isRestoredBy reports whether c is coarse, and fresh cells have its first and last slot and as many values in between.
// None of the fresh cells ends before c.
func (c *Cell) isRestoredBy(fresh []Cell) bool {
	if c.Grain == Fine || fresh[0].First > c.First {
		return false
	}
	var values int64
	for i := range fresh {
		f := &fresh[i]
		if f.First > c.Last() || f.Interval != c.Interval {
			return false
		}
		values += (min(f.Last(), c.Last())-max(f.First, c.First))/c.Interval + 1
		if f.Last() >= c.Last() {
			return values >= c.Good()
		}
	}
	return false
}

// anyOverlaps reports whether one of the cells, which are in order, reaches into the closed range [first, last].
func anyOverlaps(cells []Cell, first, last int64) bool {
	i, _ := slices.BinarySearchFunc(cells, first, func(c Cell, t int64) int { return cmp.Compare(c.Last(), t) })
	return i < len(cells) && cells[i].Overlaps(first, last)
}
