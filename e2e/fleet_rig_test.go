package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

var fullFleet = flag.Bool("full-fleet", false, "run TestFleet with 300 devices at 1 s, as docs/fleet.md describes")

const fleetToken = "a-token-for-the-fleet"

// fleet is three members, an etcd, two databases, and devices that each take one
// connection. Every other device keeps a log.
type fleet struct {
	t        *testing.T
	links    int
	interval time.Duration
	devices  []*plant.Device
	logged   map[string]bool
	etcd     *testserver.EtcdServer
	db       *fleetDatabases
	members  []*member
}

// member is one agent of a fleet, with its site.
type member struct {
	*site
	name      string
	agent     *rig.Agent
	etcdProxy *proxy // carries its connections to etcd
	rope      string // where it listens for a sensor
}

// newFleet starts the servers and a plant with so many units on each link. It does not start the members.
func newFleet(t *testing.T, links, units int, interval time.Duration) *fleet {
	f := &fleet{
		t:        t,
		links:    links,
		interval: interval,
		logged:   map[string]bool{},
		etcd:     testserver.Etcd(t),
		db:       &fleetDatabases{t: t, mongo: testserver.Mongo(t), postgres: testserver.Postgres(t), interval: interval},
	}
	p, err := plant.Start(plant.Config{Transmitters: links * units, Units: units})
	must(t, err)
	t.Cleanup(p.Close)
	f.devices = p.Devices()
	f.db.devices = f.devices

	var history string
	var lists [2][]*plant.Device
	for i, d := range f.devices {
		must(t, d.Set(plant.OneConnection(0)))
		lists[i%2] = append(lists[i%2], d)
		if i%2 == 1 {
			history = d.KeepLog(plant.LogConfig{Points: []string{"clock"}, Interval: interval, Capacity: 600}).TOML()
			f.logged[d.Name] = true
		}
	}

	input := func(name string) string {
		return fmt.Sprintf(`[[inputs.modbus]]
name = %q
interval = %q
devices_file = '%[1]s.csv'
points_file = 'points.csv'
`, name, interval)
	}
	for _, name := range []string{"a", "b", "c"} {
		m := f.newMember(name, input("plain")+input("logged")+history)
		// The point "clock" is the Unix second. So a value shows which slot it belongs to,
		// and as a counter it rises by one a second.
		must(t, m.Write("points.csv", "name,register,type,counter\nclock,holding:10,uint32,true\n"))
		must(t, m.Write("plain.csv", string(plant.DevicesCSV(lists[0]))))
		must(t, m.Write("logged.csv", string(plant.DevicesCSV(lists[1]))))
		f.members = append(f.members, m)
	}
	return f
}

// newMember makes a member's site. Its pipeline has both databases, a rope input of its own, and the polled inputs.
func (f *fleet) newMember(name, polledInputs string) *member {
	m := &member{name: name, etcdProxy: newProxy(f.t, f.etcd.Address)}
	var err error
	m.rope, err = testserver.FreeUDP()
	must(f.t, err)
	pipeline := fmt.Sprintf(`agent = { listen = %q, token = "${TOKEN}" }
fleet = { endpoints = [%q], member = %q }
backfill = { rate = 200 }
[[outputs.mongodb]]
uri = %q
database = "plant"
[[outputs.postgres]]
url = %q
[[inputs.rope]]
listen = %q
spacing_mm = 0.25
length_mm = 4000
`, testserver.FreeAddress(f.t), m.etcdProxy.Addr(), name, f.db.mongo.URI, f.db.postgres.URL, m.rope)
	m.site = newSite(f.t, pipeline+polledInputs)
	m.Env = append(m.Env, "TOKEN="+fleetToken)
	return m
}

func (m *member) run() { m.agent = m.start() }

// heldLinks returns how many links the member would resume.
func (m *member) heldLinks() int {
	var memory struct{ Held []string }
	text, _ := os.ReadFile(filepath.Join(m.Dir, "data", "fleet.json")) // There is no file before the first start.
	_ = json.Unmarshal(text, &memory)
	return len(memory.Held)
}

