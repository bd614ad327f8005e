package inspection

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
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

// joinMM is the most rope between two stretches that are taken to touch. It is
// shorter than any flaw, and allows for an analyzer's cells.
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

// span is a stretch of travel. Its end can be infinite.
type span struct{ from, to float64 }

func (r *Run) stretch(s span, channel string, cause Cause, text string) Stretch {
	stretch := Stretch{From: r.positionAt(s.from), Channel: channel, Cause: cause, Text: text, span: s}
	if !math.IsInf(s.to, 0) {
		stretch.To = new(r.positionAt(s.to))
	}
	return stretch
}

func (r *Run) stretchAt(place findings.Place, cause Cause) Stretch {
	centre := r.travelTo(place.Position)
	s := span{max(centre-place.Width/2, 0), centre + place.Width/2}
	return r.stretch(s, place.Channel, cause, cmp.Or(causeTexts[cause], causeTexts[CauseUnsearched]))
}

func (r *Run) spanOf(samples store.Stretch) span {
	return span{r.travelAt(samples.First), r.travelAt(samples.End)}
}

// findBlind returns the stretches within the run in which a flaw would have been missed.
func (r *Run) findBlind() []Stretch {
	blind := r.longHoles()
	for _, u := range r.Unsearched {
		blind = append(blind, r.stretchAt(u.Place, cmp.Or(Cause(u.Reason), CauseUnsearched)))
	}
	for _, rough := range r.Rough {
		blind = append(blind, r.stretchAt(rough.Place, CauseRough))
	}
	if r.samplesUnsearched() {
		for _, s := range r.removed() {
			blind = append(blind, r.stretch(s, "", CauseRemoved, causeTexts[CauseRemoved]))
		}
	}
	if len(r.Failures) > 0 || r.Analyzed && len(r.Summaries) == 0 {
		blind = append(blind, r.stretch(span{0, r.Measured()}, "", CauseUnsearched, "no analysis has searched it to its end"))
	}
	slices.SortStableFunc(blind, byTravel)
	return r.joinAlike(blind)
}

// longHoles returns the holes that are long enough to hide a flaw. Holes with
// no sample between them count as one.
func (r *Run) longHoles() []Stretch {
	var joined []Hole
	for _, hole := range r.Holes {
		last := len(joined) - 1
		if last >= 0 && joined[last].First+joined[last].Samples == hole.First {
			joined[last].Samples += hole.Samples
		} else {
			joined = append(joined, hole)
		}
	}
	bridged := r.bridged()
	var long []Stretch
	for _, hole := range joined {
		if r.travelAt(hole.Samples) > bridged {
			samples := store.Stretch{First: hole.First, End: hole.First + hole.Samples}
			long = append(long, r.stretch(r.spanOf(samples), "", CauseHole, "not seen: "+hole.Reason))
		}
	}
	return long
}

// removed returns the stretches that were seen, and that the store no longer has.
func (r *Run) removed() []span {
	accounted := slices.Clone(r.Stored)
	for _, hole := range r.Holes {
		accounted = append(accounted, store.Stretch{First: hole.First, End: hole.First + hole.Samples})
	}
	accounted = append(accounted, store.Stretch{First: r.Extent, End: r.Extent})
	slices.SortFunc(accounted, func(a, b store.Stretch) int { return cmp.Compare(a.First, b.First) })
	var removed []span
	var reached int64
	for _, s := range accounted {
		if s.First > reached {
			removed = append(removed, r.spanOf(store.Stretch{First: reached, End: s.First}))
		}
		reached = max(reached, s.End)
	}
	return removed
}

// joinAlike makes one of the stretches that touch and have one channel and reason,
// since an analyzer reports a long stretch in parts.
func (r *Run) joinAlike(sorted []Stretch) []Stretch {
	type likeness struct{ channel, text string }
	latest := map[likeness]int{}
	var joined []Stretch
	for _, s := range sorted {
		key := likeness{s.Channel, s.Text}
		if i, ok := latest[key]; ok && s.from <= joined[i].to+joinMM {
			joined[i] = r.stretch(span{joined[i].from, max(joined[i].to, s.to)}, s.Channel, s.Cause, s.Text)
			continue
		}
		latest[key] = len(joined)
		joined = append(joined, s)
	}
	return joined
}

// merge returns the travel that sorted stretches cover, with none counted twice.
func merge(sorted []Stretch) []span {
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

func totalLength(spans []span) float64 {
	var total float64
	for _, s := range spans {
		total += s.to - s.from
	}
	return total
}

// filter returns the stretches for which keep is true.
func filter(stretches []Stretch, keep func(Stretch) bool) []Stretch {
	return slices.DeleteFunc(slices.Clone(stretches), func(s Stretch) bool { return !keep(s) })
}
