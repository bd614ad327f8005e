//go:build linux

package fleet

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/relay"
	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	// placementInterval leaves a loaded machine time for each poll, and for a probe between two.
	placementInterval = 2 * time.Second
	handedOver        = "handed links over"
)

// awaitPlacement waits for a condition that runs commands, without taking the processor.
func awaitPlacement(t *testing.T, what string, condition func() bool) {
	t.Helper()
	testserver.Eventually(t, what, func() bool {
		time.Sleep(300 * time.Millisecond)
		return condition()
	})
}

// alertsInStatus returns the alerts that a member's status lists, each as its name and subject.
func alertsInStatus(m *fleetrig.Member) []string {
	var status struct {
		Alerts []struct{ Name, Subject string }
	}
	m.RunJSON(&status, "status")
	var alerts []string
	for _, a := range status.Alerts {
		alerts = append(alerts, a.Name+" "+a.Subject)
	}
	slices.Sort(alerts)
	return alerts
}

func awaitAlertsInStatus(t *testing.T, m *fleetrig.Member, want ...string) {
	t.Helper()
	awaitPlacement(t, fmt.Sprint("the alerts ", want), func() bool { return slices.Equal(alertsInStatus(m), want) })
}

func countHandovers(f *fleetrig.Fleet) int {
	count := 0
	for _, m := range f.Members {
		count += strings.Count(m.Log(), handedOver)
	}
	return count
}

func TestTheLinksOfAMemberCutFromItsDevicesMoveAndComeBack(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 3, Logged: 4, Gateways: 2, Interval: placementInterval})
	f.Start()
	a := f.Members[0]
	b := f.Members[1]

	cutAt := f.NextSlot()
	a.CutFromDevices(relay.Silent)
	f.AwaitEvenShares(f.Others(a)...)
	movedAt := f.NextSlot()
	t.Logf("the links had moved %v after the cut", time.Since(cutAt).Round(time.Second))
	awaitAlertsInStatus(t, b, "member_cut_off a")
	events := a.Do("events", "--json").Stdout
	if strings.Contains(events, "is down") && !strings.Contains(events, "is not at fault: the member a cannot reach it") {
		t.Errorf("the devices' alerts have not resolved with the member as the reason:\n%s", events)
	}

	// A restart does not bring the links back, and neither the offers to a nor its return cost a slot.
	a.Stop()
	a.Start()
	f.AwaitSlots(2)
	if strings.Contains(a.Log()[strings.LastIndex(a.Log(), "collecting"):], "took links") {
		t.Error("a has taken links again")
	}
	a.Heal()
	f.AwaitEvenShares(f.Members...)
	awaitAlertsInStatus(t, b)
	f.RequireAllGood(b, movedAt, f.NextSlot())

	awaitPlacement(t, "the failed slots to be filled from the logs", func() bool {
		return !slices.ContainsFunc(b.Gaps(cutAt, movedAt).Devices, func(d fleetrig.DeviceGaps) bool {
			return f.Meter(d.Device).Input == fleetrig.LoggedInput && d.Good < d.Expected
		})
	})
	f.RequireRightValues()
}

func TestAMemberCutFromEtcdAndItsDevicesGivesItsLinksUp(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 2, Gateways: 2, Interval: placementInterval})
	f.Start()
	a := f.Members[0]
	b := f.Members[1]

	from := f.NextSlot()
	a.CutFromEtcd(relay.Refused)
	a.CutFromDevices(relay.Refused)
	f.AwaitEvenShares(b)
	movedAt := f.NextSlot()
	a.Heal()
	f.AwaitEvenShares(a, b)
	to := f.NextSlot()
	f.RequireAllGood(b, movedAt, to)
	f.RequireAllCounted(b, from, to)
	f.RequireRightValues()
}

func TestANewMemberGetsAShareOfTheLinksThatItReaches(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 1, Meters: 8, Interval: placementInterval})
	f.Start()
	b := f.AddMember("b")
	// An even share must then include a link that it does not reach.
	reachable := f.Meters[:3]
	for _, meter := range f.Meters[len(reachable):] {
		b.CutFromMeter(meter, relay.Refused)
	}

	b.Start()
	awaitAlertsInStatus(t, b, "member_cut_off b")
	awaitPlacement(t, "b to poll all that it reaches", func() bool {
		holders := b.Holders()
		isWithOther := func(meter *fleetrig.Meter) bool { return holders[meter.Name] != "b" }
		return len(holders) == len(f.Meters) && !slices.ContainsFunc(reachable, isWithOther)
	})
	handovers := countHandovers(f)
	from := f.NextSlot()
	f.RequireAllGood(b, from, f.AwaitSlots(3))
	if countHandovers(f) != handovers {
		t.Error("links are still moving")
	}
}

func TestADeadDeviceDoesNotMove(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 2, Gateways: 2, Interval: placementInterval})
	f.Start()
	a := f.Members[0]
	holders := a.Holders()
	handovers := countHandovers(f)

	dead := []*fleetrig.Meter{f.Meters[0], f.Meters[2]}
	for _, meter := range dead {
		if err := meter.Device.Set(plant.Silent()); err != nil {
			t.Fatal(err)
		}
	}
	awaitAlertsInStatus(t, a, "device_down meters/m1", "device_down serial/m3")
	f.AwaitSlots(4)
	for _, meter := range dead {
		if err := meter.Device.Heal(); err != nil {
			t.Fatal(err)
		}
	}
	awaitAlertsInStatus(t, a)
	awaitPlacement(t, "the same holders", func() bool { return maps.Equal(a.Holders(), holders) })
	if countHandovers(f) != handovers {
		t.Error("a link has moved")
	}
	f.RequireRightValues()
}

