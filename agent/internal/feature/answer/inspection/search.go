package inspection

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// kinds are the kinds of flaw that a rope can be searched for.
var kinds = []findings.Kind{findings.LocalFault, findings.LossOfArea}

// Searched tells a run with no flaws from one in which nobody has looked for them.
func (r *Run) Searched() bool { return r.Analyzed && len(r.Summaries) > 0 && len(r.Failures) == 0 }

// Coverage is the share of the run that every analysis searched.
func (r *Run) Coverage() float64 {
	share := 1.0
	for _, s := range r.Summaries {
		share = min(share, s.Coverage)
	}
	return share
}

// searches returns the summaries that name their channels. Any other may be of
// an analyzer that does not look for flaws at all.
func (r *Run) searches() []findings.Summary {
	return slices.DeleteFunc(slices.Clone(r.Summaries), func(s findings.Summary) bool {
		return len(s.LocalFaultChannels) == 0 && len(s.LossOfAreaChannels) == 0
	})
}

// searchedChannel reports whether a summary names a channel, for a kind of flaw or with "" for any.
func searchedChannel(s findings.Summary, channel string, kind findings.Kind) bool {
	if kind != "" {
		return slices.Contains(s.Channels(kind), channel)
	}
	return slices.Contains(s.LocalFaultChannels, channel) || slices.Contains(s.LossOfAreaChannels, channel)
}

// Sought reports whether an analysis looked for a kind of flaw on a channel or, with "", for any.
// Where no summary names its channels, it takes them all to have been searched.
func (r *Run) Sought(channel string, kind findings.Kind) bool {
	searches := r.searches()
	return len(searches) == 0 || slices.ContainsFunc(searches, func(s findings.Summary) bool {
		return searchedChannel(s, channel, kind)
	})
}

// NotSought returns the kinds of flaw that no analysis says that it looked for.
func (r *Run) NotSought() []findings.Kind {
	missing := []findings.Kind{}
	for _, kind := range kinds {
		if !slices.ContainsFunc(r.Summaries, func(s findings.Summary) bool { return len(s.Channels(kind)) > 0 }) {
			missing = append(missing, kind)
		}
	}
	return missing
}

// SignalChecked reports whether an analysis has said where a channel had no live signal.
func (r *Run) SignalChecked(channel string) bool {
	return slices.ContainsFunc(r.Summaries, func(s findings.Summary) bool {
		return s.SignalChecked && searchedChannel(s, channel, "")
	})
}

// allSignalsChecked reports whether channels were searched, and the signal of each was checked.
func (r *Run) allSignalsChecked() bool {
	searches := r.searches()
	for _, s := range searches {
		for _, channel := range slices.Concat(s.LocalFaultChannels, s.LossOfAreaChannels) {
			if !r.SignalChecked(channel) {
				return false
			}
		}
	}
	return len(searches) > 0
}

// motionChecked reports whether rope that stood still would have been noticed.
func (r *Run) motionChecked() bool {
	return slices.ContainsFunc(r.searches(), func(s findings.Summary) bool { return s.MotionChecked })
}

// bridged returns the longest hole that every search can see across.
func (r *Run) bridged() float64 {
	var longest float64
	for i, s := range r.searches() {
		if i == 0 || s.Bridged < longest {
			longest = s.Bridged
		}
	}
	return longest
}

// roughLength returns how much rope is rough, on the worst channel.
func (r *Run) roughLength() float64 {
	var longest float64
	for _, s := range r.Summaries {
		longest = max(longest, s.RoughLength)
	}
	return longest
}

// samplesUnsearched reports whether samples had left the store before an analysis came to them.
func (r *Run) samplesUnsearched() bool {
	return slices.ContainsFunc(r.searches(), func(s findings.Summary) bool {
		return s.SignalChecked && s.Samples < r.Extent-r.Lost
	})
}

// findingsLost reports whether the store has fewer of the run's events than were made.
func (r *Run) findingsLost() bool {
	var flaws, stretches, lost int64
	for _, s := range r.searches() {
		flaws += s.Flaws
		stretches += s.Stretches
	}
	for _, hole := range r.Holes {
		lost += hole.Samples
	}
	return int64(len(r.Flaws)) < flaws || int64(len(r.Rough)+len(r.Unsearched)) < stretches || lost < r.Lost
}
