package completeness

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

func TestOverdueSlotsAreThoseThatHaveEnded(t *testing.T) {
	// The device is polled every 10 s, and has no record from second 100 on.
	state := &ledger.State{Schedule: clock.Schedule{Interval: 10 * time.Second}, Due: time.Unix(100, 0)}
	points := []string{"energy"}
	for name, c := range map[string]struct {
		overdue Overdue
		slots   int64
	}{
		"none is asked for":             {Overdue{}, 0},
		"the first is under way":        {Overdue{Before: time.Unix(109, 0)}, 0},
		"the first has ended":           {Overdue{Before: time.Unix(110, 0)}, 1},
		"the fourth is under way":       {Overdue{Before: time.Unix(135, 0)}, 3},
		"the fourth will not be polled": {Overdue{Before: time.Unix(135, 0), Begun: true}, 4},
		"the clock has stepped back":    {Overdue{Before: time.Unix(50, 0), Begun: true}, 0},
	} {
		c.overdue.Points = func(ledger.Key) []string { return points }
		var slots int64
		for _, run := range c.overdue.addTo(nil, state) {
			slots += run.Slots()
			if !run.From.Equal(state.Due) || !slices.Equal(run.Layout.Names, points) {
				t.Errorf("%s: the run is %+v", name, run)
			}
		}
		if slots != c.slots {
			t.Errorf("%s: %d slots are overdue, want %d", name, slots, c.slots)
		}
	}
}