// pinnedInputs has a script, whose member is to be filled in.
const pinnedInputs = `
[[inputs.exec]]
name = "tank"
interval = "2s"
member = %q
command = "./level.sh"
points = [{ name = "level" }]
devices = [{ name = "t1" }]
`

// installScript gives a member a script that prints a level.
func installScript(t *testing.T, m *fleetrig.Member, level int) {
	t.Helper()
	script := fmt.Sprintf("#!/bin/sh\necho tank level=%d\n", level)
	if err := os.WriteFile(filepath.Join(m.Dir, "level.sh"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
}

// repin changes the script's member in the pipelines of some running members.
func repin(t *testing.T, f *fleetrig.Fleet, to string, members ...*fleetrig.Member) {
	t.Helper()
	f.Config.Extra = fmt.Sprintf(pinnedInputs, to)
	for _, m := range members {
		if err := m.Write("rollcall.toml", m.Pipeline()); err != nil {
			t.Fatal(err)
		}
		if result := m.Do("reload"); result.Status != 0 {
			t.Fatalf("the reload of %s failed: %s%s", m.Name, result.Stdout, result.Stderr)
		}
	}
}

// awaitTankGaps waits until a member expects each of the script's slots in a period, and returns what it says of them.
func awaitTankGaps(t *testing.T, m *fleetrig.Member, from, to time.Time) fleetrig.DeviceGaps {
	t.Helper()
	var tank fleetrig.DeviceGaps
	awaitPlacement(t, "every slot of the script to be counted", func() bool {
		for _, d := range m.Gaps(from, to).Devices {
			if d.Device == "t1" {
				tank = d
			}
		}
		return tank.Expected == int(to.Sub(from)/placementInterval)
	})
	for _, gap := range tank.Gaps {
		if gap.Quality != "BadOutOfService" || !strings.Contains(gap.Reason, "pinned") {
			t.Errorf("%s has the gap %+v", m.Name, gap)
		}
	}
	return tank
}

func TestAPinnedScriptIsRunByItsMemberAlone(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 2, Interval: placementInterval, Extra: fmt.Sprintf(pinnedInputs, "a")})
	a := f.Members[0]
	b := f.Members[1]
	installScript(t, a, 11)
	if check := b.Do("check"); check.Status != 0 || strings.Contains(check.Stdout, "warning: input") {
		t.Errorf("without the script, check says:\n%s%s", check.Stdout, check.Stderr)
	}
	f.Start()
	awaitPlacement(t, "a to run the script", func() bool { return b.Holders()["t1"] == "a" })
	from := f.NextSlot()
	if read := b.Do("read", "--device", "t1"); read.Status != 0 || !strings.Contains(read.Stdout, "11") {
		t.Errorf("read says:\n%s%s", read.Stdout, read.Stderr)
	}

	// b does not stand in, even though it now has a script of that name.
	installScript(t, b, 22)
	a.Kill()
	downAt := f.NextSlot()
	awaitAlertsInStatus(t, b, "member_lost a", "pinned_member_absent a")
	if tank := awaitTankGaps(t, b, downAt, f.NextSlot()); tank.Good > 0 {
		t.Errorf("without its member, the script has %+v", tank)
	}
	if read := b.Do("read", "--device", "t1"); read.Status == 0 {
		t.Errorf("read says:\n%s%s", read.Stdout, read.Stderr)
	}

	a.Start()
	awaitPlacement(t, "a to run the script again", func() bool { return b.Holders()["t1"] == "a" })
	repin(t, f, "typo", a, b)
	awaitAlertsInStatus(t, a, "pinned_member_absent typo")
	awaitTankGaps(t, a, from, f.NextSlot())
	repin(t, f, "b", a, b)
	awaitPlacement(t, "b to run the script", func() bool { return a.Holders()["t1"] == "b" })
	awaitTankGaps(t, a, from, f.NextSlot())
	awaitAlertsInStatus(t, a)
}

func TestCheckTellsAMembersOwnPortsFromAGatewayThatAllReach(t *testing.T) {
	const pipeline = `
fleet = { endpoints = ["127.0.0.1:2379"], member = "a" }

[[inputs.modbus]]
address = %q
points = [{ name = "v", register = "holding:0", type = "uint16" }]
devices = [{ name = "m1", member = %q }, { name = "m2", member = %q, %s }]
`
	tests := []struct {
		address, first, second, setting string
		status                          int
		want                            string
	}{
		{"/dev/ttyUSB0", "a", "b", "baud = 19200", 0, "m2 (b:/dev/ttyUSB0)"},
		{"/dev/ttyUSB0", "b", "b", "baud = 19200", 2, "all on one port must agree"},
		{"/dev/ttyUSB0", "a", "", "unit_id = 2", 2, "it is not pinned, but modbus/m1 on the same link /dev/ttyUSB0 is pinned to a"},
		{"/dev/ttyUSB0", "", "", "unit_id = 2", 0, `set member = "NAME"`},
		{"gateway.invalid", "a", "a", "unit_id = 2", 0, "m2 (gateway.invalid:502)"},
		{"gateway.invalid", "a", "b", "unit_id = 2", 2, "it is pinned to b, but modbus/m1 on the same link gateway.invalid:502 is pinned to a"},
	}
	for _, test := range tests {
		site := rig.Site{Bin: bin, Dir: t.TempDir()}
		if err := site.Write("rollcall.toml", fmt.Sprintf(pipeline, test.address, test.first, test.second, test.setting)); err != nil {
			t.Fatal(err)
		}
		result := site.Do("check")
		if said := result.Stdout + result.Stderr; result.Status != test.status || !strings.Contains(said, test.want) {
			t.Errorf("%+v: exit %d:\n%s", test, result.Status, said)
		}
	}
}