// awaitLogAfter calls do, and waits until the member has logged the text once more than before.
func (m *member) awaitLogAfter(text string, do func()) {
	m.t.Helper()
	before := strings.Count(m.Log(), text)
	do()
	testserver.Eventually(m.t, m.name+" to log "+text, func() bool { return strings.Count(m.Log(), text) > before })
}

// awaitEvenShares waits until these members share all the links.
func (f *fleet) awaitEvenShares(members ...*member) {
	f.t.Helper()
	testserver.Eventually(f.t, "even shares", func() bool {
		return !slices.ContainsFunc(members, func(m *member) bool { return m.heldLinks() != f.links/len(members) })
	})
}

func (f *fleet) nextSlot() time.Time {
	return time.Now().Truncate(f.interval).Add(f.interval).UTC()
}

// countNewConnections returns a function that counts the connections made from now on, to the device that gets the most.
func (f *fleet) countNewConnections() func() int {
	before := map[string]int{}
	for _, d := range f.devices {
		before[d.Name] = d.Counters().Connections
	}
	return func() int {
		more := func(d *plant.Device) int { return d.Counters().Connections - before[d.Name] }
		return more(slices.MaxFunc(f.devices, func(a, b *plant.Device) int { return cmp.Compare(more(a), more(b)) }))
	}
}

func (f *fleet) slotsSince(from time.Time) int {
	return len(f.devices) * int(time.Since(from)/f.interval)
}

func (f *fleet) others(m *member) []*member {
	return slices.DeleteFunc(slices.Clone(f.members), func(other *member) bool { return other == m })
}

// runJSON runs a command with --json, whatever its status. A running agent needs no token given.
func (m *member) runJSON(into any, args ...string) (status int) {
	m.t.Helper()
	result := m.Do(append(args, "--json")...)
	if err := json.Unmarshal([]byte(result.Stdout), into); err != nil {
		m.t.Fatalf("%v on %s: %v\n%s%s", args, m.name, err, result.Stdout, result.Stderr)
	}
	return result.Status
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// awaitDatabases waits until check has no complaint of either database, for the slots from a time up to the next one.
func (f *fleet) awaitDatabases(from time.Time, check func(h dbContents, missing map[string][]time.Time) (complaint string)) {
	f.t.Helper()
	to := f.nextSlot().Add(f.interval)
	time.Sleep(time.Until(to.Add(-f.interval)))
	deadline := time.Now().Add(backfillTimeout)
	for {
		time.Sleep(f.interval / 4)
		complaint := ""
		for name, h := range f.db.read(from) {
			if c := check(h, f.missingSlots(h, from, to)); c != "" {
				complaint = name + ": " + c
			}
		}
		if complaint == "" {
			return
		}
		if time.Now().After(deadline) {
			f.t.Fatal(complaint)
		}
	}
}

// checkNoOutage is the check that every slot has a Good value, and that there is no outage either.
func checkNoOutage(h dbContents, missing map[string][]time.Time) string {
	if len(h.outages) > 0 {
		return fmt.Sprintf("%d outages, such as %+v", len(h.outages), h.outages[0])
	}
	return checkAllGood(h, missing)
}

// checkAllGood is the check that every slot has a Good value.
func checkAllGood(_ dbContents, missing map[string][]time.Time) string {
	if len(missing) == 0 {
		return ""
	}
	first := slices.Min(slices.Collect(maps.Keys(missing)))
	return fmt.Sprintf("%d devices lack values, such as %s at %v", len(missing), first, missing[first])
}

// missingSlots returns each device's slots of [from, to) that have no Good value.
func (f *fleet) missingSlots(h dbContents, from, to time.Time) map[string][]time.Time {
	slots := map[string][]time.Time{}
	for _, d := range f.devices {
		for slot := from; slot.Before(to); slot = slot.Add(f.interval) {
			if !h.good[d.Name][slot] {
				slots[d.Name] = append(slots[d.Name], slot)
			}
		}
	}
	return slots
}
