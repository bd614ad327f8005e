package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// site is a folder with a pipeline, whose methods fail the test.
type site struct {
	rig.Site
	t *testing.T
}

// newSite writes the pipeline, unless it is empty. The agent's log is printed if the test fails or the log has a race.
func newSite(t *testing.T, pipeline string) *site {
	s := &site{
		Site: rig.Site{Bin: bin, Dir: t.TempDir(), Env: []string{"GORACE=atexit_sleep_ms=0"}},
		t:    t,
	}
	if pipeline != "" {
		must(t, s.Write("rollcall.toml", pipeline))
	}
	t.Cleanup(func() {
		if t.Failed() || strings.Contains(s.Log(), "DATA RACE") {
			t.Errorf("the agent's log:\n%s", s.Log())
		}
	})
	return s
}

// newPlantSite starts a simulated plant. The pipeline has an input for its transmitters, followed by rest.
func newPlantSite(t *testing.T, c plant.Config, interval, rest string) (*site, *plant.Plant) {
	p, err := plant.Start(c)
	must(t, err)
	t.Cleanup(func() { p.Close() })
	s := newSite(t, fmt.Sprintf(`[[inputs.modbus]]
name = 'env'
interval = %q
timeout = '1s'
devices_file = 'devices.csv'
%s
%s`,
		interval, plant.Transmitter.PointsTOML("temperature", "humidity"), rest))
	must(t, s.Write("devices.csv", string(plant.DevicesCSV(p.Devices()))))
	return s, p
}

// toFile is the file output that outputRecords reads.
const toFile = "[[outputs.file]]\npath = 'out.jsonl'\n"

// start runs an agent, which is killed at the end of the test if it still runs.
func (s *site) start() *rig.Agent {
	s.t.Helper()
	agent, err := s.Start()
	must(s.t, err)
	s.t.Cleanup(agent.Kill)
	return agent
}

// expect runs a command that must end with this status.
func (s *site) expect(status int, args ...string) rig.Result {
	s.t.Helper()
	result := s.Do(args...)
	if result.Status != status {
		s.t.Fatalf("rollcall %s: status %d, want %d\n%s%s", strings.Join(args, " "), result.Status, status,
			result.Stdout, result.Stderr)
	}
	return result
}

// jsonLines runs a command with --json, and decodes the records that it prints.
func (s *site) jsonLines(args ...string) []rig.Line {
	s.t.Helper()
	lines, err := rig.Lines(s.expect(0, append(args, "--json")...).Stdout)
	must(s.t, err)
	return lines
}

// outputRecords returns the readings and outages of the file output.
func (s *site) outputRecords() []rig.Line {
	s.t.Helper()
	lines, err := s.File("out.jsonl")
	must(s.t, err)
	return slices.DeleteFunc(lines, func(l rig.Line) bool { return l.Kind == "event" })
}

// readFile returns the text of a file in the site's folder.
func (s *site) readFile(name string) string { return readFile(s.t, filepath.Join(s.Dir, name)) }

// edit replaces the first occurrence of old in a file, which must have one.
func (s *site) edit(name, old, replacement string) {
	s.t.Helper()
	text := s.readFile(name)
	if !strings.Contains(text, old) {
		s.t.Fatalf("%s has no %q", name, old)
	}
	must(s.t, s.Write(name, strings.Replace(text, old, replacement, 1)))
}

// reload reloads the pipeline, and checks that the command prints want.
func (s *site) reload(want string) {
	s.t.Helper()
	if got := s.expect(0, "reload").Stdout; !strings.Contains(got, want) {
		s.t.Errorf("reload printed %q, without %q", got, want)
	}
}

func (s *site) status() rig.Status {
	s.t.Helper()
	status, err := s.Status()
	must(s.t, err)
	return status
}

// findInStatus returns what the first group of a pattern matches in `rollcall status`.
func (s *site) findInStatus(pattern string) string {
	s.t.Helper()
	shown := s.Do("status").Stdout
	found := regexp.MustCompile(pattern).FindStringSubmatch(shown)
	if found == nil {
		s.t.Fatalf("status does not match %s:\n%s", pattern, shown)
	}
	return found[1]
}

// consoleURL waits until the agent serves its console, and returns the address.
func (s *site) consoleURL() (url string) {
	s.t.Helper()
	testserver.Eventually(s.t, "the console", func() bool {
		status, _ := s.Status() // This fails until the demo has written its pipeline.
		url = status.Console
		return url != ""
	})
	return url
}

// collect waits until the agent runs, and then until every device has stored a slot that is d later.
func (s *site) collect(d time.Duration) {
	s.t.Helper()
	testserver.Eventually(s.t, "the agent", func() bool { return s.status().Running })
	until := time.Now().Add(d)
	time.Sleep(d)
	testserver.Eventually(s.t, "readings", func() bool {
		for _, device := range s.status().Devices {
			if device.LastSlot.Before(until) {
				return false
			}
		}
		return true
	})
}

// awaitHealthy waits until `rollcall status` exits 0. It must retry, since a busy machine can cost any device a slot.
func (s *site) awaitHealthy() {
	s.t.Helper()
	testserver.Eventually(s.t, "all to be well", func() bool { return s.Do("status").Status == 0 })
}

// pluginPIDs returns the process ids of the plugins, by type.
func (s *site) pluginPIDs() map[string]int {
	pids := map[string]int{}
	for _, p := range s.status().Plugins {
		pids[p.Type] = p.PID
	}
	return pids
}

// signalPlugin waits until the plugin of this type runs, and sends it a signal. A plugin
// that is down has the pid 0, and a signal to that would reach the tests themselves.
func (s *site) signalPlugin(pluginType string, signal os.Signal) {
	s.t.Helper()
	var pid int
	testserver.Eventually(s.t, "the plugin "+pluginType, func() bool {
		pid = s.pluginPIDs()[pluginType]
		return pid != 0
	})
	process, err := os.FindProcess(pid)
	must(s.t, err)
	must(s.t, process.Signal(signal))
}

// alertEvent is an alert as `rollcall events` prints it and as a webhook receives it.
type alertEvent struct {
	ID, Device string
	Fields     struct{ Name, State, Summary string }
}

// alerts returns the stored alerts, each as "name state".
func (s *site) alerts() (alerts []string) {
	s.t.Helper()
	for line := range strings.Lines(s.expect(0, "events", "--type", "alert", "--json").Stdout) {
		var e alertEvent
		must(s.t, json.Unmarshal([]byte(line), &e))
		alerts = append(alerts, e.Fields.Name+" "+e.Fields.State)
	}
	return alerts
}

func (s *site) awaitAlert(nameAndState string) {
	s.t.Helper()
	testserver.Eventually(s.t, nameAndState, func() bool { return slices.Contains(s.alerts(), nameAndState) })
}

// awaitRopeInputs waits until so many inputs listen, which they show by their counters.
func (s *site) awaitRopeInputs(count int) {
	s.t.Helper()
	testserver.Eventually(s.t, "every rope input", func() bool {
		listening := 0
		for _, in := range s.status().Streams {
			if len(in.Counters) > 0 {
				listening++
			}
		}
		return listening >= count
	})
}

// runs returns the stored runs of all rope inputs.
func (s *site) runs() []rig.Run {
	s.t.Helper()
	runs, err := s.Runs()
	must(s.t, err)
	return runs
}
