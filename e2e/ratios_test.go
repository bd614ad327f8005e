package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestRatiosMultiplyThePickedPointsAndMayChangeAtAReload(t *testing.T) {
	p, err := plant.Start(plant.Config{Blanks: 2})
	must(t, err)
	t.Cleanup(func() { p.Close() })
	meter := p.Devices()[0]
	spare := p.Devices()[1]
	meter.Pin(plant.Holding, 0, 1234, 230)
	s := newSite(t, `[[inputs.modbus]]
name = "meters"
interval = "200ms"
timeout = "1s"
devices_file = "meters.csv"
pick = ["energy"]
points = [
  { name = "volts", register = "holding:1", type = "uint16", ratio = "pt" },
  { name = "energy", register = "holding:0", type = "uint16", scale = 0.01, counter = true, ratio = "ct_pt" },
]
[[processors.rate]]
max_change = 1
`+toFile)
	must(t, s.Write("meters.csv",
		fmt.Sprintf("名称,IP,互感器,启用\nmain,%s,600/5,是\nspare,%s,,否\n", meter.Address, spare.Address)))
	assertMatches(t, s.expect(0, "check").Stdout, `read holding:0 \(function 03\) for energy\n`,
		`scale 0.01 × ratio 120 = 1.2 for energy`, `disabled: spare`)
	assertMatches(t, s.expect(0, "read").Stdout, `main +energy +1480.8 +Good`)

	agent := s.start()
	s.collect(400 * time.Millisecond)
	s.edit("meters.csv", "600/5", "800/5")
	s.reload("Devices: 0 added, 1 changed")
	testserver.Eventually(t, "a value with the new ratio", func() bool {
		return strings.Contains(s.readFile("out.jsonl"), `"energy":1974.4`)
	})

	must(t, agent.Stop())

	for _, l := range s.outputRecords() {
		// The rate check must not take the new ratio for a jump.
		if l.Problems["energy"].Quality == "UncertainSensorNotAccurate" || l.Device != "main" {
			t.Errorf("stored %+v", l)
		}
		energy := l.Values["energy"]
		if l.Quality == "Good" && (len(l.Values) != 1 || fmt.Sprint(energy) != "1480.8" && fmt.Sprint(energy) != "1974.4") {
			t.Errorf("stored %+v", l)
		}
	}
	if spare.Counters().Connections > 0 {
		t.Error("the disabled device was polled")
	}
}

func TestAReportKnowsThePipelinesMetersWithNoAgentRunning(t *testing.T) {
	const input = `[[inputs.modbus]]
interval = "1h"
points = [{ name = "energy", register = "holding:0", type = "uint16", counter = true }]
devices = [{ name = "old", address = "127.0.0.1:1" }, %s]
`
	s := newSite(t, "[agent]\ntimezone = 'UTC'\n"+fmt.Sprintf(input, ""))
	must(t, s.Write("past.csv", "time,device,energy\n2026-01-01T00:00:00Z,old,1\n2026-01-01T01:00:00Z,old,3\n"))
	s.expect(0, "import", "past.csv")
	report := []string{"report", "--from", "2026-01-01", "--to", "2026-01-02", "--json"}

	// An output's secret is not needed.
	must(t, s.Write("rollcall.toml",
		fmt.Sprintf(input, `{ name = "new", address = "127.0.0.1:2" }`)+"[[outputs.file]]\npath = '${NOT_SET}'\n"))
	result := s.Do(report...)
	assertMatches(t, result.Stdout, `"missing":\[{[^}]*"device":"new"`)
	if strings.Contains(result.Stderr, "cannot be loaded") {
		t.Error(result.Stderr)
	}

	s.edit("rollcall.toml", "inputs.modbus", "inputs.absent")
	result = s.Do(report...)
	assertMatches(t, result.Stdout, `"device":"old"`, `"missing":\[\]`)
	assertMatches(t, result.Stderr, `as the agent last ran them.*there is no input "absent"`)
}

func TestATotalStaysRightWhenItsParentsAreDisabledOneByOne(t *testing.T) {
	const pipeline = `[agent]
timezone = "UTC"
[[inputs.modbus]]
interval = "24h"
address = "127.0.0.1:1"
tags = { plant = "a" }
points = [{ name = "energy", register = "holding:0", type = "uint32", counter = true }]
devices = [
  { name = "main", unit_id = 1, enabled = true },
  { name = "mid", unit_id = 2, parent = "main", enabled = true },
  { name = "early", unit_id = 3, parent = "mid" },
  { name = "late", unit_id = 4, parent = "mid" },
]
`
	s := newSite(t, pipeline)
	daily := map[string]int{"main": 100, "mid": 40, "early": 10, "late": 1}
	importDays := func(first, last int, devices ...string) {
		table := "time,device,energy\n"
		for day := first; day <= last; day++ {
			for _, name := range devices {
				table += fmt.Sprintf("2026-05-%02d,%s,%d\n", day, name, day*daily[name])
			}
		}
		must(t, s.Write("past.csv", table))
		s.expect(0, "import", "past.csv")
	}

	importDays(1, 11, "main", "mid", "early")
	s.edit("rollcall.toml", `"main", enabled = true`, `"main", enabled = false`)
	importDays(12, 21, "main", "early")
	s.edit("rollcall.toml", "enabled = true", "enabled = false")
	importDays(22, 31, "early")
	importDays(1, 31, "late")

	for _, c := range []struct{ from, to, total string }{{"01", "11", "1000"}, {"11", "21", "1000"},
		{"21", "31", "110"}, {"01", "31", "2110"}} {
		result := s.Do("report", "--group-by", "plant", "--by", "month", "--from", "2026-05-"+c.from,
			"--to", "2026-05-"+c.to, "--json")
		assertMatches(t, result.Stdout, `"consumption":`+c.total+`,`)
	}
}
