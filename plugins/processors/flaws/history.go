package flaws

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// Neighbouring sections whose levels are within this ratio are kept as one.
const alikeRatio = 1.1

// section holds the levels of a searched stretch, before scaling.
type section struct {
	from, to int64 // cells
	samples  int64 // those that were searched
	// The root mean square of the strand wave, and of the noise of one sample.
	wave, noise float64
	// On the loss-of-area channel these are 0.
	background, threshold float64
	// On the loss-of-area channel, this is the noise of a live local-fault channel here, or 0.
	ambient float64
	periods periods // of the wave

	periodic bool // the wave sets the background
	drifting bool // the drift does
	dip      bool // its signal fell or rose abruptly
	faded    bool // its wave is low, but sound
	jumps    bool // it is a dip that begins or ends with a jump
	short    bool // its piece is so short that one break can raise its background
	rough    bool
	usual    float64         // if it is rough, the background that it should have
	reason   findings.Reason // why it does not count as searched after all
}

// history keeps a channel's levels along a run. Whether rope is weak or rough depends
// on the rest of the run, and is judged at its end.
type history struct {
	channel  grid
	report   *report
	byWave   bool // the signal's level is that of its wave, and not of its noise
	baseline baseline
	periodMM float64 // of the strand wave, if the settings give it
	// calibration names the sensor's set-up. A baseline with another name does not count.
	calibration string

	sections []section
	searched int64 // samples
}

func (h *history) analyzed() int64 { return h.searched }

func (h *history) note(sec section) {
	if sec.samples == 0 {
		return
	}
	h.searched += sec.samples
	h.noteThreshold(sec.threshold)
	if len(h.sections) == 0 || !h.sections[len(h.sections)-1].absorb(sec) {
		h.sections = append(h.sections, sec)
	}
}

func (h *history) noteThreshold(threshold float64) {
	if threshold == 0 {
		return
	}
	scaled := rounded(threshold * math.Abs(h.channel.Scale))
	summary := &h.report.summary
	if summary.ThresholdMax == 0 || scaled < summary.ThresholdMin {
		summary.ThresholdMin = scaled
	}
	summary.ThresholdMax = max(summary.ThresholdMax, scaled)
}

// absorb extends a section by the next, if that is much the same.
func (sec *section) absorb(next section) bool {
	alike := func(a, b float64) bool { return a <= alikeRatio*b && b <= alikeRatio*a }
	if sec.to != next.from || sec.reason != next.reason || sec.drifting != next.drifting || sec.short != next.short || sec.dip != next.dip || sec.jumps != next.jumps {
		return false
	}
	if !alike(sec.wave, next.wave) || !alike(sec.noise, next.noise) || !alike(sec.background, next.background) || !alike(sec.periods.first, next.periods.first) {
		return false
	}
	sec.to = next.to
	sec.samples += next.samples
	weight := float64(next.samples) / float64(sec.samples)
	sec.wave += weight * (next.wave - sec.wave)
	sec.noise += weight * (next.noise - sec.noise)
	sec.background += weight * (next.background - sec.background)
	sec.periods.first += weight * (next.periods.first - sec.periods.first)
	if !alike(sec.periods.second, next.periods.second) {
		sec.periods.second = 0
	}
	return true
}

// conclude reports the weak and the rough stretches, and the baseline for the next run.
func (h *history) conclude() {
	h.markWeak()
	h.clearFades()
	h.markRough()
	h.reportRough()
	for _, s := range h.stretches(func(a, b *section) bool { return a.reason == b.reason }) {
		if s.reason != "" {
			h.searched -= s.samples
			h.report.unsearchedInHindsight(findings.Unsearched{Place: h.channel.stretch(s.from, s.to), Reason: s.reason})
		}
	}
	h.report.add(h.baselineFinding(h.nextBaseline()))
}

// cellRange is the cells [from, to) of a run.
type cellRange struct{ from, to int64 }

// markRanges gives a reason to the rope in some rising ranges that has none. It cuts sections at their ends.
func (h *history) markRanges(ranges []cellRange, reason findings.Reason) {
	var marked []section
	for _, sec := range h.sections {
		for sec.from < sec.to {
			for len(ranges) > 0 && ranges[0].to <= sec.from {
				ranges = ranges[1:]
			}
			head := sec
			switch {
			case len(ranges) == 0 || sec.reason != "":
			case ranges[0].from > sec.from:
				head.to = min(sec.to, ranges[0].from)
			default:
				head.to = min(sec.to, ranges[0].to)
				head.reason = reason
			}
			head.samples = int64(float64(sec.samples) * (float64(head.to-head.from) / float64(sec.to-sec.from)))
			marked = append(marked, head)
			sec.from = head.to
			sec.samples -= head.samples
		}
	}
	h.sections = marked
}

// stretches joins the neighbouring sections that are the same in some way. Each has their highest background.
func (h *history) stretches(same func(a, b *section) bool) []section {
	var joined []section
	for _, sec := range h.sections {
		if len(joined) > 0 {
			last := &joined[len(joined)-1]
			if last.to == sec.from && same(last, &sec) {
				last.to = sec.to
				last.samples += sec.samples
				last.background = max(last.background, sec.background)
				continue
			}
		}
		joined = append(joined, sec)
	}
	return joined
}

// live returns a copy of the sections against which nothing speaks so far.
func (h *history) live() []section {
	return slices.DeleteFunc(slices.Clone(h.sections), func(sec section) bool { return sec.reason != "" || sec.rough })
}

func backgroundOf(sec section) float64 { return sec.background }

func samplesIn(sections []section) (samples int64) {
	for _, sec := range sections {
		samples += sec.samples
	}
	return samples
}

// quantileSection returns the section below which a share of the rope lies, by some measure.
func quantileSection(sections []section, share float64, measure func(section) float64) section {
	sorted := slices.SortedStableFunc(slices.Values(sections), func(a, b section) int {
		return cmp.Compare(measure(a), measure(b))
	})
	below := share * float64(samplesIn(sections))
	for _, sec := range sorted {
		below -= float64(sec.samples)
		if below <= 0 {
			return sec
		}
	}
	return section{}
}
