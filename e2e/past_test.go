package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/internal/testing/dataset"
	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestGapsAreFilledFromEachKindOfLogAndReachTheDatabases(t *testing.T) {
	influx := testserver.Influx(t)
	mongo := testserver.Mongo(t)
	p, err := plant.Start(plant.Config{Transmitters: 4})
	must(t, err)
	defer p.Close()
	methods := []string{"ring", "file", "window", "none"}
	inputs, logs := inputsWithLogs(p, methods)
	pipeline := fmt.Sprintf(`[[outputs.influxdb]]
url = %q
database = 'plant'
[[outputs.mongodb]]
uri = %q
database = 'plant'
`, influx.URL, mongo.URI)

	s := newSite(t, pipeline+inputs)
	agent := s.start()
	s.collect(time.Second)
	for _, d := range p.Devices() {
		must(t, d.Set(plant.Refuse()))
	}

	s.collect(2 * time.Second)
	assertMatches(t, s.expect(1, "gaps").Stdout, `ring th-001 .* BadNoCommunication +being fetched`,
		`none th-004 .* BadNoCommunication +no source`)
	agent.Kill()
	time.Sleep(2 * time.Second) // The agent is down for this long.
	for _, d := range p.Devices() {
		must(t, d.Heal())
	}

	agent = s.start()
	s.collect(time.Second)
	testserver.Within(t, backfillTimeout, "the gaps to close", func() bool {
		return s.Do("gaps", "--device", "th-00[123]").Status == 0
	})

	must(t, agent.Stop())
	assertMatches(t, s.expect(1, "gaps", "--json", "--input", "none").Stdout,
		`"quality":"BadOutOfService"[^}]*"outlook":"no source"`)

	for i, d := range p.Devices()[:3] {
		stored := requireAccounted(t, s.jsonLines("query", "--device", d.Name), 1, time.Second)[d.Name]
		rows := influx.Query("plant", fmt.Sprintf("SELECT temperature FROM %q", methods[i]))
		readings := mongo.Client().Database("plant").Collection("readings")
		documents, err := readings.CountDocuments(t.Context(), bson.M{"device": d.Name, "quality": "Good"})
		must(t, err)
		if len(rows) != len(stored) || int(documents) != len(stored) {
			t.Fatalf("%s: %d slots in the store, %d in InfluxDB and %d in MongoDB", methods[i], len(stored), len(rows),
				documents)
		}
		filled := 0
		for n, l := range stored {
			if slices.Contains(l.Flags, "backfilled") {
				filled++
				l.CollectedAt = l.Slot
			}
			got, _ := rows[n]["temperature"].(json.Number).Float64()
			if got != l.Values["temperature"] || !wasMeasured(d, "temperature", got, l.Slot, l.CollectedAt) {
				t.Errorf("%s: InfluxDB has %v for %+v", methods[i], got, l)
			}
		}
		wrote := logs[methods[i]].Writes() > 0
		if filled < 3 || d.Counters().LinkPeak != 1 || wrote != (methods[i] == "window") {
			t.Errorf("%s: %d slots filled, %+v, wrote %v", methods[i], filled, d.Counters(), wrote)
		}
	}

	checkBackfillByCommand(t, s, influx)
}

// inputsWithLogs gives each device a log of the matching method, unless that is "none", and an input named after it.
func inputsWithLogs(p *plant.Plant, methods []string) (string, map[string]*plant.Log) {
	var pipeline string
	logs := map[string]*plant.Log{}
	for i, d := range p.Devices() {
		pipeline += fmt.Sprintf(`[[inputs.modbus]]
name = %q
interval = '1s'
devices = [{ name = %q, address = %q }]
%s
`,
			methods[i], d.Name, d.Address, plant.Transmitter.PointsTOML("temperature"))
		if methods[i] != "none" {
			logs[methods[i]] = d.KeepLog(plant.LogConfig{
				Method:   methods[i],
				Points:   []string{"temperature"},
				Interval: time.Second,
				Capacity: 300,
				Shows:    4,
			})
			pipeline += logs[methods[i]].TOML() + "\n"
		}
	}
	return pipeline, logs
}

