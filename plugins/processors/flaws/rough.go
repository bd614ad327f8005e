package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// Rope is rough where its background is more than this many times that of the run's quietest tenth.
	roughRatio = 2
	// Drift varies widely on undamaged rope. Where the drift sets the background, rope is rough only above
	// this many times the run's median background.
	roughDriftRatio = 8
	// Rope is also rough where its background or its noise is more than this many times what is normal for the
	// rope.
	aboveNormalRatio = 3
	// If the wave and the noise have risen by the same factor, within this ratio, the amplifier's gain was
	// raised.
	gainRatio = 1.3
)

// canBeRough reports whether dense damage would explain the section's reason, if it has one.
func (sec *section) canBeRough() bool {
	return sec.reason == "" || sec.reason == findings.NoSignal || sec.reason == findings.WrongPeriod
}

// setRough marks a section as rough. usual is the background that the section should have. A short section is
// marked as too short instead, because a single break can have raised its background.
func (sec *section) setRough(usual float64) {
	if sec.short {
		sec.reason = findings.TooShort
		return
	}
	sec.rough = true
	sec.usual = usual
	sec.reason = ""
}

// markRough marks the sections whose background is high for this run. Damage over a long stretch raises the
// background, and with it the threshold, so it would not be reported as flaws.
func (h *history) markRough() {
	live := slices.DeleteFunc(h.sections.live(), func(sec section) bool { return sec.faded })
	quiet := live.quantile(lowQuantile, backgroundOf).background
	if quiet == 0 {
		return
	}

	middle := live.quantile(medianQuantile, backgroundOf).background
	noDips := !slices.ContainsFunc(h.sections, func(sec section) bool { return sec.dip })
	for i := range h.sections {
		sec := &h.sections[i]
		limit := roughRatio * quiet
		switch {
		case sec.drifting:
			limit = roughDriftRatio * middle
		case noDips && h.gauge.byWave && sec.periodic && sec.reason == "":
			// The wave of an undamaged rope rises above its median as far as it falls below, so the limit
			// follows the median and not only the quietest tenth.
			limit = min(roughRatio*middle, aboveNormalRatio*quiet)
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
		limit := aboveNormalRatio * usual.background
		if sec.drifting {
			limit = roughDriftRatio * usual.background
		}
		// A higher gain raises the breaks as much as the background and hides none, so the limit rises with
		// it.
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

// markNoisy marks as rough the sections of the loss-of-area channel whose noise is far above normal, as it is
// when the input is disconnected, or is so high that it can hide a loss.
func (h *history) markNoisy(hidingNoise float64) {
	normal := h.normalNoise()
	for i := range h.sections {
		sec := &h.sections[i]
		usual := hidingNoise / aboveNormalRatio
		if normal.level > 0 {
			usual = min(usual, normal.allowedAt(*sec))
		}
		if sec.reason == "" && sec.noise > aboveNormalRatio*usual {
			sec.background = sec.noise
			sec.setRough(usual)
		}
	}
}

// normalNoise returns the noise of the channel when it is healthy, or 0 if that is unknown. On a rope's first
// run, much higher noise at the start or the end may be the only healthy signal, so the median is then not
// trusted.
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
