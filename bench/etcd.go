package main

import (
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	etcdMembers = 3
	// etcdWatch is a multiple of every interval, and of the ten seconds after which a member repeats itself.
	etcdWatch      = 30 * time.Second
	memberPipeline = `agent = { listen = "127.0.0.1:0" }
fleet = { endpoints = [%q], member = "gateway-%d" }
[[outputs.file]]
path = "out.jsonl"
[[inputs.modbus]]
interval = "%v"
devices_file = "devices.csv"
%s`
)

// fleetCase is a number of devices, each on a link of its own, and how often they are polled.
type fleetCase struct {
	links    int
	interval time.Duration
}

// etcdCounts are the devices' own count of polls, and etcd's own counts of the rest.
type etcdCounts struct {
	polls, requests, writes, traffic, stored float64
}

// perSecond returns how fast the counts grew since an earlier time.
func (c etcdCounts) perSecond(before etcdCounts, elapsed time.Duration) etcdCounts {
	seconds := elapsed.Seconds()
	return etcdCounts{
		polls:    (c.polls - before.polls) / seconds,
		requests: (c.requests - before.requests) / seconds,
		writes:   (c.writes - before.writes) / seconds,
		traffic:  (c.traffic - before.traffic) / seconds,
		stored:   (c.stored - before.stored) / seconds,
	}
}

// The first case is the baseline for the others.
var fleetCases = []fleetCase{
	{links: 300, interval: 10 * time.Second},
	{links: 300, interval: time.Second},
	{links: 300, interval: 100 * time.Millisecond},
	{links: 3000, interval: 10 * time.Second},
}

func etcdLoad(site rig.Site) (bool, error) {
	fmt.Printf("%d members share devices through a real etcd, for %v in each case.\n"+
		"  Target: with 100 times the polls, or 10 times the links, etcd has under 10 %% more requests, writes and traffic.\n",
		etcdMembers, etcdWatch)
	var baseline etcdCounts
	met := true
	for i, c := range fleetCases {
		rate, heldBytes, err := c.measure(site)
		if err != nil {
			return false, err
		}
		if i == 0 {
			baseline = rate
		}
		fmt.Printf("  %4d links every %5v, a second: %4.0f polls; %.1f requests to etcd, %.1f writes, %.0f bytes of traffic, %.0f bytes of history; %.0f KiB held after sharing\n",
			c.links, c.interval, rate.polls, rate.requests, rate.writes, rate.traffic, rate.stored, heldBytes/1024)
		met = met && c.meetsTarget(rate, baseline)
	}
	return met, nil
}

func (c fleetCase) meetsTarget(rate, baseline etcdCounts) bool {
	const minPolledShare, maxGrowth = 0.9, 1.1
	// A fleet that had stopped polling, or stopped using etcd, would prove nothing.
	isWorking := rate.polls > minPolledShare*float64(c.links)/c.interval.Seconds() && rate.writes > 0
	return isWorking &&
		rate.requests < maxGrowth*baseline.requests &&
		rate.writes < maxGrowth*baseline.writes &&
		rate.traffic < maxGrowth*baseline.traffic
}

// measure returns the counts of a second once the links are shared, and the bytes that etcd held by then.
func (c fleetCase) measure(parent rig.Site) (rate etcdCounts, heldBytes float64, err error) {
	site, err := newSubSite(parent)
	if err != nil {
		return etcdCounts{}, 0, err
	}
	etcd, err := testserver.StartEtcd(site.Dir)
	if err != nil {
		return etcdCounts{}, 0, err
	}
	defer etcd.Stop()
	simulator, err := plant.Start(plant.Config{Transmitters: c.links})
	if err != nil {
		return etcdCounts{}, 0, err
	}
	defer simulator.Close()

	var member rig.Site
	for i := range etcdMembers {
		member, err = newSubSite(site)
		if err != nil {
			return etcdCounts{}, 0, err
		}
		pipeline := fmt.Sprintf(memberPipeline, etcd.Address, i, c.interval, plant.Transmitter.PointsTOML("temperature"))
		if err := writePipeline(member, pipeline, simulator.Devices()); err != nil {
			return etcdCounts{}, 0, err
		}
		agent, err := member.Start()
		if err != nil {
			return etcdCounts{}, 0, err
		}
		defer agent.Kill()
	}
	if err := c.awaitShares(member); err != nil {
		return etcdCounts{}, 0, err
	}
	time.Sleep(5 * time.Second) // Every member learns of the last claims.
	return measureEtcd(simulator, etcd)
}

func measureEtcd(simulator *plant.Plant, etcd *testserver.EtcdServer) (rate etcdCounts, heldBytes float64, err error) {
	before, err := countEtcd(simulator, etcd)
	if err != nil {
		return etcdCounts{}, 0, err
	}
	began := time.Now()
	time.Sleep(etcdWatch)
	after, err := countEtcd(simulator, etcd)
	if err != nil {
		return etcdCounts{}, 0, err
	}
	return after.perSecond(before, time.Since(began)), before.stored, nil
}

func (c fleetCase) awaitShares(member rig.Site) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Second) {
		status, _ := member.Status() // none until the agent has made its store
		even := 0
		for _, m := range status.Fleet.Members {
			if m.Links == c.links/etcdMembers {
				even++
			}
		}
		if even == etcdMembers {
			return nil
		}
	}
	return fmt.Errorf("the members have not shared the links evenly:\n%s", member.Log())
}

func countEtcd(simulator *plant.Plant, etcd *testserver.EtcdServer) (etcdCounts, error) {
	metrics, err := etcd.Metrics()
	if err != nil {
		return etcdCounts{}, err
	}
	received := metrics["etcd_network_client_grpc_received_bytes_total"]
	sent := metrics["etcd_network_client_grpc_sent_bytes_total"]
	counts := etcdCounts{
		requests: metrics["grpc_server_msg_received_total"],
		writes:   metrics["etcd_server_proposals_committed_total"],
		traffic:  received + sent,
		stored:   metrics["etcd_mvcc_db_total_size_in_use_in_bytes"],
	}
	for _, device := range simulator.Devices() {
		counts.polls += float64(device.Counters().Requests)
	}
	return counts, nil
}
