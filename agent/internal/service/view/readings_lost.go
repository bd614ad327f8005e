package view

import (
	"context"
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// lostSlots is the selected slots that a fleet has lost.
type lostSlots struct {
	count int64
	until time.Time
}

// Reset implements [gaps.Sink].
func (l *lostSlots) Reset() { *l = lostSlots{} }

// Add implements [gaps.Sink].
func (l *lostSlots) Add(_ gaps.Name, gap gaps.Gap) error {
	if gap.Quality == sdk.BadDataLost {
		l.count += gap.Slots
		l.until = laterOf(l.until, gap.To)
	}
	return nil
}

// findLostSlots asks the ledgers, since slots that were lost together with their store have left no record. While a
// store does not answer, nobody can tell which those are. period is that of the query, resolved.
func (s Site) findLostSlots(ctx context.Context, others *peer.Stores, query Query, period store.Query) (lostSlots, error) {
	if len(others.Unreachable()) > 0 {
		return lostSlots{}, nil
	}
	if query.From != "" {
		query.From = period.From.UTC().Format(time.RFC3339Nano)
	}
	if query.To != "" {
		query.To = period.To.UTC().Format(time.RFC3339Nano)
	}
	var lost lostSlots
	found, err := s.Gaps(ctx, GapQuery{Query: query, Listing: gaps.Listing{Sink: &lost}})
	if err == nil && found.Unreachable != nil {
		err = found.Unreachable
	}
	if err != nil {
		return lostSlots{}, fmt.Errorf("checking whether slots are lost: %w", err)
	}
	return lost, nil
}

func laterOf(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (r *siteReadings) wholeFrom() (time.Time, error) {
	lost, err := r.lostSlots()
	wholeFrom := laterOf(r.lostUntil, lost.until)
	for _, from := range r.stores.all {
		wholeFrom = laterOf(wholeFrom, from.keptFrom)
	}
	return wholeFrom, err
}

func (r *siteReadings) thinnerNotes() ([]string, error) {
	zone := r.stores.folder.Settings().Timezone
	var notes []string
	for _, from := range r.stores.all {
		if !from.keptFrom.IsZero() {
			notes = append(notes, fmt.Sprintf("Some devices lack rows before %s, since %s does not have all readings until then.",
				from.keptFrom.In(zone).Format(time.RFC3339), from.describe()))
		}
	}
	lost, err := r.lostSlots()
	if lost.count > 0 {
		notes = append(notes, fmt.Sprintf("The readings of some slots are lost (%d in all); `rollcall gaps` lists them.", lost.count))
	}
	return notes, err
}
