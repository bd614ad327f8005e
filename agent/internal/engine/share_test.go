package engine

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/fleet"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// runAsMember is one life of a fleet's member, for which body plays etcd.
func (w *world) runAsMember(body func(*share)) {
	w.t.Helper()
	e := w.engine()
	s := w.open(e, false)
	e.First.Config.Fleet = &config.Fleet{Member: "a"}
	e.First.Config.Agent.DataDir = w.dir
	must(w.t, e.collect(s, func(s *service) { body(s.share) }))
	must(w.t, s.Close())
}

// handover is of the world's link, whose first device has had no member since a time.
func handover(from time.Time) []fleet.Handover {
	return []fleet.Handover{{Link: "gateway", Devices: []uint32{fleet.Mark("env", "d0")}, Absence: fleet.Absence{From: from, Reason: "the member b was lost"}}}
}

func ceded(all bool) func(string) bool { return func(string) bool { return all } }

func TestAMemberThatWakesAnswersOnlyForTheSlotsThatNobodyCovered(t *testing.T) {
	for name, c := range map[string]struct {
		etcd func(h *share, slept time.Time)
		want []string
	}{
		"nobody took its link": {func(*share, time.Time) {}, []string{"60 BadOutOfService no source"}},
		"another has it": {func(h *share, _ time.Time) {
			h.Settle(ceded(true), h.clock.Now())
			h.Release([]string{"gateway"}, func(map[string]time.Time) {})
			h.Settle(ceded(true), h.clock.Now())
		}, nil},
		"another had it, and is lost": {func(h *share, slept time.Time) {
			h.Settle(ceded(true), h.clock.Now())
			h.Take(handover(slept.Add(40 * time.Second)))
		}, []string{"20 BadOutOfService no source"}},
	} {
		dir := t.TempDir()
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, dir, time.Second, 0)
			w.runAsMember(func(h *share) {
				h.Take(handover(time.Now()))
				time.Sleep(4500 * time.Millisecond)
				slept := time.Now()
				w.clock.skew.Store(int64(time.Minute))
				time.Sleep(2 * time.Second)
				c.etcd(h, slept)
				h.Settle(ceded(false), w.clock.Now())
			})
			if got := outlooks(w.gaps().Devices[0]); !slices.Equal(got, c.want) {
				t.Errorf("%s: %q, want %q", name, got, c.want)
			}
		})
	}
}

func TestTheLogOfADeviceThatIsDownIsNotTriedForAnotherMember(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dir, time.Second, time.Second)
		w.runAsMember(func(h *share) {
			q := logQuestion{Device: api.Device{Input: "env", Device: "d0"}, Points: w.sources[0].Points, From: time.Now().Add(-5 * time.Second), To: time.Now(), Limit: 10}
			h.Take(handover(time.Now()))
			for _, down := range []bool{true, false} {
				w.locked(func() { w.cut = down })
				time.Sleep(3 * time.Second)
				if a, err := h.lendLog(t.Context(), q); err != nil || a.Down != down || a.Failure != "" || down != (len(a.Records) == 0) {
					t.Errorf("down %v: %+v, %v", down, a, err)
				}
			}
		})
	})
}

func TestTheEndOfMemberLostNamesTheMember(t *testing.T) {
	if said := allWell(alert.Key{Name: config.MemberLost, Subject: "gateway-b"}); said != "the member gateway-b is back, or has been forgotten" {
		t.Errorf("said %q", said)
	}
	if said := allWell(alert.Key{Name: config.DeviceDown, Subject: "env/th-001"}); said != "" {
		t.Errorf("the fleet resolves a device's alert with %q", said)
	}
}
