package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestAPointThatAReloadTurnsIntoAFloatComesBackAsStatusSays(t *testing.T) {
	db := testserver.Influx(t)
	// One long shard, since a new one would take the floats.
	db.Query("", "CREATE DATABASE plant WITH SHARD DURATION 5200w")
	s, _ := newPlantSite(t, plant.Config{Transmitters: 1}, "200ms",
		fmt.Sprintf("[[outputs.influxdb]]\nurl = %q\ndatabase = 'plant'\n", db.URL))
	scaled := s.readFile("rollcall.toml")
	must(t, s.Write("rollcall.toml", strings.Replace(scaled, ", scale = 0.1", "", 1)))
	count := func(field string) int { return len(db.Query("plant", fmt.Sprintf("SELECT %q FROM env", field))) }

	agent := s.start()
	testserver.Eventually(t, "integers in InfluxDB", func() bool { return count("temperature") > 0 })

	must(t, s.Write("rollcall.toml", scaled))
	s.expect(0, "reload")
	testserver.Eventually(t, "dead letters", func() bool { return s.status().Outputs[0].DeadLetters > 0 })
	integers := count("temperature")
	others := count("humidity")
	if others <= integers {
		t.Errorf("InfluxDB has %d temperatures and only %d humidities", integers, others)
	}

	advice := regexp.MustCompile("(rename = \\[.*?\\]), reload, and run `rollcall (replay .*?)`")
	var found []string
	for where, text := range map[string]string{"status": s.Do("status").Stdout,
		"dead-letters": s.expect(0, "dead-letters").Stdout} {
		found = advice.FindStringSubmatch(text)
		if found == nil {
			t.Fatalf("%s gives no advice:\n%s", where, text)
		}
	}

	assertMatches(t, s.Log(), `rename = \[.*temperature_float`)

	must(t, s.Write("rollcall.toml", scaled+found[1]+"\n"))
	s.expect(0, "reload")
	s.expect(0, strings.Fields(strings.Replace(found[2], "NAME", "influxdb", 1))...)
	s.collect(400 * time.Millisecond)
	if output := s.status().Outputs[0]; output.DeadLetters != 0 || output.Failure != "" {
		t.Errorf("the output is %+v", output)
	}

	must(t, agent.Stop())

	good := countGood(s.jsonLines("query"))
	integers = count("temperature")
	floats := count("temperature_float")
	if integers+floats != good || count("humidity") != good {
		t.Errorf("InfluxDB has %d integers, %d floats and %d humidities of %d Good readings", integers, floats,
			count("humidity"), good)
	}
}
