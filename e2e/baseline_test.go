//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// levelPipeline allows so little change that no pause in a test lets a spike pass.
const levelPipeline = `[[inputs.exec]]
name = "tank"
interval = "200ms"
devices = [{ name = "t1", command = "cat level.txt", tags = { room = "a" } }]
points = [{ name = "level" }]
[[processors.rate]]
max_change = 2
per = "1m"
settle = 10000
`

// tankSite runs levelPipeline, whose one device prints the file level.txt.
type tankSite struct {
	*site
}

// setLevel replaces the script's output in one step, so that no poll sees half of it.
func (s *tankSite) setLevel(line string) {
	s.t.Helper()
	must(s.t, s.Write("level.new", line))
	must(s.t, os.Rename(filepath.Join(s.Dir, "level.new"), filepath.Join(s.Dir, "level.txt")))
}

// ratePID returns the process id of the rate plugin, or 0 if it is not running.
func (s *tankSite) ratePID() int {
	for _, p := range s.status().Plugins {
		if p.Type == "rate" && p.Running {
			return p.PID
		}
	}
	return 0
}

// restartRatePlugin kills the rate plugin, and waits until the agent has started another.
func (s *tankSite) restartRatePlugin() {
	old := s.ratePID()
	if old == 0 {
		s.t.Fatal("the rate plugin is not running")
	}
	must(s.t, syscall.Kill(old, syscall.SIGKILL))
	testserver.Eventually(s.t, "a new plugin", func() bool { return !slices.Contains([]int{0, old}, s.ratePID()) })
}

// firstReadingAfter waits for the first reading after a time for which accept returns true.
func (s *tankSite) firstReadingAfter(after time.Time, accept func(rig.Line) bool) rig.Line {
	s.t.Helper()
	var found rig.Line
	testserver.Eventually(s.t, "a reading", func() bool {
		lines, _ := rig.Lines(s.Do("query", "--json").Stdout)
		i := slices.IndexFunc(lines, func(l rig.Line) bool { return l.Slot.After(after) && accept(l) })
		if i >= 0 {
			found = lines[i]
		}
		return i >= 0
	})
	return found
}

func TestTheRateCheckStartsFromTheLastGoodValue(t *testing.T) {
	checked := func(l rig.Line) bool { return l.Quality == "Good" || l.Quality == "UncertainSensorNotAccurate" }
	failed := func(l rig.Line) bool { return l.Quality == "BadDeviceFailure" }
	s := &tankSite{site: newSite(t, levelPipeline)}
	s.setLevel("tank level=20\n")

	agent := s.start()
	s.firstReadingAfter(time.Time{}, checked)

	reload := func(old, edited string) func() {
		return func() {
			must(t, s.Write("rollcall.toml", strings.Replace(s.readFile("rollcall.toml"), old, edited, 1)))
			s.expect(0, "reload")
		}
	}

	for _, event := range []struct {
		name   string
		happen func()
	}{
		{"a restart of the agent", func() {
			must(t, agent.Stop())
			agent = s.start()
		}},
		{"a restart of the plugin", s.restartRatePlugin},
		{"a change of the processor", reload("max_change = 2", "max_change = 3")},
		{"a change of the device", reload(`room = "a"`, `room = "b"`)},
	} {
		// The sensor is silent across the event, so the spike is the first value after it.
		s.setLevel("")
		s.firstReadingAfter(time.Now(), failed)
		event.happen()
		since := s.firstReadingAfter(time.Now(), failed).Slot
		s.setLevel("tank level=850\n")
		if spike := s.firstReadingAfter(since, checked); spike.Quality == "Good" {
			t.Fatalf("after %s the spike is Good: %+v", event.name, spike)
		}
		s.setLevel("tank level=20\n")
		if next := s.firstReadingAfter(time.Now(), checked); next.Quality != "Good" {
			t.Fatalf("after %s a true value is flagged: %+v", event.name, next)
		}
	}
}

// importSeries imports one value a minute from a minute of the day on, and returns what the command printed.
func (s *meterSite) importSeries(first int, values []string) string {
	s.t.Helper()
	var table strings.Builder
	table.WriteString("time,energy\n")
	// The rows are written newest first, since their order in the file must not matter.
	for i, v := range slices.Backward(values) {
		fmt.Fprintf(&table, "%s,%s\n", time.Date(2026, 1, 5, 0, first+i, 0, 0, time.UTC).Format(time.RFC3339), v)
	}
	must(s.t, s.Write("series.csv", table.String()))
	return s.Do("import", "series.csv").Stdout
}

func TestAnImportedSeriesIsCheckedAgainstItsNeighbours(t *testing.T) {
	s := newMeterSite(t, "[[processors.rate]]\nmax_change = 2\n"+fmt.Sprintf(onePoint, "1m", false))
	// Spikes come first, within a batch, and where a batch of 2,000 ends.
	values := slices.Repeat([]string{"20"}, 2010)
	for _, i := range []int{0, 500, 2000} {
		values[i] = "850"
	}

	s.importSeries(0, values)
	assertMatches(t, s.importSeries(0, values), ` 0 values added, 0 replaced, 2,010 kept`)
	// A single row has only stored neighbours: before it, and then after it.
	s.importSeries(2050, []string{"850"})
	s.importSeries(-50, []string{"850"})

	lines := s.jsonLines("query")
	if len(lines) != 2012 {
		t.Fatalf("%d readings", len(lines))
	}
	for _, l := range lines {
		if l.Revision != 1 || l.Values["energy"] != 20.0 && l.Problems["energy"].Value != 850.0 {
			t.Errorf("stored %+v", l)
		}
	}
}
