package flaws

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// A fade is a dip that occurs naturally in the wave of an undamaged rope. Its edges are gradual, and the noise
// does not fall with the wave. A fade is searched separately, so that it has a threshold of its own.
const (
	// The wave's height changes by less than this ratio from one block to the next.
	// In a fade, the wave's height changes by less than this ratio from one block to the next.
	abruptRatio = 2
	// A fade is no longer than this, and no lower than this share of the usual wave.
	maxFadeMM    = 3000
	minFadeShare = 0.3
	// A fade's noise is at least this share of the usual noise.
	fadeNoiseShare = 0.75
	// Weak stretches count as fades only if the wave also varies by at least this ratio in the rest of the
	// run.
	swellRatio = 1.15
)

// isFade reports whether the wave neither falls nor rises abruptly in or beside a dip.
func (m *waveMeter) isFade(dip, piece span) bool {
	power := func(from int) float64 { return m.fit(span{from: from, to: from + m.block}).variance - m.variance }
	// A broken wire raises the power of one block only, whereas a healthy wave is high in the next block too.
	isAbrupt := func(low, high, next int) bool {
		outside := power(high)
		if next >= piece.from && next+m.block <= piece.to {
			outside = min(outside, power(next))
		}
		return !(outside < abruptRatio*abruptRatio*power(low))
	}
	around := dip.widened(2 * m.block).within(piece)
	for edge := around.from + m.block; edge+m.block <= around.to; edge += max(1, m.block/stepsPerBlock) {
		before := edge - m.block
		if isAbrupt(edge, before, before-m.block) || isAbrupt(before, edge, edge+m.block) {
			return false
		}
	}
	return around.length() >= minBlocks*m.block
}

// divideAtFades cuts a piece into parts near the edges of its fades. No part is too short to be searched well.
func (v *view) divideAtFades(piece span, fades []span) []part {
	shortest := v.cellsIn(driftMM)
	var parts []part
	at := piece.from
	for _, fade := range joinSpans(fades, 0) {
		fade = fade.widened(max(0, shortest-fade.length()+1) / 2)
		for _, cut := range []int{fade.from, fade.to} {
			if cut-at >= shortest && piece.to-cut >= shortest {
				parts = append(parts, part{span: span{from: at, to: cut}})
				at = cut
			}
		}
	}
	return append(parts, part{span: span{from: at, to: piece.to}})
}

// clearFades clears the reason Weak from each stretch that is only a fade, so that it counts as searched.
func (h *history) clearFades() {
	live := h.gauge.longSections(h.sections.live())
	if !h.gauge.byWave || len(live) == 0 {
		return
	}
	high := live.quantile(highQuantile, h.gauge.level).wave
	low := live.quantile(lowQuantile, h.gauge.level).wave
	if high < swellRatio*low {
		return
	}

	// If most of the run is weak, the weak stretches are a fault, and the rest shows what the wave should be.
	middle := h.sections.quantile(medianQuantile, h.gauge.level)
	usual := max(middle.wave, h.baseline.level)
	if !middle.isLive() {
		return
	}

	noise := live.quantile(medianQuantile, noiseOf).noise
	isFault := func(sec section) bool {
		return sec.dip || sec.jumps || sec.wave < minFadeShare*usual || sec.noise < fadeNoiseShare*noise
	}
	isWeak := func(i int) bool { return h.sections[i].reason == findings.Weak }
	for _, weak := range findSpans(span{from: 0, to: len(h.sections)}, isWeak) {
		sections := h.sections[weak.from:weak.to]
		cells := sections[len(sections)-1].to - sections[0].from
		if float64(cells)*h.gauge.channel.cellMM > maxFadeMM || slices.ContainsFunc(sections, isFault) {
			continue
		}
		for i := range sections {
			sections[i].reason = ""
			sections[i].faded = true
		}
	}
}
