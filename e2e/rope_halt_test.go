package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

func TestAHaltInMidPassLeavesOneCompleteRun(t *testing.T) {
	t.Parallel()
	const (
		haltAtMM = 10_000
		halt     = 4 * time.Second // twice the silence that ends a whole pass
		encoder  = "[inputs.rope.frame]\nposition_at = 9\nposition_size = 4\nposition_mm = 0.01\nsamples_at = 13"
	)
	tests := []struct {
		name, settings   string
		command, sending bool
	}{
		{name: "silent"},
		{name: "silent, by command", settings: "start = 'command'", command: true},
		{name: "sending, with an encoder", settings: encoder, sending: true},
	}

	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			address, err := testserver.FreeUDP()
			must(t, err)
			s := newSite(t, fmt.Sprintf(`[[processors.flaws]]
[[inputs.rope]]
listen = %q
spacing_mm = %v
length_mm = %v
%s`,
				address, ropePlan.SpacingMM, ropePlan.LengthMM, test.settings))
			s.start()
			s.awaitRopeInputs(1)
			if test.command {
				s.expect(0, "stream", "start")
			}

			config := plant.RopeConfig{
				To:      address,
				Rope:    ropemodel.Random(3, ropePlan),
				Samples: ropePlan.Samples(),
				Rate:    ropeRate,
			}
			config.Rope.Breaks[2].PositionMM = 12_000
			haltAt := int64(haltAtMM / ropePlan.SpacingMM)
			if test.sending {
				standing := int64(halt.Seconds() * ropeRate)
				config.Encoder = true
				config.Rope.Standstills = []ropemodel.Standstill{{AtSample: haltAt, Samples: standing}}
				config.Samples += standing
			} else {
				config.Faults.Halts = []plant.Halt{{AtSample: haltAt, Duration: halt}}
			}
			sensor, err := plant.StartRope(config)
			must(t, err)
			t.Cleanup(sensor.Close)
			must(t, sensor.Wait(t.Context()))
			testserver.Eventually(t, "the run to end by itself and be analyzed", func() bool {
				runs := s.runs()
				return len(runs) > 0 && runs[len(runs)-1].Analyzed
			})

			runs := s.runs()
			if len(runs) != 1 || !runs[0].Complete || runs[0].Samples != ropePlan.Samples() || runs[0].Lost != 0 {
				t.Errorf("the runs are %+v", runs)
			}
			checkHaltAndFlaws(t, s, config, haltAtMM)
		})
	}
}

// checkHaltAndFlaws checks that the run shows the one halt and every planted flaw at its true place.
func checkHaltAndFlaws(t *testing.T, s *site, config plant.RopeConfig, haltAtMM float64) {
	type place struct {
		MM float64 `json:"position_mm"`
	}
	var run struct{ Flaws, Halts []place }
	result := s.expect(0, "stream", "show", "--json")
	must(t, json.Unmarshal([]byte(result.Stdout), &run))
	// The last frame before a halt can still be waiting for the encoder's next count.
	const frameMM = 90
	if len(run.Halts) != 1 || math.Abs(run.Halts[0].MM-haltAtMM) > frameMM {
		t.Errorf("the halts are at %v, want one at %v mm", run.Halts, haltAtMM)
	}
	if len(run.Flaws) != len(config.Rope.Breaks) {
		t.Fatalf("the flaws are at %v, and the rope has %+v", run.Flaws, config.Rope.Breaks)
	}
	for i, planted := range config.Rope.Breaks {
		if math.Abs(run.Flaws[i].MM-planted.PositionMM) > 10 {
			t.Errorf("the flaw at %v mm is placed at %v mm", planted.PositionMM, run.Flaws[i].MM)
		}
	}
}

func TestAnInterruptedRunTellsOfDamagedFramesAtItsEnd(t *testing.T) {
	t.Parallel()
	address, err := testserver.FreeUDP()
	must(t, err)
	s := newSite(t, fmt.Sprintf("[[inputs.rope]]\nlisten = %q\nspacing_mm = 1\nlength_mm = 3600", address))

	agent := s.start()
	s.awaitRopeInputs(1)
	rope := ropemodel.Random(1, ropemodel.Plan{LengthMM: 3600, SpacingMM: 1})
	sensor, err := plant.StartRope(plant.RopeConfig{
		To:      address,
		Rope:    rope,
		Samples: 3600,
		Faults:  plant.RopeFaults{DamageFrom: 1800},
	})
	must(t, err)
	t.Cleanup(sensor.Close)
	testserver.Eventually(t, "the damaged frames", func() bool { return s.status().Streams[0].Counters["bad_frames"] == 5 })
	must(t, agent.Stop())

	const want = "the agent stopped: its end may be missing, as damaged or dropped datagrams (5) followed its last frame"
	if shown := s.expect(0, "stream", "show", "--json").Stdout; !strings.Contains(shown, want) {
		t.Errorf("%q is not in %s", want, shown)
	}
}
