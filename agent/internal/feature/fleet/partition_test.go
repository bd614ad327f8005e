package fleet

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/testing/relay"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func exclusiveLinks(n int) *topology {
	top := topologyOf("same", numberedNames("link", n))
	for _, contents := range top.links {
		contents.exclusive = true
		contents.timeout = time.Second
	}
	return top
}

// startBehindRelay runs a member with four exclusive links, and returns a function that cuts it off from etcd for good.
func startBehindRelay(t *testing.T, etcdAddress, name string) (*fakeAgent, func()) {
	r, err := relay.Start(testserver.FreeAddress(t), etcdAddress)
	must(t, err)
	cut := sync.OnceFunc(r.Close)
	t.Cleanup(cut)
	return startMemberWith(t, config.Fleet{Endpoints: []string{r.Address()}}, name, exclusiveLinks(4), 0), cut
}

func waitForLostEtcd(t *testing.T, agents ...*fakeAgent) {
	t.Helper()
	testserver.Eventually(t, "the loss of etcd", func() bool {
		return !slices.ContainsFunc(agents, func(a *fakeAgent) bool { return a.roster().Trouble == "" })
	})
}

// waitForOnePollerEach waits until each link of the first agent's pipeline is open, and fails if one ever is twice.
func waitForOnePollerEach(t *testing.T, agents ...*fakeAgent) {
	t.Helper()
	testserver.Eventually(t, "a member for each link", func() bool {
		open := 0
		for link := range agents[0].topology().links {
			pollers := slices.DeleteFunc(slices.Clone(agents), func(a *fakeAgent) bool { return !a.pulses.mayPoll(link) })
			// A link can change hands between two looks, but not there and back.
			if len(pollers) > 1 && pollers[0].pulses.mayPoll(link) {
				t.Errorf("%s is open on two members", link)
			}
			if len(pollers) == 1 && pollers[0].polledLinks()[link] {
				open++
			}
		}
		return open == len(agents[0].topology().links)
	})
}

func TestAMemberWithoutEtcdTellsItsProgressAndLeavesItsLinksWhenItsDiskFails(t *testing.T) {
	t.Parallel()
	address := testserver.Etcd(t).Address
	a, _ := startBehindRelay(t, address, "a")
	b, cut := startBehindRelay(t, address, "b")
	waitForShares(t, 2, a, b)
	cut()
	waitForLostEtcd(t, b)

	stored := time.Now()
	b.locked(func() { b.stored = stored })
	testserver.Eventually(t, "b's progress", func() bool { return a.pulses.progressOf("b").Due["env"].Equal(stored) })
	waitForShares(t, 2, a, b)
	b.locked(func() { b.broken = true })

	waitForShares(t, 4, a)
	waitForShares(t, 0, b)
	a.locked(func() {
		if last := a.taken[len(a.taken)-1]; !last.absence.from.Equal(stored) {
			t.Errorf("b has stored up to %v, and its links are taken from %v", stored, last.absence.from)
		}
	})
}

func TestAMemberWithoutEtcdThatStopsIsCoveredFromItsGoodbye(t *testing.T) {
	t.Parallel()
	address := testserver.Etcd(t).Address
	a, _ := startBehindRelay(t, address, "a")
	b, cut := startBehindRelay(t, address, "b")
	waitForShares(t, 2, a, b)
	cut()
	waitForLostEtcd(t, b)

	stopping := time.Now()
	b.stop()
	waitForShares(t, 4, a)
	a.locked(func() {
		if last := a.taken[len(a.taken)-1]; last.absence.from.Before(stopping) {
			t.Errorf("b has polled until %v, and its links are taken from %v", stopping, last.absence.from)
		}
	})
}

func TestLinksThatAreClosedForAHandoverAreResumedIfEtcdGoes(t *testing.T) {
	t.Parallel()
	address := testserver.Etcd(t).Address
	a, cut := startBehindRelay(t, address, "a")
	waitForShares(t, 4, a)
	a.locked(func() { a.beforeRelease = cut })
	b, _ := startBehindRelay(t, address, "b")
	waitForLostEtcd(t, a)
	waitForOnePollerEach(t, a, b)

	// The slots in which the links were closed are in no outage yet, so the progress must not pass them.
	resumed := time.Now()
	a.locked(func() {
		a.stored = resumed
		a.dueSlotsCalls = 0
	})
	testserver.Eventually(t, "two beats", func() (passed bool) {
		a.locked(func() { passed = a.dueSlotsCalls > 2 })
		return passed
	})
	if told := a.pulses.progressOf("a"); told.Due["env"].Equal(resumed) {
		t.Errorf("the progress has moved on to %+v", told)
	}
}

