package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// The drift is fitted across a hole up to this long. A longer one divides the rope into pieces.
	bridgeMM = 100
	// In a shorter piece a flaw cannot be told from drift or from the wave.
	shortestPieceMM = 150
	// A piece is divided at its dips, and its parts at theirs, up to this many times.
	maxDivisions = 3

	// The background is the highest of the strand wave and these.
	timesNoise   = 2.8  // 6.4 standard deviations of normal noise
	timesQuantum = 4    // of the converter's smallest step
	shareOfDrift = 0.04 // what fitting lines to a curve can leave
)

// faultFinder finds broken wires on a local-fault channel.
type faultFinder struct {
	view
	history
	settings   *analyzer
	filter     filter
	noiseMeter noiseMeter
	waveMeter  waveMeter
	spectrum   spectrum
	lobes      lobes
	blind      blind

	step      span          // the cells of the view that are still to be searched now
	gaps      []span        // those that short holes have left in view
	peaks     []flatStretch // those in view that can be the tops of breaks
	flatCells int64
	usual     float64 // the lowest level so far of a signal that had not failed; 0 if there was none
}

func newFaultFinder(a *analyzer, g grid) *faultFinder {
	f := &faultFinder{
		view:     view{grid: g},
		history:  history{channel: g, report: a.report, byWave: a.StrandWave, calibration: a.Calibration},
		settings: a,
		filter:   filter{grid: g},
		lobes:    lobes{grid: g, report: a.report, grades: a.Grades, merge: int(a.MergeMM / g.mm)},
		blind:    blind{grid: g, report: a.report},
	}
	if a.StrandPeriodMM != nil {
		f.filter.periodMM = *a.StrandPeriodMM
		// Cells that are too long for the wave show another period.
		if *a.StrandPeriodMM >= 2*g.mm {
			f.periodMM = *a.StrandPeriodMM
		}
	}
	return f
}

func (f *faultFinder) push(c cell) {
	if end, full := f.add(c); full {
		f.search(end)
		f.slide(end)
	}
}

func (f *faultFinder) restart(next int64) {
	f.search(len(f.cells))
	f.lobes.restart()
	f.blind.close()
	f.reset(next)
}

// halt searches nearly all that is in view. A flaw that lies under the sensor stays open.
func (f *faultFinder) halt() {
	end := len(f.cells) - f.count(haltMarginMM)
	f.load()
	// A last piece that is too short for the longest wave waits for the rest of it.
	for piece := f.nextPiece(f.all()); piece.length() > 0; piece = f.nextPiece(span{piece.to, len(f.cells)}) {
		if piece.length() < f.count(3*maxLagMM) && len(f.cells)-piece.to <= f.count(bridgeMM) {
			end = min(end, piece.from)
		}
	}
	if end > f.done {
		f.search(end)
		f.slide(end)
	}
}

func (f *faultFinder) conclude() {
	summary := &f.report.summary
	summary.FlatLength = max(summary.FlatLength, float64(f.flatCells)*f.mm)
	f.markWrongPeriods()
	f.markAboveBaseline()
	f.history.conclude()
}

// search looks for flaws in cells[done:end].
func (f *faultFinder) search(end int) {
	f.step = span{f.done, end}
	f.load()
	f.markFlats()
	f.markRepeats()
	f.gaps = f.findGaps()
	f.searchPieces(part{span: f.all()}, 0)
	f.skipTo(end)
}

// nextPiece returns the first stretch of s that begins and ends with a seen cell
// and has no long hole. It is empty if there is none.
func (f *faultFinder) nextPiece(s span) span {
	from := s.from
	for from < s.to && !known(f.x[from]) {
		from++
	}
	to := from
	for i, bridge := from, f.count(bridgeMM); i < s.to && i-to <= bridge; i++ {
		if known(f.x[i]) {
			to = i + 1
		}
	}
	return span{from, to}
}

