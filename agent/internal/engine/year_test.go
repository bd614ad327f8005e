package engine_test

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var daysInYear = 366

func TestAYearOfSlotsWithRestartsShowsNoDrift(t *testing.T) {
	const (
		interval = 5*time.Hour + 7*time.Second
		offset   = 11 * time.Second
	)
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(2026, 1))
		start := time.Now()
		w := newWorld(t, dir, interval, 0)
		w.sources[0].Offset = offset
		for time.Since(start) < time.Duration(daysInYear)*24*time.Hour {
			time.Sleep(time.Duration(random.Int64N(int64(3 * interval))))
			w.collect(func(*testAgent) { time.Sleep(time.Duration(random.Int64N(int64(30 * 24 * time.Hour)))) })
		}
		var next time.Time
		readings := 0
		outages := 0
		offTime := 0
		for _, record := range w.records() {
			var from, to time.Time
			switch r := record.(type) {
			case *sdk.Reading:
				from = r.Slot
				to = r.Slot.Add(interval)
				readings++
				if r.CollectedAt.Sub(r.Slot) != lateness+answerTime {
					offTime++
				}
			case *sdk.Outage:
				from = r.From
				to = r.To
				outages++
			}
			if from.UnixNano()%int64(interval) != int64(offset) || !next.IsZero() && !from.Equal(next) {
				t.Fatalf("a record for %v, where %v is next", from, next)
			}
			next = to
		}
		// Only the poll at a start can be off the beginning of its slot.
		if readings < 1600*daysInYear/366 || outages < 15*daysInYear/366 || offTime > 2*outages ||
			time.Since(next).Abs() > interval {
			t.Errorf("%d readings, %d off time, %d outages, up to %v", readings, offTime, outages, next)
		}
	})
}
