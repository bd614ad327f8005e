package mongodb

import (
	"slices"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	ot "github.com/rollcall-agent/rollcall/plugins/outputs/internal/outputtest"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func suite(t *testing.T, s *testserver.MongoServer) {
	ot.Suite{New: func(t *testing.T) ot.Database {
		r := open(t, s, nil)
		return ot.Database{Read: r.contents, Open: func() ot.Writer { return open(t, s, keys{"database": r.Database}).Writer }}
	}}.Run(t)
}

// stored has the fields of every collection, named without the output's own types.
type stored struct {
	Site, Input, Device, Point, Quality, Reason, Type, ID string
	Slot, From, To                                        time.Time
	Flags                                                 []string
	Tags                                                  map[string]string
	Values, Problems                                      map[string]any
	Value                                                 any
	Fields                                                struct{ Peak float64 }
	Nanoseconds                                           int64 `bson:"time_ns"`
}

func (r *rig) decoded(collection string) (all []stored) {
	for _, raw := range r.all(collection) {
		var d stored
		must(r.t, bson.Unmarshal(raw, &d))
		all = append(all, d)
	}
	return all
}

func (r *rig) contents() (c ot.Contents) {
	for _, d := range r.decoded(readings) {
		for point, v := range d.Values {
			if d.Problems[point] != nil || d.Reason != "" || (d.Quality == "Good") != (len(d.Problems) == 0) {
				r.t.Errorf("%+v contradicts itself", d)
			}
			c.Values = append(c.Values, ot.Value{Site: d.Site, Input: d.Input, Device: d.Device, Point: point, Slot: d.Slot, Tags: d.Tags, Value: typed(v)})
		}
	}
	for _, d := range r.decoded(anomalies) {
		suspect, _ := d.Value.(int64)
		c.Anomalies = append(c.Anomalies, ot.Anomaly{Device: d.Device, Point: d.Point, Slot: d.Slot, Quality: d.Quality, Reason: d.Reason,
			Suspect: float64(suspect), ClockSuspect: slices.Contains(d.Flags, "clock_suspect")})
	}
	for _, d := range r.decoded(outages) {
		c.Outages = append(c.Outages, ot.Period{Device: d.Device, From: d.From, To: d.To, Quality: d.Quality, Reason: d.Reason})
	}
	for _, d := range r.decoded(events) {
		c.Events = append(c.Events, ot.Event{Type: d.Type, ID: d.ID, Time: time.Unix(0, d.Nanoseconds).UTC(), Peak: d.Fields.Peak})
	}
	return c
}

func typed(v any) sdk.Value {
	switch v := v.(type) {
	case float64:
		return sdk.FloatValue(v)
	case int64:
		return sdk.IntValue(v)
	case bool:
		return sdk.BoolValue(v)
	}
	return sdk.StringValue(v.(string))
}
