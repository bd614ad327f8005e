package flaws

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

const (
	// Neighbouring sections whose levels are within this ratio are kept as one.
	alikeRatio = 1.1
	// Rope is rough where its background is more than this many times that of the run's quietest tenth.
	roughRatio = 2
	// Drift comes and goes on sound rope, so a background that it sets must be this many times the median.
	roughDriftRatio = 8
)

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

	periodic bool // the wave sets the background
	drifting bool // the drift does
	jumps    bool // it is a dip that begins or ends with a jump
	short    bool // its piece is so short that one break can raise its background
	rough    bool
	reason   findings.Reason // why it does not count as searched after all
}

// history keeps a channel's levels along a run. Whether rope is weak or rough depends
// on the rest of the run, and is judged at its end.
type history struct {
	channel  grid
	report   *report
	byWave   bool // the signal's level is that of its wave, and not of its noise
	baseline baseline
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
	if sec.to != next.from || sec.reason != next.reason || sec.drifting != next.drifting || sec.short != next.short || sec.jumps || next.jumps ||
		!alike(sec.wave, next.wave) || !alike(sec.noise, next.noise) || !alike(sec.background, next.background) {
		return false
	}
	sec.to = next.to
	sec.samples += next.samples
	weight := float64(next.samples) / float64(sec.samples)
	sec.wave += weight * (next.wave - sec.wave)
	sec.noise += weight * (next.noise - sec.noise)
	sec.background += weight * (next.background - sec.background)
	return true
}

// conclude reports the weak and the rough stretches, and the baseline for the next run.
func (h *history) conclude() {
	h.markWeak()
	h.reportRough()
	for _, s := range h.stretches(func(a, b *section) bool { return a.reason == b.reason }) {
		if s.reason != "" {
			h.searched -= s.samples
			h.report.unsearchedInHindsight(findings.Unsearched{Place: h.channel.stretch(s.from, s.to), Reason: s.reason})
		}
	}
	h.report.add(h.baselineFinding(h.nextBaseline()))
}

// reportRough reports where the background is high. Damage that goes on for long
// becomes the background, and hides under its own threshold.
func (h *history) reportRough() {
	quiet := quantileSection(h.live(), 0.1, backgroundOf).background
	if quiet == 0 {
		return
	}
	middle := quantileSection(h.live(), 0.5, backgroundOf).background
	for i := range h.sections {
		sec := &h.sections[i]
		limit := roughRatio * quiet
		if sec.drifting {
			limit = roughDriftRatio * middle
		}
		if sec.background <= limit || sec.reason != "" && sec.reason != findings.NoSignal {
			continue
		}
		if sec.short {
			sec.reason = findings.TooShort
		} else {
			sec.rough = true
			sec.reason = ""
		}
	}
	scale := math.Abs(h.channel.Scale)
	var length float64
	for _, s := range h.stretches(func(a, b *section) bool { return a.rough == b.rough }) {
		if s.rough {
			place := h.channel.stretch(s.from, s.to)
			h.report.rough(findings.Rough{Place: place, Background: rounded(s.background * scale), Usual: rounded(quiet * scale)})
			length += place.Width
		}
	}
	h.report.summary.RoughLength = max(h.report.summary.RoughLength, length)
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
