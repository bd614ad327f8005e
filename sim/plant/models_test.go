package plant

import (
	"math"
	"testing"
	"time"
)

func TestValuesDependOnSeedNameAndSecondAlone(t *testing.T) {
	series := func(c Config, name string, offset time.Duration) (values [20]float64) {
		d := start(t, c).Device(name)
		for i := range values {
			values[i] = d.Value("humidity", testTime.Add(time.Duration(i)*time.Minute+offset))
		}
		return values
	}
	want := series(Config{Transmitters: 2, Seed: 1}, "th-002", 0)
	if got := series(Config{Transmitters: 5, Meters: 1, Units: 3, Seed: 1}, "th-002", 999*time.Millisecond); got != want {
		t.Errorf("in another plant, later in the second: got %v, want %v", got, want)
	}
	if series(Config{Transmitters: 2, Seed: 2}, "th-002", 0) == want {
		t.Error("another seed gives the same values")
	}
	if series(Config{Transmitters: 2, Seed: 1}, "th-001", 0) == want {
		t.Error("another device gives the same values")
	}
}

func TestSignalsAreBelievable(t *testing.T) {
	p := start(t, Config{Transmitters: 20, Meters: 20, Units: 40})
	for _, tt := range []struct {
		model           *Model
		point           string
		low, high, step float64
	}{
		{Transmitter, "temperature", 17, 27, 0.25},
		{Transmitter, "humidity", 36, 64, 0.55},
		{Transmitter, "dew_point", 2, 20, 0.45},
		{Transmitter, "signal", -80, -45, 3},
		{Transmitter, "fan", 0, 1, 1},
		{Transmitter, "door", 0, 1, 1},
		{Meter, "voltage_l2", 225, 235, 0.7},
		{Meter, "current_l1", 4, 32, 0.3},
		{Meter, "frequency", 49.9, 50.1, 0.02},
	} {
		for _, d := range p.DevicesOf(tt.model) {
			last := d.Value(tt.point, testTime)
			moved := false
			for i := range 1500 {
				v := d.Value(tt.point, testTime.Add(time.Duration(i)*time.Second))
				if v < tt.low || v > tt.high || math.Abs(v-last) > tt.step {
					t.Fatalf("%s %s goes from %v to %v", d.Name, tt.point, last, v)
				}
				moved = moved || v != last
				last = v
			}
			if !moved {
				t.Errorf("%s %s never changes", d.Name, tt.point)
			}
		}
	}
}

func TestEnergyIsTheSumOfPowerAndNeverFalls(t *testing.T) {
	d := start(t, Config{Meters: 1}).Device("em-001")
	first := d.Value("energy", testTime)
	last := first
	used := 0.0
	for i := range 4000 {
		at := testTime.Add(time.Duration(i+1) * time.Second)
		energy := d.Value("energy", at)
		if energy < last {
			t.Fatalf("the counter falls from %v to %v", last, energy)
		}
		last = energy
		used += d.Value("power", at) / 3.6e6
	}
	if math.Abs(last-first-used) > 0.02 {
		t.Errorf("the counter rose by %v kWh, and the power adds up to %v", last-first, used)
	}
}

func TestValueFollowsPins(t *testing.T) {
	d := start(t, Config{Transmitters: 1}).Device("th-001")
	before := d.Value("temperature", testTime)
	d.Pin(Holding, 0, 0xFF25)
	if got := d.Value("temperature", testTime); got != -21.9 {
		t.Errorf("pinned: got %v, want -21.9", got)
	}
	d.Unpin()
	if got := d.Value("temperature", testTime); got != before {
		t.Errorf("unpinned: got %v, want %v", got, before)
	}
}
