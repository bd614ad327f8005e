package gaps

import (
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// WithOutlooks returns a query that also finds what backfill can do for each gap.
func WithOutlooks(query completeness.Query, progress *backfill.Progress) completeness.Query {
	selectsPoint := query.Point
	if selectsPoint == nil {
		selectsPoint = func(string) bool { return true }
	}

	// Backfill treats the slots before its window differently, so a run is split there.
	windowStart := query.Now.Add(-progress.Window)
	query.Outlooks = func(key ledger.Key, run ledger.Run) []completeness.Stretch {
		var stretches []completeness.Stretch
		for _, part := range []ledger.Run{run.Within(run.From, windowStart), run.Within(windowStart, run.To)} {
			if part.Slots() == 0 {
				continue
			}
			outlook := progress.Outlook(key, part, selectsPoint, query.Now)
			stretches = append(stretches, completeness.Stretch{Run: part, Outlook: outlook})
		}
		return stretches
	}
	return query
}
