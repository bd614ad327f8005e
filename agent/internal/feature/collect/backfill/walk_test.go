package backfill

import (
	"context"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAWalkThatEndsJustAfterASlotFindsItsRecord(t *testing.T) {
	slot := time.Unix(900, 0)
	written := slot.Add(20 * time.Second)
	d := Device{Source: &sdk.Source{Interval: 15 * time.Minute}, Step: func(_ context.Context, s host.LogRequest) (host.LogPage, error) {
		if written.Before(s.To) {
			return host.LogPage{Done: true, Records: []*sdk.Reading{{Slot: written}}}, nil
		}
		return host.LogPage{Done: true}, nil
	}}
	b := &Backfill{Rate: 1000, turn: make(chan struct{}, 1)}
	from := time.Unix(5, 0)
	to := slot.Add(5 * time.Second)
	records, err := b.read(t.Context(), d, periodOf(d, history{}, from, to), nil)
	found := nearestRecords(d, history{}, records, from, to, func(time.Time) bool { return true }, true)
	if err != nil || len(found) != 1 || !found[0].Slot.Equal(slot) {
		t.Errorf("found %v, %v", found, err)
	}
}
