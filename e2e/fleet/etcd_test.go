//go:build linux

package fleet

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/relay"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

const (
	// slotsOfALease is longer than a lease.
	slotsOfALease = 7
	alertsOutput  = "\n[[outputs.file]]\npath = \"alerts.jsonl\"\n"
)

// newFleetWithPassword returns a fleet whose members log in to etcd, and get tokens that expire within a second.
func newFleetWithPassword(t *testing.T, members int, etcdArgs ...string) *fleetrig.Fleet {
	f := newFleet(t, fleetrig.Config{
		Members:  members,
		Meters:   members,
		Gateways: members,
		Fleet:    fmt.Sprintf("username = %q\npassword = %q", testserver.EtcdUser, testserver.EtcdPassword),
		Extra:    alertsOutput,
		EtcdArgs: append([]string{"--bcrypt-cost", "4", "--auth-token-ttl", "1"}, etcdArgs...),
	})
	if err := f.Etcd.Nodes[0].RequirePassword(); err != nil {
		t.Fatal(err)
	}
	return f
}

func etcdMetric(t *testing.T, node *testserver.EtcdServer, name string) int {
	t.Helper()
	metrics, err := node.Metrics()
	if err != nil {
		t.Fatal(err)
	}
	value, ok := metrics[name]
	if !ok {
		t.Fatalf("etcd has no metric %s", name)
	}
	return int(value)
}

// etcdRevision counts the writes that etcd has kept.
func etcdRevision(t *testing.T, node *testserver.EtcdServer) int {
	t.Helper()
	return etcdMetric(t, node, "etcd_debugging_mvcc_current_revision")
}

// startQuietly starts the fleet, and waits until its members have written all that belongs to their start.
func startQuietly(t *testing.T, f *fleetrig.Fleet) {
	f.Start()
	last := -1
	testserver.Eventually(t, "the end of the writes", func() bool {
		before := last
		f.AwaitSlots(2)
		last = etcdRevision(t, f.Etcd.Nodes[0])
		return last == before
	})
}

// moveToNode makes all members use one node, and leaves them the way to the others.
func moveToNode(t *testing.T, f *fleetrig.Fleet, node int) {
	for _, m := range f.Members {
		for other := range f.Etcd.Nodes {
			if other != node {
				m.CutFromEtcdNode(other, relay.Refused)
			}
		}
	}
	testserver.Eventually(t, "the members to watch one node", func() bool {
		return etcdMetric(t, f.Etcd.Nodes[node], "etcd_debugging_mvcc_watcher_total") == len(f.Members)
	})
	f.Heal()
}

// sentAlerts returns the fields of the events in one state that all members have sent for an alert.
func sentAlerts(t *testing.T, f *fleetrig.Fleet, name, state string) []map[string]any {
	t.Helper()
	var sent []map[string]any
	for _, m := range f.Members {
		lines, err := m.File("alerts.jsonl")
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range lines {
			if line.Fields["name"] == name && line.Fields["state"] == state {
				sent = append(sent, line.Fields)
			}
		}
	}
	return sent
}

// awaitAlert waits for an alert's event, and returns its fields. It must be the only one of its name and state.
func awaitAlert(t *testing.T, f *fleetrig.Fleet, name, state string) map[string]any {
	t.Helper()
	testserver.Eventually(t, name+" to be "+state, func() bool { return len(sentAlerts(t, f, name, state)) > 0 })
	requireAlerts(t, f, name, state, 1)
	return sentAlerts(t, f, name, state)[0]
}

func requireAlerts(t *testing.T, f *fleetrig.Fleet, name, state string, want int) {
	t.Helper()
	if sent := sentAlerts(t, f, name, state); len(sent) != want {
		t.Fatalf("%s is %s %d times, want %d: %v", name, state, len(sent), want, sent)
	}
}

func requireSummary(t *testing.T, fields map[string]any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(fields["summary"]), want) {
		t.Fatalf("the summary lacks %q: %v", want, fields)
	}
}

// nodeFaults are the ways in which one node of three can fail.
var nodeFaults = map[string]func(t *testing.T, f *fleetrig.Fleet, node int){
	"without quorum": func(_ *testing.T, f *fleetrig.Fleet, node int) {
		f.Etcd.Isolate(node)
	},
	"frozen": func(t *testing.T, f *fleetrig.Fleet, node int) {
		if err := f.Etcd.Nodes[node].Process().Signal(syscall.SIGSTOP); err != nil {
			t.Fatal(err)
		}
	},
	"killed": func(_ *testing.T, f *fleetrig.Fleet, node int) {
		f.Etcd.Nodes[node].Stop()
	},
	"black-holed": func(_ *testing.T, f *fleetrig.Fleet, node int) {
		for _, m := range f.Members {
			m.CutFromEtcdNode(node, relay.Silent)
		}
	},
}

