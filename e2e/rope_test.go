package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// The rate is one that the race detector keeps up with. `make bench` has the real one.
var ropePlan = ropemodel.Plan{LengthMM: 20_000, SpacingMM: 0.25, Breaks: 5}

const ropeRate = 40_000

// newRopeSite has a sensor that waits for `stream start`, and an agent that is ready for it.
// The rope is as long as the sensor's run, and the long idle_timeout leaves the end of a run to the test.
func newRopeSite(t *testing.T, c plant.RopeConfig, rest string) (*site, *plant.RopeSensor, *rig.Agent) {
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
	return s, sensor, agent
}

// awaitRopeInputs waits until so many inputs listen, which they show by their counters.
func (s *site) awaitRopeInputs(count int) {
	s.t.Helper()
	testserver.Eventually(s.t, "every rope input", func() bool {
		listening := 0
		for _, in := range s.status().Streams {
			if len(in.Counters) > 0 {
				listening++
			}
		}
		return listening >= count
	})
}

func (s *site) runs() []rig.Run {
	s.t.Helper()
	runs, err := s.Runs()
	must(s.t, err)
	return runs
}

// finish waits for the sensor's n-th run to end, stops it, and waits for its analysis.
func (s *site) finish(sensor *plant.RopeSensor, n int) rig.Run {
	testserver.Eventually(s.t, "the end of the rope", func() bool { return sensor.Counts().Runs == int64(n) })
	s.expect(0, "stream", "stop")
	testserver.Eventually(s.t, "the analysis", func() bool {
		runs := s.runs()
		return len(runs) >= n && runs[n-1].Analyzed
	})
	return s.runs()[n-1]
}

func (s *site) samplesPast(n int64) {
	testserver.Eventually(s.t, "samples", func() bool { return s.status().Streams[0].Samples > n })
}

func TestEverySampleIsStoredAtItsDistanceOrCountedAsLostThoughMongoDBStops(t *testing.T) {
	db := testserver.Mongo(t)
	faults := plant.RopeFaults{Seed: 1, Drop: 0.02, Damage: 0.02, Repeat: 0.02, Reorder: 0.03, Garbage: 0.02}
	s, sensor, agent := newRopeSite(t, plant.RopeConfig{Samples: 3 * ropePlan.Samples(), Faults: faults}, fmt.Sprintf("[[outputs.mongodb]]\nuri = %q\ndatabase = 'plant'\n", db.URI))
	s.expect(0, "stream", "start", "--start-mm", "100")
	testserver.Eventually(t, "the first block", func() bool { return s.status().Outputs[0].Delivered > 2 })
	db.Stop()
	run := s.finish(sensor, 1)
	sent := sensor.Counts()
	if run.Samples+run.Lost != sent.Samples || run.Lost != sent.LostSamples || run.Lost == 0 || run.BadFrames != sent.Damaged+sent.Garbage {
		t.Errorf("the run is %+v, and the sensor sent %+v", run, sent)
	}
	db.Start()
	testserver.Eventually(t, "the backlog", func() bool { return s.status().Outputs[0].Backlog == 0 })
	contains(t, s.expect(0, "replay", "--output", "mongodb").Stdout, `stored \d+ records`)
	must(t, agent.Stop())

	raw := make([]int16, 2*sent.Samples)
	sensor.Fill(0, 0, raw)
	right := func(sample int64, row []float64) bool {
		return slices.Equal(row, []float64{float64(raw[2*sample]) * 100, float64(raw[2*sample+1]) / 10, 100 + float64(sample)/4})
	}
	plantDB := db.Client().Database("plant")
	if n, err := rig.SamplesIn(t.Context(), plantDB, run.Run); err != nil || n != run.Samples {
		t.Errorf("MongoDB has %d samples of %d: %v", n, run.Samples, err)
	}
	var blocks []struct {
		First int64 `bson:"first_sample"`
		Data  [][]float64
	}
	cursor, err := plantDB.Collection("blocks").Find(t.Context(), bson.M{})
	must(t, err)
	must(t, cursor.All(t.Context(), &blocks))
	for _, b := range blocks {
		for i, row := range b.Data {
			if !right(b.First+int64(i), row) {
				t.Fatalf("in MongoDB, sample %d is %v", b.First+int64(i), row)
			}
		}
	}
	if n, err := plantDB.Collection("events").CountDocuments(t.Context(), bson.M{"type": "hole"}); err != nil || n != run.Holes {
		t.Errorf("MongoDB has %d holes of %d: %v", n, run.Holes, err)
	}

	rows, err := csv.NewReader(strings.NewReader(s.expect(0, "stream", "export").Stdout)).ReadAll()
	must(t, err)
	if int64(len(rows)) != 1+run.Samples || strings.Join(rows[0], ",") != "distance_mm,lf,lma,status,sample" {
		t.Fatalf("exported %d rows under %v", len(rows), rows[0])
	}
	for _, row := range rows[1:] {
		var n [5]float64
		for i, cell := range row {
			n[i], err = strconv.ParseFloat(cell, 64)
			must(t, err)
		}
		if !right(int64(n[4]), []float64{n[1], n[2], n[0]}) {
			t.Fatalf("exported %v", row)
		}
	}
	contains(t, s.expect(0, "stream", "export", "--from-mm", "100.25", "--to-mm", "100.5").Stdout, `^[a-z_,]+\n100.25,.*,1\n100.5,.*,2\n$`)
	contains(t, s.expect(2, "stream", "export", "--to-mm", "5").Stderr, "no sample lies there")
}

