package view

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// PastAlerts is the events of alerts that fired or resolved, the latest first.
type PastAlerts struct {
	Events      []json.RawMessage `json:"events"`
	Unreachable peer.Unreachable  `json:"unreachable,omitempty"`
}

// Alerts answers [CallAlerts].
func (f Folder) Alerts(_ context.Context, limit int) (PastAlerts, error) {
	return readResult(f, func(reader *store.Reader) (PastAlerts, error) {
		past := PastAlerts{Events: []json.RawMessage{}}
		events, err := reader.Events.Latest(alert.EventType, limit)
		for _, event := range events {
			past.Events = append(past.Events, event.AppendJSON(nil))
		}
		return past, err
	})
}

// Alerts returns up to limit of the latest alert events.
func (s Site) Alerts(ctx context.Context, limit int) (PastAlerts, error) {
	stores := s.findStores(ctx)
	parts := peer.AskStores(ctx, stores, newQuestion(ctx, s.Folder, CallAlerts, limit, Folder.Alerts))
	past, err := s.Folder.Alerts(ctx, limit)
	if err != nil {
		return PastAlerts{}, err
	}
	past.Unreachable = stores.Unreachable()
	if len(parts) == 0 {
		return past, nil
	}

	var events []json.RawMessage
	for _, part := range parts {
		events = append(events, part.Value.Events...)
	}
	past.Events, err = mergeEvents(append(events, past.Events...), limit)
	return past, err
}

// mergeEvents returns the latest events first. If several members have the same event, it keeps the earliest copy.
func mergeEvents(lines []json.RawMessage, limit int) ([]json.RawMessage, error) {
	type event struct {
		ID   string
		Time time.Time
		line json.RawMessage
	}
	byID := map[string]event{}
	for _, line := range lines {
		next := event{line: line}
		if err := json.Unmarshal(line, &next); err != nil {
			return nil, err
		}
		if other, ok := byID[next.ID]; !ok || next.Time.Before(other.Time) {
			byID[next.ID] = next
		}
	}

	events := slices.SortedFunc(maps.Values(byID), func(a, b event) int {
		return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.ID, b.ID))
	})
	merged := []json.RawMessage{}
	for _, e := range events[:min(limit, len(events))] {
		merged = append(merged, e.line)
	}
	return merged, nil
}
