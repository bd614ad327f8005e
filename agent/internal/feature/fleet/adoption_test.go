package fleet

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func TestLinksThatTheirMemberDoesNotClaimGoToAnother(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	a := startMember(t, c, "a", 6, 0)
	stuck := startMember(t, c, "b", 6, 0)
	stopped := startMember(t, c, "c", 6, 0)
	waitForShares(t, 2, a, stuck, stopped)

	// A write to a disk that hangs holds this lock, while the lease and the pulses go on.
	stuck.moving.Lock()
	defer stuck.moving.Unlock()
	stopped.stop()
	waitForShares(t, 4, a)
}

func TestAdoptedLinksAreOfferedAgainEverMoreRarely(t *testing.T) {
	t.Parallel()
	self := selfState{name: "a", topology: topologyOf("same", numberedNames("link", 4)), polled: map[string]bool{}}
	self.topology.pins["link000"] = "b"
	v := newView()
	for _, name := range []string{"a", "b"} {
		v.cards[name] = card{Name: name, Inputs: "same"}
		v.alive[name] = presence{}
	}

	// b never claims a link.
	var a adoption
	var handovers int
	var unpolled time.Duration
	start := time.Now()
	for now := start; now.Sub(start) < 24*time.Hour; {
		next, again := a.decideMoves(v, self, now)
		for _, link := range next.claim {
			v.claims[link] = claim{Holder: "a", Devices: self.topology.links[link].devices}
			self.polled[link] = true
		}
		for _, link := range next.handOver {
			v.claims[link] = claim{Holder: "a", Released: true}
			delete(self.polled, link)
			handovers++
		}
		if len(next.claim)+len(next.handOver) > 0 {
			continue
		}
		if again.IsZero() || self.polled["link000"] {
			t.Fatalf("a polls %v, and looks again at %v", self.polled, again)
		}
		if len(self.polled) < 3 {
			unpolled += again.Sub(now)
		}
		now = again
	}
	if handovers == 0 || handovers > 15 || unpolled > 15*adoptionDelay {
		t.Errorf("a day has %d handovers, and links wait for %v", handovers, unpolled)
	}
}
