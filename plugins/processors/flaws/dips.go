package flaws

import (
	"math"
	"slices"
)

// A dip is a stretch whose signal is much lower than that of the rope in view
// around it. Dips divide the rope into parts that are searched and judged apart.
const (
	// A dip is compared with the liveliest part of this length.
	referenceMM = 300
	// Dips that are this close are one, since a break in a dip interrupts it.
	islandMM = 100
	// A dip takes this many more cells at each end, where the signal can jump.
	dipPadCells = 2
	// A channel that has no more noise than this, in steps of the converter, can be dead.
	deadSteps = 3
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

// over returns the median over the blocks of some cells, which flaws do not move.
func (p *profile) over(s span) float64 {
	from := min(max(s.from-p.first, 0)/p.block, len(p.values)-1)
	to := min((s.to-p.first+p.block-1)/p.block, len(p.values))
	p.scratch = appendKnown(p.scratch[:0], p.values[from:to])
	return median(p.scratch)
}

// liveliest returns the highest level of any part of s that has so many cells.
func (p *profile) liveliest(s span, cells int) float64 {
	cells = max(cells, 3*p.block)
	top := p.over(span{max(s.from, s.to-cells), s.to})
	for from := s.from; from+cells < s.to; from += cells {
		top = max(top, p.over(span{from, from + cells}))
	}
	return top
}

// lowWindows returns the stretches of s that are covered by windows that pass a
// test. The windows have so many cells, twice as many, and so on.
func lowWindows(s span, shortest, longest int, isLow func(window span) bool) []span {
	var low []span
	for length := shortest; length <= min(longest, s.length()); length *= 2 {
		stride := max(1, length/4)
		for from := s.from; from < s.to-length+stride; from += stride {
			start := min(from, s.to-length)
			window := span{start, start + length}
			if isLow(window) {
				low = append(low, window)
			}
		}
	}
	return joinSpans(low, 0)
}

// joinSpans sorts spans, and joins those that have at most so many cells between them.
func joinSpans(spans []span, gap int) []span {
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	joined := spans[:0]
	for _, s := range spans {
		last := len(joined) - 1
		if last >= 0 && s.from <= joined[last].to+gap {
			joined[last].to = max(joined[last].to, s.to)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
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
		if e := evidence(i); known(e) {
			sum += e
		}
		if sum > best {
			best = sum
			edge = i
		}
	}
	return edge
}

// noiseMeter measures the noise of a view's samples.
type noiseMeter struct {
	profile
	sums, counts []float64 // over the samples before each cell
}

// noiseBlock returns the fewest cells over which noise is measured.
func (v *view) noiseBlock() int {
	return max(v.count(10), int(math.Ceil(16/float64(v.samples))))
}

func (m *noiseMeter) load(v *view, s span) {
	m.measure(v.noise[s.from:s.to], s.from, v.noiseBlock(), mean)
	m.sums = sized(m.sums, len(v.cells)+1)
	m.counts = sized(m.counts, len(v.cells)+1)
	var sum, count float64
	for i := s.from; i < s.to; i++ {
		m.sums[i] = sum
		m.counts[i] = count
		if known(v.noise[i]) {
			samples := float64(v.cells[i].samples)
			sum += v.noise[i] * samples
			count += samples
		}
	}
	m.sums[s.to] = sum
	m.counts[s.to] = count
}

// dips returns the stretches of s whose noise is below a share of that around them.
func (m *noiseMeter) dips(v *view, s span, share float64) []span {
	usual := m.liveliest(s, v.count(referenceMM))
	floor := v.quantum(v.x[s.from:s.to])
	if share*usual <= floor {
		return nil
	}
	shortest := v.noiseBlock()
	dips := lowWindows(s, shortest, 32*shortest, func(w span) bool {
		samples := m.counts[w.to] - m.counts[w.from]
		noise := (m.sums[w.to] - m.sums[w.from]) / samples
		// The mean of few samples must be lower still, to rule out chance.
		return noise < share*usual && samples >= 8 && noise < usual*math.Exp(-8/math.Sqrt(samples))
	})
	for i, dip := range dips {
		low := min(max(m.over(dip), floor), share*usual)
		gain := math.Log(usual / low)
		evidence := func(i int) float64 { return gain - min(v.noise[i], 2*usual)*(1/low-1/usual) }
		reach := min(dip.length()/2, 16*shortest)
		outer := dip.widened(max(reach, 4*shortest)).within(s)
		dips[i].from = likeliestEdge(dip.from+reach, outer.from, evidence)
		dips[i].to = likeliestEdge(dip.to-reach, outer.to-1, evidence) + 1
	}
	return dips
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
	for _, dip := range joinSpans(dips, v.count(islandMM)) {
		dip = dip.widened(dipPadCells).within(s)
		// A few cells between a dip and an end say nothing of the signal.
		if dip.from-s.from < v.count(jumpMM) {
			dip.from = s.from
		}
		if s.to-dip.to < v.count(jumpMM) {
			dip.to = s.to
		}
		if dip.from > at {
			parts = append(parts, part{span: span{at, dip.from}})
		}
		parts = append(parts, part{span: dip, dip: true})
		at = dip.to
	}
	if at < s.to {
		parts = append(parts, part{span: span{at, s.to}})
	}
	return parts
}
