package e2e

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

type fleetStatus struct {
	Devices []struct{ Device, Member, Quality string }
	Alerts  []struct{ Name, Summary string }
	Fleet   struct {
		EtcdFailure string `json:"etcd_failure"`
		Members     []struct{ Name, Unreachable string }
	}
}

// deviceWithLog returns a device with a log that the member polls.
func (f *fleet) deviceWithLog(m *member) *plant.Device {
	var status fleetStatus
	f.members[0].runJSON(&status, "status")
	for _, d := range status.Devices {
		if d.Member == m.name && f.logged[d.Device] && len(status.Devices) == len(f.devices) {
			i := slices.IndexFunc(f.devices, func(p *plant.Device) bool { return p.Name == d.Device })
			return f.devices[i]
		}
	}
	f.t.Fatalf("status has no such device of %s among all the fleet's: %+v", m.name, status)
	return nil
}

// checkCommandsUseLinkOwner runs commands on one member for another's device. None may open a second connection.
func (f *fleet) checkCommandsUseLinkOwner(began time.Time) {
	a := f.members[0]
	remote := f.deviceWithLog(f.members[1])
	connections := f.countNewConnections()
	if lines := a.jsonLines("read"); len(lines) != len(f.devices) {
		f.t.Fatalf("read %d devices, want the fleet's %d", len(lines), len(f.devices))
	}

	out := a.Do("modbus", "probe", "--address", remote.Address, "--register", "holding:0")
	if out.Status == 0 || !strings.Contains(out.Stderr, "the member b has") {
		f.t.Errorf("a tool on another member's link: %+v", out)
	}

	// Three slots from before the fleet began are new. The rest of the period is some member's.
	var fetched struct{ Devices []struct{ Added int } }
	periods := [][2]time.Time{
		{began.Add(-time.Minute - 3*f.interval), began.Add(-time.Minute)},
		{began, f.nextSlot().Add(-2 * f.interval)},
	}

	for _, period := range periods {
		want := 0
		if period[0].Before(began) {
			want = 3
		}
		status := a.runJSON(&fetched, "backfill", "--device", remote.Name, "--from", formatTime(period[0]),
			"--to", formatTime(period[1]))
		if status != 0 || fetched.Devices[0].Added != want {
			f.t.Errorf("backfill of %v: %+v, want %d added", period, fetched, want)
		}
	}

	var imported struct{ Added, Kept int }
	slot := f.nextSlot().Add(-2 * f.interval)
	must(f.t, a.Write("table.csv", fmt.Sprintf("time,device,clock\n%s,%s,5\n", formatTime(slot), remote.Name)))
	a.runJSON(&imported, "import", "table.csv", "--input", "logged")
	if imported.Added != 0 || imported.Kept != 1 {
		f.t.Errorf("an import over another member's Good value: %+v", imported)
	}
	if connections() > 0 {
		f.t.Fatal("a command opened a second connection")
	}
}

type fleetGaps struct {
	Devices []struct {
		Device                    string
		Expected, Good, Uncounted int
	}
	Unreachable []struct{ Member string }
}

func (g fleetGaps) incomplete() (devices int) {
	for _, d := range g.Devices {
		if d.Good < d.Expected {
			devices++
		}
	}
	return devices
}

// compareWithDatabases compares gaps and report with the databases,
// after slots have been handed over, missed and polled twice.
func (f *fleet) compareWithDatabases(from time.Time) {
	to := f.nextSlot().Add(-2 * f.interval)
	f.compareGaps(from, to)
	f.compareReport(to)
}

// compareGaps checks that every member states the same gaps for [from, to), and that they are PostgreSQL's.
func (f *fleet) compareGaps(from, to time.Time) {
	missing := f.missingSlots(f.db.read(from)["PostgreSQL"], from, to)
	var first fleetGaps
	for i, m := range f.members {
		var gaps fleetGaps
		m.runJSON(&gaps, "gaps", "--from", formatTime(from), "--to", formatTime(to))
		if i == 0 {
			first = gaps
		} else if !reflect.DeepEqual(gaps, first) {
			f.t.Fatalf("gaps on %s is %+v, and on a %+v", m.name, gaps, first)
		}
	}

	for _, d := range first.Devices {
		slots := int(to.Sub(from) / f.interval)
		if d.Expected != slots || d.Good != slots-len(missing[d.Device]) || d.Uncounted != 0 {
			f.t.Errorf("gaps has %+v of %d slots, and the database lacks %d", d, slots, len(missing[d.Device]))
		}
	}
	if len(first.Devices) != len(f.devices) || first.Unreachable != nil {
		f.t.Errorf("gaps: %+v", first)
	}
}

// compareReport checks each device's consumption against PostgreSQL, once that has the slots from to on.
func (f *fleet) compareReport(to time.Time) {
	var report struct {
		Rows []struct {
			Device      string
			Consumption float64
			Good        int
		}
	}
	if status := f.members[2].runJSON(&report, "report", "--input", "plain"); status != 0 {
		f.t.Fatalf("report ended with %d", status)
	}

	f.awaitDatabases(to, checkAllGood)
	consumption := map[string]float64{}
	good := map[string]int{}
	for _, r := range report.Rows { // A device has two rows if the test runs over midnight.
		consumption[r.Device] += r.Consumption
		good[r.Device] += r.Good
	}

	for device, n := range good {
		// Its first n Good slots are those of the report.
		// Slots are counted just before the values are read, so one more may have come.
		var want []any
		for _, slots := range []int{n, n + 1} {
			const query = "SELECT max(value) - min(value) AS rise FROM (SELECT value FROM rollcall.readings WHERE device = $1 AND value IS NOT NULL ORDER BY slot LIMIT $2) s"
			want = append(want, f.db.postgres.Query(query, device, slots)[0]["rise"])
		}
		if !slices.Contains(want, any(consumption[device])) {
			f.t.Errorf("%s consumed %v in %d Good slots, and by the database %v", device, consumption[device], n, want)
		}
	}
	if len(good) != len(f.devices)/2 {
		f.t.Errorf("the report has %d devices", len(good))
	}
}

