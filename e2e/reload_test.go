package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestAReloadChangesWhatWasEditedAndNothingElse(t *testing.T) {
	const interval = 500 * time.Millisecond
	s, p := newPlantSite(t, plant.Config{Transmitters: 4}, "500ms", toFile+"[[processors.range]]\nmax = 1000\n")
	devices := p.Devices()
	for _, d := range devices {
		must(t, d.Set(plant.OneConnection(0)))
	}

	must(t, s.Write("devices.csv", string(plant.DevicesCSV(devices[:3]))))
	agent := s.start()
	s.collect(interval)
	before := s.pluginPIDs()

	s.edit("rollcall.toml", "max = 1000", "mx = 1000\n[agent]\ndata_dir = 'data'")
	must(t, s.Write("devices.csv", string(plant.DevicesCSV(devices))))
	result := s.expect(2, "reload")
	if !strings.Contains(result.Stderr, `unknown key "mx"; did you mean "max"?`) ||
		!strings.Contains(s.expect(1, "status").Stdout, `"mx"`) {
		t.Errorf("a typo: %s", result.Stderr)
	}

	s.collect(interval)
	if len(s.status().Devices) != 3 || devices[3].Counters().Connections != 0 {
		t.Error("a bad file added a device")
	}

	// The first stays, the second gets a tag, the third goes and the fourth comes.
	s.edit("rollcall.toml", "mx = 1000", "max = 1000")
	editedList := fmt.Sprintf("name,address,area,room\n%s,%s,A,\n%s,%s,B,B\n%s,%s,D,\n",
		devices[0].Name, devices[0].Address,
		devices[1].Name, devices[1].Address,
		devices[3].Name, devices[3].Address)
	must(t, s.Write("devices.csv", editedList))
	must(t, agent.Process().Signal(syscall.SIGHUP))
	testserver.Eventually(t, "the reload", func() bool { return strings.Contains(s.Log(), "reloaded") })
	s.reload("Devices: 0 added, 0 changed, 0 removed, 3 untouched.")
	s.collect(2 * interval)
	testserver.Eventually(t, "the third's connection to close", func() bool { return !devices[2].Connected() })
	if after := s.pluginPIDs(); !maps.Equal(before, after) {
		t.Errorf("the plugins were %v and are %v", before, after)
	}

	s.awaitHealthy()
	must(t, agent.Stop())

	byDevice := requireAccounted(t, s.outputRecords(), 4, interval)
	for _, d := range devices {
		lines := byDevice[d.Name]
		hasOutage := slices.ContainsFunc(lines, func(l rig.Line) bool { return l.Kind != "reading" })
		if d.Counters().Connections != 1 || hasOutage {
			t.Errorf("%s had %d connections, and the records %+v", d.Name, d.Counters().Connections, lines)
		}
	}

	second := byDevice[devices[1].Name]
	third := byDevice[devices[2].Name]
	reloadSlot := second[slices.IndexFunc(second, func(l rig.Line) bool { return l.Tags["room"] == "B" })].Slot
	if first := byDevice[devices[3].Name][0].Slot; !first.Equal(reloadSlot) || !third[len(third)-1].To.Equal(reloadSlot) {
		t.Errorf("the tag came at %v, the fourth at %v, and the third went at %v", reloadSlot, first,
			third[len(third)-1].To)
	}
}

func TestAReloadReadsTheRegisterListAgainAndABadOneIsNeverUsed(t *testing.T) {
	s, p := newPlantSite(t, plant.Config{Transmitters: 1}, "200ms", "")
	p.Devices()[0].Pin(plant.Holding, 0, 123)
	must(t, s.Write("map.csv", "name,register,type,scale\nlevel,holding:0,int16,1\n"))
	must(t, s.Write("rollcall.toml",
		"[[inputs.modbus]]\ninterval = '200ms'\ntimeout = '5s'\ndevices_file = 'devices.csv'\npoints_file = 'map.csv'\n"))

	s.start()
	awaitStored := func(want string) {
		t.Helper()
		testserver.Eventually(t, want, func() bool {
			return strings.Contains(s.Do("query", "--json", "--from", "-1s").Stdout, want)
		})
	}

	awaitStored(`"level":123`)
	s.edit("map.csv", "int16,1", "int16,0.1")
	s.reload("1 changed")
	awaitStored(`"level":12.3`)

	s.edit("map.csv", "level", "depth")
	s.signalPlugin("modbus", syscall.SIGKILL)
	awaitStored("reload the pipeline")
	s.reload("1 changed")
	awaitStored(`"depth":12.3`)
}

