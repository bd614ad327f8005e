package main

import (
	"errors"
	"fmt"
	"os"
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

// fleetCase is devices that each have a link of their own.
type fleetCase struct {
	links    int
	interval time.Duration
}

// etcdCounts are the devices' own count of polls, and etcd's own counts of the rest.
type etcdCounts struct {
	polls, requests, writes, traffic, stored float64
}

func etcdLoad(site rig.Site) (bool, error) {
	fmt.Printf("%d members share devices through a real etcd, for %v in each case.\n"+
		"  Target: with 100 times the polls, or 10 times the links, etcd has under 10 %% more requests, writes and traffic.\n", etcdMembers, etcdWatch)
	var first etcdCounts
	met := true
	for i, c := range []fleetCase{{300, 10 * time.Second}, {300, time.Second}, {300, 100 * time.Millisecond}, {3000, 10 * time.Second}} {
		rate, held, err := c.measure(site)
		if err != nil {
			return false, err
		} else if i == 0 {
			first = rate
		}
		fmt.Printf("  %4d links every %5v, a second: %4.0f polls; %.1f requests to etcd, %.1f writes, %.0f bytes of traffic, %.0f bytes of history; %.0f KiB held after sharing\n",
			c.links, c.interval, rate.polls, rate.requests, rate.writes, rate.traffic, rate.stored, held/1024)
		// A fleet that had stopped polling, or stopped using etcd, would prove nothing.
		working := rate.polls > 0.9*float64(c.links)/c.interval.Seconds() && rate.writes > 0
		met = met && working && rate.requests < 1.1*first.requests && rate.writes < 1.1*first.writes && rate.traffic < 1.1*first.traffic
	}
	return met, nil
}

// measure returns the counts of a second once the links are shared, and the bytes that etcd held by then.
func (c fleetCase) measure(site rig.Site) (rate etcdCounts, held float64, err error) {
	dir, err := os.MkdirTemp(site.Dir, "")
	if err != nil {
		return rate, 0, err
	}
	etcd, err := testserver.StartEtcd(dir)
	if err != nil {
		return rate, 0, err
	}
	defer etcd.Stop()
	p, err := plant.Start(plant.Config{Transmitters: c.links})
	if err != nil {
		return rate, 0, err
	}
	defer p.Close()
	for i := range etcdMembers {
		site.Dir, err = os.MkdirTemp(dir, "")
		if err != nil {
			return rate, 0, err
		}
		if err := errors.Join(site.Write("devices.csv", string(plant.DevicesCSV(p.Devices()))),
			site.Write("rollcall.toml", fmt.Sprintf(memberPipeline, etcd.Address, i, c.interval, plant.Transmitter.PointsTOML("temperature")))); err != nil {
			return rate, 0, err
		}
		agent, err := site.Start()
		if err != nil {
			return rate, 0, err
		}
		defer agent.Kill()
	}
	if err := c.awaitShares(site); err != nil {
		return rate, 0, err
	}
	time.Sleep(5 * time.Second) // for the news of the last claims to reach everyone
	before, err := countEtcd(p, etcd)
	began := time.Now()
	time.Sleep(etcdWatch)
	after, failure := countEtcd(p, etcd)
	s := time.Since(began).Seconds()
	return etcdCounts{(after.polls - before.polls) / s, (after.requests - before.requests) / s, (after.writes - before.writes) / s,
		(after.traffic - before.traffic) / s, (after.stored - before.stored) / s}, before.stored, errors.Join(err, failure)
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

func countEtcd(p *plant.Plant, etcd *testserver.EtcdServer) (etcdCounts, error) {
	m, err := etcd.Metrics()
	counts := etcdCounts{
		requests: m["grpc_server_msg_received_total"],
		writes:   m["etcd_server_proposals_committed_total"],
		traffic:  m["etcd_network_client_grpc_received_bytes_total"] + m["etcd_network_client_grpc_sent_bytes_total"],
		stored:   m["etcd_mvcc_db_total_size_in_use_in_bytes"],
	}
	for _, d := range p.Devices() {
		counts.polls += float64(d.Counters().Requests)
	}
	return counts, err
}
