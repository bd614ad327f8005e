package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// baseline is the level that a channel has had on this rope. It is passed from run to run and never falls, so
// that a signal that weakens slowly is detected too. It is in the converter's own units, so that changing the
// channel's scale neither hides a weak signal nor makes a healthy one look weak.
type baseline struct {
	reference         // its level is 0 if no run has had a signal
	last      float64 // the level of the last run that had a signal
	// These are 0 on the loss-of-area channel. background and noise are updated whenever the level is.
	background, noise float64
	periods           periods
}

// hasLiveBaseline reports whether earlier runs have shown more than a converter's own noise.
func (h *history) hasLiveBaseline() bool {
	return h.baseline.level > 0 && !h.gauge.canBeDead(h.baseline.level)
}

// baselineKey identifies what a baseline measures. A stored baseline with a different key is ignored.
type baselineKey struct {
	channel string
	measure string
	// calibration names the sensor's set-up.
	calibration string
}

func (b baseline) finding(key baselineKey) sdk.Finding {
	fields := map[string]sdk.Value{
		"channel":       sdk.StringValue(key.channel),
		"measure":       sdk.StringValue(key.measure),
		"level":         sdk.FloatValue(roundToFiveDigits(b.level)),
		"last_level":    sdk.FloatValue(roundToFiveDigits(b.last)),
		"ambient_noise": sdk.FloatValue(roundToFiveDigits(b.ambient)),
	}
	if b.background > 0 {
		fields["background"] = sdk.FloatValue(roundToFiveDigits(b.background))
		fields["noise"] = sdk.FloatValue(roundToFiveDigits(b.noise))
		fields["period_mm"] = sdk.FloatValue(roundToFiveDigits(b.periods.first))
		fields["second_period_mm"] = sdk.FloatValue(roundToFiveDigits(b.periods.second))
	}
	if key.calibration != "" {
		fields["calibration"] = sdk.StringValue(key.calibration)
	}
	return sdk.Finding{Type: sdk.TypeBaseline, Key: key.channel, Fields: fields}
}

func parseBaseline(fields map[string]sdk.Value) (baselineKey, baseline) {
	key := baselineKey{
		channel:     fields["channel"].String(),
		measure:     fields["measure"].String(),
		calibration: fields["calibration"].String(),
	}
	return key, baseline{
		reference:  reference{level: positiveOrZero(fields["level"]), ambient: positiveOrZero(fields["ambient_noise"])},
		last:       positiveOrZero(fields["last_level"]),
		background: positiveOrZero(fields["background"]),
		noise:      positiveOrZero(fields["noise"]),
		periods: periods{
			first:  positiveOrZero(fields["period_mm"]),
			second: positiveOrZero(fields["second_period_mm"]),
		},
	}
}

// restoreBaseline takes this channel's baseline from among those of an earlier run.
func (h *history) restoreBaseline(baselines []sdk.Finding) {
	for _, found := range baselines {
		key, b := parseBaseline(found.Fields)
		if key == h.baselineKey {
			h.baseline = b
		}
	}
}

// positiveOrZero returns a field's value, or 0 if that is not a finite, positive number.
func positiveOrZero(v sdk.Value) float64 {
	if n := v.Float(); n > 0 && !math.IsInf(n, 0) {
		return n
	}
	return 0
}

// nextBaseline returns the baseline after this run, whose sections have been checked.
func (h *history) nextBaseline() baseline {
	next := h.baseline
	live := h.gauge.longSections(h.sections.live())
	// A short live part can be a burst of interference, so it sets no baseline unless the rest of the run was
	// dead.
	died := slices.ContainsFunc(h.sections, func(s section) bool { return s.reason == findings.Dead })
	underAQuarter := 4*live.samples() < h.sections.samples()
	if len(live) == 0 || underAQuarter && !died {
		return next
	}

	// If the run had two different periods and none is known from earlier runs, the wrong period may have been
	// taken for the rope's.
	twoWaves := slices.ContainsFunc(h.sections, func(s section) bool { return s.reason == findings.WrongPeriod })
	if twoWaves && next.periods.first == 0 {
		return next
	}
	if next.periods.first == 0 || h.periodMM > 0 {
		next.periods = h.sections.live().withPeriod().quantile(medianQuantile, periodOf).periods
	}

	middle := live.quantile(medianQuantile, h.gauge.level)
	now := h.gauge.referenceOf(middle)
	// It takes two runs in a row to raise the baseline, so that a single run with a sensor fault cannot raise
	// it.
	level := min(now.level, next.last)
	if next.level == 0 || h.gauge.canBeDead(next.level) && !h.gauge.canBeDead(now.level) {
		level = now.level
	}
	if level > next.level {
		share := level / now.level
		next.reference = reference{level: level, ambient: share * now.ambient}
		next.background = share * live.quantile(medianQuantile, backgroundOf).background
		next.noise = share * middle.noise
	}
	next.last = now.level
	return next
}