func TestALinkThatAReloadAddsWithoutEtcdGetsOneMember(t *testing.T) {
	t.Parallel()
	address := testserver.Etcd(t).Address
	a, cutA := startBehindRelay(t, address, "a")
	b, cutB := startBehindRelay(t, address, "b")
	waitForShares(t, 2, a, b)
	cutA()
	cutB()
	waitForLostEtcd(t, a, b)

	for _, agent := range []*fakeAgent{a, b} {
		agent.locked(func() { agent.top = exclusiveLinks(6) })
		agent.pulses.followPoller()
	}
	waitForOnePollerEach(t, a, b)
	testserver.Eventually(t, "the other member to let go", func() bool { return len(a.polledLinks())+len(b.polledLinks()) == 6 })
}

func TestACommandGoesThroughAMemberWithoutALease(t *testing.T) {
	t.Parallel()
	address := testserver.Etcd(t).Address
	a, cut := startBehindRelay(t, address, "a")
	waitForShares(t, 4, a)
	cut()
	table := &config.Fleet{Endpoints: []string{address}, Prefix: a.fleet.Prefix, Member: "b"}
	var offline *Offline
	testserver.Eventually(t, "the lease to run out", func() bool {
		offline = NewOffline(table, config.Agent{Site: "plant", DataDir: t.TempDir()}, nil)
		peers := offline.roster().Peers
		return len(peers) == 1 && !peers[0].Alive
	})

	for link := range a.polledLinks() {
		if holder, err := offline.Holder(link); holder != "a" || err != nil {
			t.Errorf("%s is held by %q (%v)", link, holder, err)
		}
	}
}

func TestALinkIsNotTakenFromAMemberThatHasJustComeBack(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	a := startMember(t, c, "a", 1, 0)
	waitForShares(t, 1, a)
	must(t, withView(a.fleet, "plant", func(e *etcd, v *view) error {
		link := slices.Collect(maps.Keys(v.claims))[0]
		change := claimChange{link: link, claim: claim{Holder: "b", revision: v.claims[link].revision}, lostHolder: "a"}
		made, err := e.writeClaims(t.Context(), []claimChange{change})
		if len(made) > 0 {
			t.Errorf("the claims %+v were made", made)
		}
		return err
	}))
}

func TestWhatWasHeardOutlastsARestart(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	a := startMember(t, c, "a", 3, 0)
	b := startMember(t, c, "b", 3, 0)
	stopped := startMember(t, c, "c", 3, 0)
	waitForShares(t, 1, a, b, stopped)
	stopped.stop()
	stored := time.Now()
	b.locked(func() { b.stored = stored })
	testserver.Eventually(t, "b's progress", func() bool { return a.pulses.progressOf("b").Due["env"].Equal(stored) })
	a.stop()

	restarted := newMember(a.memberOptions)
	heard := restarted.pulses.heard()
	if known := restarted.pulses.progressOf("b"); !known.Due["env"].Equal(stored) || !heard["b"].running || heard["c"].running {
		t.Errorf("it knows of b's progress %+v, and has heard %+v", known, heard)
	}
}

func TestAnAgentWhoseNameIsTakenPausesItsExclusiveLinks(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	a := startMemberWith(t, c, "a", exclusiveLinks(2), 0)
	waitForOnePollerEach(t, a)
	must(t, withView(a.fleet, "plant", func(e *etcd, _ *view) error {
		return e.put(t.Context(), aliveKeys+"a", presence{Folder: "a copy", Run: "another"})
	}))

	testserver.Eventually(t, "the pause", func() bool { return strings.Contains(a.roster().Trouble, "paused 2 of its links") })
	for link := range a.polledLinks() {
		if a.pulses.mayPoll(link) {
			t.Errorf("%s is open", link)
		}
	}
}
