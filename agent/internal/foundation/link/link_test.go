package link

import (
	"slices"
	"testing"
	"time"
)

func startAll(q *Queue[string], limit int) (started []*Request[string], names []string) {
	for r := q.Next(limit); r != nil; r = q.Next(limit) {
		started = append(started, r)
		names = append(names, r.Job)
	}
	return started, names
}

func TestWhoGoesNext(t *testing.T) {
	soon := time.Unix(1, 0)
	late := time.Unix(2, 0)
	for name, c := range map[string]struct {
		limit    int
		requests []Request[string]
		rounds   [][]string
	}{
		"one at a time on a link, failing last": {8, []Request[string]{
			{0, Failing, soon, 0, "dead"}, {0, Healthy, soon, 2, "b"}, {0, Healthy, soon, 1, "a"}, {1, Healthy, soon, 3, "other"},
		}, [][]string{{"a", "other"}, {"b"}, {"dead"}}},
		"the earliest deadline first": {1, []Request[string]{
			{0, Healthy, late, 0, "slow"}, {1, Healthy, soon, 1, "fast"},
		}, [][]string{{"fast"}, {"slow"}}},
		"failing devices get a quarter": {8, []Request[string]{
			{0, Failing, soon, 0, "a"}, {1, Overdue, soon, 1, "b"}, {2, Failing, soon, 2, "c"}, {3, Healthy, soon, 3, "ok"},
		}, [][]string{{"b", "ok", "a"}, {"c"}}},
		"an overdue probe goes ahead on its link": {8, []Request[string]{
			{0, Healthy, soon, 0, "ok"}, {0, Overdue, soon, 1, "probe"},
		}, [][]string{{"probe"}, {"ok"}}},
		"but does not take the only place": {1, []Request[string]{
			{0, Healthy, soon, 1, "ok"}, {1, Overdue, soon, 0, "probe"},
		}, [][]string{{"ok"}, {"probe"}}},
	} {
		q := NewQueue[string]()
		for range 4 {
			q.AddLink()
		}
		for i := range c.requests {
			q.Add(&c.requests[i])
		}
		for i, want := range c.rounds {
			started, got := startAll(q, c.limit)
			if !slices.Equal(got, want) {
				t.Errorf("%s: round %d started %v, want %v", name, i, got, want)
			}
			for _, r := range started {
				q.Done(r)
			}
		}
		if q.Demand().Polls > 0 || q.Busy() != 0 {
			t.Errorf("%s: the queue is not empty", name)
		}
	}
}

func TestAFixedConcurrencyIsObeyed(t *testing.T) {
	c := NewConcurrency(80)
	now := time.Unix(0, 0)
	for i := range 10 {
		c.ReportDemand(now.Add(time.Duration(i)*time.Second), Demand{Polls: 1000})
		c.ReportMissedSlot()
		c.ReportLoss(now, now, 50)
	}
	if c.Limit() != 80 {
		t.Errorf("the limit moved to %d", c.Limit())
	}
}

func TestAutomaticConcurrencyGrowsThenShrinksBelowTheFailures(t *testing.T) {
	c := NewConcurrency(0)
	now := time.Unix(0, 0)
	keepWaiting := func(d time.Duration) {
		for end := now.Add(d); !now.After(end); {
			now = c.ReportDemand(now, Demand{Polls: 1000, Deadline: now})
		}
		c.ReportDemand(now, Demand{})
	}
	if c.Limit() != 8 {
		t.Fatalf("starts at %d", c.Limit())
	}
	keepWaiting(350 * time.Millisecond)
	if c.Limit() != 135 {
		t.Fatalf("grew to %d", c.Limit())
	}
	c.ReportLoss(now, now, 103)
	c.ReportLoss(now, now, 104)
	if c.Limit() != 135 {
		t.Fatalf("two lost polls shrank it to %d", c.Limit())
	}
	c.ReportLoss(now, now, 103)
	if c.Limit() != 90 {
		t.Fatalf("shrank to %d", c.Limit())
	}
	c.ReportLoss(now, now.Add(-1), 103)
	if c.Limit() != 89 {
		t.Fatalf("a fourth loss left it at %d", c.Limit())
	}
	keepWaiting(3 * time.Second)
	if c.Limit() != 92 {
		t.Errorf("crept to %d", c.Limit())
	}
}

func TestAutomaticConcurrencyGrowsOnlyAsFarAsTheSlotNeeds(t *testing.T) {
	for name, test := range map[string]struct {
		answerTime, left   time.Duration
		minLimit, maxLimit int
	}{
		"quick devices":            {time.Millisecond, time.Minute, 90, 90},
		"slow devices, with time":  {200 * time.Millisecond, time.Minute, 101, 143},
		"slow devices, in a hurry": {200 * time.Millisecond, time.Second, 500, 900},
	} {
		c := NewConcurrency(0)
		start := time.Unix(0, 0)
		for now := start; now.Sub(start) < time.Second; now = now.Add(test.answerTime / time.Duration(c.Limit())) {
			c.ReportDemand(now, Demand{Polls: 2000, Deadline: now.Add(test.left)})
			c.ReportAnswer(now, test.answerTime)
		}
		if c.Limit() < test.minLimit || c.Limit() > test.maxLimit {
			t.Errorf("%s: the limit is %d after a second", name, c.Limit())
		}
	}
}
