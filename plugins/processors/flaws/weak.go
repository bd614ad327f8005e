package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// A signal is weak below these shares of its usual level. The wave of an undamaged rope fades here and there,
// so the wave may fall further than the noise.
const (
	// A signal is weak below these shares of its usual level. A sound rope's wave
	// fades here and there, so it is given more room than noise is.
	weakWaveShare  = 0.56
	weakNoiseShare = 0.6
	// The strongest part of a run is taken to be this many times its usual wave.
	strongWaveRatio = 1.1
	// A weak stretch goes on while the signal is below this many times its limit.
	weakReleaseRatio = 1.25
	// A weak stretch ends at a section that is this many times as strong as its weak neighbour.
	weakEdgeRatio = 1.5
)

// reference is a level that a signal is compared with.
type reference struct {
	level   float64
	ambient float64 // the ambient noise where the level was measured; 0 if unknown
}

// expectedAt returns the level that a section should have at least. If the noise has also fallen on a live
// local-fault channel, the earlier noise was interference, so less is expected.
func (ref reference) expectedAt(sec section) float64 {
	if sec.ambient > 0 && sec.ambient < ref.ambient {
		return ref.level * sec.ambient / ref.ambient
	}
	return ref.level
}

// allowedAt returns the level that a section may have at most. If the noise has also risen on a live
// local-fault channel, the cause is interference or a higher gain, so more is allowed.
func (ref reference) allowedAt(sec section) float64 {
	if ref.ambient > 0 && sec.ambient > ref.ambient {
		return ref.level * sec.ambient / ref.ambient
	}
	return ref.level
}

// copyAmbientNoise sets each section's ambient noise to the noise of another channel at the same position, if
// that channel was live there. The other channel must have been concluded.
func (h *history) copyAmbientNoise(other *history) {
	beside := other.sections
	for i := range h.sections {
		sec := &h.sections[i]
		middle := h.gauge.channel.sample(float64(sec.from+sec.to) / 2)
		for len(beside) > 0 && beside[0].to*other.gauge.channel.cellSamples <= middle {
			beside = beside[1:]
		}
		if len(beside) > 0 && beside[0].from*other.gauge.channel.cellSamples <= middle && beside[0].isLive() {
			sec.ambient = beside[0].noise
		}
	}
}

// markWeak gives a reason to the sections that are much weaker than earlier runs, or than the rest of this one.
func (h *history) markWeak() {
	h.markBelow(h.baseline.reference)
	h.markBelow(h.strongest())

	// A live part of the run, even a small share of it, shows that the channel should have more than the
	// converter's own noise.
	var maxLevel float64
	for _, sec := range h.gauge.longSections(h.sections) {
		maxLevel = max(maxLevel, h.gauge.level(sec))
	}
	for i := range h.sections {
		sec := &h.sections[i]
		dead := h.baseline.level == 0 && h.gauge.canBeDead(h.gauge.level(*sec)) &&
			h.gauge.level(*sec) < weakNoiseShare*maxLevel
		if sec.isLive() && (dead || sec.jumps) {
			sec.reason = findings.Weak
		}
		if sec.reason == findings.Weak && h.gauge.canBeDead(h.gauge.level(*sec)) {
			sec.reason = findings.Dead
		}
	}
}

// markBelow marks the sections that are much weaker than a reference, and those beside them that nearly are.
func (h *history) markBelow(ref reference) {
	for i := range h.sections {
		h.markIfBelow(ref, i, i-1)
	}
	for i := len(h.sections) - 1; i >= 0; i-- {
		h.markIfBelow(ref, i, i+1)
	}
}

// markIfBelow marks section i if it is weak. The limit is higher if the section continues a weak neighbour.
func (h *history) markIfBelow(ref reference, i, neighbour int) {
	sec := &h.sections[i]
	level := h.gauge.level(*sec)
	limit := h.gauge.weakShare() * ref.expectedAt(*sec)
	if neighbour >= 0 && neighbour < len(h.sections) && h.sections[neighbour].reason == findings.Weak {
		isEdge := level > weakEdgeRatio*h.gauge.level(h.sections[neighbour])
		if !isEdge {
			limit *= weakReleaseRatio
		}
	}
	if sec.isLive() && level < limit {
		sec.reason = findings.Weak
	}
}

// strongest returns the level that the channel has where it works best in this run.
func (h *history) strongest() reference {
	sections := h.gauge.longSections(h.withoutDamage(h.sections.live()))
	if len(sections) == 0 {
		return reference{}
	}

	best := sections.quantile(highQuantile, h.gauge.level)
	if h.baseline.level == 0 {
		// If a channel failed early or began to work late, only the first or the last section shows its
		// healthy level.
		for _, end := range []section{sections[0], sections[len(sections)-1]} {
			if h.gauge.level(end) > h.gauge.level(best) {
				best = end
			}
		}
	}

	ref := h.gauge.referenceOf(best)
	switch {
	case h.gauge.byWave:
		ref.level /= strongWaveRatio
	case h.hasLiveBaseline():
		// More noise than the channel usually has is no sign of health.
		ref.level = min(ref.level, h.baseline.allowedAt(best))
	}
	return ref
}

// withoutDamage leaves out the sections whose signal is strong because the rope is damaged. Damage raises only
// the background, whereas a higher gain raises the noise too.
func (h *history) withoutDamage(sections sectionList) sectionList {
	quiet := sections.quantile(lowQuantile, backgroundOf)
	var undamaged, periodic sectionList
	for _, sec := range sections {
		rise := sec.background / quiet.background
		damaged := rise > roughRatio && sec.noise < quiet.noise*math.Sqrt(rise)
		switch {
		case !damaged:
			undamaged = append(undamaged, sec)
		case sec.periodic:
			periodic = append(periodic, sec)
		}
	}

	// Damage on every strand looks like a stronger wave. If nearly half the rope has the stronger wave, and
	// there is no baseline to say otherwise, it is more likely that the sensor was too far from the rest of
	// the rope.
	atLeastTwoFifths := 5*periodic.samples() >= 2*sections.samples()
	if h.baseline.level == 0 && atLeastTwoFifths {
		return sections
	}
	return undamaged
}
