package flaws

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// This file has the checks that tell whether a local-fault channel is live.

const (
	// The jump into a dip lies within this of its end.
	jumpMM = 10
	// On a channel with no noise of its own, a wave below this root mean square, in steps of the converter, is hum.
	deadWaveSteps = 5
	// On a rope with a strand wave, noise is a dip only if it is below this share of its usual level.
	noiseDipShareWithWave = 0.45
	// A short dip has no signal if its variance is at most this many times that of the noise.
	noSignalVarianceRatio = 2
	// Cells vary far more than their noise explains above this ratio of variances.
	excessVarianceRatio = 9
)

// markFlats marks the stuck and saturated stretches. Beside a varying signal they are also hidden from the
// filter, because they would pull the threshold down to zero. If the signal is only pulses on a flat line, a
// stuck line stays visible, as the level that the pulses are measured from.
func (f *faultFinder) markFlats() {
	flats := f.findFlats()
	varying := f.keepsVarying(flats)
	f.peaks = f.peaks[:0]
	for _, flat := range flats {
		if f.isClippedPeak(flat) {
			f.peaks = append(f.peaks, flat)
			continue
		}
		f.markUnsearched(flat.span, flat.reason)
		f.flatCells += int64(max(0, flat.within(f.step).length()))
		if varying || flat.reason == findings.Saturated {
			f.hide(flat.span)
		}
	}
}

// keepsVarying reports whether the signal keeps changing for longer than a few breaks would make it.
func (f *faultFinder) keepsVarying(flats []flatStretch) bool {
	longest := 0
	from := 0
	for _, flat := range flats {
		if float64(flat.length())*f.cellMM >= flatMM {
			longest = max(longest, flat.from-from)
			from = flat.to
		}
	}
	return max(longest, len(f.cells)-from) >= f.cellsIn(minPieceMM)
}

// dips returns the stretches of a measured piece that are much weaker than the rest of it. Those that can
// occur naturally in the rope's wave are returned as fades.
func (f *faultFinder) dips(piece span) (dips, fades []span) {
	if f.settings.StrandWave {
		dips = f.noiseMeter.dips(&f.view, piece, noiseDipShareWithWave)
		for _, dip := range f.waveMeter.dips(&f.view, piece) {
			if f.waveMeter.isFade(dip, piece) {
				fades = append(fades, dip)
			} else {
				dips = append(dips, dip)
			}
		}
	} else {
		dips = f.noiseMeter.dips(&f.view, piece, weakNoiseShare)
	}

	// The top of a clipped break has no noise and no wave, and must be searched with its flanks.
	dips = slices.DeleteFunc(dips, func(dip span) bool {
		overlaps := func(peak flatStretch) bool { return dip.overlaps(peak.span) }
		return dip.length() <= f.cellsIn(2*minLagMM) && slices.ContainsFunc(f.peaks, overlaps)
	})
	return dips, fades
}

// markShortDips marks each dip that is too short to be searched as dead, without signal, or weak.
func (f *faultFinder) markShortDips(parts []part) {
	for _, p := range parts {
		if !p.dip || float64(p.length())*f.cellMM >= minPieceMM {
			continue
		}
		middle := p.middleHalf()
		variance := f.waveMeter.fit(middle).variance
		dead := deadSteps * f.quantum(f.values[p.from:p.to])
		noise := mean(f.noise[middle.from:middle.to])
		switch {
		case noise <= dead && variance <= dead*dead:
			f.markUnsearched(p.span, findings.Dead)
		case f.settings.StrandWave && variance <= noSignalVarianceRatio*f.waveMeter.variance:
			f.markUnsearched(p.span, findings.NoSignal)
		default:
			f.markUnsearched(p.span, findings.Weak)
		}
	}
}

// trustedPart returns the cells of a filtered piece in which a peak counts as a flaw. The signal jumps when a
// channel fails or recovers, and such a jump must not be reported as a flaw.
func (f *faultFinder) trustedPart(piece part, sec section, dead bool) span {
	fallen := f.hasFallen(piece, sec, dead)
	// A channel that has never had any noise is not a failed converter, so pulses on it are flaws.
	failed := dead && (f.usual > 0 || sec.noise >= 1)
	if fallen && failed {
		return span{}
	}
	if !fallen && !dead {
		return piece.span
	}
	inner := f.withoutJumps(piece.span, sec.threshold)
	if fallen || failed || piece.length()-inner.length() > f.cellsIn(minLagMM) {
		return inner
	}
	return piece.span
}

// hasFallen reports whether a section is much weaker than the rope beside it, or than all the rope before it.
// If the section is not, and is live, hasFallen lowers f.usual to the section's level.
func (f *faultFinder) hasFallen(piece part, sec section, dead bool) bool {
	level := f.history.gauge.level(sec)
	usual := cmp.Or(f.usual, f.history.baseline.level)
	if piece.dip || level < waveDipShare*usual {
		return true
	}
	live := !dead && (!f.settings.StrandWave || level >= f.waveMeter.minLevel)
	if live && (f.usual == 0 || level < f.usual) {
		f.usual = level
	}
	return false
}

// withoutJumps returns a filtered piece without the lobes that reach its ends. Such a lobe can be the edge of
// the neighbouring healthy signal, too short to have become a part of its own.
func (f *faultFinder) withoutJumps(piece span, threshold float64) span {
	rest := f.filter.rest
	lobesFrom := func(end, inward int) (cells int) {
		for n := 0; n < min(len(rest), f.cellsIn(referenceMM), cells+f.cellsIn(jumpMM)); n++ {
			if math.Abs(rest[end+n*inward]) > threshold/2 {
				cells = n + 1
			}
		}
		return cells
	}
	return span{from: piece.from + lobesFrom(0, 1), to: piece.to - lobesFrom(len(rest)-1, -1)}
}

// checkSignal marks a step that has no signal, and returns its levels.
func (f *faultFinder) checkSignal(step, measured span) (sec section, dead bool) {
	sec = section{
		wave:  f.waveMeter.level(measured),
		noise: f.noiseMeter.medianOver(measured),
	}
	quantum := f.quantum(f.values[measured.from:measured.to])
	converterNoise := deadSteps * quantum
	quiet := sec.noise <= converterNoise && f.filter.noise <= noisePerDeviation*converterNoise
	if quiet && sec.wave < max(f.waveMeter.minLevel, deadWaveSteps*quantum) {
		f.markUnsearched(step, findings.Dead)
		return sec, true
	}
	if !f.settings.StrandWave || sec.wave >= f.waveMeter.minLevel {
		return sec, false
	}
	if f.waveMeter.variance > excessVarianceRatio*sec.noise*sec.noise/float64(f.cellSamples) {
		// The cells vary far more than their samples' noise explains. That can be dense damage, which is
		// decided only at the run's end, so the cells are not marked yet.
		sec.reason = findings.NoSignal
	} else {
		f.markUnsearched(step, findings.NoSignal)
	}
	return sec, false
}

// markUnlessSearched gives a reason to a cell that shows no flaw, if it could not have shown one.
func (f *faultFinder) markUnlessSearched(i int, p point) {
	here := span{from: i, to: i + 1}
	if !isKnown(p.height) {
		f.markUnsearched(here, findings.TooShort)
	}
	if p.clipped {
		f.markUnsearched(here, findings.Saturated)
	}
	for _, peak := range f.peaks {
		if i > peak.from && i < peak.to-1 {
			f.markUnsearched(here, peak.reason)
		}
	}
}
