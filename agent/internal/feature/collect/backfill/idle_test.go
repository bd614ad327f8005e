package backfill

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestASearchIsSkippedOnlyWhileNoGapCanHaveBecomeDue(t *testing.T) {
	l := ledger.New()
	source := &sdk.Source{Device: "m", Interval: time.Second}
	key := ledger.KeyOf(source)
	now := time.Unix(1000, 0)
	poll := func(problems ...sdk.Problem) {
		if err := l.Add(&sdk.Reading{Source: source, Slot: now, Revision: 1, Problems: problems}); err != nil {
			t.Fatal(err)
		}
		now = now.Add(time.Second)
	}
	search := func() idleDevice {
		runs, err := l.Runs(key, time.Time{}, now)
		if err != nil {
			t.Fatal(err)
		}
		return idleDevice{changes: l.History(key).Changes(), since: now, until: new(Progress).idleAfter(key, runs, now)}
	}
	expect := func(when string, idle idleDevice, at time.Time, want bool) {
		if got := idle.holds(l.History(key).Changes(), at); got != want {
			t.Errorf("%s, whether the search is skipped is %v", when, got)
		}
	}

	poll()
	idle := search()
	poll()
	expect("after a Good poll", idle, now, true)
	expect("after a long wait", idle, now.Add(maxIdle), false)
	expect("after the clock was set back", idle, now.Add(-time.Hour), false)
	poll(sdk.Problem{Point: sdk.AllPoints, Quality: sdk.BadTimeout})
	expect("after a failed poll", idle, now, false)
	expect("while the gap can grow", search(), now, false)
}
