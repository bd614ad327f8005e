package flaws

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// A fade is a dip that a sound rope's wave makes by itself. It has gentle edges, and
// the noise goes on. It is searched apart, so that it has a threshold of its own.
const (
	// The wave's height changes by less than this ratio from one block to the next.
	abruptRatio = 2
	// A fade is no longer than this, and no lower than this share of the usual wave.
	maxFadeMM    = 3000
	minFadeShare = 0.3
	// Its noise is at least this share of the usual noise.
	fadeNoiseShare = 0.75
	// The wave of a rope that has fades varies by this ratio outside them too.
	swellRatio = 1.15
)

// isFade reports whether the wave neither falls nor rises abruptly in or beside a dip.
func (m *waveMeter) isFade(dip, piece span) bool {
	power := func(from int) float64 { return m.fit(span{from: from, to: from + m.block}).variance - m.variance }
	// A break raises one block, and a healthy wave raises the next too.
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

// clearFades takes back the reason of each weak stretch that is only a fade.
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

	// Where most of the run is weak, the rest shows what the wave should be.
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
