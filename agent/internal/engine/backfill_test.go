package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/tableimport"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func (w *world) cutFor(d time.Duration) {
	w.locked(func() { w.cut = true })
	time.Sleep(d)
	w.locked(func() { w.cut = false })
}

func outlooks(d gaps.Device) (all []string) {
	for _, g := range d.Gaps {
		all = append(all, fmt.Sprint(g.Slots, " ", g.Quality, " ", g.Outlook))
	}
	return all
}

func TestTwoHoursAreFilledFromALogAndReachEachDatabaseOnce(t *testing.T) {
	const slots = 6 + 720 + 30
	dir := t.TempDir()
	var w *world
	synctest.Test(t, func(t *testing.T) {
		w = newWorld(t, dir, 10*time.Second, 10*time.Second, 0)
		w.outputs = []string{"influxdb", "mongodb"}
		w.collect(func(*testAgent) {
			time.Sleep(55 * time.Second)
			w.cutFor(2 * time.Hour)
			if got := outlooks(w.gaps().Devices[0]); !slices.Equal(got, []string{"720 BadNoCommunication being fetched"}) {
				t.Errorf("while cut off: %q", got)
			}
			time.Sleep(5 * time.Minute)
		})
		report := w.gaps()
		if d := report.Devices[0]; d.Good != slots || d.Expected != slots || !slices.Equal(outlooks(report.Devices[1]), []string{"720 BadNoCommunication no source"}) {
			t.Errorf("afterwards: %+v", report)
		}
		// A few records on each side of the gap are read too, to compare them with the polls.
		if w.latest > lateness+answerTime || len(w.fetched) < 720 || len(w.fetched) > 740 {
			t.Errorf("a poll started %v late, and %d records were read", w.latest, len(w.fetched))
		}
		// A step is paid for after it is taken, so a second can hold one step more.
		for i, at := range w.fetched[w.settings.Rate+w.settings.Rate/5:] {
			if at.Sub(w.fetched[i]) < time.Second {
				t.Fatalf("over %d records in a second, at %v", w.settings.Rate, at)
			}
		}
	})
	var want []int64
	for _, record := range w.records() {
		if r := record.(*sdk.Reading); r.Source.Device == "d0" {
			if filled := r.Flags&sdk.Backfilled != 0; r.Values[0].Int() != r.Slot.Unix() || filled != (r.Revision == 2) || filled && r.DeviceTime.Sub(r.Slot) != time.Second {
				t.Fatalf("the store has %s", r.AppendJSON(nil))
			}
			want = append(want, r.Slot.Unix())
		}
	}
	w.t = t
	for name, got := range w.deliverToDatabases() {
		if len(got) != slots || !slices.Equal(got, want) {
			t.Errorf("%s has %d values, which are not the store's", name, len(got))
		}
	}
}

// deliverToDatabases sends the backlog through the real outputs, and returns
// the first device's values in each database, by slot.
func (w *world) deliverToDatabases() map[string][]int64 {
	t, bin := w.t, w.t.TempDir()
	influx := testserver.Influx(t)
	mongo := testserver.Mongo(t)
	if out, err := exec.Command("go", "build", "-o", bin+"/", "../../../cmd/rollcall-output-influxdb", "../../../cmd/rollcall-output-mongodb").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	e := w.engine()
	e.Loader.Host = host.New(config.Plugins{Dirs: []string{bin}}, quiet)
	defer e.Close()
	for name, settings := range map[string]string{"influxdb": `{"database":"plant","url":"` + influx.URL + `"}`, "mongodb": `{"database":"plant","uri":"` + mongo.URI + `"}`} {
		output, _, err := e.Loader.Host.Output(name, name, []byte(settings), nil)
		must(t, err)
		table := &config.Output{Name: name, Kinds: []sdk.Kind{sdk.KindReading}, BatchSize: 500}
		e.Pipeline.Outputs = append(e.Pipeline.Outputs, pipeline.Output{Config: table, Plugin: output})
	}
	w.outputs = nil
	w.runOfflineWith(e, func(*testAgent) {})

	got := map[string][]int64{}
	for _, row := range influx.Query("plant", "SELECT v FROM env WHERE device = 'd0'") {
		v, err := row["v"].(json.Number).Int64()
		must(t, err)
		if row["time"] == time.Unix(v, 0).UTC().Format(time.RFC3339) {
			got["InfluxDB"] = append(got["InfluxDB"], v)
		}
	}
	var documents []struct {
		Slot   time.Time
		Values struct{ V int64 }
	}
	cursor, err := mongo.Client().Database("plant").Collection("readings").Find(t.Context(), bson.M{"device": "d0", "quality": "Good"})
	must(t, err)
	must(t, cursor.All(t.Context(), &documents))
	for _, d := range documents {
		if d.Slot.Unix() == d.Values.V {
			got["MongoDB"] = append(got["MongoDB"], d.Values.V)
		}
	}
	slices.Sort(got["MongoDB"])
	return map[string][]int64{"InfluxDB": got["InfluxDB"], "MongoDB": got["MongoDB"]}
}

