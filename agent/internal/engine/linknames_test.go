package engine

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

func TestAMaskedLinkKeepsItsKeyInTheFleet(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dir, time.Second, 0, 0)
		e := w.engine()
		e.First.Config.Fleet = &config.Fleet{Member: "a"}
		e.First.Config.Agent.DataDir = dir
		e.First.nameLinks(func(string, string) string { return "(secret)" })
		s := w.open(e, false)
		must(t, e.collect(s, func(s *service) {
			isDown := func() bool {
				key := alert.Key{Name: config.LinkDown, Subject: "(secret)#env/d0"}
				return slices.ContainsFunc(s.alerts.Firing(), func(a alert.Alert) bool { return a.Key == key })
			}
			takenByAnother := func(link string) bool { return link == "gateway" }

			w.locked(func() { w.cut = true })
			s.share.Take(handover(time.Now()))
			time.Sleep(time.Minute)
			if !isDown() {
				t.Errorf("the alerts are %v, want link_down under the masked name", s.alerts.Firing())
			}
			s.share.Release([]string{"gateway"}, func(map[string]time.Time) {})
			s.share.Settle(takenByAnother, w.clock.Now())
			if isDown() {
				t.Error("the alert still fires after another member has taken the link")
			}
		}))
		must(t, s.Close())
	})
}
