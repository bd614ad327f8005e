package engine_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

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
		d := report.Devices[0]
		if d.Good != slots || d.Expected != slots ||
			!slices.Equal(outlooks(report.Devices[1]), []string{"720 BadNoCommunication no source"}) {
			t.Errorf("afterwards: %+v", report)
		}
		// A few records on each side of the gap are read too, to compare them with the polls.
		if w.maxPollDelay > lateness+answerTime || len(w.fetched) < 720 || len(w.fetched) > 740 {
			t.Errorf("a poll started %v late, and %d records were read", w.maxPollDelay, len(w.fetched))
		}
		// The pause for a page comes after it is read, so one second can hold one page more than the rate allows.
		for i, at := range w.fetched[w.settings.Rate+w.settings.Rate/5:] {
			if at.Sub(w.fetched[i]) < time.Second {
				t.Fatalf("over %d records in a second, at %v", w.settings.Rate, at)
			}
		}
	})

	var want []int64
	for _, record := range w.records() {
		if r := record.(*sdk.Reading); r.Source.Device == "d0" {
			filled := r.Flags&sdk.Backfilled != 0
			if r.Values[0].Int() != r.Slot.Unix() || filled != (r.Revision == 2) ||
				filled && r.DeviceTime.Sub(r.Slot) != time.Second {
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
	t := w.t
	bin := t.TempDir()
	influx := testserver.Influx(t)
	mongo := testserver.Mongo(t)
	build := exec.Command("go", "build", "-o", bin+"/",
		"../../../cmd/rollcall-output-influxdb", "../../../cmd/rollcall-output-mongodb")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	e := w.engine()
	e.Loader.Host = host.New(config.Plugins{Dirs: []string{bin}}, quiet)
	defer e.Close()
	settingsByOutput := map[string]string{
		"influxdb": `{"database":"plant","url":"` + influx.URL + `"}`,
		"mongodb":  `{"database":"plant","uri":"` + mongo.URI + `"}`,
	}

	for name, settings := range settingsByOutput {
		output, _, err := e.Loader.Host.Output(name, name, []byte(settings), nil)
		must(t, err)
		table := &config.Output{Name: name, Kinds: []sdk.Kind{sdk.KindReading}, BatchSize: 500}
		e.Pipeline.Outputs = append(e.Pipeline.Outputs, pipeline.Output{Config: table, Plugin: output})
	}

	w.outputs = nil
	w.runOfflineWith(e, func(*testAgent) {})

	return map[string][]int64{"InfluxDB": influxValues(t, influx), "MongoDB": mongoValues(t, mongo)}
}

// influxValues returns those of the first device's values that InfluxDB has at the right slot.
func influxValues(t *testing.T, influx *testserver.InfluxServer) []int64 {
	var values []int64
	for _, row := range influx.Query("plant", "SELECT v FROM env WHERE device = 'd0'") {
		v, err := row["v"].(json.Number).Int64()
		must(t, err)
		if row["time"] == time.Unix(v, 0).UTC().Format(time.RFC3339) {
			values = append(values, v)
		}
	}
	return values
}

// mongoValues returns those of the first device's Good values that MongoDB has at the right slot, in order.
func mongoValues(t *testing.T, mongo *testserver.MongoServer) []int64 {
	var documents []struct {
		Slot   time.Time
		Values struct{ V int64 }
	}

	readings := mongo.Client().Database("plant").Collection("readings")
	cursor, err := readings.Find(t.Context(), bson.M{"device": "d0", "quality": "Good"})
	must(t, err)
	must(t, cursor.All(t.Context(), &documents))

	var values []int64
	for _, d := range documents {
		if d.Slot.Unix() == d.Values.V {
			values = append(values, d.Values.V)
		}
	}

	slices.Sort(values)
	return values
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
		got := outlooks(d)
		if w.logAttempts != w.settings.MaxAttempts || got[0] != "121 BadOutOfService too old" ||
			got[len(got)-1] != "1 BadOutOfService gave up" {
			t.Fatalf("%d walks, and the gaps are %q", w.logAttempts, got)
		}
		for _, dry := range []bool{true, false} {
			w.runOffline(func(s *testAgent) {
				request := api.BackfillRequest{
					Period:   api.Period{From: d.Gaps[0].From, To: d.Gaps[0].To},
					Revising: api.Revising{DryRun: dry},
				}
				result, err := service.Backfill.Call(t.Context(), s.Service, request, nil)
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
