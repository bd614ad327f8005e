//go:build linux

package fleet

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/relay"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// slotsOfQuality counts a device's slots in gaps of one quality.
func slotsOfQuality(d fleetrig.DeviceGaps, quality string) int {
	slots := 0
	for _, gap := range d.Gaps {
		if gap.Quality == quality {
			slots += gap.Slots
		}
	}
	return slots
}

// metersWithOutageAt returns the meters for which some members have stored an outage that has a slot.
func metersWithOutageAt(slot time.Time, members ...*fleetrig.Member) map[string]bool {
	meters := map[string]bool{}
	for _, m := range members {
		lines, _ := m.Query("--local", "--outages")
		for _, line := range lines {
			if line.Kind == "outage" && !slot.Before(line.From) && slot.Before(line.To) {
				meters[line.Device] = true
			}
		}
	}
	return meters
}

func killAllAndWipeEtcd(t *testing.T, f *fleetrig.Fleet) (slotWhileDown time.Time) {
	t.Helper()
	for _, m := range f.Members {
		m.Kill()
	}
	slotWhileDown = f.NextSlot()
	if err := f.Etcd.Wipe(); err != nil {
		t.Fatal(err)
	}
	f.AwaitSlots(2)
	return slotWhileDown
}

func removeCopies(t *testing.T, m *fleetrig.Member) {
	t.Helper()
	if err := os.RemoveAll(filepath.Join(m.DataDir(), "copies")); err != nil {
		t.Fatal(err)
	}
}

func awaitLossEvent(t *testing.T, m *fleetrig.Member) {
	t.Helper()
	testserver.Eventually(t, "a data_lost event", func() bool {
		return strings.Contains(m.Do("events", "--type", "data_lost").Stdout, "a member's store is gone")
	})
}

func TestEveryDeviceGetsItsOutageAfterEtcdIsWipedWhileAllAreDown(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 3, Meters: 6})
	f.Start()
	a := f.Members[0]
	b := f.Members[1]
	c := f.Members[2]
	from := f.NextSlot()
	polledUntil := f.AwaitSlots(3)
	f.RequireAllGood(a, from, polledUntil)
	down := killAllAndWipeEtcd(t, f)

	// One member takes every link before the next starts, and the third stays down.
	a.Start()
	testserver.Eventually(t, "an outage for each meter", func() bool {
		return len(metersWithOutageAt(down, a)) == len(f.Meters)
	})
	b.Start()
	f.AwaitEvenShares(a, b)
	gaps := f.RequireAllCounted(b, from, f.AwaitSlots(1))
	if len(gaps.Unreachable) != 1 || gaps.Unreachable[0].Member != c.Name || gaps.Status != 1 {
		t.Errorf("while c is down, gaps exits %d and names %+v", gaps.Status, gaps.Unreachable)
	}

	f.Start()
	f.RequireAllGood(c, from, polledUntil)
	for _, d := range f.RequireAllCounted(c, from, f.AwaitSlots(1)).Devices {
		if slotsOfQuality(d, "BadOutOfService") < 2 || slotsOfQuality(d, "BadDataLost") > 0 {
			t.Errorf("%s was not polled for a while and has lost nothing, but has %+v", d.Device, d.Gaps)
		}
	}
}

func TestAMemberThatRemembersNothingCanBeTheFirstOnAWipedEtcd(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 4})
	f.Start()
	from := f.NextSlot()
	f.RequireAllGood(f.Members[0], from, f.AwaitSlots(2))
	down := killAllAndWipeEtcd(t, f)

	c := f.AddMember("c")
	c.Start()
	f.AwaitEvenShares(c)
	f.Start()
	testserver.Eventually(t, "an outage for each meter", func() bool {
		return len(metersWithOutageAt(down, f.Members...)) == len(f.Meters)
	})
	for _, d := range f.RequireAllCounted(c, from, f.AwaitSlots(1)).Devices {
		if slotsOfQuality(d, "BadDataLost") > 0 {
			t.Errorf("%s has lost nothing, but has %+v", d.Device, d.Gaps)
		}
	}
}

func TestAnOldSnapshotOfEtcdGivesNoOutageOverSlotsThatWerePolled(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 4})
	a := f.Members[0]
	b := f.Members[1]
	a.Start()
	f.AwaitEvenShares(a)
	snapshot := t.TempDir()
	if err := f.Etcd.Snapshot(snapshot); err != nil {
		t.Fatal(err)
	}
	f.Start()
	from := f.NextSlot()
	polledUntil := f.AwaitSlots(3)
	f.RequireAllGood(a, from, polledUntil)

	// The snapshot says that a holds every link, and does not know b. Both run on.
	if err := f.Etcd.Restore(snapshot); err != nil {
		t.Fatal(err)
	}
	testserver.Eventually(t, "b to join again", func() bool { return strings.Count(b.Log(), "joined the fleet") > 1 })
	f.AwaitEvenShares(a, b)
	for _, d := range f.RequireAllCounted(b, from, f.AwaitSlots(6)).Devices {
		if slotsOfQuality(d, "BadDataLost") > 0 {
			t.Errorf("%s has lost nothing, but has %+v", d.Device, d.Gaps)
		}
	}
	if meters := metersWithOutageAt(from, a, b); len(meters) > 0 {
		t.Errorf("there are outages of %v for a slot that was polled", meters)
	}

	// The member that was in the snapshot must have noticed that etcd went back.
	b.Stop()
	f.AwaitEvenShares(a)
}

