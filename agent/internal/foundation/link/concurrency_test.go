package link

import (
	"testing"
	"time"
)

// playRounds polls 10,000 devices each second, in waves that take answerTime. It returns how long the last round took.
func playRounds(c *Concurrency, rounds int, answerTime func(inFlight int) time.Duration) time.Duration {
	const devices = 10_000
	var took time.Duration
	now := time.Unix(0, 0)
	for range rounds {
		slot := now.Truncate(time.Second).Add(time.Second)
		now = slot
		for waiting := devices; waiting > 0; {
			wave := min(waiting, c.Limit())
			waiting -= wave
			c.ReportDemand(now, Demand{Polls: waiting, Deadline: slot.Add(time.Second)})
			now = now.Add(answerTime(wave))
			for range wave {
				c.ReportAnswer(now, answerTime(wave))
			}
		}
		took = now.Sub(slot)
	}
	return took
}

func TestTheLimitFallsAgainWhereMorePollsOnlyWaitForTheCPU(t *testing.T) {
	c := NewConcurrency(0)
	playRounds(c, 3, func(inFlight int) time.Duration { return time.Duration(inFlight) * 200 * time.Microsecond })
	if c.Limit() != autoMax {
		t.Fatalf("a slow start leaves the limit at %d", c.Limit())
	}

	playRounds(c, 15, func(inFlight int) time.Duration { return time.Duration(inFlight) * 50 * time.Microsecond })
	if c.Limit() != leanLimit {
		t.Errorf("the limit is %d", c.Limit())
	}
}

func TestTheLimitStaysAsHighAsSlowDevicesNeed(t *testing.T) {
	for _, delay := range []time.Duration{20 * time.Millisecond, 80 * time.Millisecond, 200 * time.Millisecond} {
		answerTime := func(int) time.Duration { return delay }
		c := NewConcurrency(0)
		playRounds(c, 5, answerTime)
		for range 30 {
			if took := playRounds(c, 1, answerTime); took > time.Second {
				t.Fatalf("devices that take %v need %v at a limit of %d", delay, took, c.Limit())
			}
		}
	}
}
