package e2e

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// influxLines reads the database back as records.
func influxLines(t *testing.T, db *testserver.InfluxServer) (lines []rig.Line) {
	moment := func(v any) time.Time {
		if ms, ok := v.(json.Number); ok {
			n, err := ms.Int64()
			must(t, err)
			return time.UnixMilli(n)
		}
		at, err := time.Parse(time.RFC3339, v.(string))
		must(t, err)
		return at
	}

	for _, row := range db.Query("plant", "SELECT * FROM env") {
		l := rig.Line{
			Kind:    "reading",
			Device:  row["device"].(string),
			Slot:    moment(row["time"]),
			Quality: row["quality"].(string),
		}
		if n, ok := row["temperature"].(json.Number); ok {
			temperature, err := n.Float64()
			must(t, err)
			l.Values = map[string]any{"temperature": temperature}
		}
		lines = append(lines, l)
	}

	for _, row := range db.Query("plant", "SELECT * FROM anomalies WHERE point = ''") {
		lines = append(lines, rig.Line{
			Kind:    "reading",
			Device:  row["device"].(string),
			Slot:    moment(row["time"]),
			Quality: row["quality"].(string),
		})
	}

	for _, row := range db.Query("plant", "SELECT * FROM outages") {
		lines = append(lines, rig.Line{
			Kind:    "outage",
			Device:  row["device"].(string),
			From:    moment(row["time"]),
			To:      moment(row["to"]),
			Quality: row["quality"].(string),
		})
	}
	return lines
}

// postgresLines returns the rows of the point temperature.
func postgresLines(db *testserver.PostgresServer) (lines []rig.Line) {
	for _, row := range db.Query("SELECT device, slot, value FROM rollcall.readings WHERE point = 'temperature'") {
		lines = append(lines, rig.Line{
			Kind:   "reading",
			Device: row["device"].(string),
			Slot:   row["slot"].(time.Time),
			Values: map[string]any{"temperature": row["value"]},
		})
	}

	for _, row := range db.Query("SELECT * FROM rollcall.outages") {
		lines = append(lines, rig.Line{
			Kind:   "outage",
			Device: row["device"].(string),
			From:   row["from_slot"].(time.Time),
			To:     row["to_slot"].(time.Time),
		})
	}
	return lines
}
