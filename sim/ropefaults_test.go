package sim

import (
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// shortRope is 20 m long, with a sample for each mm and 1,000 samples a second.
const shortRope = "--devices 0 --rope 20 --rope-spacing 1 --rope-rate 1000 "

// plannedRun returns what the sensor is told to do in a run, counted from 0.
func plannedRun(t *testing.T, args string, run int) (ropemodel.Rope, plant.RopeFaults) {
	t.Helper()
	o, err := parse(strings.Fields(args), io.Discard)
	must(t, err)
	c := o.rope.config
	return c.Change(run, c.Rope), c.ChangeFaults(run, c.Faults)
}

func TestPlacesOfFaultsAreTrueOnes(t *testing.T) {
	halt := func(sample int64) []plant.Halt { return []plant.Halt{{AtSample: sample, Duration: time.Minute}} }
	for args, want := range map[string]plant.RopeFaults{
		"halt=1m@5,damage-from=11,die=12.5":                  {Halts: halt(5000), DamageFrom: 11_000, DiesAt: 12_500},
		"halt=1m@5,reversed":                                 {Halts: halt(15_000)},
		"halt=1m@5 --rope-spacing -1":                        {Halts: halt(15_000)},
		"halt=1m@5,reversed --rope-spacing -1":               {Halts: halt(5000)},
		"halt=1m@5,offset=0.3":                               {Halts: halt(4700), ExtraSamples: -300},
		"halt=1m@5,offset=-0.3,reversed":                     {Halts: halt(15_300), ExtraSamples: 300},
		"halt=1m@5,slip=0.25":                                {Halts: halt(4000), ExtraSamples: -4000},
		"halt=1m@5,die=12,standstill=2s@10,standstill=1s@3":  {Halts: halt(6000), DiesAt: 15_000, ExtraSamples: 3000},
		"die=12,standstill=2s@10,standstill=1s@10,slip=-0.5": {DiesAt: 27_000, ExtraSamples: 23_000},
	} {
		want.Seed = 1
		rope, faults := plannedRun(t, shortRope+"--rope-faults "+args, 0)
		if !reflect.DeepEqual(faults, want) {
			t.Errorf("%s: got %+v, want %+v", args, faults, want)
		}
		if end := rope.Position(20_000 + faults.ExtraSamples); end != 0 && end != 20_000 {
			t.Errorf("%s: the pass ends at %v mm, which is no end of the rope", args, end)
		}
	}
}

func TestEachStandstillIsAtItsPlace(t *testing.T) {
	rope, _ := plannedRun(t, shortRope+"--rope-faults standstill=2s@10,standstill=1s@3,standstill=1s@10", 0)
	for sample, want := range map[int64]float64{3000: 3000, 4000: 3000, 4001: 3001, 11_000: 10_000, 14_000: 10_000, 14_001: 10_001} {
		if got := rope.Position(sample); got != want {
			t.Errorf("sample %d is at %v mm, want %v", sample, got, want)
		}
	}
}

func TestChannelFaultsAreRead(t *testing.T) {
	rope, _ := plannedRun(t, shortRope+"--rope-faults dead=lf,stuck=lma@5..12,saturated=lf@..2,weak=lma:0.1@15..,lifted=lf:0", 0)
	far := math.Inf(1)
	want := []ropemodel.ChannelFault{
		{Channel: 0, Kind: ropemodel.Dead, FromMM: -far, ToMM: far},
		{Channel: 1, Kind: ropemodel.Stuck, FromMM: 5000, ToMM: 12_000},
		{Channel: 0, Kind: ropemodel.Saturated, FromMM: -far, ToMM: 2000},
		{Channel: 1, Kind: ropemodel.Weak, FromMM: 15_000, ToMM: far, Gain: 0.1},
		{Channel: 0, Kind: ropemodel.Lifted, FromMM: -far, ToMM: far},
	}
	if !slices.Equal(rope.Faults, want) {
		t.Errorf("got %+v, want %+v", rope.Faults, want)
	}
}

func TestOnlySomeRunsHaveTheFaults(t *testing.T) {
	const args = shortRope + "--rope-faults-every 2 --rope-faults reversed,dead=lf,drop=0.1,first-index=7"
	for run, want := range []bool{false, true, false, true} {
		rope, faults := plannedRun(t, args, run)
		got := []bool{rope.SpacingMM < 0, len(rope.Faults) > 0, faults.Drop > 0}
		if slices.Contains(got, !want) || faults.FirstIndex != 7 {
			t.Errorf("run %d has %+v and %+v", run, rope, faults)
		}
	}
}

func TestTheDemoLosesFramesInEveryFourthRun(t *testing.T) {
	for run := range 8 {
		_, faults := plannedRun(t, "--demo --dir unused", run)
		if want := run == 3 || run == 7; (faults.Drop > 0) != want {
			t.Errorf("run %d has %+v", run, faults)
		}
	}
}

func TestPlantedFlawsAreListedAtTheirTruePlaces(t *testing.T) {
	const args = shortRope + "--rope-start command --verbose --rope-faults reversed,slip=0.01,offset=0.3"
	sound, _ := plannedRun(t, shortRope, 0)
	faulty, _ := plannedRun(t, args, 0)
	if len(sound.Breaks) != 10 || !slices.Equal(faulty.Breaks, sound.Breaks) {
		t.Fatalf("the breaks %v became %v", sound.Breaks, faulty.Breaks)
	}
	_, _, log := runBriefly(t, strings.Fields(args)...)
	for _, b := range sound.Breaks {
		if want := fmt.Sprintf("true_position_mm=%.0f ", b.PositionMM); !strings.Contains(log, want) {
			t.Errorf("%q is not in %s", want, log)
		}
	}
}

func TestThePipelineDescribesTheEncoder(t *testing.T) {
	o, err := parse(strings.Fields(shortRope+"--rope-encoder --rope-faults first-index=7"), io.Discard)
	must(t, err)
	var pipeline struct {
		Inputs struct {
			Rope []struct{ Frame map[string]float64 }
		}
	}
	_, err = toml.Decode(o.rope.tables(), &pipeline)
	must(t, err)
	want := map[string]float64{"first_index": 7, "position_at": 9, "position_size": 4, "position_mm": 0.01, "samples_at": 13}
	if got := pipeline.Inputs.Rope[0].Frame; !maps.Equal(got, want) || !o.rope.config.Encoder {
		t.Errorf("the frame's settings are %v, want %v", got, want)
	}
}

func TestBadRopeFaultsAreExplained(t *testing.T) {
	for fault, want := range map[string]string{
		"halt=10s":                     "a time and a place",
		"halt=10@5":                    "such as 10s",
		"standstill=-1s@5":             "more than 0",
		"halt=1s@5m":                   "not a number of metres",
		"halt=1s@20":                   "from 0 to 20 m",
		"die=0":                        "from 0 to 20 m",
		"die=19.5,offset=1,reversed":   "from 19 to 0 m",
		"damage-from=NaN":              "not a number of metres",
		"dead":                         "lf or lma",
		"dead=lf:0.1":                  "only weak and lifted",
		"weak=lf":                      "such as lf:0.1",
		"lifted=lma:2":                 "from 0 to 1",
		"stuck=lf@5":                   "such as 5..12",
		"stuck=lf@12..5":               "lesser end",
		"stuck=lf@x..5":                "not a number of metres",
		"stuck=lf@5000..":              "not on the rope",
		"slip=1":                       "0.01 for 1 %",
		"offset=300":                   "shorter than the rope",
		"offset=-300":                  "shorter than the rope",
		"reversed=no":                  "takes no value",
		"drop=0 --rope-faults-every 0": "at least 1",
	} {
		status, _, stderr := runBriefly(t, strings.Fields(shortRope+"--rope-faults "+fault)...)
		if status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, %q; want 2 and %q", fault, status, stderr, want)
		}
	}
}
