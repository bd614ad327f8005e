package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// The drift is fitted across a hole up to this long. A longer hole divides the rope into pieces.
	bridgeMM = 100
	// In a shorter piece a flaw cannot be told from drift or from the wave.
	minPieceMM = 150
	// A piece is divided at its dips, and the resulting parts are divided again, up to this depth.
	maxDivisions = 3

	// The background is the highest of the strand wave and of the noise, the quantum and the drift, each
	// multiplied by its factor below.
	backgroundPerNoise   = 2.8  // 6.4 standard deviations of normal noise
	backgroundPerQuantum = 4    // of the converter's smallest step
	backgroundPerDrift   = 0.04 // what fitting lines to a curve can leave

	// The lowest break that must be found is minBreakPerWave times as high as the wave. On a rope with no
	// wave, it is also at least minBreakPerBackground times as high as the background.
	minBreakPerWave       = 3
	minBreakPerBackground = 2
)

// faultFinder finds broken wires on a local-fault channel.
type faultFinder struct {
	view
	history    *history
	settings   *analyzer
	filter     filter
	noiseMeter noiseMeter
	waveMeter  waveMeter
	spectrum   spectrum
	lobes      lobes
	unsearched unsearchedJoiner

	step      span          // the cells of the view that are still to be searched now
	gaps      []span        // the stretches in view that short holes have left without values
	peaks     []flatStretch // the flat stretches in view that can be the clipped tops of breaks
	flatCells int64
	usual     float64 // the lowest level so far of a signal that had not failed; 0 if there was none
}

func newFaultFinder(a *analyzer, g grid) *faultFinder {
	f := &faultFinder{
		view:       view{grid: g},
		history:    newHistory(gauge{channel: g, byWave: a.StrandWave}, a.Calibration, a.report),
		settings:   a,
		filter:     filter{grid: g},
		lobes:      lobes{grid: g, report: a.report, grades: a.Grades, merge: int(a.MergeMM / g.cellMM)},
		unsearched: unsearchedJoiner{grid: g, report: a.report},
	}
	if a.StrandPeriodMM != nil {
		f.filter.periodMM = *a.StrandPeriodMM
		// If a period is shorter than two cells, the cells show an alias with a different period.
		if *a.StrandPeriodMM >= 2*g.cellMM {
			f.history.periodMM = *a.StrandPeriodMM
		}
	}
	return f
}

func (f *faultFinder) levels() *history { return f.history }

func (f *faultFinder) push(c cell) {
	end, full := f.add(c)
	if full {
		f.search(end)
		f.slide(end)
	}
}

func (f *faultFinder) restart(next int64) {
	f.search(len(f.cells))
	f.lobes.restart()
	f.unsearched.close()
	f.reset(next)
}

// halt searches nearly all that is in view. A flaw that lies under the sensor stays open.
func (f *faultFinder) halt() {
	end := len(f.cells) - f.cellsIn(haltMarginMM)
	f.load()
	// If the last piece is too short to measure the longest wave, it is not searched until more rope arrives.
	piece := f.nextPiece(f.all())
	for piece.length() > 0 {
		if piece.length() < f.cellsIn(minLagsInPiece*maxLagMM) && len(f.cells)-piece.to <= f.cellsIn(bridgeMM) {
			end = min(end, piece.from)
		}
		piece = f.nextPiece(span{from: piece.to, to: len(f.cells)})
	}
	if end > f.searched {
		f.search(end)
		f.slide(end)
	}
}

func (f *faultFinder) conclude() {
	summary := &f.history.report.summary
	summary.FlatLength = max(summary.FlatLength, float64(f.flatCells)*f.cellMM)
	f.history.markWrongPeriods()
	f.history.markAboveBaseline()
	f.history.conclude()
}

// search looks for flaws in cells[searched:end].
func (f *faultFinder) search(end int) {
	f.step = span{from: f.searched, to: end}
	f.load()
	f.markFlats()
	f.markRepeats()
	f.gaps = f.findGaps()
	f.searchPieces(part{span: f.all()}, 0)
	f.skipTo(end)
}

// searchPieces searches each piece of a part. divisions counts how often the rope was divided to get the part.
func (f *faultFinder) searchPieces(p part, divisions int) {
	piece := f.nextPiece(p.span)
	for piece.length() > 0 {
		if piece.overlaps(f.step) && float64(piece.length())*f.cellMM >= minPieceMM {
			f.searchPiece(part{span: piece, dip: p.dip}, divisions)
		}
		piece = f.nextPiece(span{from: piece.to, to: p.to})
	}
}

