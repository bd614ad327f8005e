package alert

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

func TestTheBacklogAlertFollowsTheOutputAndNotTheForecastsJumps(t *testing.T) {
	r := newRig(t, nil, "a")
	var end store.Position
	check := func(failure string, spare int64, endurance time.Duration) {
		f := store.Forecast{Output: "db", Backlog: 100, Spare: spare, BytesPerSecond: 1, Endurance: endurance, From: end}
		end.Sequence++
		f.End = end
		r.disk.checkBacklogs([]store.Forecast{f}, []Output{{Name: "db", Failure: failure}})
	}
	check("", 0, 0)
	check("", 0, 0)
	if r.isFiring(backlogKey) {
		t.Fatal("it fires for an output that keeps pace")
	}
	check("503", 400, 16*time.Second)
	check("503", 900, 90*time.Second)
	if !r.isFiring(backlogKey) || !strings.HasSuffix(r.disk.board.Firing()[0].Summary, "lost in 1m30s") {
		t.Fatalf("during the outage the alerts are %+v", r.disk.board.Firing())
	}
	check("", 0, 0)
	if r.isFiring(backlogKey) {
		t.Error("it still fires when the output has caught up")
	}
}

func TestSummariesThatAreStuckAreNamedBeforeTheyLoseAnything(t *testing.T) {
	r := newRig(t, nil, "a")
	must(t, r.store.SetLimits(store.Limits{Retention: math.MaxInt64, MaxDisk: 3 << 19, NoStreams: true}))
	r.store.Hold(store.SummariesHold, store.Position{})
	add := outageCase{recordBytes: 30_000}.adder(r)
	alerted := false
	for step := 0; !hasLostBacklog(r.store); step++ {
		if step > 100 {
			t.Fatal("summaries that are stuck keep the store from its limit")
		}
		must(t, r.disk.check(nil, false, r.now))
		alerted = r.isFiring(summariesKey)
		r.now = r.now.Add(CheckInterval)
		add()
	}
	if !alerted || r.isFiring(backlogKey) {
		t.Errorf("the alerts are %+v", r.disk.board.Firing())
	}
}
