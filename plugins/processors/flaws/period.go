package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// This file tells the strand wave from other periodic signals, such as mains hum or a rope that sways.

const (
	// Periods that differ by more than this ratio are not those of one wave.
	periodRatio = 1.2
	// The period is measured over about this much rope.
	periodBlockMM = 500
	// A wave's second period counts if it is at least this share as high as the first.
	secondPeriodShare = 0.5
)

// periods are the strongest periods of a wave, in mm, or 0. Where a harmonic
// is nearly as high as the fundamental, either can come first.
type periods struct{ first, second float64 }

// samePeriod reports whether two periods can belong to the same wave. A block cannot resolve a difference of
// one cycle in its length, so such periods count as the same too.
func samePeriod(a, b float64) bool {
	if a == 0 || b == 0 {
		return false
	}
	return max(a, b) <= periodRatio*min(a, b) || math.Abs(periodBlockMM/a-periodBlockMM/b) <= 1
}

func (p periods) matches(other periods) bool {
	return samePeriod(p.first, other.first) || samePeriod(p.first, other.second) || samePeriod(p.second, other.first)
}

func periodOf(sec section) float64 { return sec.periods.first }

// measurePeriods returns the periods in a block of the piece that was last filtered.
func (f *faultFinder) measurePeriods(block, piece span) periods {
	if !f.settings.StrandWave || piece.length() < f.cellsIn(driftMM) {
		return periods{}
	}
	// A short block, as between two halts, is measured with the rope before it.
	length := min(f.cellsIn(periodBlockMM), piece.length())
	from := min(max((block.from+block.to-length)/2, piece.from), piece.to-length) - piece.from
	// Breaks are cut off at about the height of the wave, so that they do not outweigh it.
	bound := clipFactor * f.filter.usual
	f.scratch = f.scratch[:0]
	for i := from; i < from+length; i++ {
		f.scratch = append(f.scratch, min(max(f.filter.rest[i]+f.filter.wave[i], -bound), bound))
	}

	f.spectrum.measure(f.scratch)
	first, height := f.spectrum.peak(func(float64) bool { return false })
	second, secondHeight := f.spectrum.peak(func(period float64) bool {
		return samePeriod(period*f.cellMM, first*f.cellMM)
	})
	if secondHeight < secondPeriodShare*height {
		second = 0
	}
	return periods{first: first * f.cellMM, second: second * f.cellMM}
}

// withPeriod returns the sections that have a period. It reuses the list's memory.
func (l sectionList) withPeriod() sectionList {
	return slices.DeleteFunc(l, func(sec section) bool { return sec.periods.first == 0 })
}

// ropePeriods returns the periods that the rope's strand wave is expected to have. They are 0 if the run has
// several waves, and nothing shows which is the rope's.
func (h *history) ropePeriods() periods {
	if h.periodMM > 0 {
		return periods{first: h.periodMM}
	}
	if h.baseline.periods.first > 0 {
		return h.baseline.periods
	}
	// A sensor more likely fails during a run than recovers, so the earlier wave is the rope's.
	sections := h.withoutDamage(h.sections.live()).withPeriod()
	early := slices.DeleteFunc(slices.Clone(sections), func(sec section) bool {
		return !sec.periods.matches(sections[0].periods)
	})
	underAThird := 3*early.samples() < sections.samples()
	if underAThird {
		return periods{}
	}
	return early.quantile(medianQuantile, periodOf).periods
}

// markWrongPeriods marks the sections whose wave does not have the rope's period.
func (h *history) markWrongPeriods() {
	rope := h.ropePeriods()
	var wrong []cellRange
	for _, sec := range h.sections.live().withPeriod() {
		if !sec.periods.matches(rope) {
			// A wrong wave can fill much of a neighbouring block without being its strongest period, so a
			// block on each side is marked too.
			margin := int64(h.gauge.channel.cellsIn(periodBlockMM))
			wrong = append(wrong, cellRange{from: sec.from - margin, to: sec.to + margin})
		}
	}
	h.sections = h.sections.withReason(wrong, findings.WrongPeriod)
}
