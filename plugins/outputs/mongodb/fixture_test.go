package mongodb

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

type keys = map[string]any

var databases atomic.Int64

func configure(k keys) (*output, error) {
	o := new(output)
	return o, outputtest.Configure(o, k)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is an open output, and the test's own view of its database.
type rig struct {
	*output
	outputtest.Writer
	t    testing.TB
	view *mongo.Database
}

// open gives a new database and timeouts that a loaded machine does not reach, unless k says otherwise.
func open(t testing.TB, s *testserver.MongoServer, k keys) *rig {
	t.Helper()
	o := new(output)
	defaults := keys{
		"uri":      s.URI + "/?serverSelectionTimeoutMS=60000",
		"database": fmt.Sprint("plant", databases.Add(1)),
		"timeout":  time.Minute,
	}
	w := outputtest.Open(t, o, defaults, k)
	return &rig{output: o, Writer: w, t: t, view: s.Client().Database(o.Database)}
}

func (r *rig) all(collection string) (documents []bson.Raw) {
	r.t.Helper()
	cursor, err := r.view.Collection(collection).Find(r.t.Context(), bson.M{}, options.Find().SetSort(bson.M{"_id": 1}))
	must(r.t, err)
	must(r.t, cursor.All(r.t.Context(), &documents))
	return documents
}

// expect compares a collection, in the order of _id, with relaxed extended JSON.
func (r *rig) expect(collection string, want ...string) {
	r.t.Helper()
	var got []string
	for _, d := range r.all(collection) {
		got = append(got, asJSON(r.t, d))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("%s:\n%s", collection, diff)
	}
}

func (r *rig) expectCount(collection string, filter bson.M, want int64) {
	r.t.Helper()
	if got, err := r.view.Collection(collection).CountDocuments(r.t.Context(), filter); got != want || err != nil {
		r.t.Errorf("%s has %d documents like %v, want %d; the error is %v", collection, got, filter, want, err)
	}
}

func asJSON(t testing.TB, document any) string {
	t.Helper()
	text, err := bson.MarshalExtJSON(document, false, false)
	must(t, err)
	return string(text)
}

func newRun(step float64) *sdk.Run {
	return &sdk.Run{Site: "s", Input: "hoist", ID: "2026-01-05T08:00:00.000Z", Shape: sdk.Shape{
		Axis: sdk.Axis{Name: "distance", Unit: "mm", Start: 100, Step: step}, Encoding: sdk.Int16,
		Channels: []sdk.Channel{{Name: "lf", Unit: "mV", Scale: 0.1}, {Name: "lma", Scale: 100, Offset: 5}},
	}}
}

// block has the words -3, -2 and so on.
func block(run *sdk.Run, first int64, count int) *sdk.Block {
	k := &sdk.Block{Run: run, First: first, Time: outputtest.Start}
	for i := range count * len(run.Channels) {
		k.Data = binary.LittleEndian.AppendUint16(k.Data, uint16(i-3))
	}
	return k
}
