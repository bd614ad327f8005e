//go:build linux

package fleet

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

const (
	// pastLease is long enough for a lease to run out, and for the others to act on that.
	pastLease = 8 * time.Second
	// statusPause is the time between two looks at a member's status.
	statusPause = 500 * time.Millisecond
)

// fault happens to one member, or to etcd. It leaves every member running, and the storm then heals its cuts.
type fault struct {
	name         string
	deal         func(s *storm, victim *fleetrig.Member)
	inShortStorm bool
}

var faults = []fault{
	{name: "kill -9, until the others cover", deal: (*storm).killUntilCovered, inShortStorm: true},
	{name: "kill -9, and a quick start", deal: (*storm).killBriefly},
	{name: "a planned restart", deal: (*storm).restart},
	{name: "a freeze", deal: (*storm).freeze},
	{name: "a lost disk", deal: (*storm).loseDisk, inShortStorm: true},
	{name: "a lost disk, whose copy is behind", deal: (*storm).loseDiskUncopied},
	{name: "cut from etcd", deal: (*storm).cutFromEtcd},
	{name: "cut from the devices", deal: (*storm).cutFromDevices, inShortStorm: true},
	{name: "cut from the members", deal: (*storm).cutFromMembers},
	{name: "cut from etcd and the devices", deal: (*storm).cutFromEtcdAndDevices},
	{name: "cut from etcd and the members", deal: (*storm).cutFromEtcdAndMembers, inShortStorm: true},
	{name: "cut from etcd, and deaf to one member", deal: (*storm).cutOneWay},
	{name: "cut from everything", deal: (*storm).cutFromEverything},
	{name: "a node of etcd loses its quorum", deal: (*storm).isolateEtcdNode},
	{name: "etcd is down", deal: (*storm).stopEtcd},
	{name: "etcd is wiped while all members are down", deal: (*storm).wipeEtcd},
	{name: "a retirement", deal: (*storm).retire, inShortStorm: true},
	{name: "a retirement after a crash, with a merge", deal: (*storm).retireAndMerge},
}

// awaitCover waits until these members get Good values from every meter.
func (s *storm) awaitCover(members ...*fleetrig.Member) {
	s.t.Helper()
	testserver.Eventually(s.t, "the members to cover every meter", func() bool {
		time.Sleep(statusPause)
		holders := members[0].Holders()
		isUncovered := func(meter *fleetrig.Meter) bool {
			return !slices.ContainsFunc(members, func(m *fleetrig.Member) bool { return m.Name == holders[meter.Name] })
		}
		return !slices.ContainsFunc(s.fleet.Meters, isUncovered)
	})
}

func (s *storm) awaitCoverFor(victim *fleetrig.Member) {
	s.t.Helper()
	s.awaitCover(s.fleet.Others(victim)...)
}

func (s *storm) killUntilCovered(victim *fleetrig.Member) {
	victim.Kill()
	s.awaitCoverFor(victim)
	victim.Start()
}

func (s *storm) killBriefly(victim *fleetrig.Member) {
	victim.Kill()
	s.pause(pastLease)
	victim.Start()
}

func (s *storm) restart(victim *fleetrig.Member) {
	victim.Stop()
	s.pause(maxPause)
	victim.Start()
}

func (s *storm) freeze(victim *fleetrig.Member) {
	victim.Freeze()
	s.awaitCoverFor(victim)
	victim.Thaw()
}

func (s *storm) loseDisk(victim *fleetrig.Member) {
	s.fleet.AwaitCopies()
	s.lostStores++
	victim.LoseDisk()
	s.pause(pastLease)
	victim.Start()
}

func (s *storm) loseDiskUncopied(victim *fleetrig.Member) {
	s.awaitCover(s.fleet.Members...)
	s.fleet.AwaitCopies()
	victim.CutFromMembers(s.anyCut())
	time.Sleep(maxPause)
	s.lostStores++
	victim.LoseDisk()
	victim.Heal()
	victim.Start()
}

