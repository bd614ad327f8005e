package e2e

import (
	"encoding/json"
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

// ask runs a command with --json, whatever its status. A running agent needs no token given.
func (m *member) ask(into any, args ...string) (status int) {
	m.t.Helper()
	result := m.Do(append(args, "--json")...)
	if err := json.Unmarshal([]byte(result.Stdout), into); err != nil {
		m.t.Fatalf("%v on %s: %v\n%s%s", args, m.name, err, result.Stdout, result.Stderr)
	}
	return result.Status
}

// loggedOf returns a device with a log that the member polls.
func (f *fleet) loggedOf(m *member) *plant.Device {
	var status fleetStatus
	f.members[0].ask(&status, "status")
	for i, d := range status.Devices {
		if d.Member == m.name && f.logged[d.Device] && len(status.Devices) == len(f.devices) {
			return f.devices[slices.IndexFunc(f.devices, func(p *plant.Device) bool { return p.Name == status.Devices[i].Device })]
		}
	}
	f.t.Fatalf("status has no such device of %s among all the fleet's: %+v", m.name, status)
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (f *fleet) commandsGoThroughTheHolder(began time.Time) {
	a, theirs, connections := f.members[0], f.loggedOf(f.members[1]), f.connections()
	if lines := a.lines("read"); len(lines) != len(f.devices) {
		f.t.Fatalf("read %d devices, want the fleet's %d", len(lines), len(f.devices))
	}
	if out := a.Do("modbus", "probe", "--address", theirs.Address, "--register", "holding:0"); out.Status == 0 || !strings.Contains(out.Stderr, "the member b has") {
		f.t.Errorf("a tool on another member's link: %+v", out)
	}
	// Three slots from before the fleet began are new. The rest of the period is some member's.
	var fetched struct{ Devices []struct{ Added int } }
	for _, period := range [][2]time.Time{{began.Add(-time.Minute - 3*f.interval), began.Add(-time.Minute)}, {began, f.nextSlot().Add(-2 * f.interval)}} {
		want := map[bool]int{true: 3}[period[0].Before(began)]
		if a.ask(&fetched, "backfill", "--device", theirs.Name, "--from", stamp(period[0]), "--to", stamp(period[1])) != 0 || fetched.Devices[0].Added != want {
			f.t.Errorf("backfill of %v: %+v, want %d added", period, fetched, want)
		}
	}
	var imported struct{ Added, Kept int }
	slot := f.nextSlot().Add(-2 * f.interval)
	must(f.t, a.Write("table.csv", fmt.Sprintf("time,device,clock\n%s,%s,5\n", stamp(slot), theirs.Name)))
	a.ask(&imported, "import", "table.csv", "--input", "logged")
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

// lookFromEachMember compares gaps and report with the databases, after slots have been handed over, missed and polled twice.
func (f *fleet) lookFromEachMember(from time.Time) {
	to := f.nextSlot().Add(-2 * f.interval)
	lacking := f.lacking(f.databases(from)["PostgreSQL"], from, to)
	var first fleetGaps
	for i, m := range f.members {
		var gaps fleetGaps
		m.ask(&gaps, "gaps", "--from", stamp(from), "--to", stamp(to))
		if i == 0 {
			first = gaps
		} else if !reflect.DeepEqual(gaps, first) {
			f.t.Fatalf("gaps on %s is %+v, and on a %+v", m.name, gaps, first)
		}
	}
	for _, d := range first.Devices {
		if slots := int(to.Sub(from) / f.interval); d.Expected != slots || d.Good != slots-len(lacking[d.Device]) || d.Uncounted != 0 {
			f.t.Errorf("gaps has %+v of %d slots, and the database lacks %d", d, slots, len(lacking[d.Device]))
		}
	}
	if len(first.Devices) != len(f.devices) || first.Unreachable != nil {
		f.t.Errorf("gaps: %+v", first)
	}
	var report struct {
		Rows []struct {
			Device      string
			Consumption float64
			Good        int
		}
	}
	if status := f.members[2].ask(&report, "report", "--input", "plain"); status != 0 {
		f.t.Fatalf("report ended with %d", status)
	}
	f.await(to, complete)
	consumption := map[string]float64{}
	good := map[string]int{}
	for _, r := range report.Rows { // two, at midnight
		consumption[r.Device], good[r.Device] = consumption[r.Device]+r.Consumption, good[r.Device]+r.Good
	}
	for device, n := range good {
		// Its first n Good slots are those of the report. Slots are counted just before the values are read, so one more may have come.
		var want []any
		for _, slots := range []int{n, n + 1} {
			want = append(want, f.postgres.Query("SELECT max(value) - min(value) AS rise FROM (SELECT value FROM rollcall.readings WHERE device = $1 AND value IS NOT NULL ORDER BY slot LIMIT $2) s", device, slots)[0]["rise"])
		}
		if !slices.Contains(want, any(consumption[device])) {
			f.t.Errorf("%s consumed %v in %d Good slots, and by the database %v", device, consumption[device], n, want)
		}
	}
	if len(good) != len(f.devices)/2 {
		f.t.Errorf("the report has %d devices", len(good))
	}
}

func (f *fleet) alerts(name, state string) int {
	return len(f.postgres.Query("SELECT 1 FROM rollcall.events WHERE fields->>'name' = $1 AND fields->>'state' = $2", name, state))
}

// sentOnce wants one more episode of an alert than there had been, and its end.
func (f *fleet) sentOnce(name string, before int) {
	f.t.Helper()
	testserver.Eventually(f.t, "the end of "+name, func() bool { return f.alerts(name, "resolved") > before })
	if firing, resolved := f.alerts(name, "firing")-before, f.alerts(name, "resolved")-before; firing != 1 || resolved != 1 {
		f.t.Errorf("%s fired %d times and resolved %d times", name, firing, resolved)
	}
}

func (f *fleet) changeOneMembersInputs() {
	c, from := f.members[2], f.nextSlot().Add(-f.interval)
	points := c.text("points.csv")
	for i, state := range []string{"firing", "resolved"} {
		must(f.t, c.Write("points.csv", points+[]string{"extra,holding:0,int16,false\n", ""}[i]))
		c.expect(0, "reload")
		testserver.Eventually(f.t, "the alert to be "+state, func() bool { return f.alerts("inputs_differ", state) > 0 })
	}
	f.await(from, whole)
	f.sentOnce("inputs_differ", 0)
}

func (f *fleet) startWithoutEtcd() {
	a := f.members[0]
	b := f.members[1]
	own := f.loggedOf(b)
	from := f.nextSlot().Add(-f.interval)
	var status fleetStatus
	a.ask(&status, "status")
	theirs := 0
	for _, d := range status.Devices {
		if d.Member == b.name && !f.logged[d.Device] {
			theirs++
		}
	}
	f.etcd.Stop()
	b.agent.Kill()
	killed := f.nextSlot()
	if out := b.expect(1, "read", "--device", own.Name); !strings.Contains(out.Stdout, "etcd cannot say") {
		f.t.Errorf("read with no agent and no etcd: %+v", out)
	}
	var gaps fleetGaps
	if status := a.ask(&gaps, "gaps"); status != 1 || len(gaps.Unreachable) != 1 || gaps.Unreachable[0].Member != "b" {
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
		if status := on.ask(&gaps, "gaps", "--input", "plain", "--from", stamp(from)); status != 1 || gaps.Unreachable != nil || gaps.incomplete() != theirs {
			f.t.Errorf("gaps on %s ends with %d, and does not have just %d devices of b incomplete: %+v", on.name, status, theirs, gaps)
		}
	}
	uncovered(b)
	b.logs("cannot use etcd", b.run)
	f.await(f.nextSlot(), complete)
	uncovered(a)
	uncovered(b)
	// Only etcd can say that nobody covered for it.
	must(f.t, f.etcd.Start())
	f.await(from, func(h held, lacking map[string][]time.Time) string {
		if slots := lacking[own.Name]; len(slots) > 0 {
			return fmt.Sprintf("%s lacks %v, which its log has", own.Name, slots)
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
		"--from", stamp(from), "--to", stamp(time.Now()), "--reason", "a test", "--force").Stdout)
	keeps := func(m *member) bool { return strings.Contains(m.Do("events").Stdout, id) }
	if !keeps(f.members[2]) || keeps(absent) {
		f.t.Fatalf("the correction %q is not with exactly the members that run", id)
	}
	absent.run()
	testserver.Eventually(f.t, "the member to fetch the correction", func() bool { return keeps(absent) })
	if rows := f.postgres.Query("SELECT id FROM rollcall.events WHERE type = 'correction'"); len(rows) != 1 {
		f.t.Errorf("the database has %v", rows)
	}
}
