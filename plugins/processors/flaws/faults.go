package flaws

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// The drift is fitted across a hole up to this long. A longer one divides the rope into pieces.
	bridgeMM = 100
	// In a shorter piece a flaw cannot be told from drift or from the wave.
	shortestPieceMM = 150
	// A piece is divided at its dips, and its parts at theirs, up to this many times.
	maxDivisions = 3
	// The jump into a dip lies within this of its end.
	jumpMM = 10
	// Where there is a wave to judge by, only noise below this share of its usual level is a dip.
	noiseDipShareWithWave = 0.3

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
	// A short last piece waits for the rest of it.
	for piece := f.nextPiece(f.all()); piece.length() > 0; piece = f.nextPiece(span{piece.to, len(f.cells)}) {
		if piece.length() < f.count(driftMM) && len(f.cells)-piece.to <= f.count(bridgeMM) {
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
	f.history.conclude()
}

// search looks for flaws in cells[done:end].
func (f *faultFinder) search(end int) {
	f.step = span{f.done, end}
	f.load()
	f.markFlats()
	f.gaps = f.findGaps()
	f.searchPieces(part{span: f.all()}, 0)
	f.skipTo(end)
}

// markFlats marks the stuck and saturated stretches. Beside a lively signal they are
// hidden, or else they would pull the threshold down to nothing. Where there are
// only pulses on a flat line, the line is their baseline.
func (f *faultFinder) markFlats() {
	flats := f.findFlats()
	lively := f.isLively(flats)
	f.peaks = f.peaks[:0]
	for _, flat := range flats {
		if f.isClippedPeak(flat) {
			f.peaks = append(f.peaks, flat)
			continue
		}
		f.mark(flat.span, flat.reason)
		f.flatCells += int64(max(0, flat.within(f.step).length()))
		if lively || flat.reason == findings.Saturated {
			f.hide(flat.span)
		}
	}
}

// isLively reports whether the signal keeps changing for longer than a few breaks would make it.
func (f *faultFinder) isLively(flats []flatStretch) bool {
	longest, from := 0, 0
	for _, flat := range flats {
		if float64(flat.length())*f.mm >= flatMM {
			longest = max(longest, flat.from-from)
			from = flat.to
		}
	}
	return max(longest, len(f.cells)-from) >= f.count(shortestPieceMM)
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
		parts := f.divide(piece, f.dips(piece))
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

func (f *faultFinder) dips(piece span) []span {
	var dips []span
	if f.byWave {
		dips = append(f.waveMeter.dips(&f.view, piece), f.noiseMeter.dips(&f.view, piece, noiseDipShareWithWave)...)
	} else {
		dips = f.noiseMeter.dips(&f.view, piece, weakNoiseShare)
	}
	// The top of a clipped break has no noise and no wave, and must be searched with its flanks.
	return slices.DeleteFunc(dips, func(dip span) bool {
		overlaps := func(peak flatStretch) bool { return dip.within(peak.span).length() > 0 }
		return dip.length() <= f.count(2*minLagMM) && slices.ContainsFunc(f.peaks, overlaps)
	})
}

// markShortDips gives their reasons to the dips that are too short to be searched.
func (f *faultFinder) markShortDips(parts []part) {
	for _, p := range parts {
		if !p.dip || float64(p.length())*f.mm >= shortestPieceMM {
			continue
		}
		middle := p.widened(-p.length() / 4)
		variance := f.waveMeter.fit(middle).variance
		dead := deadSteps * f.quantum(f.x[p.from:p.to])
		noise := mean(f.noise[middle.from:middle.to])
		switch {
		case noise <= dead && variance <= dead*dead:
			f.mark(p.span, findings.Dead)
		case f.byWave && variance <= 2*f.waveMeter.variance:
			f.mark(p.span, findings.NoSignal)
		default:
			f.mark(p.span, findings.Weak)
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

	r, dead := f.judgeSignal(step, measured)
	r.background = background
	r.threshold = threshold
	r.periodic = wave >= floor
	r.drifting = background == shareOfDrift*f.filter.drift
	lowestBreak := 3 * wave
	if !f.byWave {
		lowestBreak = max(lowestBreak, 2*background)
	}
	f.clearGaps(piece.span, lowestBreak, threshold)

	// A channel that fails or recovers jumps, which must not pass for a flaw.
	trusted := piece.span
	fallen := f.hasFallen(piece, r, dead)
	// Pulses on a line that has never had any noise are flaws all the same.
	dead = dead && (f.usual > 0 || r.noise >= 1)
	if fallen && dead {
		trusted = span{}
	} else if fallen || dead {
		trusted = f.withoutJumps(piece.span, threshold)
	}
	for i := step.from; i < step.to; i++ {
		rest := f.filter.rest[i-piece.from]
		p := point{height: math.Abs(rest), threshold: threshold, background: background, clipped: f.cells[i].clipped}
		p.over = p.height > threshold && math.Abs(rest+f.filter.wave[i-piece.from]) > gate
		if p.over && !trusted.contains(i) {
			r.jumps = true
			p = point{height: math.NaN()}
		} else if !p.over {
			f.markUnlessSearched(i, p)
		}
		f.lobes.push(f.start+int64(i), p)
		f.blind.push(f.start+int64(i), f.reasons[i])
		if f.reasons[i] == "" {
			r.samples += f.cells[i].samples
		}
	}
	f.step.from = step.to
	f.note(r)
}

// hasFallen reports whether a section of a piece is much weaker than the rope beside it, or than all before it.
func (f *faultFinder) hasFallen(piece part, r section, dead bool) bool {
	level := f.level(r)
	usual := cmp.Or(f.usual, f.baseline.level)
	if piece.dip || level < waveDipShare*usual {
		return true
	}
	if !dead && (!f.byWave || level >= f.waveMeter.needed) && (f.usual == 0 || level < f.usual) {
		f.usual = level
	}
	return false
}

// withoutJumps returns a filtered piece without the lobes that reach its ends. They
// can be what is left of a healthy signal, where that is too short to be told apart.
func (f *faultFinder) withoutJumps(piece span, threshold float64) span {
	rest := f.filter.rest
	lobesFrom := func(end, inward int) (cells int) {
		for n := 0; n < min(len(rest), f.count(referenceMM), cells+f.count(jumpMM)); n++ {
			if math.Abs(rest[end+n*inward]) > threshold/2 {
				cells = n + 1
			}
		}
		return cells
	}
	return span{piece.from + lobesFrom(0, 1), piece.to - lobesFrom(len(rest)-1, -1)}
}

// judgeSignal marks a step that has no signal, and returns its levels.
func (f *faultFinder) judgeSignal(step, measured span) (r section, dead bool) {
	quantum := f.quantum(f.x[measured.from:measured.to])
	r = section{
		from:  f.start + int64(step.from),
		to:    f.start + int64(step.to),
		wave:  f.waveMeter.level(measured),
		noise: f.noiseMeter.over(measured),
	}
	if r.wave >= f.waveMeter.needed {
		return r, false
	}
	dead = r.noise <= deadSteps*quantum && f.filter.noise <= noisePerDeviation*deadSteps*quantum
	switch {
	case dead:
		f.mark(step, findings.Dead)
	case !f.byWave:
	case f.waveMeter.variance > 9*r.noise*r.noise/float64(f.samples):
		// The cells vary far more than their samples' noise explains, which can be dense damage.
		r.reason = findings.NoSignal
	default:
		f.mark(step, findings.NoSignal)
	}
	return r, dead
}

// markUnlessSearched gives a reason to a cell that shows no flaw, if it could not have shown one.
func (f *faultFinder) markUnlessSearched(i int, p point) {
	here := span{i, i + 1}
	if !known(p.height) {
		f.mark(here, findings.TooShort)
	}
	if p.clipped {
		f.mark(here, findings.Saturated)
	}
	for _, peak := range f.peaks {
		if i > peak.from && i < peak.to-1 {
			f.mark(here, peak.reason)
		}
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
