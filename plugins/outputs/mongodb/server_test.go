package mongodb

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

// The cases share a server, which takes longer to start than they take to run.
func TestOnARealServer(t *testing.T) {
	t.Parallel()
	s := testserver.Mongo(t)
	for name, run := range map[string]func(*testing.T, *testserver.MongoServer){
		"the suite of every database":      suite,
		"the layout":                       everyKind,
		"packed blocks":                    packedBlocks,
		"a long replay":                    longReplay,
		"a stale merge replaces nothing":   staleMerge,
		"names that need escaping":         escapedNames,
		"refusals spare the rest":          refusals,
		"indexes come back":                indexesComeBack,
		"writes are journaled":             journaled,
		"what cannot be opened says why":   cannotOpen,
		"an index of the user's is no bar": indexInTheWay,
	} {
		t.Run(name, func(t *testing.T) { run(t, s) })
	}
}

const (
	source  = `"site":"s","input":"env","device":"d",`
	ropeKey = `{"_id":"s/hoist/2026-01-05T08:00:00.000Z/10","site":"s","input":"hoist","run":"2026-01-05T08:00:00.000Z","first_sample":10,"count":2,`
)

func everyKind(t *testing.T, s *testserver.MongoServer) {
	good := outputtest.Poll(
		0,
		sdk.FloatValue(30),
		sdk.IntValue(math.MinInt64),
		sdk.UintValue(math.MaxInt64),
		sdk.UintValue(math.MaxUint64),
		sdk.BoolValue(false),
		sdk.StringValue(""),
	)
	good.Source.Tags = map[string]string{"room": "A"}
	good.Flags = sdk.Backfilled
	good.CollectedAt = outputtest.Start.Add(31 * time.Millisecond)
	good.DeviceTime = outputtest.Start
	partly := outputtest.Poll(1, sdk.FloatValue(20), sdk.IntValue(0))
	partly.SetProblem(1, sdk.UncertainEngineeringUnitsExceeded, "below 1")
	down := &sdk.Outage{
		Source:  good.Source,
		From:    outputtest.Start,
		To:      outputtest.Start.Add(time.Minute),
		Quality: sdk.BadOutOfService,
		Reason:  "off",
	}
	flaw := &sdk.Event{Type: "flaw", ID: "f/1", Site: "s", Input: "hoist", Run: "r", Time: outputtest.Start.Add(7),
		Fields: map[string]sdk.Value{"position_mm": sdk.FloatValue(1203.5), "id": sdk.IntValue(4)}}

	r := open(t, s, nil)
	for range 2 {
		r.Store(good, partly, outputtest.Revised(2, 1, 0), down, flaw, block(newRun(-0.006), 10, 2))
		r.expect(readings,
			`{"_id":"s/env/d/2026-01-05T08:00:00Z",`+source+`"slot":{"$date":"2026-01-05T08:00:00Z"},"collected_at":{"$date":"2026-01-05T08:00:00.031Z"},`+
				`"device_time":{"$date":"2026-01-05T08:00:00Z"},"revision":1,"quality":"Good","flags":["backfilled"],"tags":{"room":"A"},`+
				`"values":{"a":30.0,"b":-9223372036854775808,"c":9223372036854775807,"d":{"$numberDecimal":"18446744073709551615"},"e":false,"f":""}}`,
			`{"_id":"s/env/d/2026-01-05T08:00:01Z",`+source+`"slot":{"$date":"2026-01-05T08:00:01Z"},"revision":1,"quality":"UncertainEngineeringUnitsExceeded",`+
				`"flags":[],"tags":{},"values":{"a":20.0},"problems":{"b":{"quality":"UncertainEngineeringUnitsExceeded","value":0,"reason":"below 1"}}}`,
			`{"_id":"s/env/d/2026-01-05T08:00:02Z",`+source+`"slot":{"$date":"2026-01-05T08:00:02Z"},"revision":1,"quality":"BadTimeout","reason":"no answer",`+
				`"flags":[],"tags":{},"values":{}}`)
		r.expect(anomalies,
			`{"_id":"s/env/d/2026-01-05T08:00:01Z/b/UncertainEngineeringUnitsExceeded/0",`+source+`"point":"b","slot":{"$date":"2026-01-05T08:00:01Z"},`+
				`"revision":1,"flags":[],"tags":{},"quality":"UncertainEngineeringUnitsExceeded","value":0,"reason":"below 1"}`,
			`{"_id":"s/env/d/2026-01-05T08:00:02Z//BadTimeout/",`+source+`"slot":{"$date":"2026-01-05T08:00:02Z"},`+
				`"revision":1,"flags":[],"tags":{},"quality":"BadTimeout","reason":"no answer"}`)
		r.expect(outages, `{"_id":"s/env/d/2026-01-05T08:00:00Z",`+source+
			`"from":{"$date":"2026-01-05T08:00:00Z"},"to":{"$date":"2026-01-05T08:01:00Z"},"quality":"BadOutOfService","reason":"off"}`)
		r.expect(events, `{"_id":"s/hoist/f%2F1","site":"s","input":"hoist","type":"flaw","id":"f/1","run":"r",`+
			`"time":{"$date":"2026-01-05T08:00:00Z"},"time_ns":1767600000000000007,"fields":{"id":4,"position_mm":1203.5}}`)
		r.expect(blocks, ropeKey+`"start_mm":99.94,"end_mm":99.934,"created_at":{"$date":"2026-01-05T08:00:00Z"},"status":0,"tags":{},`+
			`"axis":{"name":"distance","unit":"mm","start":100.0,"step":-0.006},"channels":[{"name":"lf","unit":"mV"},{"name":"lma"}],`+
			`"layout":"rows","data":[[-0.3,-195.0,99.94],[-0.1,5.0,99.934]]}`)
	}
}

