package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// A signal is weak below these shares of its usual level. A sound rope's wave
	// fades here and there, so it is given more room than noise is.
	weakWaveShare, weakNoiseShare = 0.56, 0.6
	// The strongest part of a run is taken to be this many times its usual wave.
	strongWaveRatio = 1.1
	// A weak stretch goes on while the signal is below this many times its limit.
	weakReleaseRatio = 1.25
)

// reference is a level that a signal is compared with.
type reference struct {
	level   float64
	ambient float64 // the ambient noise where the level was measured; 0 if unknown
}

// expectedAt returns the level that a section should have. Noise that has fallen
// on a live local-fault channel too was interference, and not the channel's own.
func (ref reference) expectedAt(sec section) float64 {
	if sec.ambient > 0 && sec.ambient < ref.ambient {
		return ref.level * sec.ambient / ref.ambient
	}
	return ref.level
}

// allowedAt returns the level that a section may have. Noise that has risen on a
// live local-fault channel too is interference or a higher gain.
func (ref reference) allowedAt(sec section) float64 {
	if ref.ambient > 0 && sec.ambient > ref.ambient {
		return ref.level * sec.ambient / ref.ambient
	}
	return ref.level
}

func (h *history) referenceOf(sec section) reference {
	return reference{level: h.level(sec), ambient: sec.ambient}
}

// takeAmbient notes beside each section the noise of another channel, which has
// been judged, where that was live.
func (h *history) takeAmbient(other *history) {
	beside := other.sections
	for i := range h.sections {
		sec := &h.sections[i]
		middle := h.channel.sample(float64(sec.from+sec.to) / 2)
		for len(beside) > 0 && beside[0].to*other.channel.samples <= middle {
			beside = beside[1:]
		}
		if len(beside) > 0 && beside[0].from*other.channel.samples <= middle && beside[0].reason == "" && !beside[0].rough {
			sec.ambient = beside[0].noise
		}
	}
}

// level returns the strength of a section's signal.
func (h *history) level(sec section) float64 {
	if h.byWave {
		return sec.wave
	}
	if h.channel.run.Encoding == sdk.Float16 {
		return sec.noise
	}
	// Noise of less than one step says more about rounding than about the channel.
	return max(sec.noise, 1)
}

func (h *history) weakShare() float64 {
	if h.byWave {
		return weakWaveShare
	}
	return weakNoiseShare
}

// canBeDead reports whether a level is no more than a converter's own noise.
func (h *history) canBeDead(level float64) bool {
	return !h.byWave && h.channel.run.Encoding != sdk.Float16 && level <= deadSteps
}

// markWeak gives a reason to the sections that are much weaker than earlier runs, or than the rest of this one.
func (h *history) markWeak() {
	h.markBelow(h.baseline.reference)
	h.markBelow(h.strongest())

	// However short the live part of a run is, it shows that the converter's noise is not all there is.
	var highest float64
	for _, sec := range h.longSections(h.sections) {
		highest = max(highest, h.level(sec))
	}
	for i := range h.sections {
		sec := &h.sections[i]
		dead := h.baseline.level == 0 && h.canBeDead(h.level(*sec)) && h.level(*sec) < weakNoiseShare*highest
		if sec.reason == "" && !sec.rough && (dead || sec.jumps) {
			sec.reason = findings.Weak
		}
		if sec.reason == findings.Weak && h.canBeDead(h.level(*sec)) {
			sec.reason = findings.Dead
		}
	}
}

// markBelow marks the sections that are much weaker than a reference, and those beside them that nearly are.
func (h *history) markBelow(ref reference) {
	spread := func(i, neighbour int) {
		sec := &h.sections[i]
		limit := h.weakShare() * ref.expectedAt(*sec)
		if neighbour >= 0 && neighbour < len(h.sections) && h.sections[neighbour].reason == findings.Weak && !h.isEdge(i, neighbour) {
			limit *= weakReleaseRatio
		}
		if sec.reason == "" && !sec.rough && h.level(*sec) < limit {
			sec.reason = findings.Weak
		}
	}
	for i := range h.sections {
		spread(i, i-1)
	}
	for i := len(h.sections) - 1; i >= 0; i-- {
		spread(i, i+1)
	}
}

// isEdge reports whether a section is so much stronger than its weak neighbour that the weakness ends there.
func (h *history) isEdge(i, neighbour int) bool {
	return h.level(h.sections[i]) > 1.5*h.level(h.sections[neighbour])
}

// strongest returns the level that the channel has where it works best in this run.
func (h *history) strongest() reference {
	sections := h.longSections(h.withoutDamage(h.live()))
	if len(sections) == 0 {
		return reference{}
	}
	best := quantileSection(sections, 0.9, h.level)
	if h.baseline.level == 0 {
		// Only the ends show a channel that failed early, or came to life late.
		for _, end := range []section{sections[0], sections[len(sections)-1]} {
			if h.level(end) > h.level(best) {
				best = end
			}
		}
	}
	ref := h.referenceOf(best)
	if h.byWave {
		ref.level /= strongWaveRatio
	} else if h.hasLiveBaseline() {
		// More noise than the channel usually has is no sign of health.
		ref.level = min(ref.level, h.baseline.allowedAt(best))
	}
	return ref
}

// longSections returns the sections that are long enough for others to be compared with.
func (h *history) longSections(sections []section) []section {
	return slices.DeleteFunc(slices.Clone(sections), func(sec section) bool {
		return float64(sec.samples)*math.Abs(h.channel.run.Axis.Step) < referenceMM/2 || sec.samples < 100
	})
}

// withoutDamage leaves out the sections that are strong because the rope is damaged.
// Damage raises the background, and an amplifier raises the noise with it.
func (h *history) withoutDamage(sections []section) []section {
	quiet := quantileSection(sections, 0.1, backgroundOf)
	var sound, periodic []section
	for _, sec := range sections {
		rise := sec.background / quiet.background
		damaged := rise > roughRatio && sec.noise < quiet.noise*math.Sqrt(rise)
		if !damaged {
			sound = append(sound, sec)
		} else if sec.periodic {
			periodic = append(periodic, sec)
		}
	}
	// Damage on every strand looks like a stronger wave. If nearly half the rope has
	// it, and no earlier run says otherwise, the sensor more likely stood off the rest.
	if h.baseline.level == 0 && 5*samplesIn(periodic) >= 2*samplesIn(sections) {
		return sections
	}
	return sound
}
