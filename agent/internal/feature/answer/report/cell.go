package report

import (
	"cmp"
	"slices"
	"time"
)

// Times are Unix nanoseconds, as in the store.
const (
	quarter = int64(15 * time.Minute)
	day     = int64(24 * time.Hour)
)

func floor(t, step int64) int64 { return t - (t%step+step)%step }

func ceil(t, step int64) int64 { return floor(t+step-1, step) }

// cell sums up one point's consecutive Good slots within one quarter hour.
// Since it says just which slots it stands for, it can be set beside readings
// that arrive when its own are gone.
type cell struct {
	first, interval, count int64
	min, max, sum          float64  // unless the point is a counter
	samples                []sample // if it is
	// facts is what was declared of the point, as JSON. It is empty in a cell from before facts were kept.
	facts string
	// apportioned says that sum is an estimate, since another agent had some of the slots too.
	apportioned bool
}

// sample is a counter's value at a slot.
type sample struct {
	at    int64
	value float64
	// climbed says that samples before this one are left out. None of their steps fell or stood out.
	climbed bool
}

func (c *cell) last() int64 { return c.first + (c.count-1)*c.interval }

func (c *cell) overlaps(first, last int64) bool { return c.first <= last && first <= c.last() }

func (c *cell) contains(other *cell) bool {
	return c.first <= other.first && other.last() <= c.last()
}

// outliving returns the old cells that the fresh ones do not wholly replace.
// Both lists are in order.
func outliving(old, fresh []cell) (kept []cell) {
	for _, c := range old {
		for len(fresh) > 0 && fresh[0].last() < c.first {
			fresh = fresh[1:]
		}
		if len(fresh) == 0 || !fresh[0].contains(&c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// anyOverlaps reports whether one of the cells, which are in order, reaches into a closed range.
func anyOverlaps(cells []cell, first, last int64) bool {
	i, _ := slices.BinarySearchFunc(cells, first, func(c cell, t int64) int { return cmp.Compare(c.last(), t) })
	return i < len(cells) && cells[i].overlaps(first, last)
}
