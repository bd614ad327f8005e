package view

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/store/ledger"
)

func TestARollCallCountsTheTimeBetweenRuns(t *testing.T) {
	at := func(minute int64) time.Time { return time.Unix(60*minute, 0) }
	run := func(from, to int64) ledger.Run { return ledger.Run{From: at(from), To: at(to), Interval: time.Minute} }
	g := newGrid(at(60), at(120), 61)
	for want, runs := range map[int64][]ledger.Run{0: {run(0, 70), run(70, 90)}, 15: {run(0, 70), run(85, 200)}, 25: {run(70, 80), run(95, 100)}} {
		if got := g.uncounted(runs); got != want {
			t.Errorf("%d slots are not counted, want %d", got, want)
		}
	}
}
