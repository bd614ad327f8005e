package postgres

import (
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

var schemas atomic.Int64

// rig is an open output, and the test's own view of its schema.
type rig struct {
	outputtest.Writer
	t      testing.TB
	server *testserver.PostgresServer
	schema string
}

// defaultKeys gives a new schema, and a timeout that a loaded machine does not reach.
func defaultKeys(s *testserver.PostgresServer) outputtest.Keys {
	return outputtest.Keys{"url": s.URL, "schema": fmt.Sprint("plant", schemas.Add(1)), "timeout": time.Minute}
}

func open(t testing.TB, s *testserver.PostgresServer, k outputtest.Keys) *rig {
	t.Helper()
	o := new(output)
	w := outputtest.Open(t, o, defaultKeys(s), k)
	return &rig{Writer: w, t: t, server: s, schema: o.Schema}
}

// sql runs a statement in which ~ stands for the schema.
func (r *rig) sql(statement string) []map[string]any {
	r.t.Helper()
	return r.server.Query(strings.ReplaceAll(statement, "~", r.schema))
}

// expect compares the rows of a query, as JSON without the nulls.
func (r *rig) expect(query string, want ...string) {
	r.t.Helper()
	var got []string
	for _, row := range r.sql("SELECT json_strip_nulls(to_json(q))::text AS line FROM (" + query + ") q") {
		got = append(got, row["line"].(string))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("%s:\n%s", query, diff)
	}
}

func (r *rig) expectCount(from string, want int) {
	r.t.Helper()
	r.expect("SELECT count(*) FROM ~."+from, fmt.Sprintf(`{"count":%d}`, want))
}

func TestOnARealServer(t *testing.T) {
	t.Parallel()
	s := testserver.Postgres(t, "-c", "timezone=UTC")
	for name, run := range map[string]func(*testing.T, *testserver.PostgresServer){
		"the suite of every database":       suite,
		"the layout":                        layout,
		"the queries in the docs":           documentedQueries,
		"NUL":                               nul,
		"refusals spare the rest":           refusals,
		"a fault of the table's waits":      tableFaults,
		"a user who may only write":         onlyWrites,
		"agents that start together":        startTogether,
		"what cannot be opened says why":    cannotOpen,
		"a database that is not in UTF-8":   otherEncoding,
		"TimescaleDB is asked to take over": hypertables,
	} {
		t.Run(name, func(t *testing.T) { run(t, s) })
	}
}

func layout(t *testing.T, s *testserver.PostgresServer) {
	good := outputtest.Poll(
		0,
		sdk.FloatValue(21.9),
		sdk.UintValue(math.MaxUint64),
		sdk.BoolValue(false),
		sdk.StringValue(""),
	)
	good.Source.Tags = map[string]string{"room": "A"}
	good.Source.Points[0].Unit = "°C"
	good.Flags = sdk.Backfilled | sdk.Repeated
	good.CollectedAt = outputtest.Start.Add(31 * time.Millisecond)
	good.DeviceTime = outputtest.Start
	suspect := outputtest.Poll(1, sdk.IntValue(120))
	suspect.SetProblem(0, sdk.UncertainEngineeringUnitsExceeded, "above 85")
	flaw := &sdk.Event{
		Type:   "flaw",
		ID:     "f1",
		Site:   "s",
		Input:  "hoist",
		Run:    "r",
		Time:   outputtest.Start.Add(7),
		Fields: map[string]sdk.Value{"peak": sdk.FloatValue(4), "width": sdk.FloatValue(math.NaN())},
	}
	r := open(t, s, nil)
	r.Store(good, suspect, outputtest.Revised(2, 1, 0, 0), outputtest.Outage(3, 60), flaw)

	const (
		source = `{"site":"s","input":"env","device":"d",`
		zero   = `"slot":"2026-01-05T08:00:00+00:00",`
		whole  = `"quality":"Good","collected_at":"2026-01-05T08:00:00.031+00:00","device_time":"2026-01-05T08:00:00+00:00",` +
			`"revision":1,"flags":["backfilled","repeated"],"tags":{"room":"A"}}`
		plain  = `"revision":1,"flags":[],"tags":{}}`
		above  = `"quality":"UncertainEngineeringUnitsExceeded","reason":"above 85"`
		silent = `"quality":"BadTimeout","reason":"no answer"`
	)
	r.expect("SELECT * FROM ~.readings ORDER BY slot, point",
		source+`"point":"a",`+zero+`"value":21.9,"unit":"°C",`+whole,
		source+`"point":"b",`+zero+`"value":1.8446744073709552e+19,"value_int":18446744073709551615,`+whole,
		source+`"point":"c",`+zero+`"value":0,"value_bool":false,`+whole,
		source+`"point":"d",`+zero+`"value_text":"",`+whole,
		source+`"point":"a","slot":"2026-01-05T08:00:01+00:00",`+above+`,`+plain,
		source+`"point":"a","slot":"2026-01-05T08:00:02+00:00",`+silent+`,`+plain,
		source+`"point":"b","slot":"2026-01-05T08:00:02+00:00",`+silent+`,`+plain)
	r.expect("SELECT point, value, value_int, quality, reason FROM ~.anomalies ORDER BY slot",
		`{"point":"a","value":120,"value_int":120,`+above+`}`, `{"point":"",`+silent+`}`)
	r.expect("SELECT * FROM ~.outages",
		source+`"from_slot":"2026-01-05T08:00:03+00:00","to_slot":"2026-01-05T08:01:00+00:00","quality":"BadOutOfService","reason":"off"}`)
	r.expect("SELECT * FROM ~.events",
		`{"site":"s","input":"hoist","id":"f1","type":"flaw","run":"r","time":"2026-01-05T08:00:00+00:00","time_ns":1767600000000000007,"fields":{"peak":4.0}}`)
}

func documentedQueries(t *testing.T, s *testserver.PostgresServer) {
	query := func(page string) string {
		text, err := os.ReadFile("../../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		_, rest, _ := strings.Cut(string(text), "```sql\n")
		statement, _, _ := strings.Cut(rest, ";\n```")
		return strings.NewReplacer(
			"now()",
			"timestamptz '2026-01-05 09:00Z'",
			"'plant-1'",
			"'s'",
			"'temperature'",
			"'a'",
		).Replace(
			statement,
		)
	}
	r := open(t, s, outputtest.Keys{"schema": "rollcall"})
	r.Store(
		outputtest.Outage(0, 30),
		outputtest.Outage(20, 30),
		outputtest.Revised(0, 1, 1),
		outputtest.Revised(10, 1, 2),
		outputtest.Revised(20, 1, 0),
	)
	r.expect(query("postgres.md"), `{"device":"d","hour":"2026-01-05T08:00:00+00:00","avg":1.5,"good":2,"polled":3}`)
	r.expect(query("outputs.md"), `{"site":"s","device":"d","slot":"2026-01-05T08:00:20+00:00"}`)
}

func nul(t *testing.T, s *testserver.PostgresServer) {
	inText := outputtest.Poll(0, sdk.StringValue("a\x00b"))
	inName := outputtest.Poll(1, sdk.IntValue(1))
	inText.Source.Tags = map[string]string{"\x00": "\x00"}
	inName.Source.Device = "d\x00"
	event := &sdk.Event{ID: "e", Time: outputtest.Start, Fields: map[string]sdk.Value{"f": sdk.StringValue("\x00")}}
	r := open(t, s, outputtest.Keys{"schema": `a "b"; c`})
	r.Refuses([]sdk.Record{inText, inName, event}, "rename it", 1)
	r.expect(`SELECT value_text, tags, fields FROM "a ""b""; c".readings, "a ""b""; c".events`, `{"value_text":"a␀b","tags":{"␀":"␀"},"fields":{"f":"␀"}}`)
}

func refusals(t *testing.T, s *testserver.PostgresServer) {
	r := open(t, s, nil)
	r.sql("ALTER TABLE ~.readings ADD CHECK (value < 100)")
	r.Refuses([]sdk.Record{
		outputtest.Revised(0, 1, 1, 1),
		outputtest.Revised(1, 1, 0, 100),
		outputtest.Revised(0, 2, 2, 100),
		outputtest.Revised(2, 1, 3, 3),
	}, "check constraint", 1, 2)
	r.expect("SELECT sum(value), count(*) FROM ~.readings", `{"sum":8,"count":4}`)
	r.expectCount("anomalies", 0)

	for _, length := range []int{3000, 20000} { // past the limit of the index's kind, and of a page
		long := outputtest.Revised(3, 1, 1)
		for len(long.Source.Device) < length {
			long.Source.Device += rand.Text() // which does not compress
		}
		r.Refuses([]sdk.Record{long, outputtest.Revised(3, 1, 1)}, "index row", 0)
	}
	r.sql("ALTER TABLE ~.readings ALTER value SET NOT NULL")
	r.Refuses([]sdk.Record{outputtest.Revised(4, 1, 1), outputtest.Revised(5, 1, 0)}, "null value", 1)
	r.expectCount("readings", 6)
}

func tableFaults(t *testing.T, s *testserver.PostgresServer) {
	r := open(t, s, nil)
	reading := outputtest.Revised(0, 1, 1)
	for want, statements := range map[string][]string{
		"null value":               {"ALTER TABLE ~.readings ADD theirs int NOT NULL"},
		"not as Rollcall makes it": {"ALTER TABLE ~.readings DROP unit"},
		"lacks the primary key":    {"ALTER TABLE ~.readings DROP CONSTRAINT readings_pkey"},
		"no partition": {"CREATE TABLE ~.split (LIKE ~.readings INCLUDING ALL) PARTITION BY RANGE (slot)",
			"DROP TABLE ~.readings", "ALTER TABLE ~.split RENAME TO readings"},
	} {
		r.sql("TRUNCATE ~.readings")
		for _, statement := range statements {
			r.sql(statement)
		}
		r.Waits(want, reading)
		r.sql("DROP TABLE ~.readings")
		r.Store(reading)
		r.expectCount("readings", 1)
	}
}

func onlyWrites(t *testing.T, s *testserver.PostgresServer) {
	admin := open(t, s, nil)
	admin.sql("CREATE USER writer PASSWORD 'p@ss:w/rd'")
	admin.sql("GRANT USAGE ON SCHEMA ~ TO writer")
	r := open(t, s, outputtest.Keys{
		"url":      "postgres://writer@" + s.Address + "/postgres",
		"password": "p@ss:w/rd",
		"schema":   admin.schema,
	})
	r.Waits("needs SELECT, INSERT and UPDATE", outputtest.Revised(0, 1, 1, 0))
	admin.sql("GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA ~ TO writer")
	r.Store(outputtest.Revised(0, 1, 1, 0))
	r.expectCount("readings", 2)
}

func startTogether(t *testing.T, s *testserver.PostgresServer) {
	k := defaultKeys(s)
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			o := new(output)
			defer o.Close()
			if err := outputtest.Configure(o, k); err != nil {
				t.Error(err)
				return
			}
			if err := o.Open(t.Context(), sdk.OutputEnv{}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func cannotOpen(t *testing.T, s *testserver.PostgresServer) {
	for want, url := range map[string]string{
		"check the user and the password": "postgres://nobody:hunter2@" + s.Address + "/postgres",
		"create the database":             "postgres://postgres:hunter2@" + s.Address + "/missing",
		"refused TLS":                     s.URL + "?sslmode=require&password=hunter2",
		"sslmode":                         s.URL + "?sslmode=perhaps&sslpassword=hunter2",
		"cannot parse":                    "postgres://postgres:hunter2%zz@" + s.Address + "/postgres",
		"connection refused":              "postgres://postgres:hunter2@" + testserver.FreeAddress(t) + "/postgres",
	} {
		o := new(output)
		if err := outputtest.Configure(o, defaultKeys(s), outputtest.Keys{"url": url}); err != nil {
			t.Fatal(err)
		}
		text := fmt.Sprint(o.Open(t.Context(), sdk.OutputEnv{}))
		if !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("the error is %s, want %q", text, want)
		}
	}
}

func otherEncoding(t *testing.T, s *testserver.PostgresServer) {
	s.Query("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
	r := open(t, s, outputtest.Keys{"url": "postgres://postgres@" + s.Address + "/latin"})
	r.Refuses([]sdk.Record{
		outputtest.Poll(0, sdk.StringValue("°C")),
		outputtest.Poll(1, sdk.StringValue("温度")),
	}, "no equivalent", 1)
}

// Functions with the documented parameters stand in for TimescaleDB's, so this shows only what is asked of it.
func hypertables(t *testing.T, s *testserver.PostgresServer) {
	s.Query("CREATE SCHEMA scale")
	s.Query("CREATE TABLE scale.calls (relation text, time name)")
	s.Query(`CREATE FUNCTION scale.create_hypertable(relation regclass, time_column_name name) RETURNS void
		LANGUAGE sql AS 'INSERT INTO scale.calls VALUES (relation::text, time_column_name)'`)
	s.Query("INSERT INTO pg_extension VALUES (999999, 'timescaledb', 10, 'scale'::regnamespace, false, '2')")
	defer s.Query("DELETE FROM pg_extension WHERE extname = 'timescaledb'")
	open(t, s, outputtest.Keys{"schema": "Hyper"})
	open(t, s, outputtest.Keys{"schema": "Hyper"}).expect("SELECT * FROM scale.calls",
		`{"relation":"\"Hyper\".readings","time":"slot"}`, `{"relation":"\"Hyper\".anomalies","time":"slot"}`)

	s.Query("CREATE FUNCTION scale.by_range(column_name name) RETURNS name LANGUAGE sql RETURN 'range of ' || column_name")
	open(t, s, outputtest.Keys{"schema": "newer"}).expect("SELECT time FROM scale.calls WHERE relation = 'newer.readings'", `{"time":"range of slot"}`)
}

// The server is set to acknowledge at once, and to write its log only every ten seconds.
func TestACrashedServerKeepsWhatItTookAndIsUsedAgain(t *testing.T) {
	t.Parallel()
	s := testserver.Postgres(t, "-c", "synchronous_commit=off", "-c", "wal_writer_delay=10s")
	r := open(t, s, nil)
	r.Store(outputtest.Revised(0, 1, 1))
	s.Stop()
	r.Waits("writing to", outputtest.Revised(1, 1, 1))
	r.Waits("connection refused", outputtest.Revised(1, 1, 1))
	s.Start()
	r.Store(outputtest.Revised(1, 1, 1))
	r.expectCount("readings", 2)
}

func TestMistakesInSettingsQuoteNoSecret(t *testing.T) {
	for want, k := range map[string]outputtest.Keys{
		"give a URL":        {"url": "host=db password=hunter2"},
		"before its last @": {"url": "postgres://u:12/hunter2@db/plant"},
		"1 to 63 bytes":     {"schema": strings.Repeat("x", 64)},
		"pg_":               {"schema": "pg_plant"},
		"above zero":        {"timeout": 0},
	} {
		text := fmt.Sprint(
			outputtest.Configure(new(output), outputtest.Keys{"url": "postgresql://u:hunter2@a:1,b:2/plant"}, k),
		)
		if !strings.Contains(text, want) || strings.Contains(text, "hunter2") || strings.Contains(text, "\n") {
			t.Errorf("the error is %s, want only %q", text, want)
		}
	}
}

func BenchmarkTenPoints(b *testing.B) {
	r := open(b, testserver.Postgres(b, "-c", "fsync=on"), nil)
	n := 0
	for b.Loop() {
		records := make([]sdk.Record, 1000)
		for i := range records {
			reading := outputtest.Revised(n, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
			reading.Source.Device = fmt.Sprint("meter-", i)
			records[i] = reading
		}
		r.Store(records...)
		n++
	}
	b.ReportMetric(float64(n)*10_000/b.Elapsed().Seconds(), "rows/s")
}
