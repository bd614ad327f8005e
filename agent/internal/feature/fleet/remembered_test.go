package fleet

import (
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestMembersRepairTheListThatEtcdHas(t *testing.T) {
	first := time.Unix(100, 0)
	again := time.Unix(200, 0)
	down := []card{{Name: "x", Joined: first}}
	forgotten := map[string]time.Time{"x": first}
	cases := map[string]struct {
		saved, inEtcd savedState
		known         bool
	}{
		"wiped":                             {saved: savedState{Members: down}, known: true},
		"forgotten while this one was down": {saved: savedState{Members: down}, inEtcd: savedState{Forgotten: forgotten}},
		"in an old snapshot":                {saved: savedState{Forgotten: forgotten}, inEtcd: savedState{Members: down}},
		"forgotten, and has joined again": {
			saved:  savedState{Forgotten: forgotten},
			inEtcd: savedState{Members: []card{{Name: "x", Joined: again}}},
			known:  true,
		},
	}
	for name, c := range cases {
		v := c.inEtcd.view()
		for member, at := range c.inEtcd.Forgotten {
			v.forgotten[member] = at
		}
		c.saved.repairsOf(v).applyTo(v)
		if known := slices.Contains(v.members(), "x"); known != c.known {
			t.Errorf("%s: the members are %v", name, v.members())
		}
	}
}

func TestAMemberThatIsDownStaysKnownWhenEtcdIsWipedUnderARunningOne(t *testing.T) {
	t.Parallel()
	c := config.Fleet{Endpoints: []string{testserver.Etcd(t).Address}}
	a := startMember(t, c, "a", 3, 0)
	down := startMember(t, c, "down", 3, 0)
	gone := startMember(t, c, "gone", 3, 0)
	waitForShares(t, 1, a, down, gone)
	down.stop()
	gone.stop()
	waitForShares(t, 3, a)
	testserver.Eventually(t, "gone to be forgotten", func() bool { return Forget(a.fleet, "plant", "gone") == nil })
	testserver.Eventually(t, "a to remember that", func() bool {
		saved, err := loadSavedState(a.dataDir)
		return err == nil && len(saved.Forgotten) == 1
	})

	must(t, withView(a.fleet, "plant", func(e *etcd, _ *view) error {
		_, err := e.commit(t.Context(), nil, clientv3.OpDelete(e.prefix, clientv3.WithPrefix()))
		return err
	}))
	testserver.Eventually(t, "etcd to be repaired", func() bool {
		repaired := false
		must(t, withView(a.fleet, "plant", func(_ *etcd, v *view) error {
			repaired = slices.Equal(v.members(), []string{"a", "down"}) && len(v.forgotten) == 1 && len(v.claims) == 3
			return nil
		}))
		return repaired
	})
}

func TestATenureIsLearntFromTheClaimsAndKeptOnDisk(t *testing.T) {
	source := &sdk.Source{Input: "env", Device: "d", Interval: time.Second}
	pipeline := map[string][]*ownership.Device{testLink: {{Device: poll.Device{Source: source}}}}
	listed := []uint32{deviceHash("env", "d")}
	const remembered, stopped, now = 5000, 6000, 9000
	cases := map[string]struct {
		claims map[string]claim
		want   int64
		// downtimes is 1 if the member must account for the time since its stop itself.
		downtimes int
	}{
		"no claim":             {want: remembered},
		"an earlier release's": {claims: map[string]claim{testLink: {Devices: listed}}, want: remembered},
		"an old snapshot's":    {claims: map[string]claim{testLink: {Devices: listed, Since: []int64{1000}}}, want: remembered},
		"begun anew": {
			claims:    map[string]claim{testLink: {Devices: listed, Since: []int64{8000}}},
			want:      8000,
			downtimes: 1,
		},
		"from a wrong clock":    {claims: map[string]claim{testLink: {Devices: listed, Since: []int64{1e12}}}, want: remembered},
		"removed by its holder": {claims: map[string]claim{testLink: {}}, want: time.Time{}.UnixMilli()},
	}
	for name, c := range cases {
		dir := t.TempDir()
		before := newTenures()
		before.setDevices(pipeline)
		before.begin(source, time.UnixMilli(remembered))
		before.noteDueAtStop(source, time.UnixMilli(stopped))
		downtimes := before.learn(c.claims, nil, time.UnixMilli(now))
		must(t, before.save(dir))

		after := newTenures()
		must(t, after.load(dir))
		if got := after.of(source).UnixMilli(); got != c.want || len(downtimes) != c.downtimes {
			t.Errorf("%s: it begins at %d with the downtimes %v, want %d", name, got, downtimes, c.want)
		}
		after.setDevices(nil)
		if !after.of(source).IsZero() {
			t.Errorf("%s: the tenure has outlasted the device", name)
		}
	}
}