func packedBlocks(t *testing.T, s *testserver.MongoServer) {
	r := open(t, s, keys{"block_layout": layoutPacked})
	k := block(newRun(0.006), 10, 2)
	k.Status = math.MaxUint32
	k.Run.LossUndetectable = true
	r.Store(k, k)
	open(t, s, keys{"database": r.Database}).Store(k) // a change of layout doubles nothing either
	r.expect(blocks, ropeKey+`"start_mm":100.06,"end_mm":100.066,"created_at":{"$date":"2026-01-05T08:00:00Z"},"status":4294967295,"tags":{},`+
		`"loss_undetectable":true,"axis":{"name":"distance","unit":"mm","start":100.0,"step":0.006},`+
		`"channels":[{"name":"lf","unit":"mV","scale":0.1,"offset":0.0},{"name":"lma","scale":100.0,"offset":5.0}],`+
		`"layout":"packed","encoding":"int16","byte_order":"little","data":{"$binary":{"base64":"/f/+////AAA=","subType":"00"}}}`)
}

// The blocks take several requests, and the readings bring so many errors that the server cuts their messages.
func longReplay(t *testing.T, s *testserver.MongoServer) {
	r := open(t, s, nil)
	records := secondOfRope()[:25]
	for n := range 12_000 {
		records = append(records, outputtest.Revised(n, 1, 1))
	}
	r.Store(records[5 : len(records)-5]...)
	r.Store(records...)
	r.expectCount(readings, bson.M{}, 12_000)
	stored := r.all(blocks)
	for _, d := range stored {
		last := d.Lookup("data", "9999", "2").Double()
		if want := newRun(0.006).Axis.Position(d.Lookup("first_sample").Int64() + 9999); last != want {
			t.Errorf("%s ends at %v, want %v", d.Lookup("_id"), last, want)
		}
	}
	if len(stored) != 25 {
		t.Errorf("there are %d blocks", len(stored))
	}
}

func staleMerge(t *testing.T, s *testserver.MongoServer) {
	r := open(t, s, nil)
	r.Store(outputtest.Revised(0, 1, 1, 0, 0, 0))
	for _, meanwhile := range []*sdk.Reading{outputtest.Revised(0, 1, 0, 2, 0, 0), outputtest.Revised(0, 1, 0, 0, 3, 0)} {
		late := newReading(outputtest.Revised(0, 1, 0, 0, 0, 4))
		stored, err := r.find(t.Context(), []document{{reading: late}})
		must(t, err)
		stored[late.ID].merge(*late)
		r.Store(meanwhile)
		if raced, err := r.replace(t.Context(), &sdk.Batch{}, []*mergedReading{stored[late.ID]}); !raced || err != nil {
			t.Errorf("raced is %v, and the error %v", raced, err)
		}
	}
	r.expectCount(readings, bson.M{"values.a": 1, "values.b": 2, "values.c": 3, "values.d": nil}, 1)
}

func escapedNames(t *testing.T, s *testserver.MongoServer) {
	names := map[string]string{"a\x00b": "a%00b", "a%00b": "a%2500b", "a%2500b": "a%252500b", "_id": "_id"}
	r := open(t, s, nil)
	for name, field := range names {
		// An insert, a replacement and a merge each have their own rules for names.
		for _, p := range []*sdk.Reading{
			outputtest.Revised(0, 1, 0, 1),
			outputtest.Revised(0, 2, 5, 1),
			outputtest.Revised(0, 3, 0, 1),
		} {
			p.Source.Device = name
			p.Source.Points[0].Name = name
			p.Source.Tags = map[string]string{name: name}
			r.Store(p, &sdk.Event{ID: name, Time: outputtest.Start, Fields: map[string]sdk.Value{name: sdk.StringValue(name)}})
		}
		d, err := r.view.Collection(readings).FindOne(t.Context(), bson.M{"device": name}).Raw()
		must(t, err)
		if d.Lookup("values", field).AsInt64() != 5 || d.Lookup("tags", field).StringValue() != name ||
			d.Lookup("revision").AsInt64() != 3 {
			t.Errorf("%q became %s", name, d)
		}
	}
	r.expectCount(events, bson.M{}, int64(len(names)))
	if documentID("a/b", "c") == documentID("a", "b/c") {
		t.Error("two keys are the same")
	}
}

