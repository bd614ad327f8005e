package flaws

import "github.com/rollcall-agent/rollcall/plugins/sdk/findings"

const (
	// A cell is short enough for the narrowest lobe of a 5 mm break.
	cellMM = 0.5
	// Rope is searched a step at a time, with a margin on each side in view.
	stepMM, marginMM = 1000, 500
	// At a halt this much stays held back, since a fault that has only begun cannot be judged.
	haltMarginMM = 25
)

// span is the cells [from, to) of a view.
type span struct{ from, to int }

func (s span) length() int { return s.to - s.from }

func (s span) contains(i int) bool { return i >= s.from && i < s.to }

func (s span) overlaps(other span) bool { return s.within(other).length() > 0 }

// within returns the part of s that lies in another span. Its length is not positive if there is none.
func (s span) within(other span) span {
	return span{max(s.from, other.from), min(s.to, other.to)}
}

// widened returns s with so many more cells on each side.
func (s span) widened(cells int) span { return span{s.from - cells, s.to + cells} }

// view holds the cells of a channel that are being searched, with their margins.
type view struct {
	grid
	cells []cell
	start int64 // the number of cells[0]
	done  int   // how many of them are searched, and kept as a margin

	// These are filled by load, for each cell. A value is NaN where it is not to be
	// trusted, and a reason is empty while nothing speaks against the cell.
	x, noise []float64
	reasons  []findings.Reason

	scratch []float64
}

func (v *view) all() span { return span{0, len(v.cells)} }

// add takes a cell. Once a whole step is in view, it returns where that ends.
func (v *view) add(c cell) (end int, full bool) {
	v.cells = append(v.cells, c)
	if float64(len(v.cells)-v.done)*v.mm < stepMM+marginMM {
		return 0, false
	}
	return len(v.cells) - v.count(marginMM), true
}

// slide drops the cells that are no longer needed when all before end are searched.
func (v *view) slide(end int) {
	drop := max(0, end-v.count(marginMM))
	v.cells = append(v.cells[:0], v.cells[drop:]...)
	v.start += int64(drop)
	v.done = end - drop
}

// reset empties the view. The next cell has this number.
func (v *view) reset(next int64) {
	v.cells = v.cells[:0]
	v.start = next
	v.done = 0
}

func (v *view) load() {
	v.x = sized(v.x, len(v.cells))
	v.noise = sized(v.noise, len(v.cells))
	v.reasons = sized(v.reasons, len(v.cells))
	for i := range v.cells {
		c := &v.cells[i]
		v.x[i] = c.value
		v.noise[i] = c.noise
		v.reasons[i] = c.reason
	}
}

// mark gives a reason to the cells that have a value and no reason yet.
func (v *view) mark(s span, reason findings.Reason) {
	for i := s.from; i < s.to; i++ {
		if v.reasons[i] == "" && known(v.cells[i].value) {
			v.reasons[i] = reason
		}
	}
}

// runs returns the longest stretches of s in which every cell passes a test.
func runs(s span, passes func(i int) bool) []span {
	var found []span
	for i := s.from; i < s.to; i++ {
		from := i
		for i < s.to && passes(i) {
			i++
		}
		if i > from {
			found = append(found, span{from, i})
		}
	}
	return found
}
