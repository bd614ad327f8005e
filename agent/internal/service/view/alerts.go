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

// CallAlerts asks a member for its latest alert events.
const CallAlerts = "alerts"

// PastAlerts is the events of alerts that fired or resolved, the latest first.
type PastAlerts struct {
	Events      []json.RawMessage `json:"events"`
	Unreachable peer.Unreachable  `json:"unreachable,omitempty"`
}

// Alerts implements [Source], and answers [CallAlerts].
func (a Local) Alerts(_ context.Context, most int) (PastAlerts, error) {
	past := PastAlerts{Events: []json.RawMessage{}}
	err := a.Read(func(reader *store.Reader) error {
		events, err := reader.Events.Latest(alert.EventType, most)
		for _, e := range events {
			past.Events = append(past.Events, e.AppendJSON(nil))
		}
		return err
	})
	return past, err
}

// Alerts implements [Source].
func (f Fleet) Alerts(ctx context.Context, most int) (PastAlerts, error) {
	parts, absent := peer.AskEach[PastAlerts](ctx, f.Peers, f.Peers.Roster().Others(), CallAlerts, most)
	own, err := f.Local.Alerts(ctx, most)
	type event struct {
		ID   string
		Time time.Time
		text json.RawMessage
	}
	byID := map[string]event{}
	for _, part := range append(slices.Collect(maps.Values(parts)), own) {
		for _, text := range part.Events {
			e := event{text: text}
			err = cmp.Or(err, json.Unmarshal(text, &e))
			if known, twice := byID[e.ID]; !twice || e.Time.Before(known.Time) {
				byID[e.ID] = e
			}
		}
	}
	events := slices.SortedFunc(maps.Values(byID), func(a, b event) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.ID, b.ID)) })
	past := PastAlerts{Events: []json.RawMessage{}, Unreachable: absent}
	for _, e := range events[:min(most, len(events))] {
		past.Events = append(past.Events, e.text)
	}
	return past, err
}
