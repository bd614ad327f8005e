package mongodb

import (
	"slices"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func suite(t *testing.T, s *testserver.MongoServer) {
	outputtest.Suite{New: func(t *testing.T) outputtest.Database {
		r := open(t, s, nil)
		return outputtest.Database{
			Read: r.contents,
			Open: func() outputtest.Writer { return open(t, s, keys{"database": r.Database}).Writer },
		}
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

func (r *rig) contents() (c outputtest.Contents) {
	for _, d := range r.decoded(readings) {
		for point, v := range d.Values {
			if d.Problems[point] != nil || d.Reason != "" || (d.Quality == "Good") != (len(d.Problems) == 0) {
				r.t.Errorf("%+v contradicts itself", d)
			}
			c.Values = append(c.Values, outputtest.Value{
				Site:   d.Site,
				Input:  d.Input,
				Device: d.Device,
				Point:  point,
				Slot:   d.Slot,
				Tags:   d.Tags,
				Value:  typed(v),
			})
		}
	}
	for _, d := range r.decoded(anomalies) {
		suspect, _ := d.Value.(int64)
		c.Anomalies = append(c.Anomalies, outputtest.Anomaly{
			Device:       d.Device,
			Point:        d.Point,
			Slot:         d.Slot,
			Quality:      d.Quality,
			Reason:       d.Reason,
			Suspect:      float64(suspect),
			ClockSuspect: slices.Contains(d.Flags, "clock_suspect"),
		})
	}
	for _, d := range r.decoded(outages) {
		c.Outages = append(c.Outages, outputtest.Period{
			Device:  d.Device,
			From:    d.From,
			To:      d.To,
			Quality: d.Quality,
			Reason:  d.Reason,
		})
	}
	for _, d := range r.decoded(events) {
		c.Events = append(c.Events, outputtest.Event{
			Type: d.Type,
			ID:   d.ID,
			Time: time.Unix(0, d.Nanoseconds).UTC(),
			Peak: d.Fields.Peak,
		})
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
