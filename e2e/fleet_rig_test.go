package e2e

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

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
	mongo    *testserver.MongoServer
	postgres *testserver.PostgresServer
	members  []*member
}

type member struct {
	*site
	name  string
	agent *rig.Agent
	line  *line  // to etcd
	rope  string // where it listens for a sensor
}

// newFleet puts so many units on each link.
func newFleet(t *testing.T, links, units int, interval time.Duration) *fleet {
	f := &fleet{t: t, links: links, interval: interval, logged: map[string]bool{}, etcd: testserver.Etcd(t), mongo: testserver.Mongo(t), postgres: testserver.Postgres(t)}
	p, err := plant.Start(plant.Config{Transmitters: links * units, Units: units})
	must(t, err)
	t.Cleanup(p.Close)
	f.devices = p.Devices()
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
	// The point "clock" is the Unix second. So a value shows which slot it belongs to, and as a counter it rises by one a second.
	input := func(name string) string {
		return fmt.Sprintf("[[inputs.modbus]]\nname = %q\ninterval = %q\ndevices_file = '%[1]s.csv'\npoints_file = 'points.csv'\n", name, interval)
	}
	for _, name := range []string{"a", "b", "c"} {
		m := &member{name: name, line: newLine(t, f.etcd.Address)}
		m.rope, err = testserver.FreeUDP()
		must(t, err)
		m.site = newSite(t, fmt.Sprintf(`agent = { listen = %q, token = "${TOKEN}" }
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
`, testserver.FreeAddress(t), m.line.Addr(), name, f.mongo.URI, f.postgres.URL, m.rope)+input("plain")+input("logged")+history)
		m.Env = append(m.Env, "TOKEN="+fleetToken)
		must(t, m.Write("points.csv", "name,register,type,counter\nclock,holding:10,uint32,true\n"))
		must(t, m.Write("plain.csv", string(plant.DevicesCSV(lists[0]))))
		must(t, m.Write("logged.csv", string(plant.DevicesCSV(lists[1]))))
		f.members = append(f.members, m)
	}
	return f
}

func (m *member) run() { m.agent = m.start() }

// holds returns how many links the member would resume.
func (m *member) holds() int {
	var memory struct{ Held []string }
	text, _ := os.ReadFile(filepath.Join(m.Dir, "data", "fleet.json")) // none before the first start
	_ = json.Unmarshal(text, &memory)
	return len(memory.Held)
}

// logs waits until the member logs a text once more than it had before do.
func (m *member) logs(text string, do func()) {
	m.t.Helper()
	before := strings.Count(m.Log(), text)
	do()
	testserver.Eventually(m.t, m.name+" to log "+text, func() bool { return strings.Count(m.Log(), text) > before })
}

// even waits until these members share all the links.
func (f *fleet) even(members ...*member) {
	f.t.Helper()
	testserver.Eventually(f.t, "even shares", func() bool {
		return !slices.ContainsFunc(members, func(m *member) bool { return m.holds() != f.links/len(members) })
	})
}

func (f *fleet) nextSlot() time.Time {
	return time.Now().Truncate(f.interval).Add(f.interval).UTC()
}

// held is what a database has of a period.
type held struct {
	good    map[string]map[time.Time]bool // by device and slot
	outages []rig.Line
}

