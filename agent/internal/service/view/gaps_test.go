package view

import (
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// withoutEtcd is a group whose roster may be out of date.
type withoutEtcd struct{ peer.Alone }

func (withoutEtcd) Roster() peer.Roster { return peer.Roster{Self: "a", Trouble: "no answer"} }

func TestGapsAreSaidToEndAtAStopOnlyIfNoOtherAgentCanCollect(t *testing.T) {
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
		{name: "the only member", peers: agent, want: true},
		{name: "a member that cannot know of others", peers: withoutEtcd{}},
	} {
		site := Site{Folder: agent.folder, Peers: test.peers}
		found, err := site.Gaps(t.Context(), Query{Period: test.period})
		if err != nil || found.EndsAtStop != test.want {
			t.Errorf("%s: EndsAtStop is %v, with the error %v", test.name, found.EndsAtStop, err)
		}
	}
}
