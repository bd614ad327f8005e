package engine_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A meter that is read at 11:00 and filed under midnight would move 11 hours of use to the day before.
func TestAStartLateInASlotWaitsForTheNext(t *testing.T) {
	const day = 24 * time.Hour
	for late, want := range map[time.Duration][]time.Duration{
		10 * time.Second: {0, day},
		11 * time.Hour:   {day},
	} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, dir, day, 0)
			midnight := time.Now()
			time.Sleep(late)
			w.collect(func(*testAgent) { time.Sleep(day) })
			var got []time.Duration
			for _, record := range w.records() {
				if r, ok := record.(*sdk.Reading); ok {
					got = append(got, r.Slot.Sub(midnight))
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("started %v late, it polled for %v, want %v", late, got, want)
			}
		})
	}
}
