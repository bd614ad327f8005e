package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestItReadsServersThatOthersWrote(t *testing.T) {
	for name, start := range map[string]func(testing.TB) string{"pymodbus": testserver.Pymodbus,
		"libmodbus": testserver.Libmodbus} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, fmt.Sprintf(`[[inputs.modbus]]
devices = [{ name = "d", address = %q }]
points = [
  { name = "temperature", register = "holding:0", type = "int16", scale = 0.1 },
  { name = "humidity", register = "holding:1", type = "uint16", scale = 0.1 },
  { name = "swapped", register = "holding:12", type = "uint32", order = "CDAB" },
  { name = "big", register = "holding:48", type = "int64" },
  { name = "clock", register = "holding:60", type = "uint32", device_time = "unix" },
  { name = "energy", register = "input:0x48", type = "float32", order = "CDAB" },
  { name = "pump", register = "coil:3" },
  { name = "door", register = "discrete:3" },
]`, start(t)))
			got := s.expect(0, "read", "--json").Stdout
			for _, want := range []string{`"device_time":"2026-01-05T08:00:00Z"`, `"flags":[]`,
				`"values":{"temperature":30.0,"humidity":53.8,"swapped":123456789,"big":-9007199254740993,"clock":1767600000,"energy":12345.6,"pump":true,"door":false}`} {
				if !strings.Contains(got, want) {
					t.Errorf("%s is not in %s", want, got)
				}
			}
		})
	}
}

func TestEachFaultHasOneReadingInEachSlotWithItsQuality(t *testing.T) {
	s, p := newPlantSite(t, plant.Config{Transmitters: 7}, "1s", toFile)
	want := map[string]string{"th-001": "Good"}
	for name, c := range map[string]struct {
		fault   plant.Fault
		quality string
	}{
		"th-002": {plant.Refuse(), "BadNoCommunication"},
		"th-003": {plant.Silent(), "BadTimeout"},
		"th-004": {plant.Delay(400*time.Millisecond, 600*time.Millisecond), "Good"},
		"th-005": {plant.Exception(2), "BadConfigurationError"},
		"th-006": {plant.Exception(4), "BadDeviceFailure"},
		"th-007": {plant.Marker(), "BadSensorFailure"},
	} {
		must(t, p.Device(name).Set(c.fault))
		want[name] = c.quality
	}

	agent := s.start()
	s.collect(5 * time.Second)
	for _, d := range s.status().Devices {
		if d.Quality != want[d.Device] || d.Demoted != (d.Device == "th-002" || d.Device == "th-003") {
			t.Errorf("status has %+v", d)
		}
	}

	must(t, agent.Stop())

	for device, lines := range requireAccounted(t, s.outputRecords(), 7, time.Second) {
		for _, l := range lines {
			_, hasHumidity := l.Values["humidity"]
			if l.Kind != "reading" || l.Quality != want[device] || hasHumidity != (l.Quality == "Good") {
				t.Errorf("%s: %+v", device, l)
			}
			for point, value := range l.Values {
				if !wasMeasured(p.Device(device), point, value, l.Slot, l.CollectedAt) {
					t.Errorf("%s: a wrong %s in %+v", device, point, l)
				}
			}
		}
	}

	// The stop flushed: the file has all that the store has.
	diff := cmp.Diff(requireAccounted(t, s.jsonLines("query"), 7, time.Second),
		requireAccounted(t, s.outputRecords(), 7, time.Second))
	if diff != "" {
		t.Error(diff)
	}
	if n := strings.Count(s.Log(), "th-003"); n != 1 {
		t.Errorf("a device that stays down has %d lines in the log", n)
	}
}

func TestASuspectValueLeavesTheValuesAndKeepsItsReason(t *testing.T) {
	s, p := newPlantSite(t, plant.Config{Transmitters: 2}, "200ms", toFile+`
[[processors.range]]
points = ["temp*"]
max = 85
[[processors.rate]]
points = ["temperature"]
max_change = 2
settle = 1000`)
	for _, d := range p.Devices() {
		d.Pin(plant.Holding, 0, 200, 500)
	}

	s.start()
	s.collect(time.Second)
	p.Device("th-001").Pin(plant.Holding, 0, 1205)
	p.Device("th-002").Pin(plant.Holding, 0, 800)
	for device, want := range map[string]string{"th-001": "UncertainEngineeringUnitsExceeded 120.5 above 85",
		"th-002": "UncertainSensorNotAccurate 80 rose by 60"} {
		testserver.Eventually(t, want, func() bool {
			return slices.ContainsFunc(s.outputRecords(), func(l rig.Line) bool {
				problem := l.Problems["temperature"]
				return l.Device == device && l.Quality == problem.Quality &&
					cmp.Equal(l.Values, map[string]any{"humidity": 50.0}) &&
					strings.HasPrefix(fmt.Sprintln(problem.Quality, problem.Value, problem.Reason), want)
			})
		})
	}
}

func TestCommandsShareTheRunningAgentsOneConnection(t *testing.T) {
	s, p := newPlantSite(t, plant.Config{
		Transmitters: 4,
		Units:        4,
		Delay:        10 * time.Millisecond,
	}, "500ms", "[[outputs.file]]\npath = '-'\n")

	agent := s.start()
	s.collect(time.Second)
	if lines := s.jsonLines("read", "--device", "th-00[23]"); len(lines) != 2 || lines[0].Device != "th-002" {
		t.Errorf("read %+v", lines)
	}
	if second := s.expect(1, "run"); !strings.Contains(second.Stderr, "another agent is running") {
		t.Errorf("a second agent said %q", second.Stderr)
	}

	must(t, agent.Stop())
	if c := p.Device("th-001").Counters(); c.Connections != 1 || c.LinkPeak != 1 {
		t.Errorf("the gateway saw %+v", c)
	}
	printed, err := s.File("stdout")
	must(t, err)
	requireAccounted(t, printed, 4, 500*time.Millisecond)
}
