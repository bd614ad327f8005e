package modbus

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func pinFloats(d *plant.Device, table plant.Table, first uint16, values ...float32) {
	for i, v := range values {
		bits := math.Float32bits(v)
		d.Pin(table, first+2*uint16(i), uint16(bits>>16), uint16(bits))
	}
}

// expectNotGood polls once, and wants these points and no others to have no value.
func expectNotGood(t *testing.T, d *device, want string) {
	t.Helper()
	r := &sdk.Reading{Values: make([]sdk.Value, len(d.layout.described))}
	if err := d.Read(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	var names []string
	for i, v := range r.Values {
		if v.IsZero() {
			names = append(names, d.layout.described[i].Name)
		}
	}
	if got := strings.Join(names, " "); got != want || len(r.Problems) != len(names) {
		t.Errorf("got no value for %q, want %q; the problems are %v", got, want, r.Problems)
	}
}

func TestAnSDM630GivesNoGoodZeroForWhatItsWiringLacks(t *testing.T) {
	for _, tc := range []struct {
		name       string
		systemType float32 // 0 leaves the register out
		volts      []float32
		notGood    string
	}{
		{"three wires", 2, []float32{0, 0, 0}, "voltage_l1 voltage_l2 voltage_l3"},
		{"one phase", 1, []float32{230, 0, 0}, "voltage_l2 voltage_l3 current_l2 current_l3"},
		{"four wires, with a dead phase", 3, []float32{230, 0, 231}, ""},
		{"a meter that does not tell", 0, []float32{0, 0, 0}, "voltage_l1 voltage_l2 voltage_l3"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			withSimulation(t, plant.Config{Meters: 1}, func(t *testing.T, s *simulation) {
				meter := s.Devices()[0]
				pinFloats(meter, plant.Input, 0, append(tc.volts, 0, 0, 0)...)
				if tc.systemType != 0 {
					pinFloats(meter, plant.Holding, 0x0A, tc.systemType)
				}
				d := s.device(t, `"profile":"eastron-sdm630"`)
				expectNotGood(t, d, tc.notGood)
				s.ResetCounters()
				expectNotGood(t, d, tc.notGood)
				if n := meter.Counters().Requests; n != len(d.requests) {
					t.Errorf("the second poll takes %d requests, want %d", n, len(d.requests))
				}

				pinFloats(meter, plant.Holding, 0x0A, 3)
				time.Sleep(time.Hour)
				expectNotGood(t, d, "")
			})
		})
	}
}

func TestAPointOfThePipelineIsNotTheProfiles(t *testing.T) {
	withSimulation(t, plant.Config{Meters: 1}, func(t *testing.T, s *simulation) {
		pinFloats(s.Devices()[0], plant.Input, 0, 0, 0)
		d := s.device(t, `"profile":"eastron-sdm630"`, `"points":[{"name":"voltage_l1","register":"input:0","type":"float32"}]`)
		expectNotGood(t, d, "voltage_l2")
	})
}

func TestAnIEM3000GivesNoGoodZeroOrMarkerForWhatItLacks(t *testing.T) {
	for _, tc := range []struct {
		model         string
		export        uint16 // its highest word
		phases, wires uint16
		volts         float32
		notGood       string
	}{
		{"iEM3155", 0, 3, 4, 0, ""},
		{"iEM3150", 0, 3, 4, 230, "energy_export"},
		{"iEM3250", 0x8000, 3, 4, 230, "energy_export"},
		{"iEM3350", 0, 3, 3, 0, "voltage_l1 voltage_l2 voltage_l3 energy_export"},
		{"iEM3255", 0, 1, 2, 0, "voltage_l2 voltage_l3 current_l2 current_l3"},
		{"", 0, 3, 4, 230, "energy_export"},
	} {
		t.Run(tc.model, func(t *testing.T) {
			withSimulation(t, plant.Config{Blanks: 1}, func(t *testing.T, s *simulation) {
				meter := s.Devices()[0]
				model := make([]byte, 40)
				copy(model, tc.model)
				for i := range uint16(20) {
					meter.Pin(plant.Holding, 49+i, binary.BigEndian.Uint16(model[2*i:]))
				}
				meter.Pin(plant.Holding, 2013, tc.phases, tc.wires)
				pinFloats(meter, plant.Holding, 0xBB7, 0, 0, 0)
				pinFloats(meter, plant.Holding, 0xBD3, tc.volts, tc.volts, tc.volts)
				pinFloats(meter, plant.Holding, 0xBF3, 0)
				pinFloats(meter, plant.Holding, 0xC25, 50)
				meter.Pin(plant.Holding, 0xC83, 0, 0, 0, 500, tc.export, 0, 0, 0)
				expectNotGood(t, s.device(t, `"profile":"schneider-iem3000"`), tc.notGood)
			})
		})
	}
}
