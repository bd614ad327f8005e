package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// Rope is rough where its background is more than this many times that of the run's quietest tenth.
	roughRatio = 2
	// Drift comes and goes on sound rope, so a background that it sets must be this many times the median.
	roughDriftRatio = 8
	// It is also rough at more than this many times the background, or the noise, that is normal for the rope.
	loudRatio = 3
	// A wave and a noise that have risen alike, within this ratio, are the work of an amplifier.
	gainRatio = 1.3
)

// canBeRough reports whether dense damage would explain the section's reason, if it has one.
func (sec *section) canBeRough() bool {
	return sec.reason == "" || sec.reason == findings.NoSignal || sec.reason == findings.WrongPeriod
}

// setRough marks a section as rough, given the background that it should have.
// In a short one, a single break can have raised the background.
func (sec *section) setRough(usual float64) {
	if sec.short {
		sec.reason = findings.TooShort
		return
	}
	sec.rough = true
	sec.usual = usual
	sec.reason = ""
}

// markRough marks where the background is high for this run. Damage that goes on
// for long becomes the background, and hides under its own threshold.
func (h *history) markRough() {
	live := slices.DeleteFunc(h.sections.live(), func(sec section) bool { return sec.faded })
	quiet := live.quantile(lowQuantile, backgroundOf).background
	if quiet == 0 {
		return
	}

	middle := live.quantile(medianQuantile, backgroundOf).background
	gentle := !slices.ContainsFunc(h.sections, func(sec section) bool { return sec.dip })
	for i := range h.sections {
		sec := &h.sections[i]
		limit := roughRatio * quiet
		switch {
		case sec.drifting:
			limit = roughDriftRatio * middle
		case gentle && h.gauge.byWave && sec.periodic && sec.reason == "":
			// A sound wave swells as much as it fades.
			limit = min(roughRatio*middle, loudRatio*quiet)
		}
		if sec.background > limit && sec.canBeRough() {
			sec.setRough(quiet)
		}
	}
}

// markAboveBaseline marks where a local-fault channel's background is far above that of earlier runs.
func (h *history) markAboveBaseline() {
	usual := h.baseline
	if usual.background == 0 {
		return
	}

	for i := range h.sections {
		sec := &h.sections[i]
		limit := loudRatio * usual.background
		if sec.drifting {
			limit = roughDriftRatio * usual.background
		}
		// A higher gain raises the breaks too, and hides none.
		waveRise := sec.wave / usual.level
		noiseRise := sec.noise / usual.noise
		if h.gauge.byWave && max(waveRise, noiseRise) <= gainRatio*min(waveRise, noiseRise) {
			limit *= max(1, waveRise)
		}
		if sec.background > limit && sec.canBeRough() {
			sec.setRough(usual.background)
		}
	}
}

// markLoud marks where the loss-of-area channel's noise is far above normal, as that
// of an open input is, or so high that it can hide a loss.
func (h *history) markLoud(hidingNoise float64) {
	normal := h.normalNoise()
	for i := range h.sections {
		sec := &h.sections[i]
		usual := hidingNoise / loudRatio
		if normal.level > 0 {
			usual = min(usual, normal.allowedAt(*sec))
		}
		if sec.reason == "" && sec.noise > loudRatio*usual {
			sec.background = sec.noise
			sec.setRough(usual)
		}
	}
}

// normalNoise returns the noise of a healthy channel, or 0 if nothing tells. On a rope's
// first run, loud noise that reaches an end can be all that is left of a healthy signal.
func (h *history) normalNoise() reference {
	if h.hasLiveBaseline() {
		return h.baseline.reference
	}
	sections := h.gauge.longSections(h.sections.live())
	if len(sections) == 0 {
		return reference{}
	}
	middle := h.gauge.referenceOf(sections.quantile(medianQuantile, h.gauge.level))
	ends := max(h.gauge.level(sections[0]), h.gauge.level(sections[len(sections)-1]))
	if h.gauge.canBeDead(middle.level) || middle.level < weakNoiseShare*ends {
		return reference{}
	}
	return middle
}

func (h *history) reportRough() {
	scale := math.Abs(h.gauge.channel.Scale)
	var length float64
	for _, s := range h.sections.joined(func(a, b *section) bool { return a.rough == b.rough }) {
		if s.rough {
			place := h.gauge.channel.stretch(s.from, s.to)
			h.report.addRough(findings.Rough{
				Place:      place,
				Background: roundToFiveDigits(s.background * scale),
				Usual:      roundToFiveDigits(s.usual * scale),
			})
			length += place.Width
		}
	}
	h.report.summary.RoughLength = max(h.report.summary.RoughLength, length)
}
