package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// A cell is short enough for the narrowest lobe of a 5 mm break.
	targetCellMM = 0.5
	// Rope is searched a step at a time, with a margin on each side in view.
	stepMM   = 1000
	marginMM = 500
	// At a halt, this much rope is left unsearched for now, since a fault that has only begun cannot be
	// measured.
	haltMarginMM = 25
)

// view holds the cells of a channel that are being searched, with their margins.
type view struct {
	grid
	cells    []cell
	start    int64 // the number of cells[0]
	searched int   // how many cells at the front are already searched, and kept as a margin

	// These are filled by load, for each cell. A value is NaN where it is not to be
	// trusted, and a reason is empty while nothing has been found wrong with the cell.
	values, noise []float64
	reasons       []findings.Reason

	scratch []float64
}

func (v *view) all() span { return span{from: 0, to: len(v.cells)} }

// add appends a cell. Once a whole step and its margin are in view, it returns the step's end and true.
func (v *view) add(c cell) (end int, full bool) {
	v.cells = append(v.cells, c)
	if float64(len(v.cells)-v.searched)*v.cellMM < stepMM+marginMM {
		return 0, false
	}
	return len(v.cells) - v.cellsIn(marginMM), true
}

// slide drops the cells that are no longer needed when all before end are searched.
func (v *view) slide(end int) {
	drop := max(0, end-v.cellsIn(marginMM))
	v.cells = append(v.cells[:0], v.cells[drop:]...)
	v.start += int64(drop)
	v.searched = end - drop
}

// reset empties the view, which continues at the cell numbered next.
func (v *view) reset(next int64) {
	v.cells = v.cells[:0]
	v.start = next
	v.searched = 0
}

// load fills values, noise and reasons from the cells.
func (v *view) load() {
	v.values = resize(v.values, len(v.cells))
	v.noise = resize(v.noise, len(v.cells))
	v.reasons = resize(v.reasons, len(v.cells))
	for i := range v.cells {
		c := &v.cells[i]
		v.values[i] = c.value
		v.noise[i] = c.noise
		v.reasons[i] = c.reason
	}
}

// markUnsearched gives a reason to the cells that have a value and no reason yet.
func (v *view) markUnsearched(s span, reason findings.Reason) {
	for i := s.from; i < s.to; i++ {
		if v.reasons[i] == "" && isKnown(v.cells[i].value) {
			v.reasons[i] = reason
		}
	}
}

// hide makes the cells of s count as unseen.
func (v *view) hide(s span) {
	for i := s.from; i < s.to; i++ {
		v.values[i] = math.NaN()
		v.noise[i] = math.NaN()
	}
}

// nextPiece returns the first stretch of s that begins and ends with a seen cell
// and has no long hole. It is empty if there is none.
func (v *view) nextPiece(s span) span {
	from := s.from
	for from < s.to && !isKnown(v.values[from]) {
		from++
	}
	to := from
	bridge := v.cellsIn(bridgeMM)
	for i := from; i < s.to && i-to <= bridge; i++ {
		if isKnown(v.values[i]) {
			to = i + 1
		}
	}
	return span{from: from, to: to}
}
