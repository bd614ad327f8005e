package main

import (
	"fmt"
	"net/http/httptest"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func idleCost(site rig.Site) (bool, error) {
	const devices, points, maxPercent = 200, 10, 0.5
	fmt.Println("200 devices × 10 points every 60 s. Target: under 0.5 % of a core between two slots.")
	simulator, err := startLargePlant(plant.Config{Transmitters: devices})
	if err != nil {
		return false, err
	}
	defer simulator.Close()
	sink := newCostSink(simulator.Devices(), plant.Transmitter.Points()[:points])
	server := httptest.NewServer(sink)
	defer server.Close()

	// The offset puts a slot a few seconds after the start.
	slot := time.Now().Truncate(time.Second).Add(4 * time.Second)
	schedule := fmt.Sprintf("interval = '60s'\noffset = '%ds'", slot.Unix()%60)
	idle := task{site: site, devices: sink.devices, points: sink.points, url: server.URL}
	if err := idle.writePipeline(schedule); err != nil {
		return false, err
	}
	agent, err := site.Start()
	if err != nil {
		return false, err
	}
	defer agent.Kill()

	time.Sleep(time.Until(slot.Add(3 * time.Second)))
	percent, mib, err := measureIdle(site)
	if err != nil {
		return false, err
	}
	delivered := sink.count(slot, slot.Add(time.Second))
	fmt.Printf("  %.2f %% of a core and %.0f MiB, after a slot in which %d devices were delivered\n", percent, mib, delivered)
	return percent < maxPercent && delivered == devices, agent.Stop()
}

// measureIdle returns the share of a core that the agent and its plugins use, and their memory at the end.
func measureIdle(site rig.Site) (percent, mib float64, err error) {
	const length = 30 * time.Second
	status, err := site.Status()
	if err != nil {
		return 0, 0, err
	}
	pids := pidsOf(status)

	before, err := usageOf(pids)
	if err != nil {
		return 0, 0, err
	}
	time.Sleep(length)
	after, err := usageOf(pids)
	if err != nil {
		return 0, 0, err
	}
	return 100 * (after.cpu - before.cpu).Seconds() / length.Seconds(), after.mib, nil
}
