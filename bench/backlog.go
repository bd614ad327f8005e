package main

import (
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

const (
	liveDevices = 200
	drainRate   = 200_000 // readings a second
	// maxLiveDelay allows for a commit every 200 ms and a batch every second.
	maxLiveDelay    = 2 * time.Second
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
		"  Target: each arrives once, at %d a second and in flat memory, while every live slot is Good and reaches the second output within %v.\n",
		liveDevices, drainRate, maxLiveDelay)
	if _, err := fillStore(filepath.Join(site.Dir, "data"), backlogDays, "behind"); err != nil {
		return false, err
	}
	simulator, err := plant.Start(plant.Config{Transmitters: liveDevices})
	if err != nil {
		return false, err
	}
	defer simulator.Close()

	behind := newBacklogSink()
	behind.down.Store(true)
	behindServer := httptest.NewServer(behind)
	defer behindServer.Close()
	current := newBacklogSink()
	currentServer := httptest.NewServer(current)
	defer currentServer.Close()

	points := plant.Transmitter.PointsTOML("temperature", "humidity")
	pipeline := fmt.Sprintf(backlogPipeline, behindServer.URL, currentServer.URL, points)
	if err := writePipeline(site, pipeline, simulator.Devices()); err != nil {
		return false, err
	}
	agent, err := site.Start()
	if err != nil {
		return false, err
	}
	defer agent.Kill()
	time.Sleep(5 * time.Second)

	met, err := measureDrain(site, behind)
	if err != nil {
		return false, err
	}
	if err := agent.Stop(); err != nil {
		return false, err
	}
	correct, err := verifyDrain(site, behind, current)
	return met && correct, err
}

// quarterPeaks is the most memory, in MiB, that was used during each quarter of the backlog.
type quarterPeaks [4]float64

// measureDrain brings the output back, and reports whether it gets the backlog fast enough and in flat memory.
func measureDrain(site rig.Site, behind *backlogSink) (met bool, err error) {
	status, err := site.Status()
	if err != nil {
		return false, err
	}
	pids := pidsOf(status)
	waiting, err := usageOf(pids)
	if err != nil {
		return false, err
	}

	behind.down.Store(false)
	took, peaks, err := awaitDrain(site, behind, pids)
	if err != nil {
		return false, err
	}
	drained, err := usageOf(pids)
	if err != nil {
		return false, err
	}

	microsEach := float64((drained.cpu - waiting.cpu).Microseconds()) / backlogReadings
	fmt.Printf("  %d readings in %v: %.0f a second, and %.1f µs of CPU each\n",
		backlogReadings, took.Round(100*time.Millisecond), backlogReadings/took.Seconds(), microsEach)
	fmt.Printf("  the agent and its plugins: %.0f MiB while it waits; at most %.0f MiB in each quarter\n", waiting.mib, peaks)
	return meetsDrainTarget(took, peaks), nil
}

// awaitDrain waits until the whole backlog has arrived. It times from the first
// arrival, which leaves out the agent's pause between two tries.
func awaitDrain(site rig.Site, behind *backlogSink, pids []int) (time.Duration, quarterPeaks, error) {
	var peaks quarterPeaks
	var arrived int64
	var firstArrival time.Time
	lastArrival := time.Now()
	for arrived < backlogReadings {
		before := arrived
		arrived = behind.arrived.Load()
		if arrived > before {
			lastArrival = time.Now()
		}
		if before == 0 {
			firstArrival = lastArrival
		}
		if time.Since(lastArrival) > time.Minute {
			return 0, peaks, fmt.Errorf("delivery stopped after %d of %d readings:\n%s", arrived, backlogReadings, site.Log())
		}

		used, err := usageOf(pids)
		if err != nil {
			return 0, peaks, err
		}
		quarter := min(3, 4*arrived/backlogReadings)
		peaks[quarter] = max(peaks[quarter], used.mib)
		time.Sleep(100 * time.Millisecond)
	}
	return time.Since(firstArrival), peaks, nil
}

func meetsDrainTarget(took time.Duration, peaks quarterPeaks) bool {
	isFast := backlogReadings/took.Seconds() >= drainRate
	isFlat := slices.Max(peaks[1:]) < maxMemoryGrowth*peaks[0]
	return isFast && isFlat
}

// verifyDrain reports whether the outputs got exactly what the store has, and the live readings on time.
func verifyDrain(site rig.Site, behind, current *backlogSink) (bool, error) {
	live, err := rig.Lines(site.Do("query", "--json", "--outages", "--input", "live").Stdout)
	if err != nil {
		return false, err
	}
	sampled, err := rig.Lines(site.Do("query", "--json", "--device", sampledMeter).Stdout)
	if err != nil {
		return false, err
	}

	good, slowestPoll := summarizePolls(live)
	differing := behind.countDiffering(sampled)
	first := behind.snapshot()
	second := current.snapshot()
	unexpected := first.unexpected + second.unexpected
	fmt.Printf("  lines that came twice or were foreign: %d; of one device's %d readings, %d differ from the store\n",
		unexpected, len(sampled), differing)
	fmt.Printf("  live: %d of %d Good, polled within %v; %d reached the first output, and %d the second, within %v\n",
		good, len(live), slowestPoll, first.live, second.live, second.longestDelay.Round(time.Millisecond))

	backlogOK := unexpected == 0 && differing == 0 && len(sampled) == backlogSlots
	liveOK := good > 0 && good == len(live) && first.live == good && second.live == good
	return backlogOK && liveOK && second.longestDelay < maxLiveDelay, nil
}

// summarizePolls counts the Good readings, and finds the longest time from a slot to its reading.
func summarizePolls(lines []rig.Line) (good int, slowest time.Duration) {
	for _, line := range lines {
		if line.Quality == "Good" {
			good++
		}
		// The agent starts part of the way through its first slot.
		if line.Slot.After(lines[0].Slot) {
			slowest = max(slowest, line.CollectedAt.Sub(line.Slot))
		}
	}
	return good, slowest
}