// searchPieces searches each piece of a part that comes of so many divisions.
func (f *faultFinder) searchPieces(p part, divisions int) {
	for piece := f.nextPiece(p.span); piece.length() > 0; piece = f.nextPiece(span{piece.to, p.to}) {
		if piece.within(f.step).length() <= 0 || float64(piece.length())*f.mm < shortestPieceMM {
			continue
		}
		f.filter.apply(f.x[piece.from:piece.to])
		floor := max(timesNoise*f.filter.noise, shareOfDrift*f.filter.drift, timesQuantum*f.quantum(f.x[piece.from:piece.to]))
		f.noiseMeter.load(&f.view, piece)
		f.waveMeter.load(&f.view, piece, &f.filter, floor)
		dips, fades := f.dips(piece)
		parts := f.divide(piece, dips)
		if len(dips) == 0 {
			parts = f.divideAtFades(piece, fades)
		}
		if len(parts) == 1 || divisions == maxDivisions {
			f.searchFiltered(part{piece, p.dip}, floor)
			continue
		}
		f.markShortDips(parts)
		for _, next := range parts {
			next.dip = next.dip || p.dip
			f.searchPieces(next, divisions+1)
		}
	}
}

// searchFiltered searches the piece that was last filtered and measured. The floor
// is the background that it would have with no wave.
func (f *faultFinder) searchFiltered(piece part, floor float64) {
	step := piece.within(f.step)
	f.skipTo(step.from)
	// A short step, as between two halts, is measured with the rope around it.
	measured := step.widened(max(0, f.count(referenceMM)-step.length())).within(piece.span)
	// Among holes, the cells that are searched can miss every crest of the wave.
	wave := max(f.filter.waveHeight(measured.from-piece.from, measured.to-piece.from), math.Sqrt2*f.filter.usual)
	background := max(wave, floor)
	threshold := f.threshold(background)
	// A wave that is taken out in the wrong place doubles, so a flaw must also
	// stand out with the wave left in.
	gate := (wave + f.filter.noise) * min(threshold/background, 1)

	sec, dead := f.judgeSignal(step, measured)
	sec.background = background
	sec.threshold = threshold
	sec.dip = piece.dip
	sec.short = piece.length() < f.count(driftMM)
	sec.periodic = wave >= floor
	sec.drifting = background == shareOfDrift*f.filter.drift
	lowestBreak := 3 * wave
	if !f.byWave {
		lowestBreak = max(lowestBreak, 2*background)
	}
	f.clearGaps(piece.span, lowestBreak, threshold)

	trusted := f.trustedPart(piece, sec, dead)
	for i := step.from; i < step.to; i++ {
		rest := f.filter.rest[i-piece.from]
		p := point{height: math.Abs(rest), threshold: threshold, background: background, clipped: f.cells[i].clipped}
		p.over = p.height > threshold && math.Abs(rest+f.filter.wave[i-piece.from]) > gate
		if p.over && !trusted.contains(i) {
			sec.jumps = true
			p = point{height: math.NaN()}
		} else if !p.over {
			f.markUnlessSearched(i, p)
		}
		f.lobes.push(f.start+int64(i), p)
		f.blind.push(f.start+int64(i), f.reasons[i])
	}
	f.step.from = step.to
	f.noteBlocks(sec, step, piece.span)
}

// noteBlocks notes a searched step, which has these levels, in blocks that each have their own periods.
func (f *faultFinder) noteBlocks(levels section, step, piece span) {
	blocks := max(1, int(math.Round(float64(step.length())*f.mm/periodBlockMM)))
	for n := range blocks {
		block := span{step.from + n*step.length()/blocks, step.from + (n+1)*step.length()/blocks}
		sec := levels
		sec.from = f.start + int64(block.from)
		sec.to = f.start + int64(block.to)
		sec.periods = f.measurePeriods(block, piece)
		for i := block.from; i < block.to; i++ {
			if f.reasons[i] == "" {
				sec.samples += f.cells[i].samples
			}
		}
		f.note(sec)
	}
}

// skipTo passes over the cells that belong to no piece that can be searched.
func (f *faultFinder) skipTo(end int) {
	f.mark(span{f.step.from, end}, findings.TooShort)
	for i := f.step.from; i < end; i++ {
		f.lobes.push(f.start+int64(i), point{height: math.NaN()})
		f.blind.push(f.start+int64(i), f.reasons[i])
	}
	f.step.from = end
}

func (f *faultFinder) threshold(background float64) float64 {
	switch s := f.settings; {
	case s.Threshold != nil:
		return *s.Threshold / math.Abs(f.Scale)
	case s.Sensitivity != nil:
		return background / *s.Sensitivity
	}
	return background
}
