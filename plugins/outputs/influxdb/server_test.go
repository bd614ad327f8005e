package influxdb

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

type (
	row    = testserver.InfluxRow
	number = json.Number
)

func expectRows(t *testing.T, s *testserver.InfluxServer, query string, want ...row) {
	t.Helper()
	if diff := cmp.Diff(want, s.Query("plant", query)); diff != "" {
		t.Errorf("%s:\n%s", query, diff)
	}
}

func expectCount(t *testing.T, s *testserver.InfluxServer, database, from string, want int) {
	t.Helper()
	if got := len(s.Query(database, "SELECT * FROM "+from)); got != want {
		t.Errorf("%s has %d rows, want %d", from, got, want)
	}
}

func TestTheLayoutWithAndWithoutGzip(t *testing.T) {
	s := testserver.Influx(t)
	good := reading(0, sdk.FloatValue(21.9), sdk.IntValue(math.MinInt64), sdk.UintValue(math.MaxInt64), sdk.BoolValue(true))
	good.Source.Tags = map[string]string{"room": "A"}
	good.Flags = sdk.Backfilled
	good.DeviceTime = outputtest.Start
	partly := reading(1, sdk.FloatValue(20), sdk.IntValue(120))
	partly.SetProblem(1, sdk.UncertainEngineeringUnitsExceeded, "above 85")
	failed := reading(2, sdk.Value{})
	failed.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: sdk.BadTimeout, Reason: "no answer"}}
	outage := &sdk.Outage{
		Source:  good.Source,
		From:    outputtest.Start,
		To:      outputtest.Start.Add(time.Minute),
		Quality: sdk.BadOutOfService,
		Reason:  "off",
	}

	for _, gzip := range []bool{true, false} {
		open(t, s.URL, keys{"gzip": gzip}).Store(good, partly, failed, outage)
		expectRows(t, s, "SELECT * FROM env",
			row{"time": "2026-01-05T08:00:00Z", "site": "s", "device": "d", "room": "A",
				"a": number("21.9"), "b": number("-9223372036854775808"), "c": number("9223372036854775807"), "d": true,
				"quality": "Good", "flags": "backfilled", "collected_at": number("1767600000031"), "device_time": number("1767600000000")},
			row{"time": "2026-01-05T08:00:01Z", "site": "s", "device": "d", "a": number("20"),
				"quality": "UncertainEngineeringUnitsExceeded", "flags": "", "collected_at": number("1767600001031")})
		expectRows(
			t,
			s,
			"SELECT * FROM anomalies",
			row{"time": "2026-01-05T08:00:01Z", "site": "s", "input": "env", "device": "d", "point": "b",
				"quality": "UncertainEngineeringUnitsExceeded", "reason": "above 85", "value": number("120")},
			row{
				"time":    "2026-01-05T08:00:02Z",
				"site":    "s",
				"input":   "env",
				"device":  "d",
				"quality": "BadTimeout",
				"reason":  "no answer",
			},
		)
		expectRows(t, s, "SELECT * FROM outages", row{
			"time":    "2026-01-05T08:00:00Z",
			"site":    "s",
			"input":   "env",
			"device":  "d",
			"quality": "BadOutOfService",
			"reason":  "off",
			"to":      number("1767600060000"),
		})
	}
}

func TestAnEventsOwnFieldsKeepClearOfOurs(t *testing.T) {
	s := testserver.Influx(t)
	first := &sdk.Event{Type: "flaw", ID: "f1", Site: "s", Input: "hoist", Run: "r", Time: outputtest.Start,
		Fields: map[string]sdk.Value{"position_mm": sdk.FloatValue(1203.5), "time": sdk.IntValue(7), "run": sdk.IntValue(8)}}
	open(t, s.URL, nil).Store(first)
	expectRows(t, s, "SELECT * FROM events",
		row{"time": "2026-01-05T08:00:00Z", "site": "s", "input": "hoist", "type": "flaw", "id": "f1", "run": "r",
			"position_mm": number("1203.5"), "field_time": number("7"), "field_run": number("8")})
}

func TestQualityIsThatOfTheLastReadingWithAValue(t *testing.T) {
	s := testserver.Influx(t)
	open(
		t,
		s.URL,
		nil,
	).Store(
		outputtest.Revised(0, 1, 1, 2),
		outputtest.Revised(0, 1, 0, 0),
		outputtest.Revised(1, 1, 1, 2),
		outputtest.Revised(1, 1, 1, 0),
	)
	expectRows(t, s, "SELECT b, quality FROM env",
		row{"time": "2026-01-05T08:00:00Z", "b": number("2"), "quality": "Good"},
		row{"time": "2026-01-05T08:00:01Z", "b": number("2"), "quality": "BadSensorFailure"})
}

