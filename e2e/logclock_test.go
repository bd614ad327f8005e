package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestALogWhoseClockIsOffFillsNothingUntilItsClockIsRead(t *testing.T) {
	p, err := plant.Start(plant.Config{Meters: 2})
	must(t, err)
	defer p.Close()
	var uncorrected, corrected string
	for i, log := range []plant.LogConfig{
		{Method: "ring", ClockError: 90 * time.Second},
		{Method: "window", ByTime: true, Shows: 8, ClockError: 20 * time.Minute},
	} {
		log.Points = []string{"energy"}
		log.Interval = time.Second
		log.Capacity = 1500
		log.ReadClock = true
		d := p.Devices()[i]
		input := fmt.Sprintf(`[[inputs.modbus]]
name = %q
interval = '1s'
devices = [{ name = %q, address = %q }]
%s
%s`,
			log.Method, d.Name, d.Address, plant.Meter.PointsTOML("energy"), d.KeepLog(log).TOML())
		corrected += input
		uncorrected += strings.Replace(input, "clock = ", "# clock = ", 1)
	}

	s := newSite(t, uncorrected)
	agent := s.start()
	s.collect(2 * time.Second)
	must(t, agent.Stop())
	time.Sleep(3 * time.Second) // The agent is down for this long.

	s.start()

	filled := func() bool {
		for _, l := range s.jsonLines("query") {
			if slices.Contains(l.Flags, "backfilled") {
				return true
			}
		}
		return false
	}

	named := func(device string) bool {
		return strings.Contains(s.Do("gaps", "--device", device).Stdout, "history.clock")
	}
	testserver.Eventually(t, "the logs to be judged", func() bool {
		return filled() || named("em-001") && named("em-002")
	})
	if filled() {
		t.Fatalf("slots were filled from a log whose clock is off:\n%s", s.Do("query").Stdout)
	}

	assertMatches(t, s.Log(), `em-001.*history\.clock`)
	assertMatches(t, s.expect(1, "backfill", "--from", "-1m").Stdout, `(?s)em-001.*history\.clock.*em-002.*history\.clock`)
	if filled() {
		t.Fatal("the command filled slots from a log whose clock is off")
	}

	must(t, s.Write("rollcall.toml", corrected))
	s.expect(0, "reload")
	testserver.Eventually(t, "the gaps to close", func() bool { return s.Do("gaps").Status == 0 })
}
