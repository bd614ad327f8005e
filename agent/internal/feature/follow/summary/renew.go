package summary

import (
	"cmp"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// fits reports whether a series' fresh cells can be put among its old ones.
//
// They cannot if they overlap an old cell that they do not wholly replace, as when retention has removed some of its
// readings. That cell stays. It is added to those to skip, so that new cells are made only of the slots around it.
// A coarse cell reaches beyond the quarter hours that changed, so only a pass over its whole day can replace it.
func (s *seriesCells) fits(p pass, device ledger.Key, old []Cell, r *revisions) bool {
	kept := notReplaced(old, s.cells)
	isInTheWay := func(c Cell) bool {
		isSkipped := slices.ContainsFunc(s.skipped, func(skipped Cell) bool { return skipped.contains(&c) })
		return !isSkipped && anyOverlaps(s.cells, c.First, c.Last())
	}
	if !slices.ContainsFunc(kept, isInTheWay) {
		return true
	}
	isCoarseInTheWay := func(c Cell) bool { return c.Grain != Fine && isInTheWay(c) }
	if p.to-p.from < Day && slices.ContainsFunc(kept, isCoarseInTheWay) {
		s.needsWholeDay = true
		return false
	}
	r.noteKept(device, kept, s.cells)
	s.skip = append(notReplaced(s.skipped, kept), kept...)
	sortCells(s.skip)
	return false
}

// renewCells puts fresh cells among old ones, in the old list's memory.
func renewCells(old, fresh []Cell) []Cell {
	if len(fresh) == 0 {
		return old
	}
	cells := old[:0]
	cells = append(cells, notReplaced(old, fresh)...)
	cells = append(cells, fresh...)
	sortCells(cells)
	return cells
}

// cellsWithin returns the part of a list in order that begins in [from, to).
func cellsWithin(cells []Cell, from, to int64) []Cell {
	return cells[indexOfTime(cells, from):indexOfTime(cells, to)]
}

// indexOfTime returns the index of the first cell that begins at or after a time.
func indexOfTime(cells []Cell, t int64) int {
	i, _ := slices.BinarySearchFunc(cells, t, func(c Cell, t int64) int { return cmp.Compare(c.First, t) })
	return i
}

// keepWithin removes, of the cells from first on, those that do not begin in [from, to).
func keepWithin(cells []Cell, first int, from, to int64) []Cell {
	own := cells[first:]
	start := indexOfTime(own, from)
	end := indexOfTime(own, to)
	if start > 0 {
		copy(own, own[start:end])
	}
	return cells[:first+end-start]
}
