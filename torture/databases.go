//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func find[T any](ctx context.Context, db *mongo.Database, collection string) (all []T, err error) {
	cursor, err := db.Collection(collection).Find(ctx, bson.M{})
	if err == nil {
		err = cursor.All(ctx, &all)
	}
	return all, err
}

// readMongo gives documents the shape that they would have as JSON lines.
func readMongo(ctx context.Context, db *mongo.Database) (lines []rig.Line, err error) {
	type document struct {
		rig.Line  `bson:",inline"`
		Collected time.Time `bson:"collected_at"`
		Measured  time.Time `bson:"device_time"`
	}
	for _, kind := range []string{"reading", "outage", "event"} {
		documents, err := find[document](ctx, db, kind+"s")
		if err != nil {
			return nil, err
		}
		for _, d := range documents {
			l := d.Line
			l.Kind = kind
			l.CollectedAt = d.Collected
			l.DeviceTime = d.Measured
			for point, v := range l.Values {
				l.Values[point] = number(v)
			}
			for point, p := range l.Problems {
				p.Value = number(p.Value)
				l.Problems[point] = p
			}
			if kind == "event" {
				l = rig.Line{Kind: kind, ID: l.ID}
			}
			lines = append(lines, l)
		}
	}
	return lines, nil
}

// number makes every number a float, as JSON does. The storm's integers all fit.
func number(v any) any {
	switch v := v.(type) {
	case int64:
		return float64(v)
	case json.Number:
		if f, err := v.Float64(); err == nil {
			return f
		}
	}
	return v
}

func readInflux(db *testserver.Influxd) (lines []rig.Line, err error) {
	measurements, err := db.Query("plant", "SHOW MEASUREMENTS")
	for _, m := range measurements {
		rows, failure := db.Query("plant", fmt.Sprintf("SELECT * FROM %q", m["name"]))
		for _, row := range rows {
			lines = append(lines, influxLine(fmt.Sprint(m["name"]), row))
		}
		err = errors.Join(err, failure)
	}
	return lines, err
}

// influxLine takes the columns that it knows out of a row. The rest are tags and values.
func influxLine(measurement string, row testserver.InfluxRow) rig.Line {
	text := func(column string) string {
		defer delete(row, column)
		s, _ := row[column].(string)
		return s
	}
	moment := func(column string) time.Time {
		defer delete(row, column)
		if ms, ok := number(row[column]).(float64); ok {
			return time.UnixMilli(int64(ms))
		}
		return time.Time{}
	}
	at, _ := time.Parse(time.RFC3339, text("time")) // no record has the zero time
	l := rig.Line{
		Site:    text("site"),
		Input:   text("input"),
		Device:  text("device"),
		Slot:    at,
		Quality: text("quality"),
		Reason:  text("reason"),
	}
	switch measurement {
	case "events":
		return rig.Line{Kind: "event", ID: text("id")}
	case "outages":
		l.Kind, l.From, l.To = "outage", at, moment("to")
	case "anomalies":
		l.Kind = "problem"
		if row["point"] != nil {
			l.Problems = map[string]rig.Problem{text("point"): {Quality: l.Quality, Reason: l.Reason, Value: number(row["value"])}}
			l.Quality = ""
			l.Reason = ""
		}
	default:
		l.Kind, l.Input, l.CollectedAt, l.DeviceTime = "reading", measurement, moment("collected_at"), moment("device_time")
		l.Flags = strings.FieldsFunc(text("flags"), func(r rune) bool { return r == ',' })
		l.Tags = map[string]string{}
		l.Values = map[string]any{}
		for column, v := range row {
			if tag, ok := v.(string); ok {
				l.Tags[column] = tag
			} else {
				l.Values[column] = number(v)
			}
		}
	}
	return l
}
