package findings

import (
	"fmt"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Summary is an analyzer's last finding of a run. It says what was searched, and how.
type Summary struct {
	// The channels that were searched for each kind of flaw.
	LocalFaultChannels, LossOfAreaChannels []string
	// AreaLimits says in words which limits on loss of area applied.
	AreaLimits string
	// The lowest and highest threshold for local faults, or 0 if none applied.
	ThresholdMin, ThresholdMax float64
	// ShortestFlaw is the length of the shortest local fault that is surely found.
	ShortestFlaw float64

	// Length is the length of the whole run, including its holes.
	Length float64
	// Samples is the number of samples that the analyzer was given.
	Samples int64
	// Coverage is the share of the run that was searched, on its worst channel.
	Coverage float64
	// RoughLength is the length of [Rough] rope, and FlatLength the length over which a channel kept one value.
	RoughLength, FlatLength     float64
	Interrupted, LossDetectable bool

	// SignalChecked promises that all rope on which a searched channel had no live
	// signal was reported as [Unsearched]. Without it no run is complete.
	SignalChecked bool
	// MotionChecked promises that samples taken while the rope stood still were also reported as [Unsearched].
	MotionChecked bool
	// Bridged promises that a hole up to this long either hides no flaw, or was
	// reported as [Unsearched].
	Bridged float64

	// Flaws counts the [Flaw] findings, and Stretches the [Rough] and [Unsearched]
	// ones, so that the loss of any of them shows.
	Flaws, Stretches int64
	// Worst are the worst flaws, the worst first. ParseSummary does not read them.
	Worst []Flaw
}

// Finding returns the summary as an analyzer reports it.
func (s Summary) Finding() sdk.Finding {
	fields := map[string]sdk.Value{
		"length_mm":       millimetres(s.Length),
		"samples":         sdk.IntValue(s.Samples),
		"coverage":        sdk.FloatValue(s.Coverage),
		"rough_mm":        millimetres(s.RoughLength),
		"flat_mm":         millimetres(s.FlatLength),
		"interrupted":     sdk.BoolValue(s.Interrupted),
		"loss_detectable": sdk.BoolValue(s.LossDetectable),
		"signal_checked":  sdk.BoolValue(s.SignalChecked),
		"motion_checked":  sdk.BoolValue(s.MotionChecked),
		"bridged_mm":      millimetres(s.Bridged),
		"flaws":           sdk.IntValue(s.Flaws),
		"stretches":       sdk.IntValue(s.Stretches),
	}
	if len(s.LocalFaultChannels) > 0 {
		fields["local_fault_channels"] = sdk.StringValue(strings.Join(s.LocalFaultChannels, ","))
		fields["shortest_flaw_mm"] = millimetres(s.ShortestFlaw)
	}
	if len(s.LossOfAreaChannels) > 0 {
		fields["loss_of_area_channels"] = sdk.StringValue(strings.Join(s.LossOfAreaChannels, ","))
		fields["area_limits"] = sdk.StringValue(s.AreaLimits)
	}
	if s.ThresholdMax > 0 {
		fields["threshold_min"] = sdk.FloatValue(s.ThresholdMin)
		fields["threshold_max"] = sdk.FloatValue(s.ThresholdMax)
	}

	for i, flaw := range s.Worst {
		prefix := fmt.Sprintf("worst%d_", i+1)
		fields[prefix+"position_mm"] = sdk.FloatValue(flaw.Position)
		fields[prefix+"channel"] = sdk.StringValue(flaw.Channel)
		fields[prefix+"peak"] = sdk.FloatValue(flaw.Peak)
		fields[prefix+"grade"] = sdk.StringValue(string(flaw.Grade))
	}
	return sdk.Finding{Type: TypeSummary, Key: "run", Fields: fields}
}

// ParseSummary reads the fields of a summary. A missing field reads as zero, except that a missing coverage reads as 1,
// so that it does not reduce the run's coverage.
func ParseSummary(fields map[string]sdk.Value) Summary {
	s := Summary{
		LocalFaultChannels: parseList(fields["local_fault_channels"]),
		LossOfAreaChannels: parseList(fields["loss_of_area_channels"]),
		AreaLimits:         fields["area_limits"].String(),
		ThresholdMin:       numberOrZero(fields["threshold_min"]),
		ThresholdMax:       numberOrZero(fields["threshold_max"]),
		ShortestFlaw:       numberOrZero(fields["shortest_flaw_mm"]),
		Length:             numberOrZero(fields["length_mm"]),
		Samples:            int64(numberOrZero(fields["samples"])),
		Coverage:           1,
		RoughLength:        numberOrZero(fields["rough_mm"]),
		FlatLength:         numberOrZero(fields["flat_mm"]),
		Interrupted:        isTrue(fields["interrupted"]),
		LossDetectable:     isTrue(fields["loss_detectable"]),
		SignalChecked:      isTrue(fields["signal_checked"]),
		MotionChecked:      isTrue(fields["motion_checked"]),
		Bridged:            numberOrZero(fields["bridged_mm"]),
		Flaws:              int64(numberOrZero(fields["flaws"])),
		Stretches:          int64(numberOrZero(fields["stretches"])),
	}
	if coverage := fields["coverage"]; coverage.Type().Numeric() {
		s.Coverage = coverage.Float()
	}
	return s
}

func parseList(v sdk.Value) []string {
	if v.String() == "" {
		return nil
	}
	return strings.Split(v.String(), ",")
}

// Channels returns the channels that were searched for a kind of flaw.
func (s Summary) Channels(kind Kind) []string {
	switch kind {
	case LocalFault:
		return s.LocalFaultChannels
	case LossOfArea:
		return s.LossOfAreaChannels
	}
	return nil
}
