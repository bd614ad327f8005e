//go:build linux

package fleet

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/relay"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func TestForgetKnowsOfAnImportOnAStoppedMember(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 2})
	f.Start()
	a := f.Members[0]
	b := f.Members[1]
	day := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -2)
	awaitCopies(t, a)

	a.Stop()
	importHours(t, a, "m1", day, map[int]int{0: 100, 1: 107}, "--readings")
	again := []string{"import", "table.csv", "--input", fleetrig.PlainInput, "--device", "m1", "--readings"}
	requireOutput(t, a, again, 0, "no other member copies its store")
	requireOutput(t, b, []string{"fleet", "forget", "a"}, 1, "a command used its store", "keep its data folder")

	// Once it has run again, the copy has the import, and the folder can go.
	startAndJoin(a)
	awaitCopies(t, a)
	importHours(t, a, "m1", day, map[int]int{2: 109}, "--readings")
	a.Stop()
	importHours(t, a, "m1", day, map[int]int{3: 112}, "--readings")
	startAndJoin(a)
	awaitCopies(t, a)
	a.Stop()
	requireOutput(t, b, []string{"fleet", "forget", "a"}, 0, "That is all that it had stored")
	query := append([]string{"query", "--device", "m1"}, fleetrig.Period(day, day.Add(4*time.Hour))...)
	requireOutput(t, b, query, 0, " 107", " 109", " 112")

	a.CutFromEtcd(relay.Refused)
	requireOutput(t, a, []string{"fleet", "merge", t.TempDir()}, 1, "nothing was done", "start its agent")
}

func TestARenamedMemberAndOneThatHasNeverJoined(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 2})
	f.Start()
	a := f.Members[0]
	b := f.Members[1]
	awaitCopies(t, b)
	b.Stop()
	if err := b.Write("rollcall.toml", strings.Replace(b.Pipeline(), `"b"`, `"b2"`, 1)); err != nil {
		t.Fatal(err)
	}
	startAndJoin(b)
	f.AwaitSlots(1)
	requireOutput(t, a, []string{"status"}, 1, "its address leads to b2", "rollcall fleet forget b`")
	requireOutput(t, a, []string{"fleet", "forget", "b"}, 0)

	newcomer := f.AddMember("n")
	newcomer.CutFromEtcd(relay.Refused)
	newcomer.Start()
	testserver.Eventually(t, "the new member to say that it lacks etcd", func() bool {
		return strings.Contains(newcomer.Do("status").Stdout, "only its own, since it does not know the other members")
	})
	if printed := newcomer.Do("status").Stdout; strings.Contains(printed, "(former)") {
		t.Errorf("its own store is listed as a former one:\n%s", printed)
	}
}