func TestMembersStayWhenTheirNodeOfEtcdFails(t *testing.T) {
	t.Parallel()
	cases := []struct {
		fault    string
		isLeader bool
	}{
		{fault: "without quorum"},
		{fault: "black-holed"},
		{fault: "without quorum", isLeader: true},
		{fault: "frozen", isLeader: true},
		{fault: "killed", isLeader: true},
	}
	for _, c := range cases {
		t.Run(fmt.Sprintf("%s,leader=%v", c.fault, c.isLeader), func(t *testing.T) {
			testNodeFault(t, nodeFaults[c.fault], c.isLeader)
		})
	}
}

func testNodeFault(t *testing.T, fault func(*testing.T, *fleetrig.Fleet, int), isLeader bool) {
	f := newFleetWithPassword(t, 2)
	startQuietly(t, f)
	a := f.Members[0]
	b := f.Members[1]
	node := max(0, f.Etcd.Leader())
	if !isLeader {
		node = (node + 1) % len(f.Etcd.Nodes)
	}
	healthy := f.Etcd.Nodes[(node+1)%len(f.Etcd.Nodes)]
	moveToNode(t, f, node)
	revision := etcdRevision(t, healthy)
	joins := strings.Count(a.Log()+b.Log(), "joined the fleet")

	from := f.NextSlot()
	fault(t, f, node)
	f.AwaitSlots(slotsOfALease)
	// A lease that runs out, a link that moves and an alert are each a write.
	if now := etcdRevision(t, healthy); now != revision {
		t.Errorf("etcd has had %d writes", now-revision)
	}
	// An election with a tie can outlast a session, and the next one then goes on with the same lease.
	if !isLeader && strings.Count(a.Log()+b.Log(), "joined the fleet") != joins {
		t.Error("a member has had to join again")
	}

	// A frozen leader of etcd 3.4 may revoke all leases as it wakes, which must cost no slot either.
	if process := f.Etcd.Nodes[node].Process(); process != nil && isLeader {
		if err := process.Signal(syscall.SIGCONT); err != nil {
			t.Fatal(err)
		}
		f.AwaitSlots(3)
	}

	f.RequireAllGood(a, from, f.AwaitSlots(1))

	// The members still see each other's writes, and a command on a stopped one finds a node that works.
	b.Stop()
	f.AwaitEvenShares(a)
	if result := b.Do("read", "--device", f.Meters[0].Name); result.Status != 0 {
		t.Errorf("read on the stopped member: %+v", result)
	}
	requireAlerts(t, f, "etcd_failing", "firing", 0)
	requireAlerts(t, f, "member_lost", "firing", 0)
}

func TestARunningFleetWritesNothingToEtcd(t *testing.T) {
	f := newFleetWithPassword(t, 2)
	startQuietly(t, f)
	node := f.Etcd.Nodes[0]
	revision := etcdRevision(t, node)

	// An earlier version wrote its progress every second, its card every ten, and both at each reconnection.
	f.AwaitSlots(slotsOfALease)
	a := f.Members[0]
	a.AwaitLogAfter("cannot use etcd", f.Etcd.Stop)
	a.AwaitLogAfter("joined the fleet", func() {
		if err := f.Etcd.Start(); err != nil {
			t.Fatal(err)
		}
	})
	f.AwaitSlots(slotsOfALease)

	// Only an alert, or a lease that ran out before its member had reconnected, may have been written.
	const allowance = 6
	if writes := etcdRevision(t, node) - revision; writes > allowance {
		t.Errorf("etcd has had %d writes", writes)
	}
}

