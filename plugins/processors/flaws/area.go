package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// The noise of a dip with fewer blocks than this is measured in its middle, away from its edges.
	shortDipBlocks = 4
	// If a step has fewer samples than this, its noise is measured over the whole part that contains the step.
	minNoiseSamples = 200
	// A clipped cell counts as a deep loss of area if the last unclipped cell already showed this share of its
	// loss.
	deepLossShare = 0.75
)

// areaFinder checks the health of the loss-of-area channel, and passes the cells that can be trusted to the
// windows. Undamaged rope shows only noise on this channel, so noise is the only evidence that the channel
// works.
type areaFinder struct {
	view
	history    *history
	windows    windows
	noiseMeter noiseMeter

	faults    *history // the history of the first local-fault channel, or nil
	maxNoise  float64  // the highest noise so far
	lastValue float64  // of the last unclipped cell that was passed to the windows
}

func newAreaFinder(a *analyzer, g grid, faults *history) *areaFinder {
	return &areaFinder{
		view:      view{grid: g},
		history:   newHistory(gauge{channel: g}, a.Calibration, a.report),
		windows:   newWindows(a.Area, g, a.report),
		faults:    faults,
		lastValue: math.NaN(),
	}
}

func (f *areaFinder) levels() *history { return f.history }

func (f *areaFinder) push(c cell) {
	end, full := f.add(c)
	if full {
		f.search(end)
		f.slide(end)
	}
}

func (f *areaFinder) restart(next int64) {
	f.search(len(f.cells))
	f.windows.restart(next)
	f.reset(next)
	f.lastValue = math.NaN()
}

func (f *areaFinder) halt() {
	if end := len(f.cells) - f.cellsIn(haltMarginMM); end > f.searched {
		f.search(end)
		f.slide(end)
	}
	f.windows.halt()
}

// conclude must be called after the local-fault channel's conclude, because it uses that channel's results.
func (f *areaFinder) conclude() {
	if f.faults != nil {
		f.history.copyAmbientNoise(f.faults)
	}
	f.history.sections = f.history.sections.withReason(f.windows.zero.ranges, findings.OffZero)
	f.history.markNoisy(f.windows.hidingNoise())
	f.history.conclude()
}

// search checks cells[searched:end], and passes them to the windows.
func (f *areaFinder) search(end int) {
	f.load()
	for _, flat := range f.findFlats() {
		f.markUnsearched(flat.span, flat.reason)
		f.hide(flat.span)
	}
	f.markRepeats()
	f.noiseMeter.load(&f.view, f.all())
	dips := f.noiseMeter.dips(&f.view, f.all(), weakNoiseShare)
	for _, p := range f.divide(f.all(), dips) {
		if step := p.within(span{from: f.searched, to: end}); step.length() > 0 {
			f.searchPart(p, step)
		}
	}
}

// searchPart passes step, the cells of p that are due now, to the windows. It adds the stretches that could be
// searched to the history.
func (f *areaFinder) searchPart(p part, step span) {
	sec := section{noise: f.noiseOf(p, step)}
	if f.isDead(p, sec.noise) {
		// What a dead channel reads can look like a loss.
		f.markUnsearched(step, findings.Dead)
		f.hide(step)
	}

	weak := p.dip && sec.noise < weakNoiseShare*max(f.maxNoise, f.history.baseline.level)
	if p.length() >= f.cellsIn(referenceMM) {
		f.maxNoise = max(f.maxNoise, sec.noise)
	}

	for i := step.from; i < step.to; i++ {
		f.windows.push(f.start+int64(i), f.trusted(i), weak)
	}
	isSearched := func(i int) bool { return f.reasons[i] == "" }
	for _, searched := range joinSpans(findSpans(step, isSearched), f.cellsIn(joinMM)) {
		sec.from = f.start + int64(searched.from)
		sec.to = f.start + int64(searched.to)
		sec.samples = 0
		for i := searched.from; i < searched.to; i++ {
			if isSearched(i) {
				sec.samples += f.cells[i].samples
			}
		}
		f.history.addSection(sec)
	}
}

// noiseOf returns the noise of a step. A short step is measured over its whole part, and a short dip in its
// middle.
func (f *areaFinder) noiseOf(p part, step span) float64 {
	if p.dip && p.length() < shortDipBlocks*f.noiseBlock() {
		middle := p.middleHalf()
		if noise := mean(f.noise[middle.from:middle.to]); isKnown(noise) {
			return noise
		}
	}
	if f.noiseMeter.counts[step.to]-f.noiseMeter.counts[step.from] < minNoiseSamples {
		return f.noiseMeter.medianOver(p.span)
	}
	return f.noiseMeter.medianOver(step)
}

// isDead reports whether a part with the given noise shows only the converter's own noise, although the
// channel has had much more noise before.
func (f *areaFinder) isDead(p part, noise float64) bool {
	usual := f.history.baseline.level
	if usual == 0 {
		usual = max(f.maxNoise, f.noiseMeter.maxLevel(f.all(), f.cellsIn(referenceMM)))
	}
	if !f.history.gauge.canBeDead(noise) || max(noise, 1) >= weakNoiseShare*usual {
		return false
	}
	// The signal can jump at the edges of a part, so they are left out.
	inner := p.widened(-min(p.length()/4, 2*f.noiseBlock()))
	return variance(f.values[inner.from:inner.to]) <= deadSteps*deadSteps
}

// trusted returns cell i for the windows, with its reason, and with a value of NaN if the value cannot be
// trusted.
func (f *areaFinder) trusted(i int) cell {
	c := f.cells[i]
	c.reason = f.reasons[i]
	if !isKnown(f.values[i]) && !f.isDeepLoss(&c) {
		c.value = math.NaN()
		return c
	}
	if !c.clipped {
		f.lastValue = c.value
	}
	return c
}

// isDeepLoss reports whether a cell is saturated by a loss that is too deep for the converter.
// Such a loss rises to the converter's limit, whereas a failing channel jumps there.
func (f *areaFinder) isDeepLoss(c *cell) bool {
	if c.reason != findings.Saturated || !c.clipped {
		return false
	}
	percent := f.windows.percent(c.value)
	return f.windows.percent(f.lastValue) > deepLossShare*percent && percent > 0
}
