package e2e

import (
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestTheForecastIsInTheStatusTheAPIAndTheMetrics(t *testing.T) {
	s, _ := newPlantSite(t, plant.Config{Transmitters: 1}, "200ms", "[agent]\nlisten = '127.0.0.1:0'\n"+toFile)
	s.start()
	url := s.consoleURL()
	testserver.Eventually(t, "a forecast", func() bool {
		return strings.Contains(s.Do("status").Stdout, "Every output could be down for")
	})

	const someSeconds = `"outage_seconds": ?[1-9]`
	assertMatches(t, s.Do("status", "--json").Stdout, someSeconds)
	assertMatches(t, callAPI(t, nil, url+"/api/v1/pipeline", "", "").body, someSeconds, `"bytes_per_day": ?[1-9]`)
	assertMatches(t, callAPI(t, nil, url+"/metrics", "", "").body, `\nrollcall_outage_endurance_seconds\S* [1-9]`)
}