func TestABacklogSurvivesANewPasswordAndANewOutputAndNoSecretShows(t *testing.T) {
	const wrong, right = "an-old-password", "the-new-password"
	db := testserver.Influx(t, testserver.InfluxAuth("agent", right))
	dead := fmt.Sprintf("[[outputs.mongodb]]\nuri = 'mongodb://me:${MONGO_PASSWORD}@%s'\ndatabase = 'plant'\n",
		testserver.FreeAddress(t))
	s, _ := newPlantSite(t, plant.Config{Transmitters: 3}, "200ms",
		fmt.Sprintf(`[[outputs.influxdb]]
url = %q
database = 'plant'
username = 'agent'
password = '${file:password}'
%s`, db.URL, dead))
	s.Env = append(s.Env, "MONGO_PASSWORD=a-third-password")
	must(t, s.Write("password", wrong+"\n"))

	agent := s.start()
	s.collect(time.Second)
	testserver.Eventually(t, "the refusal", func() bool { return strings.Contains(s.status().Outputs[0].Failure, "401") })
	shown := s.Do("status").Stdout + s.Do("status", "--json").Stdout + s.Do("check", "--json").Stdout
	for _, pid := range s.pluginPIDs() {
		for _, file := range []string{"environ", "cmdline"} {
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)) // Only Linux has these files.
			shown += string(text)
		}
	}

	must(t, s.Write("password", right+"\n"))
	s.edit("rollcall.toml", dead, toFile+"takes_over = 'mongodb'\n")
	s.reload("Outputs: 1 added, 1 changed, 1 removed, 0 untouched.")
	s.collect(time.Second)
	if status := s.status(); len(status.Outputs) != 2 || len(status.Plugins) != 3 {
		t.Errorf("status %+v", status)
	}

	must(t, agent.Stop())
	stored := s.jsonLines("query", "--outages")
	requireAccounted(t, stored, 3, 200*time.Millisecond)
	if len(s.outputRecords()) != len(stored) || len(influxLines(t, db)) != len(stored) {
		t.Errorf("the store has %d records, the file %d and InfluxDB %d", len(stored), len(s.outputRecords()),
			len(influxLines(t, db)))
	}

	must(t, filepath.WalkDir(filepath.Join(s.Dir, "data"), func(path string, entry os.DirEntry, err error) error {
		info, _ := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		} else if !entry.IsDir() {
			shown += readFile(t, path)
		}
		return err
	}))

	for _, secret := range []string{wrong, right, "a-third-password"} {
		if strings.Contains(shown+s.Log(), secret) {
			t.Errorf("%q shows", secret)
		}
	}
}

func TestARunGoesOnThroughAReloadUnlessItsInputChanges(t *testing.T) {
	s, _ := newRopeSite(t, plant.RopeConfig{Samples: ropePlan.Samples()}, "")
	s.expect(0, "stream", "start")
	s.awaitSamples(0)
	s.edit("rollcall.toml", "[[processors.flaws]]", toFile+"[[processors.flaws]]")
	s.reload("Streams: 0 added, 0 changed, 0 removed, 1 untouched.")
	if run := s.finishRun(1); run.Lost != 0 || run.Interrupted || run.Flaws != int64(ropePlan.Breaks) {
		t.Errorf("the first run: %+v", run)
	}

	s.edit("rollcall.toml", "spacing_mm = 0.25", "spacing_mm = 0.5")
	s.reload("Streams: 0 added, 1 changed")
	testserver.Eventually(t, "the new input", func() bool { return len(s.status().Streams[0].Counters) > 0 })
	s.expect(0, "stream", "start")
	s.finishRun(2)
	var spacings []float64
	testserver.Eventually(t, "the second run's start in the file", func() bool {
		for line := range strings.Lines(s.readFile("out.jsonl")) {
			var event struct {
				Fields struct {
					Spacing float64 `json:"spacing_mm"`
				}
			}
			if json.Unmarshal([]byte(line), &event) == nil && event.Fields.Spacing != 0 {
				spacings = append(spacings, event.Fields.Spacing)
			}
		}
		return slices.Contains(spacings, 0.5)
	})
}

func TestAHangupWhileThePipelineLoadsIsAReload(t *testing.T) {
	s, _ := newPlantSite(t, plant.Config{Transmitters: 1}, "200ms", toFile)
	// The agent waits at this pipe, in the middle of its start.
	list := filepath.Join(s.Dir, "site")
	must(t, syscall.Mkfifo(list, 0o600))
	must(t, s.Write("rollcall.toml", "[agent]\nsite = '${file:site}'\n"+s.readFile("rollcall.toml")))

	agent := s.start()
	pipe, err := os.OpenFile(list, os.O_WRONLY, 0)
	must(t, err)
	must(t, agent.Process().Signal(syscall.SIGHUP))
	must(t, os.Remove(list))
	must(t, s.Write("site", "second"))
	_, err = pipe.WriteString("first")
	must(t, err)
	must(t, pipe.Close())
	testserver.Eventually(t, "the second site's readings", func() bool {
		return slices.ContainsFunc(s.outputRecords(), func(l rig.Line) bool { return l.Site == "second" })
	})

	must(t, agent.Stop())
}

func TestValuesThatMissedAFrozenProcessorAreRevised(t *testing.T) {
	s, p := newPlantSite(t, plant.Config{Transmitters: 2}, "500ms",
		toFile+"[[processors.range]]\npoints = ['temperature']\nmax = 85\n")
	must(t, p.Devices()[1].Set(plant.OutOfRange()))
	agent := s.start()
	s.collect(0)
	s.signalPlugin("range", syscall.SIGSTOP)
	unchecked := func(l rig.Line) bool { return l.Problems["temperature"].Quality == "Uncertain" }
	testserver.Eventually(t, "the revisions", func() bool {
		lines := s.outputRecords()
		return strings.Contains(s.Log(), "plugin restarted") && slices.ContainsFunc(lines, unchecked) &&
			!slices.ContainsFunc(latestRevisions(t, lines), unchecked)
	})

	must(t, agent.Stop())
	for _, l := range s.outputRecords() {
		want := "UncertainEngineeringUnitsExceeded"
		if l.Device == p.Devices()[0].Name {
			want = "Good"
		}
		if l.Revision == 2 && l.Quality != want {
			t.Errorf("the revision %+v", l)
		}
	}
}
