package view

import (
	"context"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/agent/internal/store/ledger"
)

// slots returns what a report counts with: the slots of each device that the question selects, by its present name.
// In a fleet, others is the other members' answer to [CallExcerpts].
func (a Local) slots(_ context.Context, reader *store.Reader, asked Question, others Part) (func(ledger.Key) *completeness.Slots, error) {
	q := asked.gaps()
	if q.From.After(earliest.Add(time.Hour)) {
		q.From = q.From.Add(-15 * time.Minute)
	}
	if q.To.Before(latest.Add(-time.Hour)) {
		q.To = q.To.Add(15 * time.Minute)
	}
	var tracks []gaps.Track
	err := reader.Ledger(func(l *ledger.Ledger) (err error) {
		tracks, err = gaps.Tracks(l, &backfill.Prospects{}, q)
		return err
	})
	slots := map[ledger.Key]*completeness.Slots{}
	for _, t := range gaps.Merge(append(tracks, others.Tracks...)) {
		slots[t.Key] = completeness.New(t.Runs())
	}
	return func(key ledger.Key) *completeness.Slots { return slots[key] }, err
}
