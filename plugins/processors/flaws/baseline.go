package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// baseline is the level that a channel has had on this rope. It is handed from run
// to run and never falls, so that a slow fade shows too. It is in the converter's
// own units, so that a change of scale neither hides a weak signal nor makes one.
type baseline struct {
	reference         // its level is 0 if no run has had a signal
	last      float64 // the level of the last run that had one
	// These are 0 on the loss-of-area channel. The first two go with the level.
	background, noise float64
	periods           periods
}

// hasLiveBaseline reports whether earlier runs have shown more than a converter's own noise.
func (h *history) hasLiveBaseline() bool {
	return h.baseline.level > 0 && !h.canBeDead(h.baseline.level)
}

// measure names what the channel's level is a level of.
func (h *history) measure() string {
	if h.byWave {
		return "wave"
	}
	return "noise"
}

func (h *history) baselineFinding(b baseline) sdk.Finding {
	fields := map[string]sdk.Value{
		"channel":       sdk.StringValue(h.channel.Name),
		"measure":       sdk.StringValue(h.measure()),
		"level":         sdk.FloatValue(rounded(b.level)),
		"last_level":    sdk.FloatValue(rounded(b.last)),
		"ambient_noise": sdk.FloatValue(rounded(b.ambient)),
	}
	if b.background > 0 {
		fields["background"] = sdk.FloatValue(rounded(b.background))
		fields["noise"] = sdk.FloatValue(rounded(b.noise))
		fields["period_mm"] = sdk.FloatValue(rounded(b.periods.first))
		fields["second_period_mm"] = sdk.FloatValue(rounded(b.periods.second))
	}
	if h.calibration != "" {
		fields["calibration"] = sdk.StringValue(h.calibration)
	}
	return sdk.Finding{Type: sdk.TypeBaseline, Key: h.channel.Name, Fields: fields}
}

// recall takes this channel's baseline from among those of an earlier run.
func (h *history) recall(baselines []sdk.Finding) {
	for _, found := range baselines {
		fields := found.Fields
		if fields["channel"].String() != h.channel.Name || fields["measure"].String() != h.measure() {
			continue
		}
		if fields["calibration"].String() != h.calibration {
			continue
		}
		h.baseline.level = positive(fields["level"])
		h.baseline.last = positive(fields["last_level"])
		h.baseline.ambient = positive(fields["ambient_noise"])
		h.baseline.background = positive(fields["background"])
		h.baseline.noise = positive(fields["noise"])
		h.baseline.periods = periods{first: positive(fields["period_mm"]), second: positive(fields["second_period_mm"])}
	}
}

// positive returns a field's value, or 0 if that is not a finite, positive number.
func positive(v sdk.Value) float64 {
	if n := v.Float(); n > 0 && !math.IsInf(n, 0) {
		return n
	}
	return 0
}

// nextBaseline returns the baseline after this run, whose sections have been judged.
func (h *history) nextBaseline() baseline {
	next := h.baseline
	live := h.longSections(h.live())
	// A short live part can be a burst of interference, unless the rest was dead.
	died := slices.ContainsFunc(h.sections, func(s section) bool { return s.reason == findings.Dead })
	if len(live) == 0 || 4*samplesIn(live) < samplesIn(h.sections) && !died {
		return next
	}
	// Of two waves in a run, the wrong one can have been taken for the rope's.
	twoWaves := slices.ContainsFunc(h.sections, func(s section) bool { return s.reason == findings.WrongPeriod })
	if twoWaves && next.periods.first == 0 {
		return next
	}
	if next.periods.first == 0 || h.periodMM > 0 {
		next.periods = quantileSection(withPeriod(h.live()), 0.5, periodOf).periods
	}
	middle := quantileSection(live, 0.5, h.level)
	now := h.referenceOf(middle)
	// It takes two runs to raise the baseline, so that one with a fault does not.
	level := min(now.level, next.last)
	if next.level == 0 || h.canBeDead(next.level) && !h.canBeDead(now.level) {
		level = now.level
	}
	if level > next.level {
		share := level / now.level
		next.reference = reference{level: level, ambient: share * now.ambient}
		next.background = share * quantileSection(live, 0.5, backgroundOf).background
		next.noise = share * middle.noise
	}
	next.last = now.level
	return next
}
