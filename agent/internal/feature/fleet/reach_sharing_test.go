package fleet

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// cutWorld is a world in which members cannot reach some links, and find that out as the prober does.
type cutWorld struct {
	*world
	top *topology
	// cut and givenUp are by member, and then by link.
	cut, givenUp map[string]map[string]bool
	// blindMoves counts the links that a member has taken and cannot reach.
	blindMoves int
}

func newCutWorld(links, members int) *cutWorld {
	w := &cutWorld{world: newWorld(), top: topologyOf("same", numberedNames("link", links))}
	w.cut = map[string]map[string]bool{}
	w.givenUp = map[string]map[string]bool{}
	for _, name := range numberedNames("member", members) {
		w.join(name, w.top)
		w.cut[name] = map[string]bool{}
		w.givenUp[name] = map[string]bool{}
	}
	return w
}

func (w *cutWorld) publishCards() {
	for name, c := range w.cards {
		c.CutOff = len(w.givenUp[name]) > 0
		w.cards[name] = c
	}
}

// probe returns the proofs that a member's probes and offers bring.
func (w *cutWorld) probe(name string, r *rand.Rand) map[string]string {
	wanted := map[string]int{}
	maps.Copy(wanted, w.decideMoves(selfState{name: name, topology: w.top, polled: w.polled[name]}).wanted)
	others := slices.DeleteFunc(w.staying(), func(other string) bool { return other == name })
	provenBy := map[string]string{}
	for _, link := range slices.Sorted(maps.Keys(w.polled[name])) {
		for _, i := range r.Perm(len(others)) {
			other := others[i]
			if w.cut[other][link] {
				continue
			}
			delete(w.givenUp[other], link)
			if provenBy[link] == "" && (w.cut[name][link] || wanted[other] > 0) {
				provenBy[link] = other
				wanted[other]--
			}
		}
		if !w.cut[name][link] {
			delete(w.givenUp[name], link)
		} else if provenBy[link] != "" {
			w.givenUp[name][link] = true
		}
	}
	w.publishCards()
	return provenBy
}

// step makes a member's probes and moves, and reports whether a link has moved.
func (w *cutWorld) step(name string, r *rand.Rand) bool {
	provenBy := w.probe(name, r)
	m := w.decideMoves(selfState{name: name, topology: w.top, polled: w.polled[name], provenBy: provenBy})
	for _, link := range m.claim {
		w.claims[link] = claim{Holder: name, Devices: w.top.links[link].devices}
		w.polled[name][link] = true
		if w.cut[name][link] {
			w.blindMoves++
		}
	}
	for _, link := range m.handOver {
		w.claims[link] = claim{Holder: name, Released: true, To: provenBy[link]}
		delete(w.polled[name], link)
	}
	return len(m.claim)+len(m.handOver) > 0
}

// settle lets the members act in random order until they come to rest. Each link must then have one holder, which
// reaches it if any member does.
func (w *cutWorld) settle(t *testing.T, r *rand.Rand) {
	t.Helper()
	const maxRounds = 30
	members := w.staying()
	for round, quiet := 0, 0; quiet < 2; round++ {
		if round > maxRounds {
			t.Fatal("the members do not come to rest")
		}
		quiet++
		for _, i := range r.Perm(len(members)) {
			if w.step(members[i], r) {
				quiet = 0
			}
		}
	}
	for link := range w.top.links {
		pollers := slices.DeleteFunc(slices.Clone(members), func(name string) bool { return !w.polled[name][link] })
		isReachable := slices.ContainsFunc(members, func(name string) bool { return !w.cut[name][link] })
		if len(pollers) != 1 || isReachable && w.cut[pollers[0]][link] {
			t.Fatalf("%s is polled by %v", link, pollers)
		}
	}
}

func (w *cutWorld) requireEven(t *testing.T, members []string) {
	t.Helper()
	var shares []int
	for _, name := range members {
		shares = append(shares, len(w.polled[name]))
	}
	if slices.Max(shares)-slices.Min(shares) > 1 {
		t.Fatalf("%v have the shares %v", members, shares)
	}
}

func TestLinksSettleWithMembersThatReachThem(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			w := newCutWorld(1+r.IntN(40), 2+r.IntN(5))
			w.settle(t, r)
			members := w.staying()
			for _, name := range members {
				percent := []int{0, 0, 30, 90, 100}[r.IntN(5)]
				for _, link := range numberedNames("link", len(w.top.links)) {
					w.cut[name][link] = r.IntN(100) < percent
				}
			}
			w.settle(t, r)

			// The others cover for a member that dies, even if they have given its links up.
			dead := members[r.IntN(len(members))]
			delete(w.alive, dead)
			clear(w.polled[dead])
			w.settle(t, r)
			w.join(dead, w.top)
			w.settle(t, r)

			for _, name := range members {
				clear(w.cut[name])
			}
			w.settle(t, r)
			w.requireEven(t, members)
		})
	}
}

func TestAMemberThatIsCutOffIsGivenNoLinkOnTrial(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := newCutWorld(10+r.IntN(40), 3+r.IntN(4))
		w.settle(t, r)
		members := w.staying()
		for link := range w.top.links {
			w.cut[members[0]][link] = true
		}
		w.settle(t, r)
		w.requireEven(t, members[1:])

		delete(w.alive, members[1])
		w.settle(t, r)
		w.requireEven(t, members[2:])
		if w.blindMoves > 0 {
			t.Fatalf("seed %d: it has taken %d links", seed, w.blindMoves)
		}
	}
}

func TestWhoTakesAFreeLinkWhileAMemberIsCutOff(t *testing.T) {
	tests := []struct {
		name  string
		cards map[string]card
		to    string
		want  string
	}{
		{"one that is not cut off", map[string]card{"a": {CutOff: true}, "b": {}}, "", "b"},
		{"the one that had an answer", map[string]card{"a": {CutOff: true}, "b": {}}, "a", "a"},
		{"another, if that one has gone", map[string]card{"a": {CutOff: true}, "b": {}}, "c", "b"},
		{"one that is cut off, if there is no other", map[string]card{"a": {CutOff: true}}, "", "a"},
		{"an unfit one that alone reaches it", map[string]card{"a": {CutOff: true}, "b": {Unfit: true}}, "b", "b"},
	}
	for _, test := range tests {
		w := newWorld()
		top := topologyOf("", []string{"link"})
		for name, c := range test.cards {
			w.join(name, top)
			c.Probes = true
			w.cards[name] = c
		}
		w.claims["link"] = claim{Holder: "c", Released: true, To: test.to}
		if owners, _ := w.intendedOwners([]string{"link"}, selfState{name: "a", topology: top}); owners["link"] != test.want {
			t.Errorf("%s: it goes to %q", test.name, owners["link"])
		}
	}
}

func TestSharesAreThoseOfAnOlderMemberWhileOneRuns(t *testing.T) {
	w := newWorld()
	links := numberedNames("link", 10)
	top := topologyOf("", links)
	w.join("a", top)
	w.join("old", top)
	w.cards["a"] = card{Probes: true, CutOff: true}
	w.cards["old"] = card{}
	owners, _ := w.intendedOwners(links, selfState{name: "a", topology: top})
	if want := assignLinks(links, []string{"a", "old"}, nil); !maps.Equal(owners, want) {
		t.Errorf("got %v, want %v", owners, want)
	}
}