func TestDowntimeIsFilledWithinTheWindowAndAttemptsSurviveRestarts(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		// The log has every second slot.
		w := newWorld(t, dir, time.Minute, 2*time.Minute)
		w.settings.Window = time.Hour
		w.collect(func(*testAgent) { time.Sleep(time.Second) })
		time.Sleep(3*time.Hour - time.Second)
		for range 10 {
			w.collect(func(*testAgent) { time.Sleep(time.Minute) })
		}
		d := w.gaps().Devices[0]
		if got := outlooks(d); w.walks != w.settings.MaxAttempts || got[0] != "121 BadOutOfService too old" || got[len(got)-1] != "1 BadOutOfService gave up" {
			t.Fatalf("%d walks, and the gaps are %q", w.walks, got)
		}
		for _, dry := range []bool{true, false} {
			w.runOffline(func(s *testAgent) {
				result, err := service.Backfill.Call(t.Context(), s.Service, api.BackfillRequest{Period: api.Period{From: d.Gaps[0].From, To: d.Gaps[0].To}, Revising: api.Revising{DryRun: dry}}, nil)
				must(t, err)
				if result.Devices[0].Added != 60 {
					t.Errorf("by command: %+v", result)
				}
			})
		}
		if got := w.gaps().Devices[0].Good - d.Good; got != 60 {
			t.Errorf("%d more slots are Good", got)
		}
	})
}

func TestNoMixOfOutagesRestartsReplaysAndImportsLosesOrDoublesASlot(t *testing.T) {
	for seed := range uint64(6) {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 4))
			start := time.Now()
			w := newWorld(t, dir, time.Minute, 3*time.Minute, 0)
			pause := func() time.Duration { return time.Duration(1+random.IntN(400)) * time.Second }
			load := func(s *testAgent) {
				table := "time,device,v\n"
				for range 15 {
					slot := start.Add(time.Duration(random.IntN(int(time.Since(start)/time.Minute)+20)-20) * time.Minute)
					table += fmt.Sprintf("%s,d%d,%d\n", slot.Format(time.RFC3339), random.IntN(2), random.IntN(3))
				}
				q := tableimport.Request{Input: "env", Name: "t.csv", Data: []byte(table), Revising: api.Revising{Policy: []revise.Policy{"", "keep_first", "keep_last"}[random.IntN(3)]}}
				for again := range 2 {
					result, err := service.Import(t.Context(), s.Service, q, nil)
					must(t, err)
					if again == 1 && result.Added+result.Replaced > 0 {
						t.Errorf("seed %d: the same import changed something: %+v", seed, result)
					}
				}
			}
			db := database{t, map[string]*sdk.Reading{}}
			for range 6 {
				w.collect(func(s *testAgent) {
					time.Sleep(pause())
					w.cutFor(pause())
					time.Sleep(pause())
					load(s)
					db.replayTwice(s, start.Add(time.Duration(random.Int64N(int64(time.Since(start))))))
				})
				time.Sleep(pause())
				if random.IntN(2) == 0 {
					w.runOffline(load)
				}
			}
			w.runOffline(func(s *testAgent) { db.replayTwice(s, always.From) })
			w.checkBooks(start)
			for _, d := range w.gaps().Devices {
				if good := db.good(d.Device); good != d.Good {
					t.Errorf("seed %d: %s has %d Good slots, and %d after the replays", seed, d.Device, d.Good, good)
				}
			}
		})
	}
}

// database keeps what it was last sent for each slot.
type database struct {
	t     *testing.T
	slots map[string]*sdk.Reading
}

func (database) Open(context.Context, string) (string, map[string]string, error) {
	return "", nil, nil
}
func (database) IsOpen() bool                 { return true }
func (database) Finish(context.Context) error { return nil }