// changeOneMembersInputs adds a point on one member and removes it again, which must raise and resolve one alert.
func (f *fleet) changeOneMembersInputs() {
	c := f.members[2]
	from := f.nextSlot().Add(-f.interval)
	points := c.readFile("points.csv")
	for i, state := range []string{"firing", "resolved"} {
		must(f.t, c.Write("points.csv", points+[]string{"extra,holding:0,int16,false\n", ""}[i]))
		c.expect(0, "reload")
		testserver.Eventually(f.t, "the alert to be "+state, func() bool {
			return f.db.countAlerts("inputs_differ", state) > 0
		})
	}
	f.awaitDatabases(from, checkNoOutage)
	f.db.assertAlertSentOnce("inputs_differ", 0)
}

// startWithoutEtcd kills and restarts a member while etcd is down. No answer may pass for complete meanwhile.
func (f *fleet) startWithoutEtcd() {
	a := f.members[0]
	b := f.members[1]
	logged := f.deviceWithLog(b)
	from := f.nextSlot().Add(-f.interval)
	var status fleetStatus
	a.runJSON(&status, "status")
	unloggedDevices := 0
	for _, d := range status.Devices {
		if d.Member == b.name && !f.logged[d.Device] {
			unloggedDevices++
		}
	}

	f.etcd.Stop()
	b.agent.Kill()
	killed := f.nextSlot()
	if out := b.expect(1, "read", "--device", logged.Name); !strings.Contains(out.Stdout, "etcd cannot say") {
		f.t.Errorf("read with no agent and no etcd: %+v", out)
	}

	var gaps fleetGaps
	if status := a.runJSON(&gaps, "gaps"); status != 1 || len(gaps.Unreachable) != 1 || gaps.Unreachable[0].Member != "b" {
		f.t.Errorf("gaps without b: status %d, and unreachable %+v", status, gaps.Unreachable)
	}
	if out := a.expect(1, "report"); !strings.Contains(out.Stderr, "b: http://") {
		f.t.Errorf("report does not name b: %s", out.Stderr)
	}
	if out := a.expect(1, "status"); !strings.Contains(out.Stdout, "only those of the members that answer") {
		f.t.Errorf("status passes for the whole fleet's: %s", out.Stdout)
	}

	// Nobody covers for b, whether it is still stopped or back, and so neither time may pass for complete.
	time.Sleep(time.Until(killed.Add(f.interval)))
	uncovered := func(on *member) {
		var gaps fleetGaps
		status := on.runJSON(&gaps, "gaps", "--input", "plain", "--from", formatTime(from))
		if status != 1 || gaps.Unreachable != nil || gaps.incomplete() != unloggedDevices {
			f.t.Errorf("gaps on %s ends with %d, and does not have just %d devices of b incomplete: %+v", on.name,
				status, unloggedDevices, gaps)
		}
	}

	uncovered(b)
	b.awaitLogAfter("cannot use etcd", b.run)
	f.awaitDatabases(f.nextSlot(), checkAllGood)
	uncovered(a)
	uncovered(b)

	// Only etcd can say that nobody covered for it.
	must(f.t, f.etcd.Start())
	f.awaitDatabases(from, func(h dbContents, missing map[string][]time.Time) string {
		if slots := missing[logged.Name]; len(slots) > 0 {
			return fmt.Sprintf("%s lacks %v, which its log has", logged.Name, slots)
		}
		if len(h.outages) != len(f.devices)/3 || !strings.Contains(h.outages[0].Reason, "b was not running") {
			return fmt.Sprintf("want an outage for each of b's devices: %+v", h.outages)
		}
		return ""
	})
}

// correctWhileOneIsDown checks that each member comes to have a correction in its own store, and a database has it once.
func (f *fleet) correctWhileOneIsDown(from time.Time) {
	absent := f.members[1]
	must(f.t, absent.agent.Stop())
	id := strings.TrimSpace(f.members[0].expect(0, "correct", "exclude", "--input", "plain", "--device", f.devices[0].Name,
		"--from", formatTime(from), "--to", formatTime(time.Now()), "--reason", "a test", "--force").Stdout)
	keeps := func(m *member) bool { return strings.Contains(m.Do("events", "--local").Stdout, id) }
	if !keeps(f.members[2]) || keeps(absent) {
		f.t.Fatalf("the correction %q is not with exactly the members that run", id)
	}
	absent.run()
	testserver.Eventually(f.t, "the member to fetch the correction", func() bool { return keeps(absent) })
	if rows := f.db.postgres.Query("SELECT id FROM rollcall.events WHERE type = 'correction'"); len(rows) != 1 {
		f.t.Errorf("the database has %v", rows)
	}
}