func TestAnAlertComesBeforeEtcdIsFullAndAnotherWhenItIs(t *testing.T) {
	const quota = 8 << 20
	f := newFleetWithPassword(t, 2, "--quota-backend-bytes", fmt.Sprint(quota), "--auth-token-ttl", "300")
	f.Start()
	node := f.Etcd.Nodes[0]
	root := node.Admin()
	if err := root.LogIn(); err != nil {
		t.Fatal(err)
	}
	fill := func() error {
		return root.Call("kv/put", map[string]any{"key": []byte("other"), "value": bytes.Repeat([]byte("x"), 50_000)}, nil)
	}
	testserver.Eventually(t, "etcd to fill", func() bool {
		return fill() == nil && etcdMetric(t, node, "etcd_mvcc_db_total_size_in_bytes") > quota*78/100
	})
	requireSummary(t, awaitAlert(t, f, "etcd_nearly_full", "firing"), "of its 8 MiB")

	from := f.NextSlot()
	testserver.Eventually(t, "etcd to be full", func() bool {
		return strings.Contains(fmt.Sprint(fill()), "space exceeded")
	})
	requireSummary(t, awaitAlert(t, f, "etcd_full", "firing"), "etcdctl alarm disarm")
	f.RequireAllGood(f.Members[0], from, f.AwaitSlots(1))

	mendEtcd(t, f)
	awaitAlert(t, f, "etcd_full", "resolved")
	awaitAlert(t, f, "etcd_nearly_full", "resolved")
	requireAlerts(t, f, "etcd_nearly_full", "firing", 1)
	requireAlerts(t, f, "member_lost", "firing", 0)
}

// mendEtcd does what the alert says.
func mendEtcd(t *testing.T, f *fleetrig.Fleet) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	first := f.Etcd.Nodes[0]
	root := first.Admin()
	must(root.LogIn())
	must(root.Call("kv/compaction", map[string]any{"revision": etcdRevision(t, first), "physical": true}, nil))
	for _, node := range f.Etcd.Nodes {
		rootOfNode := node.Admin()
		must(rootOfNode.LogIn())
		testserver.Eventually(t, "the database to shrink", func() bool {
			must(rootOfNode.Call("maintenance/defragment", map[string]any{}, nil))
			return etcdMetric(t, node, "etcd_mvcc_db_total_size_in_bytes") < 1<<20
		})
	}
	var list struct{ Alarms []struct{ MemberID string } }
	must(root.Call("maintenance/alarm", map[string]any{"action": "GET"}, &list))
	for _, alarm := range list.Alarms {
		disarm := map[string]any{"action": "DEACTIVATE", "alarm": "NOSPACE", "memberID": alarm.MemberID}
		must(root.Call("maintenance/alarm", disarm, nil))
	}
}

func TestALostEtcdAndALostMemberAreToldWhenTheFirstByNameIsDown(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 3, Meters: 3, Extra: alertsOutput})
	startQuietly(t, f)
	a := f.Members[0]
	f.Etcd.Stop()
	a.Kill()

	if failing := awaitAlert(t, f, "etcd_failing", "firing"); failing["subject"] != "fleet" {
		t.Errorf("%v", failing)
	}
	requireSummary(t, awaitAlert(t, f, "member_lost", "firing"), "the member a does not answer")
	// The last member's turn passes in this time.
	f.AwaitSlots(slotsOfALease)

	if err := f.Etcd.Start(); err != nil {
		t.Fatal(err)
	}
	awaitAlert(t, f, "etcd_failing", "resolved")
	requireAlerts(t, f, "member_lost", "resolved", 0)
	a.Start()
	awaitAlert(t, f, "member_lost", "resolved")
	requireAlerts(t, f, "etcd_failing", "firing", 1)
	requireAlerts(t, f, "member_lost", "firing", 1)
}

func TestAMemberThatHasOnlyLostEtcdIsToldAsThat(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 2, Extra: alertsOutput})
	f.Start()
	a := f.Members[0]
	a.CutFromEtcd(relay.Silent)
	requireSummary(t, awaitAlert(t, f, "etcd_failing", "firing"), "the member a runs, but cannot use etcd")
	a.Heal()
	awaitAlert(t, f, "etcd_failing", "resolved")
	requireAlerts(t, f, "etcd_failing", "firing", 1)
	requireAlerts(t, f, "member_lost", "firing", 0)
}

func TestAnotherMemberResolvesTheAlertOfOneThatHasGone(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 2, Extra: alertsOutput})
	f.Start()
	a := f.Members[0]
	b := f.Members[1]
	b.Kill()
	firing := awaitAlert(t, f, "member_lost", "firing")
	f.AwaitSlots(2)
	a.Stop()

	b.Start()
	resolved := awaitAlert(t, f, "member_lost", "resolved")
	members := []any{firing["member"], resolved["member"]}
	if resolved["episode"] != firing["episode"] || !slices.Equal(members, []any{"a", "b"}) {
		t.Errorf("%v does not end %v", resolved, firing)
	}
	requireAlerts(t, f, "member_lost", "firing", 1)
}
