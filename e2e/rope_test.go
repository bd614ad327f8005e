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

func TestEverySampleIsStoredAtItsDistanceOrCountedAsLostThoughMongoDBStops(t *testing.T) {
	db := testserver.Mongo(t)
	faults := plant.RopeFaults{Seed: 1, Drop: 0.02, Damage: 0.02, Repeat: 0.02, Reorder: 0.03, Garbage: 0.02}
	s, agent := newRopeSite(t, plant.RopeConfig{Samples: 3 * ropePlan.Samples(), Faults: faults},
		fmt.Sprintf("[[outputs.mongodb]]\nuri = %q\ndatabase = 'plant'\n", db.URI))
	s.expect(0, "stream", "start", "--start-mm", "100")
	testserver.Eventually(t, "the first block", func() bool { return s.status().Outputs[0].Delivered > 2 })
	db.Stop()
	run := s.finishRun(1)
	sent := s.sensor.Counts()
	if run.Samples+run.Lost != sent.Samples || run.Lost != sent.LostSamples || run.Lost == 0 ||
		run.BadFrames != sent.Damaged+sent.Garbage {
		t.Errorf("the run is %+v, and the sensor sent %+v", run, sent)
	}

	db.Start()
	testserver.Eventually(t, "the backlog", func() bool { return s.status().Outputs[0].Backlog == 0 })
	assertMatches(t, s.expect(0, "replay", "--output", "mongodb").Stdout, `stored \d+ records`)
	must(t, agent.Stop())

	raw := make([]int16, 2*sent.Samples)
	s.sensor.Fill(0, 0, raw)
	isCorrect := func(sample int64, row []float64) bool {
		return slices.Equal(row, []float64{
			float64(raw[2*sample]) * 100,
			float64(raw[2*sample+1]) / 10,
			100 + float64(sample)/4,
		})
	}

	checkSamplesInMongo(t, db, run, isCorrect)

	checkExportedSamples(t, s, run, isCorrect)
}

// sampleCheck reports whether a row holds a sample's two channels and its distance.
type sampleCheck func(sample int64, row []float64) bool

// checkExportedSamples checks what `stream export` prints for the whole run, and for parts of it.
func checkExportedSamples(t *testing.T, s *ropeSite, run rig.Run, isCorrect sampleCheck) {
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
		if !isCorrect(int64(n[4]), []float64{n[1], n[2], n[0]}) {
			t.Fatalf("exported %v", row)
		}
	}

	assertMatches(t, s.expect(0, "stream", "export", "--from-mm", "100.25", "--to-mm", "100.5").Stdout,
		`^[a-z_,]+\n100.25,.*,1\n100.5,.*,2\n$`)
	assertMatches(t, s.expect(2, "stream", "export", "--to-mm", "5").Stderr, "no sample lies there")
}

// checkSamplesInMongo checks that MongoDB has each of the run's samples and holes.
func checkSamplesInMongo(t *testing.T, db *testserver.MongoServer, run rig.Run, isCorrect sampleCheck) {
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
			if !isCorrect(b.First+int64(i), row) {
				t.Fatalf("in MongoDB, sample %d is %v", b.First+int64(i), row)
			}
		}
	}

	n, err := plantDB.Collection("events").CountDocuments(t.Context(), bson.M{"type": "hole"})
	if err != nil || n != run.Holes {
		t.Errorf("MongoDB has %d holes of %d: %v", n, run.Holes, err)
	}
}

func TestAKillInMidRunLeavesAReadableRunWithAHole(t *testing.T) {
	s, agent := newRopeSite(t, plant.RopeConfig{Samples: 1 << 30}, toFile)
	s.expect(0, "stream", "start", "--start-mm", "9000000", "--spacing-mm", "-0.5")
	s.awaitSamples(ropeRate)
	agent.Kill()
	if run := s.runs()[0]; run.Samples < ropeRate || run.Analyzed {
		t.Errorf("with no agent, the run is %+v", run)
	}

	agent = s.start()
	testserver.Eventually(t, "the rest of the rope", func() bool {
		return len(s.runs()) == 2 && s.runs()[0].Analyzed && s.runs()[1].Samples > 0
	})
	must(t, agent.Stop())

	// The sensor went on, so the next run has its distances and knows what it missed.
	runs := s.runs()
	if !runs[0].Interrupted || runs[0].Holes != 1 || runs[1].Lost < runs[0].Samples ||
		runs[1].Lost > s.sensor.Counts().Samples {
		t.Errorf("the runs are %+v", runs)
	}

	assertMatches(t, s.expect(0, "stream", "show", "--run", s.runs()[0].Run).Stdout, `^Incomplete\.`,
		"NOT INSPECTED FROM", "the agent ended during the run")
	result := s.expect(0, "stream", "export", "--run", s.runs()[1].Run, "--from-mm", "5000000", "--to-mm", "9000000")
	assertMatches(t, result.Stdout, `\n8\d{6}\.5,`)
	seen := map[string]bool{}
	for line := range strings.Lines(s.readFile("out.jsonl")) {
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

	s, _ := newRopeSite(t, plant.RopeConfig{Samples: ropePlan.Samples(), Change: wear}, "")
	for n := 1; n <= 2; n++ {
		s.expect(0, "stream", "start")
		if run := s.finishRun(n); run.Flaws != int64(3+n) {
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

	result := s.expect(1, "stream", "compare", "--json")
	must(t, json.Unmarshal([]byte(result.Stdout), &comparison))
	for i, want := range []string{"grew", "same", "same", "same", "new"} {
		got := comparison.Flaws[i]
		if got.Change != want || math.Abs(got.After.Position-s.sensor.Rope(1).Breaks[i].PositionMM) > 10 {
			t.Errorf("flaw %d is %+v, want %s", i, got, want)
		}
	}
}
