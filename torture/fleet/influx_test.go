//go:build linux

package fleet

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/fleetrig"
	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

const databaseName = "plant"

// database is the InfluxDB to which all members write.
type database struct {
	t      *testing.T
	server *testserver.InfluxServer
}

func startDatabase(t *testing.T) database { return database{t: t, server: testserver.Influx(t)} }

// output returns the pipeline's table for the database.
func (d database) output() string {
	return fmt.Sprintf("[[outputs.influxdb]]\nurl = %q\ndatabase = %q\n", d.server.URL, databaseName)
}

// slot is one meter's slot, in Unix seconds.
type slot struct {
	meter  string
	second int64
}

func (s slot) String() string {
	return s.meter + " at " + time.Unix(s.second, 0).UTC().Format(time.TimeOnly)
}

// contents is what the database has.
type contents struct {
	readings map[slot]rig.Line
	// explained has the slots with an anomaly, or in an outage.
	explained map[slot]bool
}

func (d database) read() contents {
	c := contents{readings: map[slot]rig.Line{}, explained: map[slot]bool{}}
	for _, input := range []string{fleetrig.PlainInput, fleetrig.LoggedInput, fleetrig.SerialInput} {
		for _, row := range d.rows(input) {
			c.readings[d.slotOf(row)] = d.readingOf(row)
		}
	}
	for _, row := range d.rows("anomalies") {
		c.explained[d.slotOf(row)] = true
	}
	for _, row := range d.rows("outages") {
		end := time.UnixMilli(int64(d.number(row["to"])))
		for s := d.slotOf(row); s.second < end.Unix(); s.second++ {
			c.explained[s] = true
		}
	}
	return c
}

func (d database) rows(measurement string) []testserver.InfluxRow {
	return d.server.Query(databaseName, fmt.Sprintf("SELECT * FROM %q", measurement))
}

func (d database) slotOf(row testserver.InfluxRow) slot {
	at, err := time.Parse(time.RFC3339, fmt.Sprint(row["time"]))
	must(d.t, err)
	return slot{meter: fmt.Sprint(row["device"]), second: at.Unix()}
}

func (d database) readingOf(row testserver.InfluxRow) rig.Line {
	s := d.slotOf(row)
	line := rig.Line{
		Kind:        "reading",
		Device:      s.meter,
		Slot:        time.Unix(s.second, 0),
		CollectedAt: time.UnixMilli(int64(d.number(row["collected_at"]))),
		Values:      map[string]any{},
	}
	for _, point := range []string{"energy", "serial"} {
		if row[point] != nil {
			line.Values[point] = d.number(row[point])
		}
	}
	return line
}

func (d database) number(value any) float64 {
	number, err := json.Number(fmt.Sprint(value)).Float64()
	must(d.t, err)
	return number
}
