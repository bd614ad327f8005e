package view

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestADeviceSaysFromWhenItsReadingsAreKept(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := store.Open(t.TempDir(), store.Options{Limits: store.Limits{Retention: time.Hour, MaxDisk: 1 << 30}, Clock: clock.System{}, Log: slog.New(slog.DiscardHandler)})
	check(err)
	defer s.Close()
	err = s.Begin(nil)
	check(err)
	source := &sdk.Source{Input: "env", Device: "d", Interval: time.Second, Points: []sdk.Point{{Name: "v", Type: sdk.Float}}}
	add := func(second int64) {
		check(s.Readings.Append([]sdk.Record{&sdk.Reading{Source: source, Slot: time.Unix(second, 0), Revision: 1, Values: []sdk.Value{sdk.FloatValue(1)}}}))
	}
	add(10)
	for _, retention := range []time.Duration{2 * time.Hour, 1, time.Hour} { // each change begins a segment
		check(s.SetLimits(store.Limits{Retention: retention, MaxDisk: 1 << 30}))
	}
	add(11)

	local := Local{Store: s, Live: func(context.Context) (api.Status, error) { return api.Status{}, nil }}
	for from, want := range map[int64]time.Time{0: time.Unix(11, 0), 11: {}} {
		part, err := local.DevicePart(t.Context(), []*sdk.Source{source}, DeviceQuestion{
			Device: api.Device{Input: "env", Device: "d"}, From: time.Unix(from, 0), To: time.Unix(60, 0), Now: time.Unix(60, 0),
		})
		check(err)
		joined := newDevice(source, time.Unix(from, 0), time.Unix(60, 0))
		joined.join(map[string]DevicePart{"one": part, "other": {}}, source.Interval)
		if !part.Device.WholeFrom.Equal(want) || !joined.WholeFrom.Equal(want) {
			t.Errorf("from %d, it is whole from %v, and in a fleet from %v", from, part.Device.WholeFrom, joined.WholeFrom)
		}
	}
}
