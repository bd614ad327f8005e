package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

// temperatures lists each record once, however many of the lines hold it.
func temperatures(lines []rig.Line) (list []string) {
	for _, l := range lines {
		list = append(list, fmt.Sprint(l.Device, " ", l.Slot.UTC(), l.From.UTC(), l.To.UTC(), l.Values["temperature"]))
	}
	return slices.Compact(slices.Sorted(slices.Values(list)))
}

func TestAPipelineMovesFromADeadInfluxDBToPostgreSQL(t *testing.T) {
	const (
		devices  = 5
		interval = 200 * time.Millisecond
	)
	influx := testserver.Influx(t)
	postgres := testserver.Postgres(t)
	old := fmt.Sprintf("[[outputs.influxdb]]\nurl = %q\ndatabase = 'plant'\n", influx.URL)
	s, _ := newPlantSite(t, plant.Config{Transmitters: devices}, "200ms", old)

	agent := s.start()
	testserver.Eventually(t, "readings in InfluxDB", func() bool { return len(influxLines(t, influx)) >= 3*devices })
	influx.Stop()
	testserver.Eventually(t, "a backlog", func() bool {
		output := s.status().Outputs[0]
		return output.Failure != "" && output.Backlog >= 5*devices
	})

	s.edit("rollcall.toml", old, fmt.Sprintf("[[outputs.postgres]]\nurl = %q\ntakes_over = 'influxdb'\n", postgres.URL))
	s.reload("Outputs: 1 added, 0 changed, 1 removed")
	s.collect(2 * interval)
	// The backlog need never be empty, since new slots are stored while a batch is written.
	outputs := s.status().Outputs
	if len(outputs) != 1 {
		t.Fatalf("the outputs are %+v", outputs)
	}

	wantDelivered := max(outputs[0].Delivered+outputs[0].Backlog, 5*devices)
	testserver.Eventually(t, "the backlog to be delivered", func() bool {
		return s.status().Outputs[0].Delivered >= wantDelivered
	})
	must(t, agent.Stop())

	stored := s.jsonLines("query", "--outages")
	requireAccounted(t, stored, devices, interval)
	influx.Start()
	diff := cmp.Diff(temperatures(stored), temperatures(append(influxLines(t, influx), postgresLines(postgres)...)))
	if diff != "" {
		t.Errorf("the store, and the two databases together:\n%s", diff)
	}

	// A replay brings over what only the dead server had.
	s.expect(0, "replay", "--output", "postgres")
	// It also records that the agent is not running, as an outage.
	isOutage := func(l rig.Line) bool { return l.Kind == "outage" }
	stored = slices.DeleteFunc(stored, isOutage)
	moved := slices.DeleteFunc(postgresLines(postgres), isOutage)
	if diff := cmp.Diff(temperatures(stored), temperatures(moved)); diff != "" || len(moved) != len(stored) {
		t.Errorf("the store has %d records, and PostgreSQL %d:\n%s", len(stored), len(moved), diff)
	}
}

// The example is read from another folder, and still finds its script.
func TestTheScriptExampleReachesPostgreSQLAndABroker(t *testing.T) {
	db := testserver.Postgres(t)
	broker := testserver.Mosquitto(t)
	example, err := filepath.Abs("../conf/script")
	must(t, err)
	s := newSite(t, strings.Replace(readFile(t, example+"/rollcall.toml"), `interval = "5s"`,
		fmt.Sprintf("interval = '500ms'\ntimeout = '30s'\ndir = %q", example), 1))
	s.Env = append(s.Env, "POSTGRES_URL="+db.URL, "MQTT_URL=mqtt://"+broker.Address)
	printed := s.Do("read", "-c", example+"/rollcall.toml").Stdout
	if !strings.Contains(printed, "Good") && !strings.Contains(printed, "BadTimeout") {
		t.Errorf("read printed:\n%s", printed)
	}

	agent := s.start()
	testserver.Eventually(t, "the script's values", func() bool {
		return db.Has("rollcall.readings") &&
			len(db.Query("SELECT FROM rollcall.readings WHERE point = 'disk_free' AND value_int > 0")) > 0
	})

	testserver.Eventually(t, "the broker to acknowledge", func() bool { return s.status().Outputs[1].Delivered > 0 })
	must(t, agent.Stop())
}

func TestAScriptsSecretsAreMasked(t *testing.T) {
	s := newSite(t, `[[inputs.exec]]
timeout = "30s"
devices = [{ name = "a", command = "sh -c 'echo $KEY is wrong >&2; exit 1'" }]
secrets = { KEY = "hunter2" }
points = [{ name = "v" }]
`)
	result := s.expect(1, "read", "--trace")
	shown := result.Stdout + result.Stderr
	if !strings.Contains(shown, "(secret) is wrong") || strings.Contains(shown, "hunter2") {
		t.Errorf("read printed:\n%s", shown)
	}
}
