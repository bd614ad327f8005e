package flaws

// A dip is a stretch whose signal is much lower than that of the rope in view
// around it. Dips divide the rope into parts that are searched and checked apart.
const (
	// A dip is compared with the stretch of this length that has the strongest signal.
	referenceMM = 300
	// Dips that are this close are joined, since a broken wire inside a dip splits the dip in two.
	dipJoinMM = 100
	// A dip is widened by this many cells at each end, where the signal can jump.
	dipPadCells = 2
	// A channel that has no more noise than this, in steps of the converter, can be dead.
	deadSteps = 3
	// A level that others are compared with is measured over at least this many blocks.
	minBlocks = 3
	// A window that looks for a dip advances by its length divided by this.
	stepsPerWindow = 4
)

// profile is a measure of the signal, such as its noise, for each block of some cells.
type profile struct {
	first, block int // the first cell, and the cells in a block
	values       []float64
	scratch      []float64
}

// measure fills the profile by applying a function to each block of cells. first is the index of cells[0] in
// the view.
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

// medianOver returns the median of the blocks that cover s. Unlike a mean, the median is not affected by
// flaws.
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

// likeliestEdge walks from a cell inside a dip toward limit, and returns the dip's last cell in that
// direction. evidence returns the log-likelihood ratio that a cell belongs to the dip.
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
	for _, dip := range joinSpans(dips, v.cellsIn(dipJoinMM)) {
		dip = dip.widened(dipPadCells).within(s)
		// A few cells between a dip and an end of s are too few to measure, so they join the dip.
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
