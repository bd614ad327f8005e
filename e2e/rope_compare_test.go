package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

var (
	comparedRopes = flag.Int("compared-ropes", 8, "the ropes of TestRunsAreAlignedBeforeTheyAreCompared")
	comparedSeed  = flag.Uint64("compared-seed", 1, "the seed of the first of them")
)

const comparedLengthMM = 20_000

// wornRope is a rope with six breaks on an input of its own. Before its second
// pass, one break triples in length and a seventh appears.
type wornRope struct {
	input, address string
	passes         [2]ropemodel.Rope
	widened, added float64 // the true positions of the two changes, in mm
}

func newWornRope(t *testing.T, seed uint64) wornRope {
	address, err := testserver.FreeUDP()
	must(t, err)
	rng := rand.New(rand.NewPCG(seed, 3))
	within := func(limit float64) float64 { return limit * (2*rng.Float64() - 1) }
	first := ropemodel.Random(seed, ropemodel.Plan{LengthMM: comparedLengthMM, SpacingMM: 0.5, Breaks: 6})
	first.Slip = within(0.01)
	first.Breaks[2].LengthMM = 16

	second := first
	second.NoiseSeed++
	second.Slip = within(0.01)
	added := first.Breaks[0]
	added.PositionMM = (first.Breaks[3].PositionMM + first.Breaks[4].PositionMM) / 2
	second.Breaks = append(slices.Clone(first.Breaks), added)
	second.Breaks[2].LengthMM = 47
	if seed%2 == 0 {
		second = second.Reversed(comparedLengthMM)
	}

	second = second.Offset(within(300))
	return wornRope{
		input:   fmt.Sprint("rope-", seed),
		address: address,
		passes:  [2]ropemodel.Rope{first, second},
		widened: first.Breaks[2].PositionMM,
		added:   added.PositionMM,
	}
}

// onFirstAxis returns where the first pass records a true place.
func (r wornRope) onFirstAxis(mm float64) float64 { return mm / (1 + r.passes[0].Slip) }

// changeAt returns what a comparison should say of the flaw at a position.
func (r wornRope) changeAt(position float64) string {
	switch {
	case math.Abs(position-r.onFirstAxis(r.added)) < 25:
		return "new"
	case math.Abs(position-r.onFirstAxis(r.widened)) < 25:
		return "grew"
	}
	return "same"
}

// wornRopeSite has an agent with an input for each rope.
type wornRopeSite struct {
	*site
	ropes []wornRope
}

// passAll sends one pass of every rope, and waits until each is analyzed.
func (s *wornRopeSite) passAll(pass int) {
	var sensors []*plant.RopeSensor
	for i, r := range s.ropes {
		delay := time.Duration(i) * 40 * time.Millisecond
		sensor, err := plant.StartRope(plant.RopeConfig{
			To:      r.address,
			Rope:    r.passes[pass],
			Samples: 2 * comparedLengthMM,
			Rate:    ropeRate,
			Delay:   delay,
		})
		must(s.t, err)
		defer sensor.Close()
		sensors = append(sensors, sensor)
	}

	for _, sensor := range sensors {
		must(s.t, sensor.Wait(s.t.Context()))
	}
	testserver.Eventually(s.t, "every analysis", func() bool {
		analyzed := 0
		for _, run := range s.runs() {
			if run.Analyzed {
				analyzed++
			}
		}
		return analyzed == (pass+1)*len(s.ropes)
	})
}

// checkRoutesMatchCommands checks that the API's comparison and growth are those that the commands print.
func (s *wornRopeSite) checkRoutesMatchCommands(input string) {
	compared := s.expect(1, "stream", "compare", "--input", input, "--json").Stdout
	var runs struct{ Before, After string }
	must(s.t, json.Unmarshal([]byte(compared), &runs))
	for route, printed := range map[string]string{
		"compare?before=" + runs.Before + "&after=" + runs.After: compared,
		"growth?run=" + runs.After: s.expect(0, "stream", "growth", "--input", input,
			"--json").Stdout,
	} {
		response, err := http.Get(strings.TrimSuffix(s.consoleURL(), "/") + "/api/v1/stream/" + route + "&input=" + input)
		must(s.t, err)
		var got, want map[string]any
		err = json.NewDecoder(response.Body).Decode(&got)
		must(s.t, response.Body.Close())
		must(s.t, err)
		must(s.t, json.Unmarshal([]byte(printed), &want))
		if diff := cmp.Diff(want, got); diff != "" {
			s.t.Errorf("stream/%s differs from the command:\n%s", route, diff)
		}
	}
}

// ropeComparison is what `stream compare --json` prints.
type ropeComparison struct {
	Alignment struct {
		Method, Text string
		Reversed     bool
	}
	Flaws []struct {
		Change        string
		Before, After struct {
			Position float64 `json:"position_mm"`
			Recorded float64 `json:"recorded_mm"`
			Width    float64 `json:"width_mm"`
			Peak     float64
		}
	}
}

func TestRunsAreAlignedBeforeTheyAreCompared(t *testing.T) {
	var ropes []wornRope
	var pipeline strings.Builder
	for i := range *comparedRopes {
		r := newWornRope(t, *comparedSeed+uint64(i))
		ropes = append(ropes, r)
		fmt.Fprintf(&pipeline, `[[inputs.rope]]
name = %q
listen = %q
spacing_mm = 0.5
length_mm = %d
idle_timeout = '1s'
buffer = '500kB'
`,
			r.input, r.address, comparedLengthMM)
	}

	s := &wornRopeSite{site: newSite(t, pipeline.String()+"[[processors.flaws]]\n"), ropes: ropes}
	agent := s.start()
	s.awaitRopeInputs(len(ropes))
	s.passAll(0)
	s.passAll(1)
	s.checkRoutesMatchCommands(ropes[0].input)
	must(t, agent.Stop())

	tally := map[string]int{}
	var worstMiss float64
	for _, r := range ropes {
		var comparison ropeComparison
		result := s.expect(1, "stream", "compare", "--input", r.input, "--json")
		must(t, json.Unmarshal([]byte(result.Stdout), &comparison))
		tally["aligned by "+comparison.Alignment.Method]++
		if len(comparison.Flaws) != 7 || comparison.Alignment.Reversed != (r.passes[1].SpacingMM < 0) {
			t.Errorf("%s: %+v", r.input, comparison)
			continue
		}
		for _, f := range comparison.Flaws {
			want := r.changeAt(f.After.Position)
			tally[want+" as "+f.Change]++
			miss := math.Abs(f.After.Position - r.onFirstAxis(r.passes[1].Position(int64(2*f.After.Recorded))))
			worstMiss = max(worstMiss, miss)
			if f.Change != want || miss > 10 {
				t.Errorf("%s: %+v is off by %.0f mm, and should be %q. %s", r.input, f, miss, want,
					comparison.Alignment.Text)
			}
		}
	}

	t.Logf("%v; the worst place is off by %.1f mm", tally, worstMiss)
	if tally["aligned by signal"] == 0 {
		t.Error("no pair was aligned by its signal")
	}

	text := s.expect(1, "stream", "compare", "--input", ropes[0].input).Stdout
	assertMatches(t, text, "^rope-.*: 1 new, 1 grew, 5 the same", "Aligned by the .*shifted by .* of slip", "WIDTH BEFORE")
	t.Log("\n" + text)
	text = s.expect(0, "stream", "growth", "--input", ropes[0].input).Stdout
	assertMatches(t, text, "^rope-.*, over 2 runs: 1 new, 1 grew, 5 the same", "new .* not found\n")
	t.Log("\n" + text)
}
