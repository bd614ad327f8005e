package flaws

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

type gradeLevels struct {
	Moderate float64 `help:"the lowest moderate peak, in the channel's scaled units" example:"100000" required:"true"`
	Severe   float64 `help:"the lowest severe peak" example:"300000" required:"true"`
}

type areaSettings struct {
	Channel    string  `help:"the loss-of-area channel" default:"lma" example:"\"lma\""`
	Zero       float64 `help:"what it reads on sound rope, in scaled units" example:"0"`
	PerPercent float64 `help:"how far it moves for each percent of area lost, in scaled units; negative if it falls" example:"50000" required:"true"`
	DiameterMM float64 `toml:"diameter_mm" help:"the rope's nominal diameter" example:"40" required:"true" min:"1" max:"500"`
	Limits     []limit `help:"the losses that make a flaw" required:"true"`
}

type limit struct {
	Window  float64 `help:"the length that the loss is averaged over, in rope diameters" example:"6" required:"true" min:"1" max:"1000"`
	Percent float64 `help:"the average loss that makes a flaw" example:"6" required:"true" min:"0.01" max:"100"`
	Grade   string  `help:"the grade of that flaw" default:"severe" example:"\"severe\"" choices:"minor,moderate,severe"`
}

// Validate checks the settings that depend on each other.
func (a *analyzer) Validate() error {
	var errs []error
	refuse := func(wrong bool, path, message string) {
		if wrong {
			errs = append(errs, sdk.Invalid(path, "%s", message))
		}
	}
	if a.Threshold != nil {
		refuse(*a.Threshold <= 0, "threshold", "must be above 0; it applies to peaks of either sign")
		refuse(a.Sensitivity != nil, "sensitivity", "has no effect with a fixed threshold; remove one of the two")
	}
	if a.Grades != nil {
		refuse(a.Grades.Moderate <= 0, "grades.moderate", "must be above 0")
		refuse(a.Grades.Severe <= a.Grades.Moderate, "grades.severe", "must be above grades.moderate")
	}
	if a.Area != nil {
		refuse(a.Area.PerPercent == 0, "area.per_percent", "must not be 0; measure it on a rope with a known loss")
		refuse(len(a.Area.Limits) == 0, "area.limits", "needs a limit, such as { window = 6, percent = 6 }")
	}

	for i, name := range a.Channels {
		path := fmt.Sprintf("channels[%d]", i)
		refuse(slices.Contains(a.Channels[:i], name), path, "is listed twice")
		refuse(a.Area != nil && name == a.Area.Channel, path,
			"is the loss-of-area channel, so it cannot also be a local-fault channel")
	}
	return errors.Join(errs...)
}

// pickChannels returns the indexes of the local-fault channels and of the
// loss-of-area channel, which is noChannel if none is wanted.
func (a *analyzer) pickChannels(channels []sdk.Channel) (faults []int, area int, err error) {
	if len(channels) == 0 {
		return nil, noChannel, sdk.Invalid("inputs", "selects a stream with no channels")
	}

	var errs []error
	area = noChannel
	if a.Area != nil {
		area, err = findChannel(channels, "area.channel", a.Area.Channel)
		errs = append(errs, err)
	}
	for i, name := range a.Channels {
		index, err := findChannel(channels, fmt.Sprintf("channels[%d]", i), name)
		faults = append(faults, index)
		errs = append(errs, err)
	}

	if len(a.Channels) == 0 {
		if name, ok := defaultFaultChannel(channelNames(channels), area); ok {
			index, err := findChannel(channels, "channels", name)
			faults = append(faults, index)
			errs = append(errs, err)
		}
	}
	return faults, area, errors.Join(errs...)
}

// noChannel stands for the index of a channel that is absent.
const noChannel = -1

// findChannel returns the index of the channel that the setting at a path names.
func findChannel(channels []sdk.Channel, path, name string) (int, error) {
	names := channelNames(channels)
	i := slices.Index(names, name)
	if i < 0 {
		return noChannel, sdk.Invalid(path, "the stream has no channel %q; it has %s", name, strings.Join(names, ", "))
	}
	if channels[i].Scale == 0 {
		return i, sdk.Invalid(path, "channel %q has a scale of 0, so it shows nothing", name)
	}
	return i, nil
}

// defaultFaultChannel returns lf, or else the first channel, unless that is the loss-of-area
// channel. A sensor that measures only loss of area has no local-fault channel.
func defaultFaultChannel(names []string, area int) (name string, ok bool) {
	for _, name := range append([]string{"lf"}, names...) {
		if i := slices.Index(names, name); i >= 0 && i != area {
			return name, true
		}
	}
	return "", false
}

func channelNames(channels []sdk.Channel) []string {
	var names []string
	for _, c := range channels {
		names = append(names, c.Name)
	}
	return names
}

// initialSummary returns the part of a summary that says what is searched for. Without that part, a channel
// that was never searched would look like a channel with no flaw.
func (a *analyzer) initialSummary(run *sdk.Run, faults []int) findings.Summary {
	summary := findings.Summary{
		ShortestFlaw:   minFlawLength(run),
		LossDetectable: !run.LossUndetectable,
		SignalChecked:  true,
		MotionChecked:  a.StrandWave && len(faults) > 0,
		Bridged:        bridgedMM,
	}
	for _, i := range faults {
		summary.LocalFaultChannels = append(summary.LocalFaultChannels, run.Channels[i].Name)
	}

	if a.Area == nil {
		return summary
	}
	var limits []string
	for _, l := range a.Area.Limits {
		const micrometresPerMM = 1000
		windowMM := math.Round(l.Window*a.Area.DiameterMM*micrometresPerMM) / micrometresPerMM
		limits = append(limits, fmt.Sprintf("%v %% over %v mm: %s", l.Percent, windowMM, l.Grade))
	}
	summary.LossOfAreaChannels = []string{a.Area.Channel}
	summary.AreaLimits = strings.Join(limits, "; ")
	return summary
}