// checkBackfillByCommand fetches the ten slots before the first one of the input "ring".
// Slots from before a device was configured come only by command.
func checkBackfillByCommand(t *testing.T, s *site, influx *testserver.InfluxServer) {
	first := s.jsonLines("query", "--input", "ring")[0].Slot
	before := []string{
		"--input", "ring",
		"--from", first.Add(-10 * time.Second).Format(time.RFC3339),
		"--to", first.Format(time.RFC3339),
	}

	assertMatches(t, s.expect(0, append([]string{"backfill", "--dry-run"}, before...)...).Stdout, "10 values added",
		"nothing was stored")
	assertMatches(t, s.expect(2, append([]string{"backfill", "--dry-run", "--input", "none"}, before...)...).Stderr,
		`"none" matches no selected input that has a log`)
	assertMatches(t, s.expect(0, append([]string{"backfill"}, before...)...).Stdout, "10 values added")
	rows := influx.Query("plant", fmt.Sprintf("SELECT temperature FROM ring WHERE time < %d", first.UnixNano()))
	if len(rows) != 10 {
		t.Errorf("InfluxDB has %d of them", len(rows))
	}
}

func TestANewOutputTakesOverABacklogAndGetsThePastByReplay(t *testing.T) {
	dead := fmt.Sprintf("[[outputs.influxdb]]\nurl = 'http://%s'\ndatabase = 'plant'\n", testserver.FreeAddress(t))
	s, _ := newPlantSite(t, plant.Config{Transmitters: 3}, "200ms", dead+dead+"name = 'spare'\n")
	agent := s.start()
	s.collect(time.Second)
	must(t, agent.Stop())

	collected := s.jsonLines("query", "--outages")
	time.Sleep(500 * time.Millisecond) // The agent is down for this long.
	must(t, s.Write("rollcall.toml", strings.Replace(s.readFile("rollcall.toml"), dead+dead+"name = 'spare'\n",
		toFile+"takes_over = 'influxdb'\n[[outputs.file]]\nname = 'late'\npath = 'late.jsonl'\n", 1)))
	agent = s.start()
	s.collect(time.Second)
	assertMatches(t, s.Do("status").Stdout, `spare .* no longer in the pipeline`)
	s.expect(2, "discard", "--output", "file")
	s.expect(0, "discard", "--output", "spare")
	for _, first := range requireAccounted(t, collected, 3, 200*time.Millisecond) {
		end := first[len(first)-1].To.Format(time.RFC3339Nano)
		s.expect(0, "replay", "--output", "late", "--device", first[0].Device, "--to", end)
	}

	must(t, agent.Stop())
	late, err := s.File("late.jsonl")
	must(t, err)
	for _, lines := range [][]rig.Line{s.outputRecords(), late} {
		requireAccounted(t, lines, 3, 200*time.Millisecond)
		if len(lines) != len(s.jsonLines("query", "--outages")) {
			t.Errorf("a file has %d of the store's records", len(lines))
		}
	}
	if outputs := s.status().Outputs; len(outputs) != 2 {
		t.Errorf("the outputs are %+v", outputs)
	}
}