func refusals(t *testing.T, s *testserver.MongoServer) {
	r := open(t, s, nil)
	rule := bson.D{{Key: "collMod", Value: readings}, {Key: "validator", Value: bson.M{"values.a": bson.M{"$lt": 100}}}}
	must(t, r.view.RunCommand(t.Context(), rule).Err())
	r.Store(outputtest.Revised(0, 1, 1))
	r.Refuses([]sdk.Record{
		outputtest.Revised(0, 1, 1),
		outputtest.Revised(1, 1, 100),
		outputtest.Revised(2, 1, 2),
		outputtest.Revised(0, 2, 100),
		outputtest.Revised(2, 2, 3),
	}, "validation", 1, 3)

	unique := mongo.IndexModel{Keys: bson.M{"values.a": 1}, Options: options.Index().SetUnique(true)}
	_, err := r.view.Collection(readings).Indexes().CreateOne(t.Context(), unique)
	must(t, err)
	r.Refuses([]sdk.Record{
		outputtest.Revised(0, 1, 1),
		outputtest.Revised(3, 1, 3),
		outputtest.Revised(4, 1, 4),
	}, "duplicate key", 1)

	wide := newRun(1)
	wide.Channels = make([]sdk.Channel, 150)
	r.Refuses([]sdk.Record{
		block(newRun(1), 0, 1),
		block(wide, 1, sdk.MaxBlockSamples),
		block(newRun(1), 2, 1),
	}, "packed", 1)
	r.Refuses([]sdk.Record{
		outputtest.Poll(5, sdk.StringValue(strings.Repeat("x", 16<<20))),
		outputtest.Revised(6, 1, 6),
	}, "16 MiB", 0)
	r.expectCount(blocks, bson.M{}, 2)
	r.expectCount(readings, bson.M{}, 4)
	r.expectCount(readings, bson.M{"values.a": bson.M{"$in": bson.A{1, 3, 4, 6}}}, 4)
}

func (r *rig) expectIndexes(collection string, want ...string) {
	r.t.Helper()
	found, err := r.view.Collection(collection).Indexes().ListSpecifications(r.t.Context())
	must(r.t, err)
	var got []string
	for _, index := range found[1:] { // after that of _id
		got = append(got, strings.TrimPrefix(index.Name, "site_1_input_1_"))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("%s has the indexes %v, want %v", collection, got, want)
	}
}

func indexesComeBack(t *testing.T, s *testserver.MongoServer) {
	r := open(t, s, nil)
	must(t, r.view.Drop(t.Context()))
	timed := newRun(1)
	timed.Axis.Unit = "s"
	r.Store(block(timed, 0, 1))
	r.expectIndexes(blocks, "run_1_start_mm_1", "run_1_start_s_1")

	open(t, s, keys{"database": r.Database})
	r.expectIndexes(readings, "device_1_slot_1")
	r.expectIndexes(anomalies, "device_1_slot_1")
	r.expectIndexes(outages, "device_1_from_1")
	r.expectIndexes(events, "time_1", "run_1_type_1")
}

func indexInTheWay(t *testing.T, s *testserver.MongoServer) {
	r := open(t, s, nil)
	view := r.view.Collection(readings).Indexes()
	must(t, view.DropAll(t.Context()))
	_, err := view.CreateOne(t.Context(), mongo.IndexModel{
		Keys:    bson.M{"slot": 1},
		Options: options.Index().SetName("site_1_input_1_device_1_slot_1"),
	})
	must(t, err)
	r.Store(outputtest.Revised(0, 1, 1))
	r.expectCount(readings, bson.M{}, 1)
}

func journaled(t *testing.T, s *testserver.MongoServer) {
	for _, query := range []string{"", "&w=1"} {
		r := open(t, s, keys{"uri": s.URI + "/?serverSelectionTimeoutMS=60000" + query})
		must(t, r.view.RunCommand(t.Context(), bson.M{"profile": 2}).Err())
		r.Store(outputtest.Revised(0, 1, 1))
		r.expectCount("system.profile", bson.M{
			"op":                     "insert",
			"command.ordered":        false,
			"command.writeConcern.j": true,
			"command.writeConcern.w": 1,
		}, 1)
	}
}

func cannotOpen(t *testing.T, s *testserver.MongoServer) {
	series := options.CreateCollection().SetTimeSeriesOptions(options.TimeSeries().SetTimeField("slot"))
	must(t, s.Client().Database("series").CreateCollection(t.Context(), readings, series))
	for want, uri := range map[string]string{
		"time-series":           s.URI,
		"Authentication failed": strings.Replace(s.URI, "//", "//u:hunter2@", 1),
	} {
		o, err := configure(keys{
			"uri":      uri + "/?serverSelectionTimeoutMS=60000",
			"database": "series",
			"timeout":  time.Minute,
		})
		must(t, err)
		text := fmt.Sprint(o.Open(t.Context(), sdk.OutputEnv{}))
		if !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("the error is %s, want %q", text, want)
		}
	}
}
