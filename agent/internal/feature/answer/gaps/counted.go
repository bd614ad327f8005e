package gaps

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// UnknownReason is the reason of a [Gap] whose slots may or may not have been Good.
const UnknownReason = "only counts for whole days are kept, so it is not known which of these slots were Good"

// countedGaps returns a gap for each way in which slots of a counted part failed.
func countedGaps(part completeness.Part) []Gap {
	counts, known := part.Counts()
	if !known {
		gap := newGap(part)
		gap.Reason = UnknownReason
		gap.Unknown = true
		return []Gap{gap}
	}

	var gaps []Gap
	reason := part.Reason
	for _, count := range counts {
		if count.Worst == sdk.Good {
			continue
		}
		part.Verdict = count.Verdict
		gap := newGap(part)
		gap.Slots = count.Slots
		gap.Reason = reason
		gap.Counted = true
		isAlike := func(g Gap) bool { return g.Quality == gap.Quality && slices.Equal(g.Points, gap.Points) }
		if i := slices.IndexFunc(gaps, isAlike); i >= 0 {
			gaps[i].Slots += gap.Slots
		} else {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}
