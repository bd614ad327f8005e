package sim

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestTheFactorysMainMeterCountsTheOthersAndALoss(t *testing.T) {
	dir := t.TempDir()
	since, err := writeFactoryPast(dir, time.Date(2027, 1, 1, 0, 5, 0, 0, plant.FactoryZone))
	must(t, err)
	if got := since.Format(time.DateTime); got != "2026-12-01 00:00:00" {
		t.Errorf("the past begins at %s", got)
	}
	first := map[string]float64{}
	last := map[string]float64{}
	for _, row := range readList(t, dir, "past-energy.csv")[1:] {
		value, err := strconv.ParseFloat(row[2], 64)
		must(t, err)
		if value < last[row[1]] {
			t.Fatalf("the counter falls at %q", row)
		}
		if first[row[1]] == 0 {
			first[row[1]] = value
		}
		last[row[1]] = value
	}
	first[exchangedMeter] += exchangeJump
	var subMeters float64
	for name, ratio := range map[string]float64{"press-1": 80, "press-2": 60, "paint": 80, "assembly": 30, "compressor": 40} {
		subMeters += (last[name] - first[name]) * ratio
	}
	if main := (last["main"] - first["main"]) * 1000; subMeters < 100_000 || math.Abs(main-1.025*subMeters) > 2 {
		t.Errorf("the main meter counts %v, and its sub-meters %v", main, subMeters)
	}
	note, err := os.ReadFile(filepath.Join(dir, "past-exchange.txt"))
	must(t, err)
	if !strings.Contains(string(note), "press-2 was exchanged at 2026-12-12 10:20") || strings.Contains(string(note), "%!") {
		t.Errorf("the note is %s", note)
	}
}

func TestTheFactoryTakesNoOtherDevices(t *testing.T) {
	status, _, stderr := runBriefly(t, "--factory", t.TempDir(), "--meters", "3")
	if status != 2 || !strings.Contains(stderr, "has its own plant") {
		t.Errorf("status %d: %s", status, stderr)
	}
}
