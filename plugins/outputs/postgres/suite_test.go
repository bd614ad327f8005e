package postgres

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func suite(t *testing.T, s *testserver.PostgresServer) {
	outputtest.Suite{New: func(t *testing.T) outputtest.Database {
		r := open(t, s, nil)
		return outputtest.Database{
			Read: r.contents,
			Open: func() outputtest.Writer { return open(t, s, outputtest.Keys{"schema": r.schema}).Writer },
		}
	}}.Run(t)
}

func (r *rig) contents() (c outputtest.Contents) {
	r.expectCount("readings WHERE (quality = 'Good') <> (num_nonnulls(value, value_text) = 1) OR (quality = 'Good') <> (reason IS NULL)", 0)
	for _, row := range r.sql("SELECT *, value_int::bigint AS whole FROM ~.readings WHERE quality = 'Good'") {
		v := outputtest.Value{
			Site:   row["site"].(string),
			Input:  row["input"].(string),
			Device: row["device"].(string),
			Point:  row["point"].(string),
			Slot:   row["slot"].(time.Time),
			Tags:   map[string]string{},
		}
		for name, value := range row["tags"].(map[string]any) {
			v.Tags[name] = value.(string)
		}
		switch {
		case row["whole"] != nil:
			v.Value = sdk.IntValue(row["whole"].(int64))
		case row["value_bool"] != nil:
			v.Value = sdk.BoolValue(row["value_bool"].(bool))
		case row["value_text"] != nil:
			v.Value = sdk.StringValue(row["value_text"].(string))
		default:
			v.Value = sdk.FloatValue(row["value"].(float64))
		}
		c.Values = append(c.Values, v)
	}
	for _, row := range r.sql("SELECT *, coalesce(value, 0) AS suspect, 'clock_suspect' = ANY (flags) AS clock FROM ~.anomalies") {
		c.Anomalies = append(c.Anomalies, outputtest.Anomaly{
			Device:       row["device"].(string),
			Point:        row["point"].(string),
			Slot:         row["slot"].(time.Time),
			Quality:      row["quality"].(string),
			Reason:       row["reason"].(string),
			Suspect:      row["suspect"].(float64),
			ClockSuspect: row["clock"].(bool),
		})
	}
	for _, row := range r.sql("SELECT * FROM ~.outages") {
		c.Outages = append(c.Outages, outputtest.Period{
			Device:  row["device"].(string),
			From:    row["from_slot"].(time.Time),
			To:      row["to_slot"].(time.Time),
			Quality: row["quality"].(string),
			Reason:  row["reason"].(string),
		})
	}
	for _, row := range r.sql("SELECT *, (fields->'peak')::float8 AS peak FROM ~.events") {
		c.Events = append(c.Events, outputtest.Event{
			Type: row["type"].(string),
			ID:   row["id"].(string),
			Time: time.Unix(0, row["time_ns"].(int64)).UTC(),
			Peak: row["peak"].(float64),
		})
	}
	return c
}