// searchPiece filters and measures a piece. If the piece has dips or fades, its parts are searched separately.
func (f *faultFinder) searchPiece(piece part, divisions int) {
	values := f.values[piece.from:piece.to]
	f.filter.apply(values)
	floor := max(
		backgroundPerNoise*f.filter.noise,
		backgroundPerDrift*f.filter.drift,
		backgroundPerQuantum*f.quantum(values),
	)
	f.noiseMeter.load(&f.view, piece.span)
	f.waveMeter.load(&f.view, piece.span, &f.filter, floor)

	dips, fades := f.dips(piece.span)
	parts := f.divide(piece.span, dips)
	if len(dips) == 0 {
		parts = f.divideAtFades(piece.span, fades)
	}
	if len(parts) == 1 || divisions == maxDivisions {
		f.searchFiltered(piece, floor)
		return
	}

	f.markShortDips(parts)
	for _, next := range parts {
		next.dip = next.dip || piece.dip
		f.searchPieces(next, divisions+1)
	}
}

// searchFiltered searches the piece that was last filtered and measured. The floor
// is the background that it would have with no wave.
func (f *faultFinder) searchFiltered(piece part, floor float64) {
	step := piece.within(f.step)
	f.skipTo(step.from)

	// A short step, as between two halts, is measured with the rope around it.
	measured := step.widened(max(0, f.cellsIn(referenceMM)-step.length())).within(piece.span)
	// Among holes, the cells that are searched can miss every crest of the wave.
	wave := max(f.filter.waveHeight(measured.from-piece.from, measured.to-piece.from), math.Sqrt2*f.filter.usual)
	background := max(wave, floor)
	threshold := f.threshold(background)

	sec, dead := f.checkSignal(step, measured)
	sec.background = background
	sec.threshold = threshold
	sec.dip = piece.dip
	sec.short = piece.length() < f.cellsIn(driftMM)
	sec.periodic = wave >= floor
	sec.drifting = background == backgroundPerDrift*f.filter.drift

	lowestBreak := minBreakPerWave * wave
	if !f.settings.StrandWave {
		lowestBreak = max(lowestBreak, minBreakPerBackground*background)
	}
	f.clearGaps(piece.span, lowestBreak, threshold)

	// Subtracting the wave out of phase doubles it, so a flaw must also stand out in the signal that still has
	// the wave.
	gate := (wave + f.filter.noise) * min(threshold/background, 1)
	trusted := f.trustedPart(piece, sec, dead)
	for i := step.from; i < step.to; i++ {
		rest := f.filter.rest[i-piece.from]
		p := point{height: math.Abs(rest), threshold: threshold, background: background, clipped: f.cells[i].clipped}
		p.isFlaw = p.height > threshold && math.Abs(rest+f.filter.wave[i-piece.from]) > gate
		switch {
		case !p.isFlaw:
			f.markUnlessSearched(i, p)
		case !trusted.contains(i):
			sec.jumps = true
			p = point{height: math.NaN()}
		}
		f.lobes.push(f.start+int64(i), p)
		f.unsearched.push(f.start+int64(i), f.reasons[i])
	}
	f.step.from = step.to
	f.addSections(sec, step, piece.span)
}

// addSections adds a searched step to the history, as one section for each block. The sections share the given
// levels, but the periods of each are measured separately.
func (f *faultFinder) addSections(levels section, step, piece span) {
	blocks := max(1, int(math.Round(float64(step.length())*f.cellMM/periodBlockMM)))
	for n := range blocks {
		block := span{from: step.from + n*step.length()/blocks, to: step.from + (n+1)*step.length()/blocks}
		sec := levels
		sec.from = f.start + int64(block.from)
		sec.to = f.start + int64(block.to)
		sec.periods = f.measurePeriods(block, piece)
		for i := block.from; i < block.to; i++ {
			if f.reasons[i] == "" {
				sec.samples += f.cells[i].samples
			}
		}
		f.history.addSection(sec)
	}
}

// skipTo passes over the cells that belong to no piece that can be searched.
func (f *faultFinder) skipTo(end int) {
	f.markUnsearched(span{from: f.step.from, to: end}, findings.TooShort)
	for i := f.step.from; i < end; i++ {
		f.lobes.push(f.start+int64(i), point{height: math.NaN()})
		f.unsearched.push(f.start+int64(i), f.reasons[i])
	}
	f.step.from = end
}

// threshold returns the height that makes a flaw, before scaling.
func (f *faultFinder) threshold(background float64) float64 {
	if f.settings.Threshold != nil {
		return *f.settings.Threshold / math.Abs(f.Scale)
	}
	if f.settings.Sensitivity != nil {
		return background / *f.settings.Sensitivity
	}
	return background
}
