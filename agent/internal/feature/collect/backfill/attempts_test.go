package backfill

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestAttemptsAreCountedForEachSlot(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var periods []triedPeriod
	var want [40]int
	for range 25 {
		from := random.IntN(len(want))
		to := from + 1 + random.IntN(min(12, len(want)-from))
		periods = addAttempt(periods, attempt{from: time.Unix(int64(from), 0), to: time.Unix(int64(to), 0)})
		for slot := from; slot < to; slot++ {
			want[slot]++
		}

		var got [len(want)]int
		for i, p := range periods {
			if i > 0 && p.from.Before(periods[i-1].to) {
				t.Fatalf("out of order: %v", periods)
			}
			for slot := p.from.Unix(); slot < p.to.Unix(); slot++ {
				got[slot] = p.attempts
			}
		}
		if got != want {
			t.Fatalf("\n got %v\nwant %v", got, want)
		}
	}
}
