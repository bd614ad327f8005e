package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	memberPipeline = `[agent]
site = "plant-1"
listen = %q
token = "a-token-for-the-benchmark"
tls = { cert = "cert.pem", key = "cert.pem" }
[fleet]
endpoints = ["%s"]
member = "gateway-%02d"
advertise = %q
username = %q
password = %q
[[outputs.file]]
path = "out.jsonl"
[[inputs.modbus]]
interval = "%v"
devices_file = "devices.csv"
%s`
	benchSitePrefix = "/rollcall/plant-1/"
	sharesTimeout   = 3 * time.Minute
	// quietTime is how long etcd must have had no write for a change to be over. An alert takes less.
	quietTime = 8 * time.Second
)

// benchFleet is the members of a [fleetCase], and all that they use.
type benchFleet struct {
	fleetCase
	etcd      *testserver.EtcdCluster
	simulator *plant.Plant
	calls     callCounter
	sites     []rig.Site
	agents    []*rig.Agent
	closers   []func()
}

// newBenchFleet starts no member. The fleet must be closed even after an error.
func newBenchFleet(parent rig.Site, c fleetCase) (*benchFleet, error) {
	f := &benchFleet{fleetCase: c}
	site, err := newSubSite(parent)
	if err != nil {
		return f, err
	}
	f.etcd, err = testserver.StartEtcdCluster(site.Dir)
	if err != nil {
		return f, err
	}
	f.closers = append(f.closers, f.etcd.Close)
	if err := f.etcd.Nodes[0].RequirePassword(); err != nil {
		return f, err
	}
	f.simulator, err = plant.Start(plant.Config{Transmitters: c.links})
	if err != nil {
		return f, err
	}
	f.closers = append(f.closers, func() { f.simulator.Close() })
	for range c.members {
		if err := f.addMember(site); err != nil {
			return f, err
		}
	}
	return f, nil
}

func (f *benchFleet) addMember(parent rig.Site) error {
	site, err := newSubSite(parent)
	if err != nil {
		return err
	}
	listen, err := testserver.FreeTCP()
	if err != nil {
		return err
	}
	certificate, err := testserver.WriteCertificate(site.Dir)
	if err != nil {
		return err
	}
	proxy, err := startCallProxy(listen, certificate.File, &f.calls)
	if err != nil {
		return err
	}
	f.closers = append(f.closers, proxy.close)
	f.sites = append(f.sites, site)
	pipeline := fmt.Sprintf(memberPipeline, listen, strings.Join(f.etcd.Addresses(), `", "`), len(f.sites), proxy.address(),
		testserver.EtcdUser, testserver.EtcdPassword, f.interval, plant.Transmitter.PointsTOML("temperature"))
	return writePipeline(site, pipeline, f.simulator.Devices())
}

func (f *benchFleet) close() {
	f.killAll()
	for _, closer := range slices.Backward(f.closers) {
		closer()
	}
}

func (f *benchFleet) killAll() {
	for _, agent := range f.agents {
		agent.Kill()
	}
	f.agents = nil
}

// startAll starts the members that are not running, and waits until the fleet has settled.
func (f *benchFleet) startAll() error {
	for _, site := range f.sites[len(f.agents):] {
		agent, err := site.Start()
		if err != nil {
			return err
		}
		f.agents = append(f.agents, agent)
	}
	return f.settle()
}

// bounceLast ends the last member, lets the others take its links, and starts it again.
func (f *benchFleet) bounceLast(end func(*rig.Agent) error) error {
	last := len(f.agents) - 1
	agent := f.agents[last]
	f.agents = f.agents[:last]
	if err := end(agent); err != nil {
		return err
	}
	if err := f.settle(); err != nil {
		return err
	}
	return f.startAll()
}

// settle waits until the running members share the links evenly, and have stopped writing to etcd.
func (f *benchFleet) settle() error {
	for deadline := time.Now().Add(sharesTimeout); time.Now().Before(deadline); {
		counts, err := f.count(func() error {
			time.Sleep(quietTime)
			return nil
		})
		// While many members start, etcd may be too busy to give its counts.
		if err == nil && counts.writes == 0 && f.hasEvenShares() {
			return nil
		}
	}
	return fmt.Errorf("the members have not shared the links evenly:\n%s", f.sites[0].Log())
}

func (f *benchFleet) hasEvenShares() bool {
	status, _ := f.sites[0].Status() // There is none until the agent has made its store.
	var shares []int
	total := 0
	for _, m := range status.Fleet.Members {
		if m.Links > 0 {
			shares = append(shares, m.Links)
			total += m.Links
		}
	}
	return total == f.links && len(shares) == len(f.agents) && slices.Max(shares)-slices.Min(shares) <= 1
}

// bytesPerWrite writes one of the fleet's keys many times over, since the database grows only by whole pages.
func (f *benchFleet) bytesPerWrite(prefix string) (float64, error) {
	const writes = 1000
	root := f.etcd.Nodes[0].Admin()
	if err := root.LogIn(); err != nil {
		return 0, err
	}
	var found struct{ Kvs []struct{ Key, Value []byte } }
	from := benchSitePrefix + prefix
	request := map[string]any{"key": []byte(from), "range_end": []byte(from + "\xff"), "limit": 1}
	if err := root.Call("kv/range", request, &found); err != nil {
		return 0, err
	}
	if len(found.Kvs) == 0 {
		return 0, fmt.Errorf("etcd has no key under %s", from)
	}
	counts, err := f.count(func() error {
		for range writes {
			if err := root.Call("kv/put", map[string]any{"key": found.Kvs[0].Key, "value": found.Kvs[0].Value}, nil); err != nil {
				return err
			}
		}
		time.Sleep(time.Second) // etcd commits its database in batches.
		return nil
	})
	return counts.stored / writes, err
}
