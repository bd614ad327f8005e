package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// TestFleet takes two fleets through the scenarios, each of which begins where the last has ended.
func TestFleet(t *testing.T) {
	links := 6
	units := 2
	interval := 2 * time.Second
	withoutEtcd := time.Second
	cutOff := time.Duration(0)
	if *fullFleet {
		links = 300
		units = 1
		interval = time.Second
		withoutEtcd = time.Minute
		cutOff = 15 * time.Second
	}

	start := func(t *testing.T) *fleet {
		if !*fullFleet { // Small fleets spend their time waiting.
			t.Parallel()
		}
		f := newFleet(t, links, units, interval)
		for _, m := range f.members {
			m.run()
		}
		f.awaitEvenShares(f.members...)
		f.awaitDatabases(f.nextSlot(), checkAllGood)
		return f
	}

	t.Run("members go", func(t *testing.T) {
		f := start(t)
		began := f.nextSlot().Add(-f.interval)
		f.rollingRestart()
		f.checkCommandsUseLinkOwner(began)
		f.killOne()
		streamed := f.stream(f.members[2])
		f.cutOneOff(cutOff)
		streamed()
		f.compareWithDatabases(began)
		f.correctWhileOneIsDown(began)
	})

	t.Run("etcd goes", func(t *testing.T) {
		f := start(t)
		f.stopEtcd(withoutEtcd)
		f.changeOneMembersInputs()
		f.startWithoutEtcd()
	})
}

// rollingRestart stops and starts each member in turn, which must cost no slot.
func (f *fleet) rollingRestart() {
	from := f.nextSlot().Add(-f.interval)
	for _, m := range f.members {
		must(f.t, m.agent.Stop())
		f.awaitEvenShares(f.others(m)...)
		if m.name == "a" { // Even with no agent, a command goes through the member that has the link.
			connections := f.countNewConnections()
			testserver.Eventually(f.t, "a read", func() bool { return m.Do("read").Status == 0 })
			if connections() > 1 {
				f.t.Fatal("read opened a connection, besides that of the link's new member")
			}
		}
		m.awaitLogAfter("took links", m.run)
		f.awaitEvenShares(f.members...)
	}

	f.awaitDatabases(from, checkNoOutage)
	f.t.Logf("a rolling restart: none of %d slots missed", f.slotsSince(from))
}

// killOne kills a member. Each slot that is then missed must be filled from a log, or lie in an outage that names it.
func (f *fleet) killOne() {
	victim := f.members[1]
	from := f.nextSlot().Add(-3 * f.interval)
	victim.agent.Kill()
	killed := time.Now()
	f.awaitEvenShares(f.others(victim)...)
	took := time.Since(killed)
	maxMissed := 0
	var outages []rig.Line
	check := func(h dbContents, missing map[string][]time.Time) string {
		outages = h.outages
		if len(outages) != len(f.devices)/3 {
			return fmt.Sprintf("%d outages, want one for each of the member's %d devices", len(outages), len(f.devices)/3)
		}
		maxMissed = 0
		for device, slots := range missing {
			at := slices.IndexFunc(outages, func(o rig.Line) bool { return o.Device == device })
			if at < 0 || slots[0].Before(outages[at].From) || !slots[len(slots)-1].Before(outages[at].To) ||
				!strings.Contains(outages[at].Reason, "member b was lost") {
				return fmt.Sprintf("%s lacks %v, which no outage of the lost member covers", device, slots)
			}
			maxMissed = max(maxMissed, len(slots))
			if f.logged[device] || maxMissed > 10 {
				return fmt.Sprintf("%s lacks %v", device, slots)
			}
		}
		return ""
	}

	f.awaitDatabases(from, check)
	logged := len(slices.DeleteFunc(slices.Clone(outages), func(o rig.Line) bool { return !f.logged[o.Device] }))
	if maxMissed == 0 || logged == 0 || *fullFleet && took > 10*time.Second {
		f.t.Fatalf("the takeover took %v, missed %d slots, and had %d logs to fill them from", took, maxMissed, logged)
	}

	f.t.Logf("kill -9: taken over in %.1f s; at most %d slots missed, and none of the %d devices with a log",
		took.Seconds(), maxMissed, logged)

	// Its downtime was the others', so it adds no outage.
	victim.awaitLogAfter("took links", victim.run)
	f.awaitEvenShares(f.members...)
	f.awaitDatabases(from, check)
}

// stopEtcd stops etcd for a while, which must cost no slot and move no link.
func (f *fleet) stopEtcd(length time.Duration) {
	from := f.nextSlot().Add(-f.interval)
	connections := f.countNewConnections()
	a := f.members[0]
	b := f.members[1]
	c := f.members[2]
	a.awaitLogAfter("cannot use etcd", func() {
		b.awaitLogAfter("cannot use etcd", func() {
			c.awaitLogAfter("cannot use etcd", f.etcd.Stop)
		})
	})
	time.Sleep(length)
	a.awaitLogAfter("joined", func() {
		b.awaitLogAfter("joined", func() {
			c.awaitLogAfter("joined", func() { must(f.t, f.etcd.Start()) })
		})
	})
	if *fullFleet {
		// After this time the members no longer wait for each other.
		time.Sleep(6 * time.Second)
		f.db.assertAlertSentOnce("etcd_failing", 0)
	}

	f.awaitDatabases(from, checkNoOutage)
	if connections() > 0 {
		f.t.Fatal("a link moved")
	}
	f.t.Logf("etcd stopped for %v: none of %d slots missed, and no link moved", length, f.slotsSince(from))
}

// cutOneOff cuts one member off from etcd alone, which must cost no slot and move no link.
func (f *fleet) cutOneOff(length time.Duration) {
	victim := f.members[2]
	from := f.nextSlot().Add(-f.interval)
	connections := f.countNewConnections()
	victim.awaitLogAfter("cannot use etcd", func() { victim.etcdProxy.cut.Store(true) })
	time.Sleep(length + f.interval)
	victim.awaitLogAfter("took links", func() { victim.etcdProxy.cut.Store(false) })
	f.awaitEvenShares(f.members...)

	f.awaitDatabases(from, checkAllGood)
	failed := f.db.postgres.Query("SELECT DISTINCT device, slot FROM rollcall.anomalies WHERE slot >= $1", from)
	if len(failed) > 0 || connections() > 0 {
		f.t.Fatalf("%d polls failed, and %d connections were opened", len(failed), connections())
	}
	f.t.Logf("one member cut off from etcd: all %d slots Good, right and polled once", f.slotsSince(from))
}

// stream has a sensor send to a member, for longer than the others take to claim that member's links.
func (f *fleet) stream(to *member) (check func()) {
	const (
		rate    = 2000
		samples = 8 * 2000
	)
	sensor, err := plant.StartRope(plant.RopeConfig{
		To:      to.rope,
		Rope:    ropemodel.Random(3, ropePlan),
		Samples: samples,
		Rate:    rate,
	})

	must(f.t, err)
	f.t.Cleanup(sensor.Close)
	return func() {
		testserver.Eventually(f.t, "the whole run in MongoDB", func() bool {
			runs := to.runs()
			if len(runs) != 1 {
				return false
			}
			stored, err := rig.SamplesIn(f.t.Context(), f.db.mongo.Client().Database("plant"), runs[0].Run)
			must(f.t, err)
			return stored == samples
		})
		for _, m := range f.others(to) {
			if runs := m.runs(); len(runs) > 0 {
				f.t.Errorf("%s has runs of a sensor that does not send to it: %+v", m.name, runs)
			}
		}
	}
}