func TestAKillInMidRunLeavesAReadableRunWithAHole(t *testing.T) {
	s, sensor, agent := newRopeSite(t, plant.RopeConfig{Samples: 1 << 30}, toFile)
	s.expect(0, "stream", "start", "--start-mm", "9000000", "--spacing-mm", "-0.5")
	s.samplesPast(ropeRate)
	agent.Kill()
	if run := s.runs()[0]; run.Samples < ropeRate || run.Analyzed {
		t.Errorf("with no agent, the run is %+v", run)
	}
	agent = s.start()
	testserver.Eventually(t, "the rest of the rope", func() bool { return len(s.runs()) == 2 && s.runs()[0].Analyzed && s.runs()[1].Samples > 0 })
	must(t, agent.Stop())
	// The sensor went on, so the next run has its distances and knows what it missed.
	if runs := s.runs(); !runs[0].Interrupted || runs[0].Holes != 1 || runs[1].Lost < runs[0].Samples || runs[1].Lost > sensor.Counts().Samples {
		t.Errorf("the runs are %+v", runs)
	}
	contains(t, s.expect(0, "stream", "show", "--run", s.runs()[0].Run).Stdout, `^Incomplete\.`, "NOT INSPECTED FROM", "the agent ended during the run")
	contains(t, s.expect(0, "stream", "export", "--run", s.runs()[1].Run, "--from-mm", "5000000", "--to-mm", "9000000").Stdout, `\n8\d{6}\.5,`)
	seen := map[string]bool{}
	for line := range strings.Lines(s.text("out.jsonl")) {
		var record struct{ Kind, ID string }
		must(t, json.Unmarshal([]byte(line), &record))
		if record.Kind != "event" || seen[record.ID] {
			t.Errorf("the file has %s", line)
		}
		seen[record.ID] = true
	}
}

func TestTwoInspectionsShowWhatIsNewAndWhatGrew(t *testing.T) {
	wear := func(run int, r ropemodel.Rope) ropemodel.Rope {
		r.NoiseSeed += uint64(run)
		if run == 0 {
			r.Breaks = r.Breaks[:4]
		} else {
			r.Breaks[0].Height *= 1.6
		}
		return r
	}
	s, sensor, _ := newRopeSite(t, plant.RopeConfig{Samples: ropePlan.Samples(), Change: wear}, "")
	for n := 1; n <= 2; n++ {
		s.expect(0, "stream", "start")
		if run := s.finish(sensor, n); run.Flaws != int64(3+n) {
			t.Errorf("run %d is %+v", n, run)
		}
	}
	var comparison struct {
		Flaws []struct {
			Change string
			After  struct {
				Position float64 `json:"position_mm"`
			}
		}
	}
	must(t, json.Unmarshal([]byte(s.expect(1, "stream", "compare", "--json").Stdout), &comparison))
	for i, want := range []string{"grew", "same", "same", "same", "new"} {
		if got := comparison.Flaws[i]; got.Change != want || math.Abs(got.After.Position-sensor.Rope(1).Breaks[i].PositionMM) > 10 {
			t.Errorf("flaw %d is %+v, want %s", i, got, want)
		}
	}
}
