package main

import (
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

const (
	// etcdWatch is a multiple of every interval.
	etcdWatch = 30 * time.Second
	// etcdQuota is etcd's default.
	etcdQuota = 2 << 30

	// The target is for a fleet of this size, in which each member is restarted and crashes so many times a year.
	targetMembers   = 20
	targetYears     = 5
	restartsPerYear = 12
	crashesPerYear  = 2
	hoursPerYear    = 8766
)

// fleetCase is a fleet whose devices each have a link of their own.
type fleetCase struct {
	members  int
	links    int
	interval time.Duration
}

// The first case is the baseline for the others.
var fleetCases = []fleetCase{
	{members: 3, links: 300, interval: 10 * time.Second},
	{members: 3, links: 300, interval: time.Second},
	{members: 3, links: 300, interval: 100 * time.Millisecond},
	{members: 3, links: 3000, interval: 10 * time.Second},
	{members: targetMembers, links: 1000, interval: 10 * time.Second},
}

// fleetResult is what one case has cost.
type fleetResult struct {
	fleetCase
	// steady is a second of polling.
	steady fleetCounts
	// restart is a member's planned stop and its return, and failover its kill and its return.
	restart, failover fleetCounts
	// claimBytes and progressBytes are by how much one write of each makes etcd's database grow.
	claimBytes, progressBytes float64
}

func etcdLoad(site rig.Site) (bool, error) {
	fmt.Printf("members share devices through three etcd nodes with authentication, for %v in each case.\n"+
		"  Target: a member writes nothing meanwhile, and its requests grow under 10 %% with polls, links and members.\n"+
		"  %d members, each with %d restarts and %d crashes a year, take over %d years to reach etcd's default quota.\n",
		etcdWatch, targetMembers, restartsPerYear, crashesPerYear, targetYears)
	var baseline fleetResult
	met := true
	for i, c := range fleetCases {
		result, err := c.measure(site)
		if err != nil {
			return false, err
		}
		if i == 0 {
			baseline = result
		}
		result.print()
		met = met && result.meetsTarget(baseline)
	}
	return met, nil
}

func (c fleetCase) measure(site rig.Site) (fleetResult, error) {
	f, err := newBenchFleet(site, c)
	defer f.close()
	if err != nil {
		return fleetResult{}, err
	}
	result := fleetResult{fleetCase: c}
	if err := f.startAll(); err != nil {
		return result, err
	}

	began := time.Now()
	steady, err := f.count(func() error {
		time.Sleep(etcdWatch)
		return nil
	})
	if err != nil {
		return result, err
	}
	result.steady = steady.times(1 / time.Since(began).Seconds())

	result.restart, err = f.count(func() error { return f.bounceLast((*rig.Agent).Stop) })
	if err != nil {
		return result, err
	}
	result.failover, err = f.count(func() error { return f.bounceLast(kill) })
	if err != nil {
		return result, err
	}

	f.killAll()
	result.claimBytes, err = f.bytesPerWrite("state/links/")
	if err != nil {
		return result, err
	}
	result.progressBytes, err = f.bytesPerWrite("progress/")
	return result, err
}

func kill(agent *rig.Agent) error {
	agent.Kill()
	return nil
}

// yearsToQuota is for targetMembers that each have as many links as those of this case.
func (r fleetResult) yearsToQuota() float64 {
	const secondsPerYear = hoursPerYear * 3600
	perMember := hoursPerYear*r.progressBytes + restartsPerYear*r.restart.stored + crashesPerYear*r.failover.stored +
		secondsPerYear*max(0, r.steady.stored)/float64(r.members)
	return etcdQuota / (targetMembers * perMember)
}

func (r fleetResult) meetsTarget(baseline fleetResult) bool {
	const minPolledShare, maxGrowth = 0.9, 1.1
	// A fleet that had stopped polling, or stopped using etcd, would prove nothing.
	isWorking := r.steady.polls > minPolledShare*float64(r.links)/r.interval.Seconds() && r.steady.requests > 0
	return isWorking &&
		r.steady.writes == 0 &&
		r.steady.requests/float64(r.members) < maxGrowth*baseline.steady.requests/float64(baseline.members) &&
		r.yearsToQuota() > targetYears
}

func (r fleetResult) print() {
	s := r.steady
	members := float64(r.members)
	share := float64(r.links) / members
	fmt.Printf("  %d members, %d links every %v, %.0f polls a second\n", r.members, r.links, r.interval, s.polls)
	fmt.Printf("    etcd, a second:   %.1f requests, %.2f writes, %.0f bytes of traffic, %.0f bytes of growth; "+
		"%.1f %% of a core on all nodes\n", s.requests, s.writes, s.traffic, s.stored, 100*s.cpuSeconds)
	fmt.Printf("    between members:  pulses %.0f bytes a second, or %.0f for each pair; copies %.0f, or %.0f for each member; "+
		"other calls %.0f\n", s.pulses, s.pulses/(members*(members-1)/2), s.copies, s.copies/members, s.otherCalls)
	printEvent := func(name string, c fleetCounts) {
		fmt.Printf("    %-17s %.0f requests, %.0f writes, %.2f s of CPU, %.0f KiB of growth, or %.0f bytes for each of its links\n",
			name, c.requests, c.writes, c.cpuSeconds, c.stored/1024, c.stored/share)
	}
	printEvent("a restart:", r.restart)
	printEvent("a kill and back:", r.failover)
	fmt.Printf("    in the database:  %.0f bytes for a claim, %.0f for an hour's progress; %.0f years for %d members of %.0f links\n",
		r.claimBytes, r.progressBytes, r.yearsToQuota(), targetMembers, share)
}
