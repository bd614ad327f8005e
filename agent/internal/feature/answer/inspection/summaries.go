package inspection

import (
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// Summaries are the events with which a run's analyzers end. They say what was searched, and how.
type Summaries []findings.Summary

// anyKind stands for both kinds of flaw.
const anyKind findings.Kind = ""

// flawKinds are the kinds of flaw that a rope can be searched for.
var flawKinds = []findings.Kind{findings.LocalFault, findings.LossOfArea}

// withChannels returns the summaries that name their channels. Any other may be of
// an analyzer that does not look for flaws at all.
func (s Summaries) withChannels() Summaries {
	return slices.DeleteFunc(slices.Clone(s), func(summary findings.Summary) bool {
		return len(summary.LocalFaultChannels) == 0 && len(summary.LossOfAreaChannels) == 0
	})
}

// namesChannel reports whether a summary says that a channel was searched for a kind of flaw.
func namesChannel(s findings.Summary, channel string, kind findings.Kind) bool {
	if kind != anyKind {
		return slices.Contains(s.Channels(kind), channel)
	}
	return slices.Contains(s.LocalFaultChannels, channel) || slices.Contains(s.LossOfAreaChannels, channel)
}

// sought reports whether an analysis looked for a kind of flaw on a channel. If no summary names its channels, every
// channel counts as searched.
func (s Summaries) sought(channel string, kind findings.Kind) bool {
	searches := s.withChannels()
	if len(searches) == 0 {
		return true
	}
	return slices.ContainsFunc(searches, func(summary findings.Summary) bool {
		return namesChannel(summary, channel, kind)
	})
}

// NotSought returns the kinds of flaw that no analysis says that it looked for.
func (s Summaries) NotSought() []findings.Kind {
	missing := []findings.Kind{}
	for _, kind := range flawKinds {
		sought := slices.ContainsFunc(s, func(summary findings.Summary) bool { return len(summary.Channels(kind)) > 0 })
		if !sought {
			missing = append(missing, kind)
		}
	}
	return missing
}

// signalChecked reports whether an analysis has said where a channel had no live signal.
func (s Summaries) signalChecked(channel string) bool {
	return slices.ContainsFunc(s, func(summary findings.Summary) bool {
		return summary.SignalChecked && namesChannel(summary, channel, anyKind)
	})
}

// allSignalsChecked reports whether channels were searched, and the signal of each was checked.
func (s Summaries) allSignalsChecked() bool {
	searches := s.withChannels()
	for _, summary := range searches {
		for _, channel := range slices.Concat(summary.LocalFaultChannels, summary.LossOfAreaChannels) {
			if !s.signalChecked(channel) {
				return false
			}
		}
	}
	return len(searches) > 0
}

// motionChecked reports whether rope that stood still would have been noticed.
func (s Summaries) motionChecked() bool {
	return slices.ContainsFunc(s.withChannels(), func(summary findings.Summary) bool { return summary.MotionChecked })
}

// bridgedLength returns the longest hole that every search can see across.
func (s Summaries) bridgedLength() float64 {
	var length float64
	for i, summary := range s.withChannels() {
		if i == 0 || summary.Bridged < length {
			length = summary.Bridged
		}
	}
	return length
}

// roughLength returns how much rope is rough, on the worst channel.
func (s Summaries) roughLength() float64 {
	var length float64
	for _, summary := range s {
		length = max(length, summary.RoughLength)
	}
	return length
}
