//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// isAlive takes a zombie for dead, since a container may have nobody to reap it.
func isAlive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestAFleetLosesNothingWhenTheDatabaseStopsAndTheAgentIsKilled(t *testing.T) {
	const devices = 200
	db := testserver.Influx(t)
	pipeline := readFile(t, "../conf/fleet/rollcall.toml")
	if lines := strings.Count(pipeline, "\n"); lines >= 30 {
		t.Errorf("the pipeline has %d lines", lines)
	}

	s, p := newPlantSite(t, plant.Config{Transmitters: devices}, "1s", "")
	must(t, s.Write("rollcall.toml", pipeline))
	s.Env = append(s.Env, "INFLUX_URL="+db.URL)

	agent := s.start()
	testserver.Eventually(t, "the first delivery", func() bool {
		return len(db.Query("plant", "SELECT * FROM env LIMIT 1")) > 0
	})
	db.Stop()
	s.collect(3 * time.Second)
	var status rig.Status
	testserver.Eventually(t, "the database's failure and backlog", func() bool {
		status = s.status()
		output := status.Outputs[1]
		return output.Name == "influxdb" && output.Failure != "" && output.Backlog >= devices
	})

	s.signalPlugin("modbus", syscall.SIGSTOP) // Even a frozen plugin must end with the agent.
	killed := time.Now()
	agent.Kill()
	for _, plugin := range status.Plugins {
		testserver.Eventually(t, "the end of "+plugin.Type, func() bool { return !isAlive(plugin.PID) })
	}

	time.Sleep(2 * time.Second) // The agent is down for this long.
	db.Start()
	agent = s.start()
	s.collect(time.Second)
	must(t, agent.Stop())

	stored := requireAccounted(t, s.jsonLines("query", "--outages"), devices, time.Second)
	for name, lines := range map[string][]rig.Line{"the file": s.outputRecords(), "InfluxDB": influxLines(t, db)} {
		for device, records := range requireAccounted(t, lines, devices, time.Second) {
			checkRecordsAroundKill(t, name, p.Device(device), records, stored[device], killed)
		}
	}
}

// checkRecordsAroundKill compares a device's records in the named output with the store's.
// They must have an outage that begins no earlier than the polls that were in flight at the kill.
func checkRecordsAroundKill(t *testing.T, name string, d *plant.Device, records, stored []rig.Line, killed time.Time) {
	if len(records) != len(stored) {
		t.Fatalf("%s has %d records of %s, and the store %d", name, len(records), d.Name, len(stored))
	}
	outage := slices.IndexFunc(records, func(l rig.Line) bool { return l.Kind == "outage" })
	// The first slot is left out, since the agent starts in the middle of it.
	var answerTime time.Duration
	for _, l := range stored[1:max(1, outage)] {
		answerTime = max(answerTime, l.CollectedAt.Sub(l.Slot))
	}
	if outage < 0 || records[outage].Quality != "BadOutOfService" ||
		records[outage].From.Add(answerTime).Before(killed.Add(-time.Second)) {
		t.Fatalf("%s, %s: killed at %v, and the records are %+v", name, d.Name, killed, records)
	}
	for i, l := range records {
		want := stored[i]
		temperature := l.Values["temperature"]
		isInvented := l.Quality == "Good" && !wasMeasured(d, "temperature", temperature, l.Slot, want.CollectedAt)
		if temperature != want.Values["temperature"] || l.Quality != want.Quality || isInvented {
			t.Fatalf("%s has %+v, and the store %+v", name, l, want)
		}
	}
}

func TestKilledPluginsComeBackAndNoSlotIsMissedOrDoubled(t *testing.T) {
	// The delay keeps polls in flight, so that each kill takes some with it.
	// A third restart raises plugin_crashing, which would keep the status from being well for a minute.
	const rest = toFile + "[[processors.range]]\nmax = 1000\n[alerting]\noff = ['plugin_crashing']\n"
	s, _ := newPlantSite(t, plant.Config{Transmitters: 20, Delay: 80 * time.Millisecond}, "100ms", rest)

	agent := s.start()
	for round := 1; round <= 3; round++ {
		s.collect(300 * time.Millisecond)
		for _, pluginType := range []string{"modbus", "range", "file"} {
			s.signalPlugin(pluginType, syscall.SIGKILL)
		}
		testserver.Eventually(t, "the restarts", func() bool {
			back := 0
			for _, plugin := range s.status().Plugins {
				if plugin.Running && plugin.Restarts == round {
					back++
				}
			}
			return back == 3
		})
	}

	s.awaitHealthy()
	must(t, agent.Stop())
	lines := latestRevisions(t, s.outputRecords())
	requireAccounted(t, lines, 20, 100*time.Millisecond)
	if stored := s.jsonLines("query", "--outages"); len(stored) != len(lines) {
		t.Errorf("the file has %d records, and the store %d", len(lines), len(stored))
	}
	if !slices.ContainsFunc(lines, func(l rig.Line) bool {
		return l.Quality == "BadResourceUnavailable" && strings.Contains(l.Reason, "the plugin is down")
	}) {
		t.Error("no reading says that the plugin was down")
	}
}

func TestAnOutputIsSwappedInTheTOMLAlone(t *testing.T) {
	db := testserver.Influx(t)
	toInflux := fmt.Sprintf("[[outputs.influxdb]]\nname = 'archive'\nurl = %q\ndatabase = 'plant'\n", db.URL)
	s, _ := newPlantSite(t, plant.Config{Transmitters: 3}, "200ms", toInflux)
	for range 2 {
		agent := s.start()
		s.collect(time.Second)
		must(t, agent.Stop())
		must(t, s.Write("rollcall.toml",
			strings.Replace(s.readFile("rollcall.toml"), toInflux, toFile+"name = 'archive'\n", 1)))
	}

	before := influxLines(t, db)
	after := s.outputRecords()
	requireAccounted(t, append(before, after...), 3, 200*time.Millisecond)
	if len(before) < 15 || len(after) < 15 {
		t.Errorf("%d records in InfluxDB and %d in the file", len(before), len(after))
	}
}
