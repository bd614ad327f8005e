package view

import (
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

func TestOnlyALoneAgentsGapsAreSaidToEndAtItsStop(t *testing.T) {
	meter := hourlyMeter("main", someKWh)
	agent := newTestAgent(t, "a", meter)
	agent.store(meter, 0, 5, tenAnHourFrom(0))

	for _, test := range []struct {
		name   string
		peers  peer.Group
		period Period
		want   bool
	}{
		{name: "a lone agent", peers: peer.Alone{}, want: true},
		{name: "a lone agent, asked about a period", peers: peer.Alone{}, period: Period{To: "2026-03-02"}},
		{name: "a member that knows of no other", peers: agent},
	} {
		site := Site{Folder: agent.folder, Peers: test.peers}
		found, err := site.Gaps(t.Context(), Query{Period: test.period})
		if err != nil || found.EndsAtStop != test.want {
			t.Errorf("%s: EndsAtStop is %v, with the error %v", test.name, found.EndsAtStop, err)
		}
	}
}