// lacking returns each device's slots of [from, to) that have no Good value.
func (f *fleet) lacking(h held, from, to time.Time) map[string][]time.Time {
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

// databases fails on a Good value that is there twice, or is not the device's at its slot.
func (f *fleet) databases(from time.Time) map[string]held {
	f.t.Helper()
	all := map[string]held{}
	enter := func(database, device string, slot time.Time, value int64) {
		h := all[database]
		if late := time.Unix(value, 0).Sub(slot); late < 0 || late > 2*f.interval || h.good[device][slot] {
			f.t.Fatalf("%s has %d for %s at %v, which is wrong or there twice", database, value, device, slot)
		}
		h.good[device][slot] = true
	}
	outages := map[string][]rig.Line{}
	for _, name := range []string{"MongoDB", "PostgreSQL"} {
		all[name] = held{good: map[string]map[time.Time]bool{}}
		for _, d := range f.devices {
			all[name].good[d.Name] = map[time.Time]bool{}
		}
	}
	for collection, field := range map[string]string{"readings": "slot", "outages": "to"} {
		var documents []struct {
			Device, Reason string
			Slot, From, To time.Time
			Values         struct{ Clock int64 }
		}
		cursor, err := f.mongo.Client().Database("plant").Collection(collection).Find(f.t.Context(), bson.M{field: bson.M{"$gte": from}})
		must(f.t, err)
		must(f.t, cursor.All(f.t.Context(), &documents))
		for _, d := range documents {
			if d.Values.Clock != 0 {
				enter("MongoDB", d.Device, d.Slot.UTC(), d.Values.Clock)
			} else if d.To.After(from) {
				outages["MongoDB"] = append(outages["MongoDB"], rig.Line{Device: d.Device, From: d.From, To: d.To, Reason: d.Reason})
			}
		}
	}
	if f.postgres.Has("rollcall.outages") {
		for _, r := range f.postgres.Query("SELECT device, slot, value::bigint FROM rollcall.readings WHERE slot >= $1 AND point = 'clock' AND value IS NOT NULL", from) {
			enter("PostgreSQL", r["device"].(string), r["slot"].(time.Time), r["value"].(int64))
		}
		for _, r := range f.postgres.Query("SELECT device, from_slot, to_slot, reason FROM rollcall.outages WHERE to_slot > $1", from) {
			outages["PostgreSQL"] = append(outages["PostgreSQL"], rig.Line{Device: r["device"].(string), From: r["from_slot"].(time.Time), To: r["to_slot"].(time.Time), Reason: r["reason"].(string)})
		}
	}
	for name, h := range all {
		all[name] = held{h.good, outages[name]}
	}
	return all
}

// await waits until check has no complaint of either database, for the slots from a time up to the next one.
func (f *fleet) await(from time.Time, check func(h held, lacking map[string][]time.Time) (complaint string)) {
	f.t.Helper()
	to := f.nextSlot().Add(f.interval)
	time.Sleep(time.Until(to.Add(-f.interval)))
	for deadline := time.Now().Add(backfillTimeout); ; {
		time.Sleep(f.interval / 4)
		complaint := ""
		for name, h := range f.databases(from) {
			if c := check(h, f.lacking(h, from, to)); c != "" {
				complaint = name + ": " + c
			}
		}
		if complaint == "" {
			return
		} else if time.Now().After(deadline) {
			f.t.Fatal(complaint)
		}
	}
}

// whole is the check that no slot is missed, nor said to be.
func whole(h held, lacking map[string][]time.Time) string {
	if len(h.outages) > 0 {
		return fmt.Sprintf("%d outages, such as %+v", len(h.outages), h.outages[0])
	}
	return complete(h, lacking)
}

func complete(_ held, lacking map[string][]time.Time) string {
	if len(lacking) == 0 {
		return ""
	}
	first := slices.Min(slices.Collect(maps.Keys(lacking)))
	return fmt.Sprintf("%d devices lack values, such as %s at %v", len(lacking), first, lacking[first])
}

// connections returns a count of those that are offered from now on, to the device that gets the most.
func (f *fleet) connections() func() int {
	before := map[string]int{}
	for _, d := range f.devices {
		before[d.Name] = d.Counters().Connections
	}
	return func() int {
		more := func(d *plant.Device) int { return d.Counters().Connections - before[d.Name] }
		return more(slices.MaxFunc(f.devices, func(a, b *plant.Device) int { return cmp.Compare(more(a), more(b)) }))
	}
}

// line carries a member's connections to etcd. While it is cut they stay open, and nothing crosses.
type line struct {
	net.Listener
	cut atomic.Bool
}

func newLine(t *testing.T, target string) *line {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := &line{Listener: listener}
	var workers sync.WaitGroup
	t.Cleanup(func() { // after the agents have gone, and with them the connections
		l.Close()
		workers.Wait()
	})
	carry := func(from, to net.Conn) {
		defer to.Close()
		_, _ = io.Copy(leaky{to, &l.cut}, from) // until either end hangs up
	}
	workers.Go(func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			if far, err := net.Dial("tcp", target); err != nil {
				near.Close()
			} else {
				workers.Go(func() { carry(near, far) })
				workers.Go(func() { carry(far, near) })
			}
		}
	})
	return l
}

type leaky struct {
	io.Writer
	leaks *atomic.Bool
}

func (w leaky) Write(b []byte) (int, error) {
	if w.leaks.Load() {
		return len(b), nil
	}
	return w.Writer.Write(b)
}
