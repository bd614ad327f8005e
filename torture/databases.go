//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func findAll[T any](ctx context.Context, db *mongo.Database, collection string) ([]T, error) {
	cursor, err := db.Collection(collection).Find(ctx, bson.M{})
	if err != nil {
		return nil, err
	}
	var documents []T
	if err := cursor.All(ctx, &documents); err != nil {
		return nil, err
	}
	return documents, nil
}

// mongoDocument is a reading, an outage or an event as MongoDB holds it.
type mongoDocument struct {
	rig.Line  `bson:",inline"`
	Collected time.Time `bson:"collected_at"`
	Measured  time.Time `bson:"device_time"`
}

// asLine gives the document the shape that it would have as a JSON line.
func (d mongoDocument) asLine(kind string) rig.Line {
	if kind == "event" {
		return rig.Line{Kind: kind, ID: d.ID}
	}

	line := d.Line
	line.Kind = kind
	line.CollectedAt = d.Collected
	line.DeviceTime = d.Measured
	for point, value := range line.Values {
		line.Values[point] = normalizeNumber(value)
	}
	for point, problem := range line.Problems {
		problem.Value = normalizeNumber(problem.Value)
		line.Problems[point] = problem
	}
	return line
}

// readMongo returns all readings, outages and events.
func readMongo(ctx context.Context, db *mongo.Database) ([]rig.Line, error) {
	var lines []rig.Line
	for _, kind := range []string{"reading", "outage", "event"} {
		documents, err := findAll[mongoDocument](ctx, db, kind+"s")
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			lines = append(lines, document.asLine(kind))
		}
	}
	return lines, nil
}

// normalizeNumber makes every number a float, as JSON does. The storm's integers all fit.
func normalizeNumber(value any) any {
	switch number := value.(type) {
	case int64:
		return float64(number)
	case json.Number:
		if f, err := number.Float64(); err == nil {
			return f
		}
	}
	return value
}

// readInflux returns the rows of all measurements.
func readInflux(db *testserver.Influxd) ([]rig.Line, error) {
	measurements, err := db.Query(databaseName, "SHOW MEASUREMENTS")
	if err != nil {
		return nil, err
	}

	var lines []rig.Line
	for _, measurement := range measurements {
		name := fmt.Sprint(measurement["name"])
		rows, err := db.Query(databaseName, fmt.Sprintf("SELECT * FROM %q", name))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			lines = append(lines, influxRow(row).asLine(name))
		}
	}
	return lines, nil
}

// influxRow is a row whose columns are removed as they are read, so that only tags and values remain.
type influxRow testserver.InfluxRow

func (r influxRow) takeText(column string) string {
	text, _ := r[column].(string)
	delete(r, column)
	return text
}

func (r influxRow) takeTime(column string) time.Time {
	millis, ok := normalizeNumber(r[column]).(float64)
	delete(r, column)
	if !ok {
		return time.Time{}
	}
	return time.UnixMilli(int64(millis))
}

// asLine gives the row the shape that it would have as a JSON line.
func (r influxRow) asLine(measurement string) rig.Line {
	// A time that cannot be parsed is zero, which matches no record and so fails the check.
	at, _ := time.Parse(time.RFC3339, r.takeText("time"))
	line := rig.Line{
		Site:    r.takeText("site"),
		Input:   r.takeText("input"),
		Device:  r.takeText("device"),
		Slot:    at,
		Quality: r.takeText("quality"),
		Reason:  r.takeText("reason"),
	}

	switch measurement {
	case "events":
		return rig.Line{Kind: "event", ID: r.takeText("id")}
	case "outages":
		line.Kind = "outage"
		line.From = at
		line.To = r.takeTime("to")
	case "anomalies":
		line.Kind = "problem"
		if r["point"] != nil {
			problem := rig.Problem{Quality: line.Quality, Reason: line.Reason, Value: normalizeNumber(r["value"])}
			line.Problems = map[string]rig.Problem{r.takeText("point"): problem}
			line.Quality = ""
			line.Reason = ""
		}
	default:
		line.Kind = "reading"
		line.Input = measurement
		line.CollectedAt = r.takeTime("collected_at")
		line.DeviceTime = r.takeTime("device_time")
		line.Flags = strings.FieldsFunc(r.takeText("flags"), func(c rune) bool { return c == ',' })
		line.Tags, line.Values = r.tagsAndValues()
	}
	return line
}

func (r influxRow) tagsAndValues() (map[string]string, map[string]any) {
	tags := map[string]string{}
	values := map[string]any{}
	for column, value := range r {
		if tag, ok := value.(string); ok {
			tags[column] = tag
		} else {
			values[column] = normalizeNumber(value)
		}
	}
	return tags, values
}
