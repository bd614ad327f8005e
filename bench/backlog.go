package main

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	liveDevices = 200
	drainRate   = 200_000 // readings a second
	// onTime allows for a commit every 200 ms and a batch every second.
	onTime          = 2 * time.Second
	backlogPipeline = `[agent]
retention = "3650d"
[[outputs.influxdb]]
name = "behind"
url = %q
database = "plant"
[[outputs.influxdb]]
name = "current"
url = %q
database = "plant"
[[inputs.modbus]]
name = "live"
interval = "1s"
devices_file = "devices.csv"
%s`
)

func drainBacklog(site rig.Site) (bool, error) {
	fmt.Printf("10 million readings wait for an output, beside %d devices at 1 s and a second output.\n"+
		"  Target: each arrives once, at %d a second and in flat memory, while every live slot is Good and reaches the second output within %v.\n", liveDevices, drainRate, onTime)
	out, err := exec.Command("go", "run", "./agent/benchdata", filepath.Join(site.Dir, "data"), strconv.Itoa(backlogDays), "behind").CombinedOutput()
	if err != nil {
		return false, fmt.Errorf("%w: %s", err, out)
	}
	fleet, err := plant.Start(plant.Config{Transmitters: liveDevices})
	if err != nil {
		return false, err
	}
	defer fleet.Close()
	behind := newSink()
	current := newSink()
	behind.down.Store(true)
	first := httptest.NewServer(behind)
	second := httptest.NewServer(current)
	defer first.Close()
	defer second.Close()
	if err := errors.Join(site.Write("devices.csv", string(plant.DevicesCSV(fleet.Devices()))),
		site.Write("rollcall.toml", fmt.Sprintf(backlogPipeline, first.URL, second.URL, plant.Transmitter.PointsTOML("temperature", "humidity")))); err != nil {
		return false, err
	}
	agent, err := site.Start()
	if err != nil {
		return false, err
	}
	defer agent.Kill()
	time.Sleep(5 * time.Second)
	met, err := watchDrain(site, behind)
	if err = errors.Join(err, agent.Stop()); err != nil {
		return false, err
	}
	whole, err := verifyDrain(site, behind, current)
	return met && whole, err
}

// watchDrain brings the output back, and reports whether it gets the backlog fast enough and in flat memory.
func watchDrain(site rig.Site, behind *sink) (met bool, err error) {
	status, err := site.Status()
	if err != nil {
		return false, err
	}
	waiting, err := usageOf(status)
	if err != nil {
		return false, err
	}
	behind.down.Store(false)
	var peaks [4]float64
	var began time.Time
	for n, moved := int64(0), time.Now(); n < backlogReadings; time.Sleep(100 * time.Millisecond) {
		if now := behind.arrived.Load(); now > n {
			if n == 0 { // after the pause between tries
				began = time.Now()
			}
			n = now
			moved = time.Now()
		} else if time.Since(moved) > time.Minute {
			return false, fmt.Errorf("delivery stopped after %d of %d readings:\n%s", n, backlogReadings, site.Log())
		}
		u, err := usageOf(status)
		if err != nil {
			return false, err
		}
		quarter := min(3, 4*n/backlogReadings)
		peaks[quarter] = max(peaks[quarter], u.mib)
	}
	took := time.Since(began)
	drained, err := usageOf(status)
	fmt.Printf("  %d readings in %v: %.0f a second, and %.1f µs of CPU each\n", backlogReadings, took.Round(100*time.Millisecond),
		backlogReadings/took.Seconds(), float64((drained.cpu-waiting.cpu).Microseconds())/backlogReadings)
	fmt.Printf("  the agent and its plugins: %.0f MiB while it waits; at most %.0f MiB in each quarter\n", waiting.mib, peaks)
	return drainedWell(took, peaks), err
}

func drainedWell(took time.Duration, peaks [4]float64) bool {
	return backlogReadings/took.Seconds() >= drainRate && max(peaks[1], peaks[2], peaks[3]) < 1.25*peaks[0]
}

func verifyDrain(site rig.Site, behind, current *sink) (bool, error) {
	live, err := rig.Lines(site.Do("query", "--json", "--outages", "--input", "live").Stdout)
	if err != nil {
		return false, err
	}
	good := 0
	slowest := time.Duration(0)
	for _, l := range live {
		if l.Quality == "Good" {
			good++
		}
		if l.Slot.After(live[0].Slot) { // the agent starts part of the way through its first slot
			slowest = max(slowest, l.CollectedAt.Sub(l.Slot))
		}
	}
	sampled, err := rig.Lines(site.Do("query", "--json", "--device", sampledMeter).Stdout)
	if err != nil {
		return false, err
	}
	behind.mu.Lock()
	defer behind.mu.Unlock()
	current.mu.Lock()
	defer current.mu.Unlock()
	wrong := 0
	for _, l := range sampled {
		if energy, _ := l.Values["energy"].(float64); energy != behind.energy[l.Slot.UnixNano()] {
			wrong++
		}
	}
	fmt.Printf("  lines that came twice or were foreign: %d; of one device's %d readings, %d differ from the store\n", behind.unexpected+current.unexpected, len(sampled), wrong)
	fmt.Printf("  live: %d of %d Good, polled within %v; %d reached the first output, and %d the second, within %v\n",
		good, len(live), slowest, behind.live, current.live, current.latest.Round(time.Millisecond))
	return behind.unexpected+current.unexpected+wrong == 0 && len(sampled) == backlogSlots &&
		good > 0 && good == len(live) && behind.live == good && current.live == good && current.latest < onTime, nil
}
