package flaws

import (
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// baseline is the level that a channel has had on this rope, before scaling. It is
// handed from run to run and never falls, so that a slow fade shows too.
type baseline struct {
	level float64 // 0 if no run has had a signal
	last  float64 // the level of the last run that had one
	scale float64 // the magnitude of the channel's scale, for both
}

func (b baseline) finding(channel, measure string) sdk.Finding {
	return sdk.Finding{Type: sdk.TypeBaseline, Key: channel, Fields: map[string]sdk.Value{
		"channel":    sdk.StringValue(channel),
		"measure":    sdk.StringValue(measure),
		"level":      sdk.FloatValue(rounded(b.level)),
		"last_level": sdk.FloatValue(rounded(b.last)),
		"scale":      sdk.FloatValue(b.scale),
	}}
}

// rescaled returns the factor that gives the same scaled values at another scale.
func (b baseline) rescaled(scale float64) float64 { return b.scale / math.Abs(scale) }

// lowest returns the level to expect. A changed scale can be a correction or a new
// sensor, so a signal is weak only if it is so both before and after scaling.
func (b baseline) lowest(scale float64) float64 { return b.level * min(1, b.rescaled(scale)) }

// measure names what a level is a level of.
func (h *history) measure() string {
	if h.byWave {
		return "wave"
	}
	return "noise"
}

func (h *history) recall(baselines []sdk.Finding) {
	positive := func(v sdk.Value) bool { return v.Type().Numeric() && v.Float() > 0 && !math.IsInf(v.Float(), 0) }
	for _, found := range baselines {
		fields := found.Fields
		if fields["channel"].String() != h.channel.Name || fields["measure"].String() != h.measure() {
			continue
		}
		if positive(fields["level"]) && positive(fields["last_level"]) && positive(fields["scale"]) {
			h.baseline = baseline{level: fields["level"].Float(), last: fields["last_level"].Float(), scale: fields["scale"].Float()}
		}
	}
}

// nextBaseline returns the baseline after this run, whose sections have been judged.
func (h *history) nextBaseline() baseline {
	old := h.baseline
	live := h.longSections(h.live())
	// A short live part can be a burst of interference, unless the rest was dead.
	died := slices.ContainsFunc(h.sections, func(r section) bool { return r.reason == findings.Dead })
	if len(live) == 0 || 4*samplesIn(live) < samplesIn(h.sections) && !died {
		return old
	}
	level := h.level(quantileSection(live, 0.5, h.level))
	next := baseline{level: level, last: level, scale: math.Abs(h.channel.Scale)}
	if old.level == 0 {
		return next
	}
	// After a change of scale, the old levels are read in the way that fits this run better.
	factor := old.rescaled(h.channel.Scale)
	if math.Abs(math.Log(level/old.level)) <= math.Abs(math.Log(level/old.level/factor)) {
		factor = 1
	}
	// It takes two runs to raise the baseline, so that one rough run does not, unless it was that of a dead channel.
	if !h.canBeDead(old.level*factor) || h.canBeDead(level) {
		next.level = max(old.level*factor, min(level, old.last*factor))
	}
	return next
}