func TestSlotsThatAreLostWithADiskAndItsCopyAreCountedAndFetchedAgain(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 2, Logged: 2})
	a := f.Members[0]
	b := f.Members[1]
	// The member that loses its disk is the first holder of every link.
	a.Start()
	f.AwaitEvenShares(a)
	from := f.NextSlot()
	aloneUntil := f.AwaitSlots(3)
	f.Start()
	a.Stop()
	b.Stop()
	a.LoseDisk()
	removeCopies(t, b)

	b.Start()
	for _, d := range f.RequireAllCounted(b, from, aloneUntil).Devices {
		if d.Good > 0 || len(d.Gaps) != 1 || !strings.Contains(d.Gaps[0].Reason, "cannot be reached may have these slots: a") {
			t.Errorf("while a is down, %s has %+v", d.Device, d)
		}
	}

	f.Start()
	awaitLossEvent(t, b)
	testserver.Eventually(t, "the logged slots to be filled, and the others to be lost", func() bool {
		devices := f.RequireAllCounted(a, from, aloneUntil).Devices
		return !slices.ContainsFunc(devices, func(d fleetrig.DeviceGaps) bool {
			if f.Meter(d.Device).Input == "logged" {
				return d.Good < d.Expected
			}
			return slotsOfQuality(d, "BadDataLost") < d.Expected
		})
	})
	f.RequireAllCounted(a, from, f.AwaitSlots(1))
	testserver.Eventually(t, "the alert", func() bool { return strings.Contains(a.Do("status").Stdout, "data_lost") })
	f.RequireRightValues()
}

func TestSlotsAfterTheEndOfACopyAreLostWithTheDisk(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 2})
	f.Start()
	a := f.Members[0]
	b := f.Members[1]
	from := f.NextSlot()
	f.AwaitSlots(2)
	a.CutFromMembers(relay.Refused)
	cutFrom := f.AwaitSlots(1)
	cutUntil := f.AwaitSlots(3)
	// This gives it the time to tell etcd that nobody hears it.
	f.AwaitSlots(3)
	// With both killed, nobody takes the link before its member is back.
	b.Kill()
	a.LoseDisk()
	f.Heal()
	a.Start()
	f.AwaitEvenShares(a)
	f.Start()

	awaitLossEvent(t, b)
	f.RequireAllCounted(b, from, f.AwaitSlots(1))
	lost := 0
	for _, d := range f.RequireAllCounted(b, cutFrom, cutUntil).Devices {
		lost += slotsOfQuality(d, "BadDataLost")
	}
	if want := int(cutUntil.Sub(cutFrom) / f.Config.Interval); lost != want {
		t.Errorf("%d slots are lost, want the %d that a polled while it was cut off", lost, want)
	}
}

func TestAMemberThatReturnsWithAnEmptyDiskAfterAPowerCutHasLostNothing(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 2, Meters: 2})
	f.Start()
	a := f.Members[0]
	b := f.Members[1]
	from := f.NextSlot()
	f.AwaitSlots(3)
	f.AwaitCopies()
	b.Kill()
	a.LoseDisk()
	down := f.AwaitSlots(2)
	f.AwaitSlots(1)

	f.Start()
	testserver.Eventually(t, "an outage for each meter", func() bool {
		return len(metersWithOutageAt(down, a, b)) == len(f.Meters)
	})
	for _, d := range f.RequireAllCounted(b, from, f.AwaitSlots(1)).Devices {
		if slotsOfQuality(d, "BadDataLost") > 0 {
			t.Errorf("%s has lost nothing, but has %+v", d.Device, d.Gaps)
		}
	}
}

func TestTheOnlyMemberCountsWhatItsOldBackupLacks(t *testing.T) {
	f := newFleet(t, fleetrig.Config{Members: 1, Meters: 2})
	f.Start()
	a := f.Members[0]
	from := f.NextSlot()
	keptUntil := f.AwaitSlots(2)
	f.RequireAllGood(a, from, keptUntil)
	backup := filepath.Join(a.Dir, "backup")
	if result := a.Do("backup", backup); result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	lostFrom := f.NextSlot()
	lostUntil := f.AwaitSlots(3)
	a.LoseDisk()
	if err := os.Rename(backup, a.DataDir()); err != nil {
		t.Fatal(err)
	}

	f.Start()
	awaitLossEvent(t, a)
	f.RequireAllGood(a, from, keptUntil)
	f.RequireAllCounted(a, from, f.AwaitSlots(1))
	for _, d := range f.RequireAllCounted(a, lostFrom, lostUntil).Devices {
		if slotsOfQuality(d, "BadDataLost") != d.Expected {
			t.Errorf("%s has %+v for slots that the backup lacks", d.Device, d.Gaps)
		}
	}
}
