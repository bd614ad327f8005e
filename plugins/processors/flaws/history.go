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

func (h *history) note(r section) {
	if r.samples == 0 {
		return
	}
	h.searched += r.samples
	h.noteThreshold(r.threshold)
	if len(h.sections) == 0 || !h.sections[len(h.sections)-1].absorb(r) {
		h.sections = append(h.sections, r)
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

// absorb extends r by the next section, if that is much the same.
func (r *section) absorb(next section) bool {
	alike := func(a, b float64) bool { return a <= alikeRatio*b && b <= alikeRatio*a }
	if r.to != next.from || r.reason != next.reason || r.drifting != next.drifting || r.jumps || next.jumps ||
		!alike(r.wave, next.wave) || !alike(r.noise, next.noise) || !alike(r.background, next.background) {
		return false
	}
	r.to = next.to
	r.samples += next.samples
	weight := float64(next.samples) / float64(r.samples)
	r.wave += weight * (next.wave - r.wave)
	r.noise += weight * (next.noise - r.noise)
	r.background += weight * (next.background - r.background)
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
		r := &h.sections[i]
		limit := roughRatio * quiet
		if r.drifting {
			limit = roughDriftRatio * middle
		}
		if r.background > limit && (r.reason == "" || r.reason == findings.NoSignal) {
			r.rough = true
			r.reason = ""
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
	for _, r := range h.sections {
		if len(joined) > 0 {
			last := &joined[len(joined)-1]
			if last.to == r.from && same(last, &r) {
				last.to = r.to
				last.samples += r.samples
				last.background = max(last.background, r.background)
				continue
			}
		}
		joined = append(joined, r)
	}
	return joined
}

// live returns a copy of the sections against which nothing speaks so far.
func (h *history) live() []section {
	return slices.DeleteFunc(slices.Clone(h.sections), func(r section) bool { return r.reason != "" || r.rough })
}

func backgroundOf(r section) float64 { return r.background }

func samplesIn(sections []section) (samples int64) {
	for _, r := range sections {
		samples += r.samples
	}
	return samples
}

// quantileSection returns the section below which a share of the rope lies, by some measure.
func quantileSection(sections []section, share float64, measure func(section) float64) section {
	sorted := slices.SortedStableFunc(slices.Values(sections), func(a, b section) int {
		return cmp.Compare(measure(a), measure(b))
	})
	below := share * float64(samplesIn(sections))
	for _, r := range sorted {
		below -= float64(r.samples)
		if below <= 0 {
			return r
		}
	}
	return section{}
}