func (s *storm) cutFromEtcd(victim *fleetrig.Member) {
	victim.CutFromEtcd(s.anyCut())
	time.Sleep(pastLease)
	s.awaitCover(s.fleet.Members...)
}

func (s *storm) cutFromDevices(victim *fleetrig.Member) {
	victim.CutFromDevices(s.anyCut())
	s.awaitCoverFor(victim)
}

func (s *storm) cutFromMembers(victim *fleetrig.Member) {
	victim.CutFromMembers(s.anyCut())
	time.Sleep(pastLease)
}

func (s *storm) cutFromEtcdAndDevices(victim *fleetrig.Member) {
	victim.CutFromEtcd(s.anyCut())
	s.cutFromDevices(victim)
}

func (s *storm) cutFromEtcdAndMembers(victim *fleetrig.Member) {
	victim.CutFromEtcd(s.anyCut())
	victim.CutFromMembers(s.anyCut())
	s.awaitCoverFor(victim)
	s.pause(maxPause)
}

func (s *storm) cutOneWay(victim *fleetrig.Member) {
	s.fleet.Others(victim)[0].CutCallsTo(victim, s.anyCut())
	victim.CutFromEtcd(s.anyCut())
	time.Sleep(pastLease + maxPause)
}

func (s *storm) cutFromEverything(victim *fleetrig.Member) {
	victim.CutFromDevices(s.anyCut())
	s.cutFromEtcdAndMembers(victim)
}

func (s *storm) isolateEtcdNode(*fleetrig.Member) {
	s.fleet.Etcd.Isolate(s.random.IntN(len(s.fleet.Etcd.Nodes)))
	time.Sleep(pastLease)
}

func (s *storm) stopEtcd(*fleetrig.Member) {
	s.fleet.Etcd.Stop()
	time.Sleep(pastLease)
	must(s.t, s.fleet.Etcd.Start())
}

func (s *storm) wipeEtcd(*fleetrig.Member) {
	for _, m := range s.fleet.Members {
		m.Kill()
	}
	must(s.t, s.fleet.Etcd.Wipe())
	for _, i := range s.random.Perm(len(s.fleet.Members)) {
		s.pause(maxPause)
		s.fleet.Members[i].Start()
	}
}

func (s *storm) retire(victim *fleetrig.Member) {
	s.fleet.AwaitCopies()
	victim.Stop()
	s.awaitCoverFor(victim)
	s.run(s.fleet.Others(victim)[0], "fleet", "forget", victim.Name)
	s.replace(victim)
}

// retireAndMerge retires a member whose copy lacks its last slots, which only its own folder then has.
func (s *storm) retireAndMerge(victim *fleetrig.Member) {
	s.fleet.AwaitCopies()
	victim.CutFromMembers(s.anyCut())
	time.Sleep(maxPause)
	victim.Kill()
	victim.Heal()
	s.awaitCoverFor(victim)
	other := s.fleet.Others(victim)[0]
	result := other.Do("fleet", "forget", victim.Name)
	if result.Status != 1 || !strings.Contains(result.Stdout, "The fleet has forgotten") {
		s.t.Fatalf("forget on %s exits %d: %s%s", other.Name, result.Status, result.Stdout, result.Stderr)
	}
	s.run(other, "fleet", "merge", victim.DataDir())
	s.replace(victim)
}

// replace deletes a retired member's data, and starts a member of another name.
func (s *storm) replace(victim *fleetrig.Member) {
	must(s.t, os.RemoveAll(victim.DataDir()))
	s.fleet.Members = s.fleet.Others(victim)
	s.retired++
	s.fleet.AddMember(fmt.Sprint("new-", s.retired)).Start()
}

func (s *storm) run(m *fleetrig.Member, args ...string) {
	s.t.Helper()
	if result := m.Do(args...); result.Status != 0 {
		s.t.Fatalf("%v on %s exits %d: %s%s", args, m.Name, result.Status, result.Stdout, result.Stderr)
	}
}
