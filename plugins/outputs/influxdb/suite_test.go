package influxdb

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func TestTheSuiteOfEveryDatabase(t *testing.T) {
	s := testserver.Influx(t)
	databases := 0
	outputtest.Suite{
		LastWriteWins: true,
		MayRefuse:     func(name string) bool { return strings.ContainsAny(name, "\\\n\t#") },
		New: func(t *testing.T) outputtest.Database {
			databases++
			v := view{t: t, server: s, database: fmt.Sprint("plant", databases)}
			return outputtest.Database{
				Read: v.contents,
				Open: func() outputtest.Writer { return open(t, s.URL, keys{"database": v.database}).Writer },
			}
		},
	}.Run(t)
}

type view struct {
	t        *testing.T
	server   *testserver.InfluxServer
	database string
}

func (v view) query(statement string) []row { return v.server.Query(v.database, statement) }

func (v view) contents() (c outputtest.Contents) {
	text := func(value any) string {
		s, _ := value.(string)
		return s
	}
	for _, r := range v.query("SELECT * FROM anomalies") {
		a := outputtest.Anomaly{
			Device:  text(r["device"]),
			Point:   text(r["point"]),
			Slot:    v.parseTime(r["time"]),
			Quality: text(r["quality"]),
			Reason:  text(r["reason"]),
		}
		a.ClockSuspect = r["flags"] == "clock_suspect"
		if a.ClockSuspect {
			a.Slot = v.parseTime(r["slot"])
		}
		if r["value"] != nil {
			a.Suspect = v.typed(r["value"], "float").Float()
		}
		c.Anomalies = append(c.Anomalies, a)
	}
	for _, r := range v.query("SELECT * FROM outages") {
		c.Outages = append(c.Outages, outputtest.Period{
			Device:  text(r["device"]),
			From:    v.parseTime(r["time"]),
			To:      v.parseTime(r["to"]),
			Quality: text(r["quality"]),
			Reason:  text(r["reason"]),
		})
	}
	for _, r := range v.query("SELECT * FROM events") {
		c.Events = append(c.Events, outputtest.Event{
			Type: text(r["type"]),
			ID:   text(r["id"]),
			Time: v.parseTime(r["time"]),
			Peak: v.typed(r["peak"], "float").Float(),
		})
	}
	for _, m := range v.query("SHOW MEASUREMENTS") {
		if input := text(m["name"]); input != "anomalies" && input != "outages" && input != "events" {
			c.Values = append(c.Values, v.values(input)...)
		}
	}
	return c
}

func (v view) values(input string) (values []outputtest.Value) {
	from := ` FROM "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(input) + `"`
	types := map[string]any{}
	for _, field := range v.query("SHOW FIELD KEYS" + from) {
		types[field["fieldKey"].(string)] = field["fieldType"]
	}
	for _, r := range v.query("SELECT *" + from) {
		tags := map[string]string{}
		for column, value := range r {
			switch {
			case column == "time", column == "site", column == "device", column == "quality", column == "flags":
			case types[column] == nil:
				tags[column] = value.(string)
			default:
				values = append(values, outputtest.Value{
					Site:   r["site"].(string),
					Input:  input,
					Device: r["device"].(string),
					Point:  column,
					Slot:   v.parseTime(r["time"]),
					Tags:   tags,
					Value:  v.typed(value, types[column]),
				})
			}
		}
	}
	return values
}

func (v view) typed(value, fieldType any) sdk.Value {
	switch fieldType {
	case "float":
		f, err := value.(number).Float64()
		v.must(err)
		return sdk.FloatValue(f)
	case "integer":
		n, err := value.(number).Int64()
		v.must(err)
		return sdk.IntValue(n)
	case "boolean":
		return sdk.BoolValue(value.(bool))
	}
	return sdk.StringValue(value.(string))
}

func (v view) parseTime(value any) time.Time {
	if _, millis := value.(number); millis {
		return time.UnixMilli(v.typed(value, "integer").Int()).UTC()
	}
	at, err := time.Parse(time.RFC3339, value.(string))
	v.must(err)
	return at
}

func (v view) must(err error) {
	if err != nil {
		v.t.Fatal(err)
	}
}
