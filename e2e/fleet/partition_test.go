//go:build linux

package fleet

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/relay"
	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

const (
	// partitionInterval leaves a loaded machine time for each poll, and a new RTU link time to listen.
	partitionInterval = 2 * time.Second
	// slotsPastLease last longer than a lease and a poll in flight, by when any takeover would have happened.
	slotsPastLease = 4

	lostEtcd   = "cannot use etcd"
	joined     = "joined the fleet"
	tookLinks  = "took links"
	paused     = "links are paused"
	pauseEnded = "no link is paused any longer"
)

// startGatewayFleet starts members that each poll one transparent RTU gateway.
func startGatewayFleet(t *testing.T, members int) *fleetrig.Fleet {
	t.Helper()
	f := newFleet(t, fleetrig.Config{Members: members, Gateways: members, Interval: partitionInterval})
	f.Start()
	return f
}

// awaitGoodSlot waits until every meter has been polled again, and returns a slot from which that holds.
func awaitGoodSlot(t *testing.T, f *fleetrig.Fleet, m *fleetrig.Member) time.Time {
	t.Helper()
	var to time.Time
	testserver.Eventually(t, "a slot that is Good for every meter", func() bool {
		from := f.NextSlot()
		to = f.AwaitSlots(1)
		good := 0
		for _, d := range m.Gaps(from, to).Devices {
			good += d.Good
		}
		return good == len(f.Meters)
	})
	return to
}

// requireOnlyOutages fails if a slot is neither Good nor an outage, and returns how many are an outage.
func requireOnlyOutages(t *testing.T, f *fleetrig.Fleet, m *fleetrig.Member, from, to time.Time) int {
	t.Helper()
	slots := 0
	for _, d := range f.RequireAllCounted(m, from, to).Devices {
		for _, gap := range d.Gaps {
			slots += gap.Slots
			if gap.Quality != "BadOutOfService" {
				t.Errorf("%s has the gap %+v", d.Device, gap)
			}
		}
	}
	return slots
}

func TestAMemberCutFromEtcdAloneKeepsItsGateway(t *testing.T) {
	f := startGatewayFleet(t, 2)
	a := f.Members[0]
	b := f.Members[1]
	holders := a.Holders()

	from := f.NextSlot()
	a.AwaitLogAfter(lostEtcd, func() { a.CutFromEtcd(relay.Silent) })
	// The other member's calls and their answers are enough for both to know of each other.
	a.CutCallsTo(b, relay.Refused)
	f.AwaitSlots(slotsPastLease)
	if now := b.Holders(); !maps.Equal(now, holders) {
		t.Errorf("the meters have moved from %v to %v", holders, now)
	}
	if result := b.Do("read"); result.Status != 0 {
		t.Errorf("read does not go through the member without etcd: %s%s", result.Stdout, result.Stderr)
	}
	a.AwaitLogAfter(joined, a.Heal)
	to := f.AwaitSlots(2)

	f.RequireAllGood(b, from, to)
	f.RequireRightValues()
}

func TestAMemberCutFromEtcdAndTheMembersLeavesItsGateway(t *testing.T) {
	f := startGatewayFleet(t, 2)
	a := f.Members[0]
	b := f.Members[1]

	from := f.NextSlot()
	b.AwaitLogAfter(tookLinks, func() {
		a.CutFromEtcd(relay.Refused)
		a.CutFromMembers(relay.Refused)
	})
	takenBy := f.AwaitSlots(1)
	to := f.AwaitSlots(2)
	testserver.Eventually(t, "status and an alert to say why", func() bool {
		status := a.Do("status").Stdout
		return strings.Contains(status, "until it reaches etcd or hears from b") && strings.Contains(status, "links_paused")
	})
	if result := a.Do("read"); result.Status == 0 {
		t.Errorf("read has used a link that is paused: %s", result.Stdout)
	}

	a.AwaitLogAfter(pauseEnded, a.Heal)
	f.AwaitEvenShares(a, b)
	f.RequireAllGood(a, takenBy, to)
	requireOnlyOutages(t, f, a, from, to)
	f.RequireRightValues()
}