func (db database) Write(_ context.Context, records []sdk.Record, _ string) (map[int]string, error) {
	for _, record := range records {
		if r, ok := record.(*sdk.Reading); ok {
			key := fmt.Sprint(r.Source.Device, r.Slot)
			if old := db.slots[key]; old != nil && (old.Revision > r.Revision || old.Quality() == sdk.Good && r.Quality() != sdk.Good) {
				db.t.Errorf("a replay puts %s over %s", r.AppendJSON(nil), old.AppendJSON(nil))
			}
			db.slots[key] = r
		}
	}
	return nil, nil
}

func (db database) good(device string) (n int64) {
	for _, r := range db.slots {
		if r.Source.Device == device && r.Quality() == sdk.Good {
			n++
		}
	}
	return n
}

func (db database) replayTwice(s *testAgent, from time.Time) {
	cursor, err := s.agent.Store.Outputs.Cursor("database", store.Readings)
	must(db.t, err)
	d := deliver.New(deliver.Options{Output: db, Store: s.agent.Store, Cursor: cursor, Selects: func(sdk.Record) bool { return true }, BatchSize: 7, Log: quiet})
	var totals [2][2]int64
	for i := range totals {
		_, err := d.Replay(db.t.Context(), store.Query{From: from, To: always.To, Source: always.Source}, nil, func(time.Time) {})
		must(db.t, err)
		totals[i] = [2]int64{int64(len(db.slots)), db.good("d0") + db.good("d1")}
	}
	if totals[0] != totals[1] {
		db.t.Errorf("the same replay changed the totals: %v", totals)
	}
}

// checkBooks goes through every record in the order in which outputs get them,
// and compares the outcome with the ledger's.
func (w *world) checkBooks(start time.Time) {
	reader := w.reader()
	defer reader.Close()
	type state struct {
		revision int
		good     bool
	}
	slots := map[string]state{}
	for at := (store.Position{}); ; {
		next, records, err := reader.Next(store.Readings, at)
		must(w.t, err)
		if len(records) == 0 {
			break
		}
		at = next.Add(len(records))
		for _, record := range records {
			switch r := record.(type) {
			case *sdk.Outage:
				for slot := r.From; slot.Before(r.To); slot = slot.Add(r.Source.Interval) {
					key := fmt.Sprint(r.Source.Device, slot)
					if _, taken := slots[key]; taken {
						w.t.Errorf("an outage over a record: %s", r.AppendJSON(nil))
					}
					slots[key] = state{}
				}
			case *sdk.Reading:
				key := fmt.Sprint(r.Source.Device, r.Slot)
				good := r.Quality() == sdk.Good
				if old := slots[key]; r.Revision != old.revision+1 || old.good && !good {
					w.t.Errorf("after %+v comes %s", old, r.AppendJSON(nil))
				}
				slots[key] = state{r.Revision, good}
			}
		}
	}
	for _, d := range w.gaps().Devices {
		var want completeness.Count
		for key, s := range slots {
			if strings.HasPrefix(key, d.Device) {
				want.Expected++
				if s.good {
					want.Good++
				}
			}
		}
		hasRecord := func(slot time.Time) bool {
			_, found := slots[fmt.Sprint(d.Device, slot.UTC())]
			return found
		}
		notGood := int64(0)
		for _, g := range d.Gaps {
			notGood += g.Slots
			if g.Reason != completeness.MissingRows {
				continue
			}
			// The only slots that are expected and have no record lie between rows imported from before the first start.
			want.Expected += g.Slots
			if g.To.After(start) || !hasRecord(g.To) {
				w.t.Errorf("%s: rows are said to be missing where none was imported after them: %+v", d.Device, g)
			}
			for slot := g.To.Add(-time.Minute); !slot.Before(g.From); slot = slot.Add(-time.Minute) {
				if hasRecord(slot) {
					w.t.Errorf("%s: %v has a record, and is said to be missing", d.Device, slot)
				}
			}
		}
		if diff := cmp.Diff(want, d.Count); diff != "" || d.Good+notGood != d.Expected {
			w.t.Errorf("%s: %d not Good\n%s", d.Device, notGood, diff)
		}
		for slot := start.UTC(); slot.Before(time.Now().Add(-8 * time.Minute)); slot = slot.Add(time.Minute) {
			if !hasRecord(slot) {
				w.t.Errorf("%s: %v has no record", d.Device, slot)
			}
		}
	}
}
