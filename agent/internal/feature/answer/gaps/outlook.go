package gaps

import (
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// WithOutlooks returns a query that also finds what backfill can do for each gap.
func WithOutlooks(q completeness.Query, prospects *backfill.Progress) completeness.Query {
	selects := q.Point
	if selects == nil {
		selects = func(string) bool { return true }
	}
	windowStart := q.Now.Add(-prospects.Window)
	q.Outlooks = func(key ledger.Key, run ledger.Run) []completeness.Stretch {
		var stretches []completeness.Stretch
		for _, part := range []ledger.Run{run.Within(run.From, windowStart), run.Within(windowStart, run.To)} {
			if part.Slots() > 0 {
				stretches = append(stretches, completeness.Stretch{
					Run:     part,
					Outlook: prospects.Outlook(key, part, selects, q.Now),
				})
			}
		}
		return stretches
	}
	return q
}

// Lapse is slots for which an agent has no record yet, since they may have been another's.
type Lapse struct {
	Key ledger.Key
	Run ledger.Run
}

// Lapsed returns a track for each lapse in the period. What any agent has polled then counts in its stead.
func Lapsed(lapses []Lapse, q completeness.Query) []completeness.Track {
	var tracks []completeness.Track
	for _, l := range lapses {
		if t := q.TrackOf(l.Key, []ledger.Run{l.Run}); len(t.Stretches) > 0 && q.Concerns(l.Key) {
			tracks = append(tracks, t)
		}
	}
	return tracks
}