func TestAnOutageOfEtcdCostsNoSlotOnAGateway(t *testing.T) {
	f := startGatewayFleet(t, 3)
	a := f.Members[0]
	b := f.Members[1]
	// A member that has died before the outage is not waited for.
	f.Members[2].Kill()
	f.AwaitEvenShares(a, b)
	holders := a.Holders()

	from := awaitGoodSlot(t, f, a)
	a.AwaitLogAfter(lostEtcd, f.Etcd.Stop)
	// One member reaches etcd long after the other.
	b.CutFromEtcd(relay.Refused)
	a.AwaitLogAfter(joined, func() {
		if err := f.Etcd.Start(); err != nil {
			t.Fatal(err)
		}
	})
	// etcd has extended the old leases, so it takes one more before b has none.
	f.AwaitSlots(slotsPastLease + 1)
	b.AwaitLogAfter(joined, b.Heal)
	to := f.AwaitSlots(1)

	f.RequireAllGood(a, from, to)
	if now := a.Holders(); !maps.Equal(now, holders) {
		t.Errorf("the meters have moved from %v to %v", holders, now)
	}
	f.RequireRightValues()
}

func TestGatewaysArePolledAgainAfterARestartAndAPauseWithoutEtcd(t *testing.T) {
	f := startGatewayFleet(t, 2)
	a := f.Members[0]
	b := f.Members[1]

	from := f.NextSlot()
	a.AwaitLogAfter(lostEtcd, f.Etcd.Stop)
	b.Stop()
	f.AwaitSlots(3)
	if strings.Contains(a.Log(), paused) {
		t.Error("a member has paused for one that said goodbye")
	}
	b.Start()
	awaitGoodSlot(t, f, a)

	// Neither can tell whether the other has etcd, so both pause, and nobody takes the links.
	a.AwaitLogAfter(paused, func() { a.CutFromMembers(relay.Silent) })
	f.AwaitSlots(2)
	a.AwaitLogAfter(pauseEnded, a.Heal)
	to := awaitGoodSlot(t, f, a)
	if err := f.Etcd.Start(); err != nil {
		t.Fatal(err)
	}

	for _, m := range f.Members {
		testserver.Eventually(t, m.Name+" to store its pause", func() bool {
			lines, _ := m.Query("--local", "--outages")
			return strings.Contains(outageReasons(lines), "could not be sure")
		})
	}
	requireOnlyOutages(t, f, a, from, to)
	f.RequireRightValues()
}

func outageReasons(lines []rig.Line) string {
	var reasons []string
	for _, line := range lines {
		if line.Kind == "outage" {
			reasons = append(reasons, line.Reason)
		}
	}
	return strings.Join(reasons, "\n")
}

func TestAMemberThatWakesSendsNothingToItsGateway(t *testing.T) {
	f := startGatewayFleet(t, 2)
	a := f.Members[0]
	b := f.Members[1]

	from := f.NextSlot()
	b.AwaitLogAfter(tookLinks, a.Freeze)
	takenBy := f.AwaitSlots(1)
	// Only the pulse can tell the member that its link has been taken.
	a.CutFromEtcd(relay.Silent)
	a.AwaitLogAfter("closed links", a.Thaw)
	to := f.AwaitSlots(2)

	lines, _ := a.Query("--local")
	for _, line := range lines {
		if line.Kind == "reading" && !line.Slot.Before(takenBy) {
			t.Errorf("the member has polled after it woke: %+v", line)
		}
	}
	f.RequireAllGood(b, takenBy, to)
	if requireOnlyOutages(t, f, b, from, to) == 0 {
		t.Error("the slots until the takeover are no outage")
	}
	f.RequireRightValues()
}
