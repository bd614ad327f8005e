package e2e

import (
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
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

func TestEveryMistakeComesAtOnceWithItsLine(t *testing.T) {
	var devices strings.Builder
	for i := 1; i <= 200; i++ {
		name := fmt.Sprint("d", i)
		key := "unit_id"
		switch i {
		case 150:
			key = "unti_id"
		case 170:
			name = "d1"
		}
		fmt.Fprintf(&devices, "  { name = %q, address = \"127.0.0.1:1\", %s = 1 },\n", name, key)
	}

	s := newSite(t, "[[inputs.modbus]]\ninterval = 10\ndevices = [\n"+devices.String()+`]
points = [
  { name = "a", type = "int16" },
  { name = "b", register = "40001", type = "int16" },
]
[[outputs.influxdb]]
url = "${NO_SUCH_VARIABLE}"
database = "plant"
`)
	got := s.expect(2, "check").Stderr
	assertMatches(t, got, `rollcall.toml:2: .*interval`, `rollcall.toml:153: .*unti_id.*"unit_id"`,
		`rollcall.toml:173: .*d1`,
		`rollcall.toml:206: .*register`, `rollcall.toml:207: .*40001`, `rollcall.toml:210: .*NO_SUCH_VARIABLE`)
	if n := strings.Count(got, "\n"); n != 6 {
		t.Errorf("%d mistakes, want 6:\n%s", n, got)
	}

	assertMatches(t, s.expect(2, "check", "--json").Stdout, `"valid":false`, `"line":153`)
	if run := s.expect(2, "run"); run.Stderr != got {
		t.Errorf("run said:\n%s", run.Stderr)
	}
}

func TestANewUsersFirstSteps(t *testing.T) {
	p, err := plant.Start(plant.Config{Transmitters: 1})
	must(t, err)
	defer p.Close()
	device := p.Device("th-001")
	s := newSite(t, "")
	device.Pin(plant.Holding, 0, 219, 538)
	assertMatches(t, s.expect(2, "check").Stderr, "rollcall init")
	s.expect(0, "init")
	assertMatches(t, s.expect(2, "init").Stderr, "already there")
	must(t, s.Write("rollcall.toml", strings.NewReplacer("127.0.0.1:5020", device.Address, `interval = "10s"`,
		`interval = "1s"`).Replace(s.readFile("rollcall.toml"))))

	assertMatches(t, s.expect(0, "check").Stdout, `holding:0\.\.1`, "valid")
	if c := device.Counters(); c.Connections != 0 {
		t.Errorf("check touched the device: %+v", c)
	}
	assertMatches(t, s.expect(0, "read").Stdout, `temperature +21.9 °C +Good`)
	assertMatches(t, s.expect(1, "status").Stdout, "not running")
	if _, err := os.Stat(filepath.Join(s.Dir, "data")); err == nil {
		t.Error("a command other than run made the data folder")
	}

	agent := s.start()
	s.collect(time.Second)
	assertMatches(t, s.expect(0, "status").Stdout, "1 of 1 device Good", "input modbus +pid")
	must(t, agent.Stop())
	assertMatches(t, s.expect(0, "query", "--from", "-1h").Stdout, "th-001 +Good +temperature 21.9 °C, humidity 53.8 %")
	rows, err := csv.NewReader(strings.NewReader(s.expect(0, "query", "--csv").Stdout)).ReadAll()
	if err != nil || len(rows) != 1+2*len(s.outputRecords()) || rows[1][slices.Index(rows[0], "value")] != "21.9" {
		t.Errorf("rows %v, %v", rows, err)
	}
	if lines := s.jsonLines("query", "--to", "-1h"); len(lines) != 0 {
		t.Errorf("readings from before the start: %v", lines)
	}

	device.Pin(plant.Holding, 0, 1205)
	assertMatches(t, s.expect(1, "read").Stdout, `UncertainEngineeringUnitsExceeded \(120.5 °C: above 85\)`)
}

func TestAWrongCallExitsWithTwo(t *testing.T) {
	s := newSite(t, "")
	s.expect(0, "init")
	for call, want := range map[string]string{
		"stauts":                 "status",
		"query --form -1h":       "unknown flag",
		"query --from yesterday": "is not a time",
		"query --csv --json":     "choose one",
		"read --device nobody":   "no device matches",
		"plugins modbsu":         `did you mean "modbus"`,
	} {
		assertMatches(t, s.expect(2, strings.Fields(call)...).Stderr, want)
	}
	assertMatches(t, s.expect(0, "plugins", "modbus").Stdout, `\[\[inputs.modbus\]\]`, "unit_id")
	assertMatches(t, s.expect(0, "version").Stdout, "^rollcall ")
}

func TestTheDemoShowsFaultsWithNoSetUp(t *testing.T) {
	s := newSite(t, "")
	var shown strings.Builder
	demo := s.Command("demo", "--dir", s.Dir)
	demo.Stdout = &shown
	demo.Stderr = &shown
	started := time.Now() // The demo's past has such values too, but is not shown.
	must(t, demo.Start())
	defer demo.Process.Kill() //nolint:errcheck // it has ended, unless the test failed
	url := s.consoleURL()
	t.Run("in the console", func(t *testing.T) {
		b := newTab(t)
		must(t, b.Open(url))
		b.awaitText(".roll > a:has(.fill.absent)", "th-012")
		b.awaitText(".feed", "Spike", "th-016")
		b.awaitText(".card", "Backfilled lately", "th-003")
		b.awaitText(".card", "hoist-1", "Severe: ")
		b.assertNoErrors()
	})

	testserver.Eventually(t, "a value out of range", func() bool {
		return slices.ContainsFunc(s.outputRecords(), func(l rig.Line) bool {
			return l.Quality == "UncertainEngineeringUnitsExceeded" && l.Slot.After(started)
		})
	})

	must(t, demo.Process.Signal(os.Interrupt))
	must(t, demo.Wait())
	assertMatches(t, shown.String(), `\d+ readings, \d+ Good`, "is BadNoCommunication", "above 85",
		"Open "+url+`/#token=\w{16,}\n`)
}

func TestTheCoreLinksNoProtocolAndNoDatabaseClient(t *testing.T) {
	foreign := regexp.MustCompile(`(?im)^.*(modbus|goburrow|influx|line-protocol|mongo|pgx|paho|/plugins/(in|out)puts/|/plugins/processors/|rollcall/sim).*$`)
	for program, want := range map[string]bool{"rollcall": false, "rollcall-input-modbus": true,
		"rollcall-output-influxdb": true} {
		deps, err := exec.Command("go", "list", "-deps", "../cmd/"+program).Output()
		must(t, err)
		if found := foreign.FindAllString(string(deps), -1); len(found) > 0 != want {
			t.Errorf("%s links %v", program, found)
		}
	}
}
