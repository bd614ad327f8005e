package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// areaFinder checks the health of the loss-of-area channel, and hands the cells
// that can be trusted to the windows. A sound rope shows only noise here, so the
// noise is the sign of life.
type areaFinder struct {
	view
	history
	windows    windows
	noiseMeter noiseMeter

	faults    *history // of a local-fault channel, if there is one
	loudest   float64  // the highest noise so far
	lastValue float64  // of the last cell that was handed on and not clipped
}

func newAreaFinder(a *analyzer, g grid, faults *history) *areaFinder {
	return &areaFinder{
		view:      view{grid: g},
		history:   history{channel: g, report: a.report, calibration: a.Calibration},
		windows:   newWindows(a.Area, g, a.report),
		faults:    faults,
		lastValue: math.NaN(),
	}
}

func (f *areaFinder) push(c cell) {
	if end, full := f.add(c); full {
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
	if end := len(f.cells) - f.count(haltMarginMM); end > f.done {
		f.search(end)
		f.slide(end)
	}
	f.windows.halt()
}

// conclude must follow that of the local-fault channel.
func (f *areaFinder) conclude() {
	if f.faults != nil {
		f.takeAmbient(f.faults)
	}
	f.markRanges(f.windows.zero.ranges, findings.OffZero)
	f.markLoud(f.windows.hidingNoise())
	f.history.conclude()
}

// search judges cells[done:end], and hands them on.
func (f *areaFinder) search(end int) {
	f.load()
	for _, flat := range f.findFlats() {
		f.mark(flat.span, flat.reason)
		f.hide(flat.span)
	}
	f.markRepeats()
	f.noiseMeter.load(&f.view, f.all())
	for _, p := range f.divide(f.all(), f.noiseMeter.dips(&f.view, f.all(), weakNoiseShare)) {
		if step := p.within(span{f.done, end}); step.length() > 0 {
			f.searchPart(p, step)
		}
	}
}

func (f *areaFinder) searchPart(p part, step span) {
	sec := section{noise: f.noiseOf(p, step)}
	if f.isDead(p, sec.noise) {
		// What a dead channel reads can look like a loss.
		f.mark(step, findings.Dead)
		f.hide(step)
	}
	weak := p.dip && sec.noise < weakNoiseShare*max(f.loudest, f.baseline.level)
	if p.length() >= f.count(referenceMM) {
		f.loudest = max(f.loudest, sec.noise)
	}
	for i := step.from; i < step.to; i++ {
		f.windows.push(f.start+int64(i), f.trusted(i), weak)
	}
	isSearched := func(i int) bool { return f.reasons[i] == "" }
	for _, searched := range joinSpans(runs(step, isSearched), f.count(joinMM)) {
		sec.from = f.start + int64(searched.from)
		sec.to = f.start + int64(searched.to)
		sec.samples = 0
		for i := searched.from; i < searched.to; i++ {
			if isSearched(i) {
				sec.samples += f.cells[i].samples
			}
		}
		f.note(sec)
	}
}

// noiseOf returns the noise of a step, measured over enough of its part to be sure.
func (f *areaFinder) noiseOf(p part, step span) float64 {
	if p.dip && p.length() < 4*f.noiseBlock() {
		middle := p.widened(-p.length() / 4)
		if noise := mean(f.noise[middle.from:middle.to]); known(noise) {
			return noise
		}
	}
	if f.noiseMeter.counts[step.to]-f.noiseMeter.counts[step.from] < 200 {
		return f.noiseMeter.over(p.span)
	}
	return f.noiseMeter.over(step)
}

// isDead reports whether a part that has this noise shows nothing but the converter's, where the channel has had more.
func (f *areaFinder) isDead(p part, noise float64) bool {
	usual := f.baseline.level
	if usual == 0 {
		usual = max(f.loudest, f.noiseMeter.liveliest(f.all(), f.count(referenceMM)))
	}
	if !f.canBeDead(noise) || max(noise, 1) >= weakNoiseShare*usual {
		return false
	}
	inner := p.widened(-min(p.length()/4, 2*f.noiseBlock()))
	return variance(f.x[inner.from:inner.to]) <= deadSteps*deadSteps
}

// trusted returns a cell as the windows are to take it.
func (f *areaFinder) trusted(i int) cell {
	c := f.cells[i]
	c.reason = f.reasons[i]
	// A loss that is too deep for the converter rises to its limit, and a failing channel jumps there.
	deepLoss := c.reason == findings.Saturated && c.clipped && f.windows.percent(f.lastValue) > 0.75*f.windows.percent(c.value) &&
		f.windows.percent(c.value) > 0
	if !known(f.x[i]) && !deepLoss {
		c.value = math.NaN()
	} else if !c.clipped {
		f.lastValue = c.value
	}
	return c
}
