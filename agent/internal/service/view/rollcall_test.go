package view

import (
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestTheRollCallAndGapsCountTheSameWhereverSlotsAreStored(t *testing.T) {
	meter := hourlyMeter("m", someKWh)
	lone := newTestAgent(t, "", meter)
	lone.store(meter, 0, 10, tenAnHourFrom(0))
	lone.store(meter, 10, 24, tenAnHourFrom(0))
	a := newTestAgent(t, "a", meter)
	b := newTestAgent(t, "b", meter)
	a.store(meter, 0, 10, tenAnHourFrom(0))
	b.store(meter, 10, 24, tenAnHourFrom(0))
	joinMembers(a, b)

	query := Query{Period: Period{From: "2026-03-01", To: "2026-03-02"}}
	want := completeness.Count{Expected: 24, Good: 24}
	sites := map[string]Site{"alone": {Folder: lone.folder, Peers: peer.Alone{}}, "a": a.site(), "b": b.site()}
	for name, site := range sites {
		found, err := site.Gaps(t.Context(), GapQuery{Query: query})
		if err != nil || len(found.Devices) != 1 || found.Devices[0].Count != want {
			t.Errorf("%s: the gaps are %+v, %v", name, found, err)
		}
		// A column of this grid is an hour.
		roll, err := site.RollCall(t.Context(), RollQuery{Query: query, Columns: 25, Limit: 1})
		if err != nil || roll.Count != want || len(roll.Devices) != 1 || roll.Unreachable != nil {
			t.Errorf("%s: the roll call is %+v, %v", name, roll, err)
		}
	}
}

func TestOfTwoMembersThatPollADeviceTheBetterOneIsShown(t *testing.T) {
	status := func(running bool, quality sdk.Quality) Status {
		return Status{Running: running, Devices: []DeviceStatus{{Quality: quality}}}
	}
	for _, test := range []struct {
		a, b Status
		want string
	}{
		{status(true, sdk.Good), status(true, sdk.Good), "a"},
		{status(true, sdk.BadTimeout), status(true, sdk.Good), "b"},
		{status(true, 0), status(true, sdk.BadTimeout), "b"},
		{status(true, sdk.BadTimeout), status(true, 0), "a"},
		{status(false, sdk.Good), status(true, sdk.BadTimeout), "b"},
		{status(true, sdk.BadTimeout), status(false, sdk.Good), "a"},
	} {
		merged := mergeDevices(map[string]Status{"a": test.a, "b": test.b})
		if got := merged[api.Device{}].Member; got != test.want {
			t.Errorf("of %+v and %+v it shows %s", test.a.Devices, test.b.Devices, got)
		}
	}
}
