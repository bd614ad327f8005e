package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// A section is long enough for others to be compared with if it has both of these.
	minLongSectionMM      = referenceMM / 2
	minLongSectionSamples = 100
)

// gauge says how the strength of a channel's signal is measured.
type gauge struct {
	channel grid
	byWave  bool // the signal's level is that of its wave, and not of its noise
}

// name returns what the level measures: the wave or the noise.
func (g *gauge) name() string {
	if g.byWave {
		return "wave"
	}
	return "noise"
}

// level returns the strength of a section's signal.
func (g *gauge) level(sec section) float64 {
	if g.byWave {
		return sec.wave
	}
	if g.channel.run.Encoding == sdk.Float16 {
		return sec.noise
	}
	// Noise of less than one step says more about rounding than about the channel.
	return max(sec.noise, 1)
}

func (g *gauge) referenceOf(sec section) reference {
	return reference{level: g.level(sec), ambient: sec.ambient}
}

// weakShare returns the share of its usual level below which the signal is weak.
func (g *gauge) weakShare() float64 {
	if g.byWave {
		return weakWaveShare
	}
	return weakNoiseShare
}

// canBeDead reports whether a level is no more than a converter's own noise.
func (g *gauge) canBeDead(level float64) bool {
	return !g.byWave && g.channel.run.Encoding != sdk.Float16 && level <= deadSteps
}

// longSections returns the sections that are long enough for others to be compared with.
func (g *gauge) longSections(sections sectionList) sectionList {
	return slices.DeleteFunc(slices.Clone(sections), func(sec section) bool {
		lengthMM := float64(sec.samples) * math.Abs(g.channel.run.Axis.Step)
		return lengthMM < minLongSectionMM || sec.samples < minLongSectionSamples
	})
}
