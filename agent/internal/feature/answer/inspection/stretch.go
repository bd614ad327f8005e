package inspection

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// Cause says why rope was not inspected. Each [findings.Reason] is one too.
type Cause string

// The causes that no analyzer gives.
const (
	CauseHole       Cause = "hole"
	CauseNotReached Cause = "not_reached"
	CauseRemoved    Cause = "removed"
	CauseRough      Cause = "rough"
	CauseStood      Cause = "stood"
	CauseTurnedBack Cause = "turned_back"
	CauseUnplaced   Cause = "unplaced"
	CauseUnsearched Cause = "unsearched"
)

var causeTexts = map[Cause]string{
	CauseRemoved:                "its samples had left the store before they were searched",
	CauseRough:                  "rough: the background is high enough to hide flaws",
	CauseStood:                  "if the rope stood still, the run ended before this part of the rope",
	CauseTurnedBack:             "the run is too long for its rope and halted half way, so the rope may have gone back from here",
	CauseUnplaced:               "the run's distances are not the rope's, so nothing shows which part it saw",
	CauseUnsearched:             "it could not be searched",
	Cause(findings.Dead):        "the channel is dead, and shows only the converter's noise",
	Cause(findings.Stuck):       "the channel is stuck at one value, or repeats itself",
	Cause(findings.Saturated):   "the channel is saturated",
	Cause(findings.NoSignal):    "no rope signal: the rope stood still, or the sensor did not see it",
	Cause(findings.Weak):        "the signal is much weaker than this rope has given",
	Cause(findings.SensorFault): "the sensor reported a fault",
	Cause(findings.NotANumber):  "the samples are not numbers",
	Cause(findings.TooShort):    "the piece between holes or faults is too short to search",
	Cause(findings.BesideHole):  "short holes or unsearched rope close by could hide a flaw",
	Cause(findings.WrongPeriod): "the signal repeats with another period than this rope's strand wave, as hum, a swaying rope or a wrong speed does",
	Cause(findings.OffZero):     "the rope seems to gain area, so the channel's zero is off",
}

// joinMM is the longest distance between two stretches that are taken to touch. It is shorter than any flaw, and allows
// for an analyzer that rounds its positions to cells.
const joinMM = 4

// Stretch is rope that was not inspected.
type Stretch struct {
	// From is the position at which the pass meets it. To is nil if its end is not known.
	From float64  `json:"from_mm"`
	To   *float64 `json:"to_mm,omitempty"`
	// Channel is empty if it holds for all.
	Channel string `json:"channel,omitempty"`
	Cause   Cause  `json:"cause"`
	Text    string `json:"text"`

	span
}

func byTravel(a, b Stretch) int { return cmp.Compare(a.from, b.from) }

// stretch returns some travel as a stretch with positions.
func (a travelAxis) stretch(travel span, channel string, cause Cause, text string) Stretch {
	stretch := Stretch{From: a.positionAt(travel.from), Channel: channel, Cause: cause, Text: text, span: travel}
	if !math.IsInf(travel.to, 0) {
		stretch.To = new(a.positionAt(travel.to))
	}
	return stretch
}

// stretchOnAllChannels returns a stretch that holds for all channels, and has the standard text of its cause.
func (a travelAxis) stretchOnAllChannels(travel span, cause Cause) Stretch {
	return a.stretch(travel, "", cause, causeTexts[cause])
}

// stretchAt returns the stretch that an analyzer has reported at a place.
func (a travelAxis) stretchAt(place findings.Place, cause Cause) Stretch {
	centre := a.travelTo(place.Position)
	travel := span{from: max(centre-place.Width/2, 0), to: centre + place.Width/2}
	text := cmp.Or(causeTexts[cause], causeTexts[CauseUnsearched])
	return a.stretch(travel, place.Channel, cause, text)
}

// appliesTo reports whether the stretch holds for a channel.
func (s Stretch) appliesTo(channel string) bool { return s.Channel == "" || s.Channel == channel }

// joinAlike joins the stretches that touch and have the same channel and text,
// since an analyzer reports a long stretch in parts.
func joinAlike(axis travelAxis, sorted []Stretch) []Stretch {
	type groupKey struct{ channel, text string }
	lastOfGroup := map[groupKey]int{}

	var joined []Stretch
	for _, s := range sorted {
		key := groupKey{channel: s.Channel, text: s.Text}
		if i, ok := lastOfGroup[key]; ok && s.from <= joined[i].to+joinMM {
			both := span{from: joined[i].from, to: max(joined[i].to, s.to)}
			joined[i] = axis.stretch(both, s.Channel, s.Cause, s.Text)
			continue
		}
		lastOfGroup[key] = len(joined)
		joined = append(joined, s)
	}
	return joined
}

// mergeStretches returns the travel that sorted stretches cover, with none counted twice.
func mergeStretches(sorted []Stretch) []span {
	var spans []span
	for _, s := range sorted {
		if last := len(spans) - 1; last >= 0 && s.from <= spans[last].to+joinMM {
			spans[last].to = max(spans[last].to, s.to)
		} else {
			spans = append(spans, s.span)
		}
	}
	return spans
}

// filterStretches returns the stretches for which keep is true.
func filterStretches(stretches []Stretch, keep func(Stretch) bool) []Stretch {
	return slices.DeleteFunc(slices.Clone(stretches), func(s Stretch) bool { return !keep(s) })
}
