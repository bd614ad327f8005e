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
	readPage := func(_ context.Context, request host.LogRequest) (host.LogPage, error) {
		if written.Before(request.To) {
			return host.LogPage{Done: true, Records: []*sdk.Reading{{Slot: written}}}, nil
		}
		return host.LogPage{Done: true}, nil
	}
	w := walk{
		device: Device{Source: &sdk.Source{Interval: 15 * time.Minute}, ReadPage: readPage},
		from:   time.Unix(5, 0),
		to:     slot.Add(5 * time.Second),
		wants:  func(time.Time) bool { return true },
	}

	records, err := newLogReader(1000, time.UTC).read(t.Context(), w.device, w.recordPeriod(), nil)
	found := w.nearestRecords(records, true)
	if err != nil || len(found) != 1 || !found[0].Slot.Equal(slot) {
		t.Errorf("found %v, %v", found, err)
	}
}
