package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

var (
	bin        string
	buildFlags []string
)

func TestMain(m *testing.M) {
	var err error
	bin, err = os.MkdirTemp("", "rollcall-bin-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	if out, err := exec.Command("go", slices.Concat([]string{"build"}, buildFlags, []string{"-o", bin + "/", "../cmd/..."})...).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building the programs: %v\n%s", err, out))
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// site is a folder with a pipeline, whose methods fail the test.
type site struct {
	rig.Site
	t *testing.T
}

func newSite(t *testing.T, pipeline string) *site {
	s := &site{rig.Site{Bin: bin, Dir: t.TempDir(), Env: []string{"GORACE=atexit_sleep_ms=0"}}, t}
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

// newPlantSite has an input for the plant's transmitters, followed by the rest.
func newPlantSite(t *testing.T, c plant.Config, interval, rest string) (*site, *plant.Plant) {
	p, err := plant.Start(c)
	must(t, err)
	t.Cleanup(func() { p.Close() })
	s := newSite(t, fmt.Sprintf("[[inputs.modbus]]\nname = 'env'\ninterval = %q\ntimeout = '1s'\ndevices_file = 'devices.csv'\n%s\n%s",
		interval, plant.Transmitter.PointsTOML("temperature", "humidity"), rest))
	must(t, s.Write("devices.csv", string(plant.DevicesCSV(p.Devices()))))
	return s, p
}

const toFile = "[[outputs.file]]\npath = 'out.jsonl'\n"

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
		s.t.Fatalf("rollcall %s: status %d, want %d\n%s%s", strings.Join(args, " "), result.Status, status, result.Stdout, result.Stderr)
	}
	return result
}

func (s *site) lines(args ...string) []rig.Line {
	s.t.Helper()
	lines, err := rig.Lines(s.expect(0, append(args, "--json")...).Stdout)
	must(s.t, err)
	return lines
}

// file returns the readings and outages of the file output.
func (s *site) file() []rig.Line {
	s.t.Helper()
	lines, err := s.File("out.jsonl")
	must(s.t, err)
	return slices.DeleteFunc(lines, func(l rig.Line) bool { return l.Kind == "event" })
}

func (s *site) text(name string) string { return read(s.t, filepath.Join(s.Dir, name)) }

func (s *site) status() rig.Status {
	s.t.Helper()
	status, err := s.Status()
	must(s.t, err)
	return status
}

// collect waits until the agent runs, and every device has stored a slot so long after that.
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

// awaitWell waits until `rollcall status` exits 0. One look is not enough, since a busy machine can cost any device a slot.
func (s *site) awaitWell() {
	s.t.Helper()
	testserver.Eventually(s.t, "all to be well", func() bool { return s.Do("status").Status == 0 })
}

// signalPlugin waits until the plugin of this type runs, and sends it a signal. A plugin
// that is down has the pid 0, and a signal to that would reach the tests themselves.
func (s *site) signalPlugin(pluginType string, signal os.Signal) {
	s.t.Helper()
	var pid int
	testserver.Eventually(s.t, "the plugin "+pluginType, func() bool {
		pid = s.pids()[pluginType]
		return pid != 0
	})
	process, err := os.FindProcess(pid)
	must(s.t, err)
	must(s.t, process.Signal(signal))
}

// backfillTimeout allows for a second attempt, which comes a minute after one that a busy machine has made fail.
const backfillTimeout = 2 * time.Minute

// latest leaves out readings that have been revised, and fails if a revision comes twice.
func latest(t *testing.T, lines []rig.Line) []rig.Line {
	t.Helper()
	key := func(l rig.Line) string { return fmt.Sprint(l.Device, l.Slot) }
	highest := map[string]int{}
	for _, l := range lines {
		if l.Kind == "reading" {
			highest[key(l)]++
			if l.Revision != highest[key(l)] {
				t.Fatalf("%+v is not revision %d", l, highest[key(l)])
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(lines), func(l rig.Line) bool { return l.Revision < highest[key(l)] })
}

// accounted fails unless each device's records cover its slots with none
// missing or doubled, and returns them in order.
func accounted(t *testing.T, lines []rig.Line, devices int, interval time.Duration) map[string][]rig.Line {
	t.Helper()
	byDevice := map[string][]rig.Line{}
	for _, l := range lines {
		if l.Kind == "reading" {
			l.From, l.To = l.Slot, l.Slot.Add(interval)
		}
		byDevice[l.Device] = append(byDevice[l.Device], l)
	}
	if len(byDevice) != devices {
		t.Fatalf("records of %d devices, want %d", len(byDevice), devices)
	}
	for device, own := range byDevice {
		slices.SortFunc(own, func(a, b rig.Line) int { return a.From.Compare(b.From) })
		for i, l := range own {
			if l.From.UnixNano()%int64(interval) != 0 || i > 0 && !l.From.Equal(own[i-1].To) {
				t.Fatalf("%s: %+v follows %+v", device, l, own[max(0, i-1)])
			}
		}
	}
	return byDevice
}

// measured reports whether the device had this value at some time during a poll.
func measured(d *plant.Device, point string, value any, slot, collected time.Time) bool {
	for at := slot.Truncate(time.Second); !at.After(collected); at = at.Add(time.Second) {
		if value == d.Value(point, at) {
			return true
		}
	}
	return false
}
