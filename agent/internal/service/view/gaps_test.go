package view

import (
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// withoutEtcd is a group whose roster may be out of date.
type withoutEtcd struct{ peer.Alone }

func (withoutEtcd) Roster() peer.Roster { return peer.Roster{Self: "a", Trouble: "no answer"} }

func TestOverdueSlotsOfPausedLinksGiveThePauseAsTheirReason(t *testing.T) {
	agent := newTestAgent(t, "a", hourlyMeter("main", someKWh))
	reader := agent.folder.Store.Reader()
	defer reader.Close()
	paused := alert.Alert{Key: alert.Key{Name: config.LinksPaused, Subject: "a"}, Summary: "a has paused its links"}
	state := agentState{Status: api.Status{Alerts: []alert.Alert{paused}}}
	if reason := state.overdue(reader, agent.now, true).Reason; reason != "not polled, since a has paused its links" {
		t.Errorf("the reason is %q", reason)
	}
}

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
		found, err := site.Gaps(t.Context(), GapQuery{Query: Query{Period: test.period}})
		if err != nil || found.EndsAtStop != test.want {
			t.Errorf("%s: EndsAtStop is %v, with the error %v", test.name, found.EndsAtStop, err)
		}
	}
}
