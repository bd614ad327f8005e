package flaws

import "math"

const (
	// A block over which noise is measured has at least this length, and this many samples.
	minNoiseBlockMM      = 10
	minNoiseBlockSamples = 16
	// A window that looks for a dip has up to this many blocks, and at least this many samples.
	maxDipWindowBlocks = 32
	minDipSamples      = 8
	// Chance can lower the logarithm of a mean noise by this factor divided by the square root of the sample
	// count.
	noiseChanceFactor = 8
	// The search for a dip's edge begins up to edgeInsideBlocks inside it,
	// and reaches at least edgeOutsideBlocks outside.
	edgeInsideBlocks  = 16
	edgeOutsideBlocks = 4
	// In that search, a cell's noise counts for no more than this many times the usual noise.
	maxNoiseRatio = 2
)

// noiseMeter measures the noise of a view's samples.
type noiseMeter struct {
	profile
	sums, counts []float64 // running totals of the noise and of the samples before each cell
}

// noiseBlock returns the fewest cells over which noise is measured.
func (v *view) noiseBlock() int {
	return max(v.cellsIn(minNoiseBlockMM), int(math.Ceil(minNoiseBlockSamples/float64(v.cellSamples))))
}

// load measures the cells s of a view.
func (m *noiseMeter) load(v *view, s span) {
	m.measure(v.noise[s.from:s.to], s.from, v.noiseBlock(), mean)
	m.sums = resize(m.sums, len(v.cells)+1)
	m.counts = resize(m.counts, len(v.cells)+1)
	var sum, count float64
	for i := s.from; i < s.to; i++ {
		m.sums[i] = sum
		m.counts[i] = count
		if isKnown(v.noise[i]) {
			samples := float64(v.cells[i].samples)
			sum += v.noise[i] * samples
			count += samples
		}
	}
	m.sums[s.to] = sum
	m.counts[s.to] = count
}

// dips returns the stretches of s whose noise is below the given share of the noise around them.
func (m *noiseMeter) dips(v *view, s span, share float64) []span {
	usual := m.maxLevel(s, v.cellsIn(referenceMM))
	floor := v.quantum(v.values[s.from:s.to])
	if share*usual <= floor {
		return nil
	}

	shortest := v.noiseBlock()
	dips := lowWindows(s, shortest, maxDipWindowBlocks*shortest, func(w span) bool {
		samples := m.counts[w.to] - m.counts[w.from]
		noise := (m.sums[w.to] - m.sums[w.from]) / samples
		// The mean of few samples must be lower still, to rule out chance.
		return noise < share*usual && samples >= minDipSamples &&
			noise < usual*math.Exp(-noiseChanceFactor/math.Sqrt(samples))
	})
	for i, dip := range dips {
		low := min(max(m.medianOver(dip), floor), share*usual)
		gain := math.Log(usual / low)
		evidence := func(i int) float64 { return gain - min(v.noise[i], maxNoiseRatio*usual)*(1/low-1/usual) }
		reach := min(dip.length()/2, edgeInsideBlocks*shortest)
		outer := dip.widened(max(reach, edgeOutsideBlocks*shortest)).within(s)
		dips[i].from = likeliestEdge(dip.from+reach, outer.from, evidence)
		dips[i].to = likeliestEdge(dip.to-reach, outer.to-1, evidence) + 1
	}
	return dips
}
