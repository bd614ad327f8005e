package history

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// startThree returns members of which b keeps the copy of a's store.
func (f *testFleet) startThree() (a, b, c *testMember) {
	a = f.add("a")
	b = f.add("b")
	a.awaitPlan(a.own().Store, "a", "b")
	a.awaitPlan(b.own().Store, "b", "a")
	c = f.add("c")
	c.awaitPlan(a.own().Store, "a", "b")
	return a, b, c
}

func TestAnotherMemberStandsInForAKeeper(t *testing.T) {
	f := newTestFleet(t)
	f.timing.away = time.Second
	f.timing.surplus = 0
	a, b, c := f.startThree()

	b.kill()
	a.record()
	c.awaitCopy(a.own())
	stoodIn := a.own()

	b.start()
	a.record()
	b.awaitCopy(a.own())
	testserver.Eventually(t, "c to delete its copy", func() bool { return !c.keeps(stoodIn) })
	if !b.keeps(a.own()) {
		t.Error("b has deleted its copy too")
	}
}

func TestAKeeperThatFailsIsReplaced(t *testing.T) {
	f := newTestFleet(t)
	f.timing.away = time.Second
	a, b, c := f.startThree()

	f.change(func() {
		f.refuse = func(caller string, call peer.Call) error {
			if caller == "b" && call.Name == CallPiece {
				return copies.ErrNoRoom
			}
			return nil
		}
	})
	a.record()
	c.awaitCopy(a.own())
	if failure := b.State(StateRequest{}).Failing[a.own().Store]; !strings.Contains(failure, "too full") {
		t.Errorf("b says that it fails with %q", failure)
	}

	f.change(func() { f.refuse = nil })
	b.awaitCopy(a.own())
}

func TestARestartedMemberRemembersWhatAnAbsentOneKeeps(t *testing.T) {
	f := newTestFleet(t)
	a, b, c := f.startThree()
	b.kill()
	c.kill()
	c.start()
	c.awaitPlan(a.own().Store, "a", "b")
}

func TestAnOlderMemberIsSkippedUntilItIsUpgraded(t *testing.T) {
	f := newTestFleet(t)
	f.timing.alert = 0
	var surveys atomic.Int32
	f.refuse = func(caller string, call peer.Call) error {
		if caller == "a" {
			surveys.Add(1)
		}
		return errors.New(peer.UnknownCall + ` "` + call.Name + `"`)
	}
	a := f.add("a")
	b := f.add("b")
	testserver.Eventually(t, "a to ask a few times", func() bool { return surveys.Load() > 3 })
	if summary := a.alerts.about(a.own().Store); summary != "" {
		t.Error(summary)
	}

	f.change(func() { f.refuse = nil })
	a.awaitCopy(b.own())
	b.kill()
	testserver.Eventually(t, "the alert", func() bool { return a.alerts.about(a.own().Store) != "" })
}

func TestAStopHandsTheEndOver(t *testing.T) {
	f := newTestFleet(t)
	a := f.add("a")
	f.timing.pull = time.Hour // b pulls only when it is asked to.
	b := f.add("b")
	testserver.Eventually(t, "a to choose b", func() bool {
		where := a.currentPlan()[a.own().Store]
		return where != nil && len(where.keepers) == 2
	})

	if err := b.CatchUp(t.Context(), CatchUpRequest{Member: "a"}); err == nil {
		t.Error("b takes a member that runs for one that stops")
	}
	a.record()
	// The limit is a stop's. A loaded machine may need several tries, each of which goes on from the last.
	testserver.Eventually(t, "the handover", func() bool {
		a.HandOver(t.Context())
		return b.keeps(a.own())
	})
	a.kill()

	retirement, err := Retiree{Name: "a", Peers: b, DataDir: b.dir}.Assess(t.Context())
	must(t, err)
	if !retirement.Complete {
		t.Errorf("the copy is not known to be complete: %+v", retirement)
	}
}

func TestARetirementWaitsForTheSecondCopy(t *testing.T) {
	f := newTestFleet(t)
	a, b, c := f.startThree()
	last := a.own()
	b.awaitCopy(last)
	a.kill()

	retiree := Retiree{Name: "a", Peers: b, DataDir: b.dir}
	retirement, err := retiree.Assess(t.Context())
	must(t, err)
	f.change(func() { delete(f.roster, "a") })
	retirement = retiree.AwaitCopies(t.Context(), retirement, func(int, int) {})
	if !slices.Equal(retirement.Own.Holders, []string{"b", "c"}) || !c.keeps(last) || !c.keeps(b.own()) {
		t.Errorf("the retirement has ended with %+v", retirement)
	}
}

func TestASeedRestsBetweenPieces(t *testing.T) {
	tests := []struct {
		took time.Duration
		size int64
		want time.Duration
	}{
		{took: 100 * time.Millisecond, size: 8 << 20, want: 900 * time.Millisecond},
		{took: 20 * time.Second, size: 8 << 20, want: 20 * time.Second},
		{took: 0, size: 16 << 20, want: 2 * time.Second},
		{took: time.Second, size: 500, want: 0},
	}
	for _, test := range tests {
		if got := restAfter(test.took, test.size); got != test.want {
			t.Errorf("after %d bytes in %v it rests for %v, want %v", test.size, test.took, got, test.want)
		}
	}
}

func TestThePiecesOfASeedFitTheLink(t *testing.T) {
	for _, bytesPerSecond := range []int{40 << 10, 125 << 10, 1 << 20, 100 << 20} {
		size := firstPieceBytes
		transit := func() time.Duration { return time.Duration(size) * time.Second / time.Duration(bytesPerSecond) }
		for range 5 {
			size = nextPieceBytes(size, transit())
		}
		if transit() > maxTransit || (size < maxPieceBytes && transit() < maxTransit/2) {
			t.Errorf("at %d bytes a second, a piece has %d", bytesPerSecond, size)
		}
	}
}
