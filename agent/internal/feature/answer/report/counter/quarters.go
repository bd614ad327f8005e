package counter

import (
	"math"
	"slices"
)

// Quarters fills uses with the consumption of consecutive quarter hours, of which the first
// begins at from. It is NaN where the values do not cover the whole quarter hour. sharedOut has
// the same length, and says where an end of the quarter hour is too far from a value to show a peak,
// or where it holds a step whose use is not known.
func (c *Curve) Quarters(from int64, uses []float64, sharedOut []bool) {
	// An estimated step within one leg is booked as it was measured, and may well be the peak.
	jumps := slices.DeleteFunc(slices.Clone(c.estimated), func(i int) bool {
		return c.nodes[i].leg == c.nodes[i-1].leg
	})

	cursor := nodeCursor{nodes: c.nodes}
	start, startIsFar := cursor.totalAt(from)
	for i := range uses {
		quarterStart := from + int64(i)*quarter
		end, endIsFar := cursor.totalAt(quarterStart + quarter)
		uses[i] = end - start
		if cursor.next < len(c.nodes) && c.nodes[cursor.next].unknown {
			uses[i] = math.NaN()
		}

		for len(jumps) > 0 && c.nodes[jumps[0]].at <= quarterStart {
			jumps = jumps[1:]
		}
		holdsJump := len(jumps) > 0 && c.nodes[jumps[0]-1].at < quarterStart+quarter
		sharedOut[i] = startIsFar || endIsFar || holdsJump

		start = end
		startIsFar = endIsFar
	}
}

// nodeCursor reads a curve's total at times that only go forward.
type nodeCursor struct {
	nodes []node
	// next is the index of the first node at the latest time or after it.
	next int
}

// totalAt returns NaN outside the curve. isFar says that the total is a share of a step longer than a quarter hour.
func (c *nodeCursor) totalAt(t int64) (total float64, isFar bool) {
	for c.next < len(c.nodes) && c.nodes[c.next].at < t {
		c.next++
	}
	switch {
	case c.next == len(c.nodes):
		return math.NaN(), false
	case c.nodes[c.next].at == t:
		return c.nodes[c.next].totalFloat(), false
	case c.next == 0:
		return math.NaN(), false
	}

	before := &c.nodes[c.next-1]
	after := &c.nodes[c.next]
	start := before.totalFloat()
	rise := after.totalFloat() - start
	length := after.at - before.at
	isFar = rise != 0 && length > quarter
	return start + rise*float64(t-before.at)/float64(length), isFar
}
