package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// fakeSink lists the events that a board would make, as "firing member_lost/b".
type fakeSink struct {
	open   map[string]fleetAlert
	events []string
	// last is the alert of the last event.
	last fleetAlert
}

func (f *fakeSink) firing() []fleetAlert { return slices.Collect(maps.Values(f.open)) }

func (f *fakeSink) set(firing []fleetAlert) {
	next := map[string]fleetAlert{}
	for _, a := range firing {
		next[a.key()] = a
	}
	for _, key := range slices.Sorted(maps.Keys(f.open)) {
		if next[key].Name == "" {
			f.add("resolved", f.open[key])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(next)) {
		if f.open[key].Name == "" {
			f.add("firing", next[key])
		}
	}
	f.open = next
}

func (f *fakeSink) resolveForeign(a fleetAlert) { f.add("resolved", a) }

func (f *fakeSink) add(state string, a fleetAlert) {
	f.events = append(f.events, state+" "+a.key())
	f.last = a
}

// alertFleet is the alerters of the members a to d, which hear each other while they run. It records nothing in etcd.
type alertFleet struct {
	t        *testing.T
	now      time.Time
	alerters map[string]*alerter
	sinks    map[string]*fakeSink
	// down has the members that have crashed, and cut those that lack etcd.
	down, cut map[string]bool
	capacity  *capacity
}

func newAlertFleet(t *testing.T) *alertFleet {
	f := &alertFleet{
		t:        t,
		now:      time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC),
		alerters: map[string]*alerter{},
		sinks:    map[string]*fakeSink{},
		down:     map[string]bool{},
		cut:      map[string]bool{},
	}
	for _, name := range []string{"a", "b", "c", "d"} {
		f.sinks[name] = &fakeSink{}
		f.start(name)
	}
	return f
}

func (f *alertFleet) start(name string) {
	f.alerters[name] = newAlerter(name, f.sinks[name])
	delete(f.down, name)
}

func (f *alertFleet) troubleOf(name string) string {
	if f.cut[name] {
		return "no answer"
	}
	return ""
}

func (f *alertFleet) situationOf(self string) situation {
	s := situation{self: self, trouble: f.troubleOf(self), isSettled: true, capacity: f.capacity}
	s.cards = map[string]card{}
	s.alive = map[string]bool{}
	s.peers = map[string]hearing{}
	for name, a := range f.alerters {
		s.cards[name] = card{Name: name, revision: 1}
		s.alive[name] = s.hasEtcd() && !f.down[name] && !f.cut[name]
		if name != self && !f.down[name] {
			last := pulse{Run: name, Time: f.now, Trouble: f.troubleOf(name), Alerts: a.announcements(f.now)}
			s.peers[name] = hearing{at: f.now, pulse: last, answers: true, running: true}
		}
	}
	return s
}

// expect lets two minutes pass, in which the members must send these events, each given as "a firing member_lost/b".
func (f *alertFleet) expect(want ...string) {
	f.t.Helper()
	names := slices.Sorted(maps.Keys(f.alerters))
	for range 120 {
		f.now = f.now.Add(time.Second)
		// Each member acts on pulses from before the others have acted.
		situations := map[string]situation{}
		for _, name := range names {
			situations[name] = f.situationOf(name)
		}
		for _, name := range names {
			if !f.down[name] {
				f.alerters[name].update(situations[name], f.now)
			}
		}
	}
	var sent []string
	for _, name := range names {
		for _, event := range f.sinks[name].events {
			sent = append(sent, name+" "+event)
		}
		f.sinks[name].events = nil
	}
	if !slices.Equal(sent, want) {
		f.t.Fatalf("sent %q, want %q", sent, want)
	}
}

func TestALostEtcdIsToldOnceWhicheverMemberIsDown(t *testing.T) {
	for down, teller := range map[string]string{"a": "b", "b": "a", "d": "a"} {
		f := newAlertFleet(t)
		f.expect()
		f.down[down] = true
		f.cut = map[string]bool{"a": true, "b": true, "c": true, "d": true}
		f.expect(teller+" firing etcd_failing/fleet", teller+" firing member_lost/"+down)
		clear(f.cut)
		f.expect(teller + " resolved etcd_failing/fleet")
		f.start(down)
		f.expect(teller + " resolved member_lost/" + down)
	}
}

func TestAMemberWithoutEtcdIsLostOnlyOnceItIsSilent(t *testing.T) {
	f := newAlertFleet(t)
	f.cut["a"] = true
	f.expect("b firing etcd_failing/a")
	f.down["a"] = true
	f.expect("b resolved etcd_failing/a", "b firing member_lost/a")
}

func TestAnAlertOutlivesItsRaiser(t *testing.T) {
	f := newAlertFleet(t)
	f.down["d"] = true
	f.expect("a firing member_lost/d")
	since := f.sinks["a"].last.Since

	// While the cause lasts, the next member sends the alert again.
	f.down["a"] = true
	f.expect("b firing member_lost/a", "b firing member_lost/d")

	// If the cause ends as its raiser goes, the next member only resolves it.
	f.down["b"] = true
	f.start("d")
	f.expect("c resolved member_lost/d", "c firing member_lost/a", "c firing member_lost/b")
	if ended := f.alerters["c"].ended["member_lost/d"]; !ended.Since.Equal(since) {
		t.Errorf("%+v does not end the episode that began at %v", ended, since)
	}
}

func TestARestartNeitherResolvesAnAlertNorSendsItAgain(t *testing.T) {
	f := newAlertFleet(t)
	f.down["d"] = true
	f.expect("a firing member_lost/d")
	f.start("a")
	f.expect()
}

func TestEtcdIsNearlyFullUntilItHasRoomToSpare(t *testing.T) {
	f := newAlertFleet(t)
	f.capacity = &capacity{size: 74, quota: 100}
	f.expect()
	f.capacity = &capacity{size: 76, quota: 100}
	f.expect("a firing etcd_nearly_full/fleet")
	f.capacity = &capacity{size: 74, quota: 100}
	f.expect()
	f.capacity = nil
	f.expect()
	f.capacity = &capacity{size: 10, quota: 100}
	f.expect("a resolved etcd_nearly_full/fleet")
}

func TestWhatASilentMemberIsTakenFor(t *testing.T) {
	goodbye := hearing{pulse: pulse{Run: "1", standing: standing{Goodbye: true}}}
	cases := []struct {
		name    string
		trouble string
		card    card
		heard   hearing
		want    string
	}{
		{name: "its lease ran out", card: card{revision: 1}, want: "has crashed or is cut off"},
		{name: "it stopped", card: card{Leaving: true, revision: 1}},
		{name: "it stopped while etcd was down", card: card{revision: 1}, heard: goodbye},
		{name: "it stopped and etcd is down", trouble: "down", card: card{revision: 1}, heard: goodbye},
		{name: "it was lost just before etcd", trouble: "down", card: card{revision: 1}, want: "does not answer a"},
		{name: "it ran before a start without etcd", trouble: "down", heard: hearing{running: true}, want: "does not answer a"},
		{name: "it did not run before a start without etcd", trouble: "down"},
	}
	for _, c := range cases {
		s := situation{self: "a", trouble: c.trouble, cards: map[string]card{"b": c.card}, peers: map[string]hearing{"b": c.heard}}
		summary := s.findCauses()[fmt.Sprint(config.MemberLost, "/b")].Summary
		if (summary == "") != (c.want == "") || !strings.Contains(summary, c.want) {
			t.Errorf("%s: %q, want %q", c.name, summary, c.want)
		}
	}
}