func TestDeadLettersAreSentAgainOnceTheDatabaseTakesThem(t *testing.T) {
	db := testserver.Influx(t)
	pipeline := fmt.Sprintf(onePoint+"[[outputs.influxdb]]\nurl = %q\ndatabase = 'plant'\n", "1h", false, db.URL)
	s := newSite(t, strings.Replace(pipeline, "float64", "int64", 1))
	must(t, s.Write("a.csv", "time,device,energy\n2026-01-05 08:00,m1,1\n"))
	must(t, s.Write("b.csv", "time,device,energy\n2026-01-05 09:00,m1,2.5\n2026-01-05 10:00,m1,3.5\n"))
	s.expect(0, "import", "a.csv")
	must(t, s.Write("rollcall.toml", pipeline))
	assertMatches(t, s.expect(0, "import", "b.csv").Stderr, "refuses records")
	assertMatches(t, s.expect(1, "replay", "--output", "influxdb", "--dead-letters").Stdout, "refused 2 records")
	db.Query("plant", "DROP DATABASE plant")
	assertMatches(t, s.expect(0, "replay", "--output", "influxdb", "--dead-letters").Stdout, "stored 2 records")
	if rows := db.Query("plant", "SELECT energy FROM meters"); len(rows) != 2 || s.status().Outputs[0].DeadLetters != 0 {
		t.Errorf("InfluxDB has %v, and the status is %+v", rows, s.status())
	}
}

func TestABadTableChangesNothing(t *testing.T) {
	s := newSite(t, fmt.Sprintf(onePoint, "1h", true))
	must(t, s.Write("bad.csv", "time,device,energy\n2026-01-05 08:00,m1,1\n2026-01-05 09:00,m1,much\n"))
	assertMatches(t, s.expect(2, "import", "bad.csv", "--input", "meters").Stderr, `bad.csv:3`, "much")
	if lines := s.jsonLines("query", "--outages"); len(lines) != 0 {
		t.Errorf("the store has %v", lines)
	}
}

func TestARealCounterImportedTwiceAddsUpByDayMonthAndTariff(t *testing.T) {
	s := newSite(t, fmt.Sprintf(`[agent]
timezone = "Europe/Amsterdam"
[[tariffs]]
name = "peak"
hours = ["07:00-23:00"]
days = ["mon-fri"]
price = 0.3
[[tariffs]]
name = "off-peak"
price = 0.2
`+onePoint, "1h", true))
	must(t, s.Write("meter.csv", "time,energy\n"+dataset.Text(t, "ha_energy_counter_tariff1.csv")))
	var reports []string
	for _, want := range []string{`^25,016 rows: [\d,]+ values added, 0 replaced, 0 kept`, ` 0 values added, 0 replaced`} {
		assertMatches(t, s.Do("import", "meter.csv", "--input", "meters", "--device", "m1").Stdout, want)
		reports = append(reports, s.expect(0, "report", "--by", "month", "--to", "2026-01-01").Stdout)
	}

	lines := s.jsonLines("query")
	firstValue := decimal.NewFromFloat(lines[0].Values["energy"].(float64))
	lastValue := decimal.NewFromFloat(lines[len(lines)-1].Values["energy"].(float64))
	total := lastValue.Sub(firstValue)
	for _, by := range []string{"day", "month", "tariff"} {
		var report struct {
			Rows []struct{ Consumption decimal.Decimal }
		}
		result := s.expect(0, "report", "--input", "meters", "--point", "energy", "--by", by, "--json")
		must(t, json.Unmarshal([]byte(result.Stdout), &report))
		var sum decimal.Decimal
		for _, row := range report.Rows {
			sum = sum.Add(row.Consumption)
		}
		if !sum.Equal(total) || total.IntPart() != 3310 || reports[0] != reports[1] {
			t.Errorf("by %s the rows add up to %v, and the counter rose by %v", by, sum, total)
		}
	}
}

