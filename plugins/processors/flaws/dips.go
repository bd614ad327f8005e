package flaws

// A dip is a stretch whose signal is much lower than that of the rope in view
// around it. Dips divide the rope into parts that are searched and checked apart.
const (
	// A dip is compared with the liveliest part of this length.
	referenceMM = 300
	// Dips that are this close are one, since a break in a dip interrupts it.
	islandMM = 100
	// A dip takes this many more cells at each end, where the signal can jump.
	dipPadCells = 2
	// A channel that has no more noise than this, in steps of the converter, can be dead.
	deadSteps = 3
	// A level that others are compared with is measured over at least this many blocks.
	minBlocks = 3
	// A window that looks for a dip moves on by this part of its length.
	stepsPerWindow = 4
)

// profile is a measure of the signal, such as its noise, for each block of some cells.
type profile struct {
	first, block int // the first cell, and the cells in a block
	values       []float64
	scratch      []float64
}

// measure fills the profile from the values of some cells, of which the first has this number.
func (p *profile) measure(cells []float64, first, block int, measure func([]float64) float64) {
	p.first = first
	p.block = block
	p.values = p.values[:0]
	blocks := max(1, len(cells)/block)
	for i := range blocks - 1 {
		p.values = append(p.values, measure(cells[i*block:(i+1)*block]))
	}
	p.values = append(p.values, measure(cells[(blocks-1)*block:]))
}

// medianOver returns the median over the blocks of some cells, which flaws do not move.
func (p *profile) medianOver(s span) float64 {
	from := min(max(s.from-p.first, 0)/p.block, len(p.values)-1)
	to := min((s.to-p.first+p.block-1)/p.block, len(p.values))
	p.scratch = appendKnown(p.scratch[:0], p.values[from:to])
	return median(p.scratch)
}

// maxLevel returns the highest level of any part of s that has count cells.
func (p *profile) maxLevel(s span, count int) float64 {
	count = max(count, minBlocks*p.block)
	top := p.medianOver(span{from: max(s.from, s.to-count), to: s.to})
	for from := s.from; from+count < s.to; from += count {
		top = max(top, p.medianOver(span{from: from, to: from + count}))
	}
	return top
}

// lowWindows returns the stretches of s that are covered by windows that pass a
// test. The windows double in length, from shortest up to longest cells.
func lowWindows(s span, shortest, longest int, isLow func(window span) bool) []span {
	var low []span
	for length := shortest; length <= min(longest, s.length()); length *= 2 {
		stride := max(1, length/stepsPerWindow)
		for from := s.from; from < s.to-length+stride; from += stride {
			start := min(from, s.to-length)
			window := span{from: start, to: start + length}
			if isLow(window) {
				low = append(low, window)
			}
		}
	}
	return joinSpans(low, 0)
}

// likeliestEdge walks from a cell inside a dip toward a limit, and returns the dip's
// last cell. The evidence is how much likelier a cell is to belong to the dip than
// not, as a logarithm.
func likeliestEdge(inside, limit int, evidence func(i int) float64) int {
	direction := 1
	if limit < inside {
		direction = -1
	}

	edge := inside
	var sum, best float64
	for i := inside; i != limit; {
		i += direction
		if e := evidence(i); isKnown(e) {
			sum += e
		}
		if sum > best {
			best = sum
			edge = i
		}
	}
	return edge
}

// part is a stretch that is either one dip, or has none.
type part struct {
	span
	dip bool
}

// divide cuts s into parts at the edges of its dips.
func (v *view) divide(s span, dips []span) []part {
	var parts []part
	at := s.from
	for _, dip := range joinSpans(dips, v.cellsIn(islandMM)) {
		dip = dip.widened(dipPadCells).within(s)
		// A few cells between a dip and an end say nothing of the signal.
		if dip.from-s.from < v.cellsIn(jumpMM) {
			dip.from = s.from
		}
		if s.to-dip.to < v.cellsIn(jumpMM) {
			dip.to = s.to
		}
		if dip.from > at {
			parts = append(parts, part{span: span{from: at, to: dip.from}})
		}
		parts = append(parts, part{span: dip, dip: true})
		at = dip.to
	}

	if at < s.to {
		parts = append(parts, part{span: span{from: at, to: s.to}})
	}
	return parts
}
