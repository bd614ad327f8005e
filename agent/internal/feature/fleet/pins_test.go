package fleet

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
)

func TestPinnedLinksStayWithTheirMemberAndOutOfTheShares(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	links := numberedNames("link", 20)
	top := topologyOf("same", links)
	for _, link := range links[:8] {
		top.pins[link] = "a"
	}
	w := newWorld()
	for _, name := range []string{"c", "b", "a"} {
		w.join(name, top)
	}
	w.runUntilStable(t, r)
	if len(w.polled["a"]) != 12 || len(w.polled["b"]) != 4 {
		t.Errorf("the members poll %v", w.polled)
	}

	delete(w.alive, "a")
	for _, name := range []string{"b", "c", "b", "c"} {
		w.act(name)
	}
	isCovered := func(link string) bool { return w.polled["b"][link] || w.polled["c"][link] }
	if slices.ContainsFunc(links[:8], isCovered) || len(w.polled["b"]) != 6 || len(w.polled["c"]) != 6 {
		t.Errorf("without their member, the members poll %v", w.polled)
	}
}

func TestWhatAHolderDoesWithALinkThatIsNowPinnedToAnother(t *testing.T) {
	tests := []struct {
		name               string
		other              card
		runs, polled       bool
		handOver, released int
	}{
		{name: "it hands it over", other: card{Inputs: "new"}, runs: true, polled: true, handOver: 1},
		{name: "even to an unfit member", other: card{Inputs: "new", Unfit: true}, runs: true, polled: true, handOver: 1},
		{name: "it waits for that one's reload", other: card{Inputs: "old"}, runs: true, polled: true},
		{name: "it does not stand in", other: card{Inputs: "new"}, polled: true, handOver: 1},
		{name: "it does not resume it after a start", other: card{Inputs: "new"}, runs: true, released: 1},
	}
	for _, test := range tests {
		top := topologyOf("new", []string{"link"})
		top.pins["link"] = "b"
		w := newWorld()
		w.join("a", top)
		w.cards["b"] = test.other
		if test.runs {
			w.alive["b"] = presence{}
		}
		w.claims["link"] = claim{Holder: "a", Devices: top.links["link"].devices}
		m := w.decideMoves(selfState{name: "a", topology: top, polled: map[string]bool{"link": test.polled}})
		if len(m.handOver) != test.handOver || len(m.releasePinned) != test.released || len(m.resume) > 0 {
			t.Errorf("%s: %+v", test.name, m)
		}
	}
}

func TestFromWhenAPinnedLinksSlotsAreMissing(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	w := newWatchedLinks()
	w.top.since = at(40)
	w.add("a:port", time.Second, ownership.Pin{Member: "a", Local: true})
	device := w.top.links["a:port"].devices
	progresses := map[string]progress{"a": {Revision: 1, Due: map[string]time.Time{"env": at(70)}}}
	tests := []struct {
		name     string
		claims   map[string]claim
		isPolled bool
		want     int64
	}{
		{name: "its member has died", claims: map[string]claim{"a:port": {Holder: "a", From: at(10), Devices: device}}, want: 70},
		{name: "it has stopped", claims: map[string]claim{"a:port": {Holder: "a", From: at(80), Released: true, Devices: device}}, want: 80},
		{name: "it has never run", want: 40},
		{
			name:   "the pin has changed",
			claims: map[string]claim{"b:port": {Holder: "b", From: at(30), Released: true, Devices: device}},
			want:   30,
		},
		{name: "the old member still polls", claims: map[string]claim{"b:port": {Holder: "b", From: at(30), Devices: device}}},
		{name: "it polls without etcd", claims: map[string]claim{"a:port": {Holder: "a", From: at(10), Devices: device}}, isPolled: true},
	}
	for _, test := range tests {
		v := newView()
		v.alive["b"] = presence{}
		v.claims = test.claims
		var got int64
		for _, outage := range (pinView{view: v, topology: w.top}).outages(map[string]bool{"a:port": test.isPolled}, progresses, at(100)) {
			got = outage.From.Unix()
			if !outage.To.Equal(at(100)) || !strings.Contains(outage.Reason, "pinned to the member a") {
				t.Errorf("%s: %+v", test.name, outage)
			}
		}
		if got != test.want {
			t.Errorf("%s: from %d, want %d", test.name, got, test.want)
		}
	}
}

func TestAClaimOutlastsAChangeOfItsPinUntilTheNewMemberHasRun(t *testing.T) {
	top := topologyOf("same", []string{"typo:port"})
	top.pins["typo:port"] = "typo"
	w := newWorld()
	w.join("a", top)
	w.claims["a:port"] = claim{Holder: "a", Released: true, Devices: top.links["typo:port"].devices}
	self := selfState{name: "a", topology: top}
	for _, change := range (pinView{view: w.view, topology: top}).awaitingClaims(w.decideMoves(self).await) {
		w.claims[change.link] = change.claim
	}
	if m := w.decideMoves(self); len(w.claims) != 2 || len(slices.Concat(m.await, m.deleteClaim, m.claim)) > 0 {
		t.Errorf("the claims are %v, and the moves %+v", w.claims, m)
	}
}