func TestEachPolicyAnswersForTheSlotsThatComeTwice(t *testing.T) {
	table := dataset.Text(t, "nab_machine_temperature.csv")
	first, last := firstAndLastValues(table)

	// Some of the doubled values are above the limit, the first or the last.
	const limit = 94.0
	for policy, lastWins := range map[string]func(a, b float64) bool{
		"keep_first":   func(float64, float64) bool { return false },
		"best_quality": func(a, b float64) bool { return a > limit && b <= limit },
		"keep_last":    func(_, b float64) bool { return b <= limit },
	} {
		s := newSite(t, fmt.Sprintf("[agent]\ntimezone = 'UTC'\n[backfill]\non_conflict = %q\n[[processors.range]]\nmax = %v\n"+onePoint, policy, limit, "5m", false))
		must(t, s.Write("machine.csv", strings.Replace(table, "value", "energy", 1)))
		s.expect(0, "import", "machine.csv", "--device", "m1")
		lines := s.jsonLines("query", "--from", "2014-01-07", "--to", "2014-01-08")
		won := 0
		for _, l := range lines {
			want := first[l.Slot.Unix()]
			if again, doubled := last[l.Slot.Unix()]; doubled && lastWins(want, again) {
				want = again
				won++
			}
			if l.Values["energy"] != want && l.Problems["energy"].Value != want {
				t.Errorf("%s: %+v, want %v", policy, l, want)
			}
		}
		t.Logf("%s: the later value stands in %d of %d", policy, won, len(last))
		if len(last) != 12 || len(lines) != 288 || (won == 0) != (policy == "keep_first") {
			t.Errorf("%s: %d readings", policy, len(lines))
		}
	}
}

// firstAndLastValues returns each slot's first value in a table, and the last one of each slot that comes again.
func firstAndLastValues(table string) (first, last map[int64]float64) {
	first = map[int64]float64{}
	last = map[int64]float64{}
	for line := range strings.Lines(table) {
		stamp, text, _ := strings.Cut(strings.TrimSpace(line), ",")
		slot, err := time.Parse(time.DateTime, stamp)
		if err != nil {
			continue
		}
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			continue
		}
		if _, seen := first[slot.Unix()]; seen {
			last[slot.Unix()] = value
		} else {
			first[slot.Unix()] = value
		}
	}
	return first, last
}

func TestWhatIsMistypedLeftOutOrOverruledIsSaid(t *testing.T) {
	s := newSite(t, "[[tariffs]]\nname = 'all'\npoints = ['enrgy']\n"+fmt.Sprintf(onePoint, "1h", true)+toFile)
	assertMatches(t, s.expect(0, "check").Stdout,
		`warning: tariff "all": "enrgy" matches no counter; did you mean "energy"`)
	must(t, s.Write("a.csv", "time,energy\n2026-01-05 08:00,1\n2026-01-05 12:00,2\n"))
	must(t, s.Write("b.csv", "time,energy\n2026-01-05 08:00,1\n2026-01-05 12:00,3\n"))
	s.expect(0, "import", "a.csv")
	assertMatches(t, s.expect(0, "import", "b.csv").Stdout, `2 kept as they were \(1 of them against a different value`)
	assertMatches(t, s.expect(0, "gaps").Stderr, "Not counted: 3 slots of meters m1", "The agent is not running")
	assertMatches(t, s.expect(0, "gaps", "--json", "--from", "2026-01-05", "--to", "2026-01-06").Stdout,
		`"expected":2,"good":2,"uncounted":22`)
	assertMatches(t, s.expect(0, "gaps", "--from", "2026-01-05").Stderr, `Not counted: [\d,]{3,} slots`)

	must(t, s.Write("rollcall.toml", strings.Replace(s.readFile("rollcall.toml"), `"energy"`, `"import"`, 1)))
	must(t, s.Write("c.csv", "time,import\n2026-01-06 08:00,1\n"))
	s.expect(0, "import", "c.csv")
	for _, command := range []string{"query", "gaps", "report"} {
		assertMatches(t, s.expect(2, command, "--input", "metres").Stderr,
			`--input "metres" matches no polled input in the store; did you mean "meters"`)
		assertMatches(t, s.expect(2, command, "--device", "m1", "--device", "x*").Stderr,
			`--device "x\*" matches no device in the store; there are m1`)
		if command != "query" {
			assertMatches(t, s.expect(2, command, "--point", "enrgy").Stderr, `did you mean "energy"`)
			s.expect(0, command, "--point", "energy")
		}
	}

	s.expect(2, "replay", "--output", "file", "--device", "m2")
	assertMatches(t, s.expect(1, "replay", "--output", "file", "--input", "metres").Stderr, "no stored record")
}
