package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// ropePlan describes the rope that most tests inspect.
var ropePlan = ropemodel.Plan{LengthMM: 20_000, SpacingMM: 0.25, Breaks: 5}

// ropeRate is in samples a second, and low enough for the race detector to keep up. `make bench` has the real rate.
const ropeRate = 40_000

// ropeSite has one rope input, and the simulated sensor that sends to it.
type ropeSite struct {
	*site
	sensor *plant.RopeSensor
}

// newRopeSite has a sensor that waits for `stream start`, and an agent that is ready for it.
// The rope is as long as the sensor's run, and the long idle_timeout leaves the end of a run to the test.
func newRopeSite(t *testing.T, c plant.RopeConfig, rest string) (*ropeSite, *rig.Agent) {
	var err error
	c.To, err = testserver.FreeUDP()
	must(t, err)
	c.OnCommand = true
	c.Rate = ropeRate
	c.Rope = ropemodel.Random(3, ropePlan)
	sensor, err := plant.StartRope(c)
	must(t, err)
	t.Cleanup(sensor.Close)
	s := newSite(t, fmt.Sprintf(`[[inputs.rope]]
name = "hoist-1"
listen = %q
sensor = %q
spacing_mm = 0.25
length_mm = %f
idle_timeout = "1m"
reorder_time = "1s"
channels = [{ name = "lf", scale = 100 }, { name = "lma", scale = 0.1 }]
[[processors.flaws]]
%s`, c.To, sensor.Address(), float64(c.Samples)*ropePlan.SpacingMM, rest))

	agent := s.start()
	s.awaitRopeInputs(1)
	return &ropeSite{site: s, sensor: sensor}, agent
}

// finishRun waits for the sensor's n-th run to end, stops it, and waits for its analysis.
func (s *ropeSite) finishRun(n int) rig.Run {
	testserver.Eventually(s.t, "the end of the rope", func() bool { return s.sensor.Counts().Runs == int64(n) })
	s.expect(0, "stream", "stop")
	testserver.Eventually(s.t, "the analysis", func() bool {
		runs := s.runs()
		return len(runs) >= n && runs[n-1].Analyzed
	})
	return s.runs()[n-1]
}

// awaitSamples waits until the input has more than n samples.
func (s *ropeSite) awaitSamples(n int64) {
	testserver.Eventually(s.t, "samples", func() bool { return s.status().Streams[0].Samples > n })
}

// reportSamples is the number of samples of a 20 m rope, one for each millimetre.
const reportSamples = 20_000

// reportRope has three severe flaws, at 5, 12 and 17 m.
func reportRope() ropemodel.Rope {
	rope := ropemodel.Rope{
		SpacingMM: 1, Seed: 1, NoiseSeed: 2, Noise: 40, Drift: 500, DriftLengthMM: 4000,
		Strand: ropemodel.Strand{PeriodMM: 30, Height: 500, Variation: 0.3},
	}
	for _, position := range []float64{5000, 12_000, 17_000} {
		rope.Breaks = append(rope.Breaks, ropemodel.Break{PositionMM: position, LengthMM: 16, Height: 7000, Lobes: 1})
	}
	return rope
}

// hoist is one rope input, and its sensor.
type hoist struct {
	name string
	// settings are added to the input's. Without start = "command", the sensor begins by itself.
	settings string
	config   plant.RopeConfig
}

// hoistSite has an agent with a rope input for each of several hoists.
type hoistSite struct {
	*site
}

// newHoistSite starts an agent that searches each hoist's 20 m rope for both kinds of flaw, and then the sensors.
func newHoistSite(t *testing.T, hoists ...hoist) *hoistSite {
	pipeline := "[[processors.flaws]]\narea = { per_percent = 500, diameter_mm = 40, limits = [{ window = 6, percent = 6 }] }\n"
	for i := range hoists {
		h := &hoists[i]
		address, err := testserver.FreeUDP()
		must(t, err)
		h.config.To = address
		h.config.Rate = ropeRate / 2
		pipeline += fmt.Sprintf("[[inputs.rope]]\nname = %q\nlisten = %q\nspacing_mm = 1\nlength_mm = 20000\nreorder_time = '1s'\n"+
			"channels = [{ name = 'lf' }, { name = 'lma' }]\n%s\n", h.name, address, h.settings)
	}

	s := newSite(t, pipeline)
	s.start()
	testserver.Eventually(t, "the inputs", func() bool {
		streams := s.status().Streams
		for _, stream := range streams {
			if len(stream.Counters) == 0 {
				return false
			}
		}
		return len(streams) == len(hoists)
	})

	for _, h := range hoists {
		if strings.Contains(h.settings, "start = 'command'") {
			s.expect(0, "stream", "start", "--input", h.name)
		}
		sensor, err := plant.StartRope(h.config)
		must(t, err)
		t.Cleanup(sensor.Close)
	}
	return &hoistSite{site: s}
}

// analyzedRuns waits until an input has so many runs, all analyzed.
func (s *hoistSite) analyzedRuns(input string, n int) []rig.Run {
	s.t.Helper()
	var runs []rig.Run
	testserver.Eventually(s.t, fmt.Sprintf("%d analyzed runs of %s", n, input), func() bool {
		runs = slices.DeleteFunc(s.runs(), func(r rig.Run) bool { return r.Input != input || !r.Analyzed })
		return len(runs) >= n
	})
	if len(runs) != n {
		s.t.Fatalf("%s has the runs %+v, want %d", input, runs, n)
	}
	return runs
}
