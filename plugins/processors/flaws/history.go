package flaws

import (
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// history keeps a channel's levels along a run. Whether rope is weak or rough depends
// on the rest of the run, and is decided at its end, in weak.go, rough.go, fades.go and period.go.
type history struct {
	gauge       gauge
	report      *report
	baselineKey baselineKey
	baseline    baseline
	periodMM    float64 // of the strand wave, if the settings give it

	sections        sectionList
	searchedSamples int64
}

func newHistory(g gauge, calibration string, r *report) *history {
	return &history{
		gauge:       g,
		report:      r,
		baselineKey: baselineKey{channel: g.channel.Name, measure: g.name(), calibration: calibration},
	}
}

// addSection takes the next searched stretch.
func (h *history) addSection(sec section) {
	if sec.samples == 0 {
		return
	}
	h.searchedSamples += sec.samples
	h.noteThreshold(sec.threshold)

	if len(h.sections) > 0 {
		merged := h.sections[len(h.sections)-1].merge(sec)
		if merged {
			return
		}
	}
	h.sections = append(h.sections, sec)
}

// noteThreshold keeps the lowest and the highest threshold for the summary.
func (h *history) noteThreshold(threshold float64) {
	if threshold == 0 {
		return
	}
	scaled := roundToFiveDigits(threshold * math.Abs(h.gauge.channel.Scale))
	summary := &h.report.summary
	if summary.ThresholdMax == 0 || scaled < summary.ThresholdMin {
		summary.ThresholdMin = scaled
	}
	summary.ThresholdMax = max(summary.ThresholdMax, scaled)
}

// conclude reports the weak and the rough stretches, and the baseline for the next run.
func (h *history) conclude() {
	h.markWeak()
	h.clearFades()
	h.markRough()
	h.reportRough()

	sameReason := func(a, b *section) bool { return a.reason == b.reason }
	for _, s := range h.sections.joined(sameReason) {
		if s.reason == "" {
			continue
		}
		h.searchedSamples -= s.samples
		place := h.gauge.channel.stretch(s.from, s.to)
		h.report.addUnsearchedAtEnd(findings.Unsearched{Place: place, Reason: s.reason})
	}
	h.report.add(h.nextBaseline().finding(h.baselineKey))
}
