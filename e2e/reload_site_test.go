package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestAlertsFollowAReloadToAnotherSite(t *testing.T) {
	s, p := newPlantSite(t, plant.Config{Transmitters: 2}, "200ms", "[agent]\nsite = 'north'\n")
	agent := s.start()
	s.collect(0)
	must(t, p.Device("th-002").Set(plant.Refuse()))
	s.awaitAlert("device_down firing")

	must(t, s.Write("rollcall.toml", strings.Replace(s.readFile("rollcall.toml"), "north", "south", 1)))
	s.expect(0, "reload")
	must(t, p.Device("th-001").Set(plant.Refuse()))
	var alerts []string
	testserver.Eventually(t, "the second device's alert", func() bool {
		alerts = nil
		for line := range strings.Lines(s.expect(0, "events", "--type", "alert", "--json").Stdout) {
			var e struct {
				Site, ID, Device string
				Fields           struct{ State string }
			}
			must(t, json.Unmarshal([]byte(line), &e))
			if !strings.HasPrefix(e.ID, e.Site+"/") {
				t.Fatalf("the id of an event of site %s is %s", e.Site, e.ID)
			}
			alerts = append(alerts, e.Site+" "+e.Device+" "+e.Fields.State)
		}
		return strings.Contains(alerts[len(alerts)-1], "th-001")
	})

	must(t, agent.Stop())
	want := []string{"north th-002 firing", "north th-002 resolved", "south th-002 firing", "south th-001 firing"}
	if !slices.Equal(alerts, want) {
		t.Errorf("the alerts are %q, want %q", alerts, want)
	}
}