func TestOnlyTheRecordsAtFaultAreRefused(t *testing.T) {
	s := testserver.Influx(t)
	o := open(t, s.URL, nil)
	o.Store(readings(1)...)
	records := readings(1000)
	records[617] = reading(617, sdk.IntValue(1))
	revised := reading(3, sdk.FloatValue(33))
	revised.Revision = 2
	o.Refuses(append(records, revised), "field type conflict", 617)
	expectCount(t, s, "plant", "env", 999)
	expectRows(t, s, "SELECT a FROM env WHERE time = '2026-01-05T08:00:03Z'", row{"time": "2026-01-05T08:00:03Z", "a": number("33")})

	o.Refuses([]sdk.Record{reading(0, sdk.UintValue(math.MaxUint64)), reading(617, sdk.FloatValue(1))}, "does not fit", 0)
	expectCount(t, s, "plant", "env", 1000)
}

func TestManyBadRecordsCostFewRequests(t *testing.T) {
	s := testserver.Influx(t)
	s.Query("", "CREATE DATABASE plant WITH DURATION 1d SHARD DURATION 1h")
	o := open(t, s.URL, nil)
	now := time.Now()
	first := reading(0, sdk.FloatValue(0))
	first.Slot = now
	first.Source.Input = "changed"
	for reason, spoil := range map[string]func(*sdk.Reading){
		"beyond retention policy": func(r *sdk.Reading) { r.Slot = r.Slot.Add(-48 * time.Hour) },
		"field type conflict": func(r *sdk.Reading) {
			r.Source.Input = "changed"
			r.Values[0] = sdk.IntValue(1)
		},
	} {
		for _, every := range []int{1, 2} {
			records := readings(2000)
			var bad []int
			for i, record := range records {
				r := record.(*sdk.Reading)
				r.Slot = now
				if i%every == 0 {
					spoil(r)
					bad = append(bad, i)
				}
				r.Source.Device = fmt.Sprint(i)
			}
			o.Store(first)
			o.requests = 0
			o.Refuses(append(records, first), reason, bad...)
			if o.requests > 50 {
				t.Errorf("%d records with %q took %d requests", len(bad), reason, o.requests)
			}
		}
	}
	expectCount(t, s, "plant", "env", 1000)
}

func TestAMissingDatabaseIsCreatedEvenLater(t *testing.T) {
	s := testserver.Influx(t)
	const name = `my "plant"; 1`
	open(t, s.URL, keys{"database": name, "create_database": false}).Waits("database not found", readings(1)...)
	o := open(t, s.URL+"/", keys{"database": name})
	o.Store(readings(2)...)
	expectCount(t, s, name, "env", 2)
	s.Query("", fmt.Sprintf("DROP DATABASE %q", name))
	o.Store(readings(1)...)
	expectCount(t, s, name, "env", 1)
	open(t, s.URL, keys{"database": "a/b"}).Waits("cannot be created", readings(1)...)
}

func TestDataWaitsForARetentionPolicyAndForAStoppedServer(t *testing.T) {
	s := testserver.Influx(t)
	o := open(t, s.URL, keys{"retention_policy": "long"})
	o.Waits("create it, or change retention_policy", readings(3)...)
	s.Query("", "CREATE RETENTION POLICY long ON plant DURATION INF REPLICATION 1")
	o.Store(readings(3)...)
	s.Stop()
	o.Waits("no answer", readings(5)...)
	s.Start()
	o.Store(readings(5)...)
	expectCount(t, s, "plant", "long.env", 5)
	expectCount(t, s, "plant", "autogen.env", 0)
}

func TestAUserWhoMayOnlyWrite(t *testing.T) {
	s := testserver.Influx(t, testserver.InfluxAuth("admin", "admin-secret"))
	s.Query("", "CREATE USER writer WITH PASSWORD 'p@ss:w/rd'")
	open(t, s.URL, nil).Waits("401", readings(1)...)
	open(t, s.URL, keys{"username": "writer", "password": "wrong"}).Waits("check the credentials", readings(1)...)
	o := open(t, s.URL, keys{"username": "writer", "password": "p@ss:w/rd"})
	o.Waits("have an administrator create it", readings(1)...)
	open(t, s.URL, keys{"username": "admin", "password": "admin-secret"}).Store(readings(1)...)
	o.Waits("403", readings(2)...)
	s.Query("", "GRANT WRITE ON plant TO writer")
	o.Store(readings(2)...)
	expectCount(t, s, "plant", "env", 2)
}

func TestTLS(t *testing.T) {
	s := testserver.Influx(t, testserver.InfluxTLS())
	open(t, s.URL, nil).Waits("certificate", readings(1)...)
	open(t, s.URL, keys{"tls": keys{"ca": s.CertFile, "server_name": "other.test"}}).Waits("certificate", readings(1)...)
	open(t, strings.Replace(s.URL, "https", "http", 1), nil).Waits("writing to", readings(4)...)
	for i, tlsConfig := range []keys{
		{"ca": s.CertFile},
		{"ca": s.CertFile, "server_name": "influx.test"},
		{"skip_verify": true},
	} {
		open(t, s.URL, keys{"tls": tlsConfig}).Store(reading(i, sdk.FloatValue(1)))
	}
	expectCount(t, s, "plant", "env", 3)
}
